// What an agent is doing, at a glance. From far away it is only its name and status, in large type.

import clsx from "clsx";
import { Wrench } from "lucide-react";
import { memo } from "react";
import type { Schemas } from "@/api/types";
import { BORDER } from "@/graph/looks";
import { oneLine, sentenceCase } from "@/lib/format";
import { NATIVE } from "@/setup/runtimes";
import { Avatar } from "@/ui/Avatar";
import { TONE_TEXT, TONE_WASH } from "@/ui/Badge";
import { Cost } from "@/ui/Figures";
import { AGENT_STATE, StatusBadge } from "@/ui/Status";

export type Card = Schemas["AgentCard"];

export const isBusy = ({ activeRuns }: Card) => activeRuns > 0;

function doing(card: Card) {
  const { run, taskTitle, state, agent } = card;
  if (state === "needs_you" && run?.waitNote) return run.waitNote;
  if (isBusy(card))
    return taskTitle ?? (state === "waiting" ? "Waiting for delegated work" : "Answering in chat");
  if (state === "failed") return run?.error?.message ?? taskTitle ?? "Its last run failed";
  if (taskTitle) return `Last: ${taskTitle}`;
  return agent.role === "coordinator" ? "Routes your requests to the right team" : "No task";
}

export const AgentCard = memo(
  ({ card, isOpen, isFar }: { card: Card; isOpen?: boolean; isFar?: boolean }) => {
    const { agent, currentTool, activeRuns } = card;
    const look = AGENT_STATE[card.state];
    // A fallback or a reassignment can put a run on another runtime than its agent's.
    const { runtime } = (isBusy(card) && card.run) || agent;
    const text = oneLine(doing(card));
    const frame = clsx(
      "flex size-full rounded-lg border bg-raised text-left",
      BORDER[look.tone] ?? "border-line-strong",
      isOpen && "ring-2 ring-accent",
    );
    if (isFar) {
      return (
        <span className={clsx(frame, "border-3")} title={`${agent.name}: ${text}`}>
          <span
            className={clsx(
              "flex min-w-0 flex-1 flex-col justify-center px-3",
              look.tone !== "grey" && TONE_WASH[look.tone],
            )}
          >
            <span className="truncate font-semibold text-[2rem] leading-11">{agent.name}</span>{" "}
            <span className={clsx("flex items-center gap-2 text-[1.5rem] leading-8", TONE_TEXT[look.tone])}>
              <look.icon className="size-6 stroke-2" />
              {look.label}
            </span>
          </span>
        </span>
      );
    }
    return (
      <span className={clsx(frame, "flex-col justify-between px-3 py-2 shadow-card")}>
        <span className="flex items-center gap-2">
          <Avatar name={agent.name} />
          <span className="min-w-0 flex-1 truncate font-semibold">{agent.name}</span>{" "}
          <StatusBadge look={look} />
        </span>{" "}
        <span
          title={text}
          className={clsx(
            "line-clamp-2 text-sm leading-4 wrap-anywhere",
            isBusy(card) ? "text-ink" : "text-ink-faint",
          )}
        >
          {text}
        </span>{" "}
        <span className="flex items-center gap-1.5 text-ink-faint text-xs">
          {currentTool && <Wrench className="size-3 text-green" />}
          <span className={clsx("min-w-0 flex-1 truncate", currentTool && "font-mono text-ink")}>
            {currentTool ?? sentenceCase(agent.role)}
            {activeRuns > 1 && ` · ${activeRuns} runs`}
          </span>{" "}
          {runtime !== NATIVE && (
            <span className="max-w-24 truncate rounded bg-hover px-1 text-ink-soft">{runtime} </span>
          )}
          <Cost spend={agent} />
        </span>
      </span>
    );
  },
);
