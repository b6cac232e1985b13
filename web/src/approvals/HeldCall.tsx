// Everything that a held call would do. What is approved must be what is shown, so no field is left out.

import { replacementOf } from "@/feed/edits";
import { fields, printed } from "@/lib/data";
import { DiffView } from "@/ui/DiffView";
import { Output } from "@/ui/Output";
import type { Approval } from "./pending";

/** Spells out the characters that would hide or reorder the text around them. */
export const revealed = (text: string) =>
  text.replace(/(?![\t\n]|\r\n)[\p{Cc}\p{Cf}]/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

export function HeldCall({ approval: { toolName, input } }: { approval: Approval }) {
  const given = Object.entries(fields(input)).map(
    ([name, value]) => [name, revealed(printed(value))] as const,
  );
  const shown = Object.fromEntries(given);
  // A patch is left as text, since its parser passes over lines that it does not know.
  const replacement = replacementOf({ name: toolName, input: shown });
  const drawn = replacement?.drawn ?? (toolName === "shell" ? ["command"] : []);
  const rest = given.filter(([name]) => !drawn.includes(name)).map(([name, value]) => `${name}: ${value}`);
  if (rest.length === given.length) {
    return <Output heading={toolName} text={rest.join("\n") || revealed(printed(input))} />;
  }
  return (
    <>
      {replacement ? <DiffView {...replacement.diff} /> : <Output text={`$ ${shown.command}`} />}
      {rest.length > 0 && <Output text={rest.join("\n")} />}
    </>
  );
}
