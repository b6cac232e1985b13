// One call or note: a line where there is room, and two where there is not.

import clsx from "clsx";
import type { Schemas } from "@/api/types";
import { number, printed, text } from "@/lib/data";
import { Badge, type Tone } from "@/ui/Badge";
import { Duration, Time } from "@/ui/Figures";
import { AgentLink, TraceLink } from "@/ui/Links";
import { Output } from "@/ui/Output";
import { Facts } from "@/ui/Page";

type Line = Schemas["LedgerLine"];

/** A call that went well needs no mark. */
function markOf({ phase, details = {} }: Line): { label: string; tone: Tone } | undefined {
  if (details.result === "denied") return { label: "Denied", tone: "red" };
  if (phase === "error") return { label: "Failed", tone: "red" };
  if (phase !== "start") return undefined;
  return details.decision === "ask" ? { label: "Asked", tone: "amber" } : { label: "Started", tone: "green" };
}

export function LineRow({ line, isOpen, onToggle }: { line: Line; isOpen: boolean; onToggle: () => void }) {
  const { ts, tool, phase, summary, agent = {}, session = {}, details = {} } = line;
  const [isNote, mark, durationMs] = [phase === "note", markOf(line), number(details.durationMs)];
  const label = session.label ?? "";
  return (
    <li className={clsx(isOpen && "border-y bg-sunken/60")}>
      <div className="relative flex flex-wrap items-center gap-x-2.5 gap-y-0.5 px-4 py-1.5 hover:bg-hover @3xl:flex-nowrap @3xl:py-1.25">
        <span className="relative shrink-0 text-ink-faint text-sm @3xl:min-w-14">
          <Time at={Date.parse(ts)} clock />
        </span>
        <span className="flex max-w-32 shrink-0 @3xl:w-24" title={tool}>
          <Badge tone={isNote ? "grey" : "accent"}>{tool || "unnamed"}</Badge>
        </span>
        <button
          type="button"
          aria-expanded={isOpen}
          onClick={onToggle}
          className={clsx(
            "order-last min-w-0 basis-full truncate text-left outline-none @3xl:order-none @3xl:flex-1",
            "after:absolute after:inset-0 after:-outline-offset-2 after:outline-accent focus-visible:after:outline-2",
            isNote ? "font-medium" : "font-mono text-ink-soft text-sm",
          )}
        >
          {summary || "No summary"}
        </button>
        {mark && <Badge tone={mark.tone}>{mark.label}</Badge>}
        <span className="shrink-0 text-right text-ink-faint text-sm @3xl:w-14">
          {durationMs !== undefined && <Duration ms={durationMs} />}
        </span>
        <span className="hidden w-32 shrink-0 pl-2 text-ink-soft text-sm @4xl:flex">
          {agent.id && <AgentLink id={agent.id} name={agent.name} avatar className="relative z-1" />}
        </span>
        <span className="flex min-w-0 flex-1 justify-end text-ink-faint text-sm @3xl:w-48 @3xl:flex-none @3xl:justify-start">
          {session.id ? (
            <TraceLink id={session.id} className="relative z-1 truncate">
              {label || "Trace"}
            </TraceLink>
          ) : (
            <span className="truncate">{label}</span>
          )}
        </span>
        <span className="hidden w-16 shrink-0 truncate text-ink-faint text-sm @3xl:block">
          {session.channel}
        </span>
      </div>
      {isOpen && (
        <div className="flex flex-col gap-2 px-4 pt-1 pb-3 @3xl:pl-20.5">
          {isNote ? (
            <p className="whitespace-pre-wrap wrap-anywhere">{text(details.text)}</p>
          ) : (
            <Output heading="Arguments" text={printed(details.params ?? {})} />
          )}
          <Facts
            facts={{
              Error: text(details.error),
              Agent: agent.id && <AgentLink id={agent.id} name={agent.name} />,
              Runtime: !isNote && line.source,
              Session: session.id && (
                <TraceLink id={session.id} className="text-accent">
                  {label || "Open its trace"}
                </TraceLink>
              ),
              Key: session.key !== session.id && session.key,
              Channel: session.channel,
            }}
          />
        </div>
      )}
    </li>
  );
}
