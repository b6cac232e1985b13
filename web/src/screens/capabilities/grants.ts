// The lists that the page shares, and a grant in words.

import { useAll } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { plural } from "@/lib/format";
import type { Tone } from "@/ui/Badge";

export type Connector = Schemas["Connector"];
export type Grant = Schemas["Grant"];

export const useConnectors = () => useAll("/api/connectors", {}, (page) => page.connectors);

export const useGrants = () => useAll("/api/grants", {}, (page) => page.grants);

export const STATES: Record<Connector["state"], { label: string; tone: Tone }> = {
  off: { label: "Off", tone: "grey" },
  idle: { label: "Not started", tone: "grey" },
  starting: { label: "Starting", tone: "amber" },
  ready: { label: "Ready", tone: "green" },
  down: { label: "Down", tone: "red" },
};

const ASKING: Record<Grant["ask"], string> = {
  always: "every call asks",
  writes: "writes ask",
  never: "no call asks",
};

export const termsOf = ({ kind, tools, ask }: Grant) =>
  kind === "connector" ? `${tools ? plural(tools.length, "tool") : "All tools"}, ${ASKING[ask]}` : undefined;
