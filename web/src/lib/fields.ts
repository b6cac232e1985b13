// Text fields that do not hold prose.

/** The props of a field that takes a command, a path or a key. */
export const LITERAL = { className: "font-mono", spellCheck: false, autoCapitalize: "none" };

/** What was typed as a list, trimmed and without blanks. */
export const entriesOf = (text: string, separator = "\n") =>
  text.split(separator).flatMap((entry) => entry.trim() || []);
