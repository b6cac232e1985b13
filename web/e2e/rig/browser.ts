// Which Chromium to start, and how.

import { find } from "./programs";

export const WHOLE = ["chromium", "chromium-browser", "google-chrome"];
/** It draws pages as the whole browser does, without the cost of its windows. */
export const SHELL = ["chromium-headless-shell"];

const LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost";

/** For the first of `names` that is on the PATH. */
export function launchOptions(names: string[], ...flags: string[]) {
  const executablePath = names.map((name) => find(name)).find(Boolean);
  if (!executablePath) throw new Error("The browser tests need Chromium on the PATH.");
  return { executablePath, args: [LOOPBACK_ONLY, ...flags] };
}
