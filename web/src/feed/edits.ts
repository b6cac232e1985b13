// Reads a tool call as a change to a file. Each program names the parts of an edit in its own way.

import { type Data, fields, text } from "@/lib/data";

const SIDES = [
  ["old_string", "new_string"],
  ["old_text", "new_text"],
] as const;

/** `drawn` names the fields of the input that the replacement shows. */
export function replacementOf(call: Data) {
  const input = fields(call.input);
  const path = text(input.path);
  const isText = (name: string) => typeof input[name] === "string";
  if (path && call.name === "write_file" && isText("content")) {
    return { diff: { path, before: "", after: text(input.content) }, drawn: ["path", "content"] };
  }
  const sides = SIDES.find((names) => names.every(isText));
  if (!path || call.name !== "edit_file" || !sides) return undefined;
  const [before, after] = sides;
  return {
    diff: { path, before: text(input[before]), after: text(input[after]) },
    drawn: ["path", ...sides],
  };
}

/** Also takes the hunks of a unified diff, whose header the patch replaces. */
export function changeOf(call: Data) {
  const { path, diff } = fields(call.input);
  const start = text(diff).search(/^@@ -\d/m);
  const isChange = call.name === "edit_file" || call.name === "write_file";
  if (!isChange || !text(path) || start < 0) return replacementOf(call);
  return {
    diff: { patch: `diff --git a/${path} b/${path}\n${text(diff).slice(start)}` },
    drawn: ["path", "diff"],
  };
}
