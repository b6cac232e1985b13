// How the state of a card or a line is drawn.

import { SkipForward } from "lucide-react";
import type { Schemas } from "@/api/types";
import type { Tone } from "@/ui/Badge";
import { AGENT_STATE, type Look, TASK_STATUS } from "@/ui/Status";

export const BORDER: Partial<Record<Tone, string>> = {
  green: "border-green/60",
  amber: "border-amber/70",
  red: "border-red/60",
};

/** Where lines share a stretch, the earlier state here is drawn on top. */
export const LINK_STATE: Record<Schemas["LinkState"], Look> = {
  active: { ...TASK_STATUS.in_progress, label: "Active" },
  blocked: TASK_STATUS.blocked,
  bypassed: { label: "Bypassed", icon: SkipForward, tone: "amber" },
  completed: { ...TASK_STATUS.done, label: "Completed" },
  idle: AGENT_STATE.idle,
};

export const DASHES: Record<Schemas["LinkKind"], string | undefined> = {
  delegation: undefined,
  dependency: "5 4",
};
