// One event: a line where the feed is wide, and two where it is narrow.

import clsx from "clsx";
import { memo } from "react";
import { personLabel } from "@/api/me";
import type { LogEvent } from "@/api/types";
import { number } from "@/lib/data";
import { oneLine, sentenceCase } from "@/lib/format";
import { Badge, TONE_TEXT, type Tone } from "@/ui/Badge";
import { Duration, Time } from "@/ui/Figures";
import { AgentLink, TaskLink } from "@/ui/Links";
import { Prose } from "@/ui/Prose";
import { EventDetail } from "./EventDetail";
import { type Group, groupOf } from "./filters";
import { lineOf } from "./lines";

const GROUP_TONES: Partial<Record<Group, Tone>> = { tool: "accent", approval: "amber" };

type Props = {
  event: LogEvent;
  partner?: LogEvent;
  showsTask: boolean;
  isOpen: boolean;
  onToggle: (seq: number) => void;
};

export const EventRow = memo(({ event, partner, showsTask, isOpen, onToggle }: Props) => {
  const { lead, words, code, tone, isMinor } = lineOf(event);
  const group = groupOf(event.kind);
  const durationMs = number(event.data.durationMs);
  const colour = tone === "red" ? TONE_TEXT.red : isMinor ? "text-ink-faint" : "text-ink-soft";
  return (
    <div className={clsx(isOpen && "border-y bg-sunken/60")}>
      <div className="relative flex flex-wrap items-center gap-x-2.5 gap-y-0.5 px-4 py-1.5 hover:bg-hover @xl:flex-nowrap @xl:py-1.25">
        <span className="relative order-3 shrink-0 text-ink-faint text-sm @xl:order-none @xl:min-w-14">
          <Time at={event.ts} clock />
        </span>
        <span className="flex shrink-0 @xl:w-19">
          <Badge tone={tone ?? GROUP_TONES[group]}>{sentenceCase(group)}</Badge>
        </span>
        <span className="flex min-w-0 flex-1 text-ink-soft text-sm @xl:w-24 @xl:flex-none @4xl:w-28">
          <Who event={event} />
        </span>
        <button
          type="button"
          aria-expanded={isOpen}
          onClick={() => onToggle(event.seq)}
          className={clsx(
            "order-4 min-w-0 basis-full truncate text-left outline-none @xl:order-none @xl:flex-1",
            "after:absolute after:inset-0 after:-outline-offset-2 after:outline-accent focus-visible:after:outline-2",
            colour,
          )}
        >
          {lead && (
            <span className={clsx("mr-1", !isMinor && tone !== "red" && "font-medium text-ink")}>
              {lead}{" "}
            </span>
          )}
          {words && <Prose text={oneLine(words).replace(/\*\*(\S.*?)\*\*/g, "$1")} />}
          {code && <span className="font-mono text-sm leading-none">{oneLine(code)}</span>}
          {!(lead || words || code) && sentenceCase(event.kind)}
        </button>
        <span className="shrink-0 text-ink-faint text-sm empty:hidden">
          {durationMs !== undefined && <Duration ms={durationMs} />}
        </span>
        {showsTask && (
          <span className="hidden w-48 shrink-0 pl-2 text-ink-faint text-sm @4xl:flex">
            {event.taskId && <TaskLink id={event.taskId} className="relative z-1 truncate" />}
          </span>
        )}
      </div>
      {isOpen && (
        <div className="px-4 pt-1 pb-2 @4xl:pl-20.5">
          <EventDetail event={event} partner={partner} />
        </div>
      )}
    </div>
  );
});

function Who({ event }: { event: LogEvent }) {
  // What a person sets going is still the agent's run, and the agent's claim.
  const isAgents = event.kind.startsWith("execution_") || event.kind === "task_claimed";
  if (event.actor === "user" && !isAgents)
    return personLabel((event.data.person as { name?: string } | undefined)?.name);
  return event.agentId ? <AgentLink id={event.agentId} avatar className="relative z-1" /> : "Tugline";
}
