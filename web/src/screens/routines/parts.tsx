// What the list and a routine's own page share: its looks, its times, and its two buttons.

import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CircleMinus,
  CirclePause,
  CircleStop,
  CircleX,
  OctagonAlert,
  Pause,
  Play,
  SearchCheck,
  Zap,
} from "lucide-react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { formatExact, formatUsd } from "@/lib/format";
import { Button } from "@/ui/Button";
import type { Look } from "@/ui/Status";

export type Routine = Schemas["Routine"];

export const FIRING_STATUS: Record<Schemas["FiringStatus"], Look> = {
  waiting: { label: "Waiting", icon: CircleDashed, tone: "grey" },
  checking: { label: "Checking", icon: SearchCheck, tone: "green" },
  running: { label: "Running", icon: CircleDot, tone: "green" },
  succeeded: { label: "Succeeded", icon: CircleCheck, tone: "purple" },
  nothing_to_do: { label: "Nothing to do", icon: CircleMinus, tone: "grey" },
  failed: { label: "Failed", icon: CircleX, tone: "red" },
  stopped: { label: "Stopped", icon: CircleStop, tone: "grey" },
  skipped: { label: "Skipped", icon: Ban, tone: "amber" },
};

export const CATCH_UP: Record<Schemas["CatchUp"], string> = {
  once: "Fire once for all missed times",
  skip: "Skip the missed times",
  all: "Fire for each missed time",
};

export const OVERLAP: Record<Schemas["Overlap"], string> = {
  skip: "Skip the new firing",
  queue: "Queue the new firing",
  allow: "Run both at once",
};

export function stateLook({ state, nextTimes, webhookPath }: Routine): Look {
  if (state === "parked") return { label: "Parked", icon: OctagonAlert, tone: "red" };
  if (state === "paused") return { label: "Paused", icon: CirclePause, tone: "amber" };
  if (nextTimes.length === 0 && !webhookPath) return { label: "Over", icon: CircleCheck, tone: "grey" };
  return { label: "Active", icon: CircleDot, tone: "green" };
}

/** To the cent, since it is only an estimate. */
export const roughly = (dollars: number) =>
  dollars > 0 && dollars < 0.005 ? "under $0.01" : formatUsd(Number(dollars.toFixed(2)));

/** By the clock of the routine's own zone. The reader's shows on hover. */
export function ZonedTime({ at, timezone }: { at: number; timezone?: string | null }) {
  const format = (timeZone?: string) =>
    new Date(at).toLocaleString(undefined, {
      weekday: "short",
      month: "short",
      day: "numeric",
      year: new Date(at).getFullYear() === new Date().getFullYear() ? undefined : "numeric",
      hour: "2-digit",
      minute: "2-digit",
      hourCycle: "h23",
      timeZone,
      timeZoneName: "short",
    });
  let text: string;
  try {
    text = format(timezone ?? undefined);
  } catch {
    // The browser's table of zones may be older than the server's.
    text = format();
  }
  return (
    <time dateTime={new Date(at).toISOString()} title={formatExact(at)} className="whitespace-nowrap">
      {text}
    </time>
  );
}

export function Controls({ routine: { id, name, state } }: { routine: Routine }) {
  const params = { path: { id } };
  const run = useAction(() => api.POST("/api/routines/{id}/run", { params }));
  const isActive = state === "active";
  const toggle = useAction(() => api.POST(`/api/routines/{id}/${isActive ? "pause" : "resume"}`, { params }));
  const verb = isActive ? "Pause" : "Resume";
  return (
    <>
      <Button
        needs="operator"
        size="sm"
        icon={Zap}
        aria-label={`Run now: ${name}`}
        busy={run.isPending}
        onClick={() => run.mutate()}
      >
        Run now
      </Button>
      <Button
        needs="operator"
        size="sm"
        icon={isActive ? Pause : Play}
        aria-label={`${verb} ${name}`}
        busy={toggle.isPending}
        onClick={() => toggle.mutate()}
      >
        {verb}
      </Button>
    </>
  );
}
