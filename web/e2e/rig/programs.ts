// The one folder on a test server's PATH. It holds links to what is named, so that no agent program of the
// developer's own can be found.

import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

const TOOLS = ["git", "sh", "bash", "env", "cat", "cp", "ls", "mkdir", "rm", "sleep", "touch"];
/** What the demo's project needs besides. */
const DEMO_TOOLS = ["cut", "find", "grep", "mv", "paste", "sed", "sort"];

export function pinned(program: string) {
  const folder = process.env.TUGLINE_TEST_PROGRAMS;
  if (!folder) throw new Error("TUGLINE_TEST_PROGRAMS is not set. `cargo xtask` installs the programs.");
  const path = resolve(folder, program);
  if (!existsSync(path)) throw new Error(`${program} is not installed in ${folder}.`);
  return path;
}

/** `first` is searched before the PATH, which may lead to a shim that needs the rest of it. */
export function find(name: string, first?: string) {
  return [first, process.env.PATH]
    .filter(Boolean)
    .join(delimiter)
    .split(delimiter)
    .map((folder) => resolve(folder, name))
    .find((path) => existsSync(path));
}

export function tool(name: string, first?: string) {
  const path = find(name, first);
  if (!path) throw new Error(`The browser tests need ${name} on the PATH.`);
  return path;
}

export function linkPrograms(folder: string, programs: string[], isDemo: boolean) {
  mkdirSync(folder);
  for (const name of isDemo ? [...TOOLS, ...DEMO_TOOLS] : TOOLS) symlinkSync(tool(name), join(folder, name));
  for (const name of programs) symlinkSync(pinned(name), join(folder, name));
  return folder;
}
