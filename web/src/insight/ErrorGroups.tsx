// Errors with their repeats grouped. A group opens to each time that it happened.

import clsx from "clsx";
import { Bug, ChevronRight } from "lucide-react";
import { usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { oneLine, plural } from "@/lib/format";
import { Badge } from "@/ui/Badge";
import { Time } from "@/ui/Figures";
import { AgentLink, RunLink, TaskLink, TraceLink } from "@/ui/Links";
import { More } from "@/ui/More";
import { Card } from "@/ui/Page";
import { Prose } from "@/ui/Prose";
import { QueryState } from "@/ui/States";
import { ERROR_CLASS } from "./words";

const WHOLE_IN_HEADING = 80;

type Props = {
  groups: Schemas["ErrorGroup"][];
  openId?: string;
  onOpen: (id: string | undefined) => void;
};

export function ErrorGroups({ groups, openId, onOpen }: Props) {
  return (
    <Card className="overflow-hidden">
      <ul aria-label="Errors" className="divide-y">
        {groups.map(({ id, count, firstAt, latest }) => {
          const isOpen = `${id}` === openId;
          return (
            <li key={id}>
              <button
                type="button"
                aria-expanded={isOpen}
                onClick={() => onOpen(isOpen ? undefined : `${id}`)}
                className="flex w-full items-start gap-2 px-3 py-2.5 text-left -outline-offset-2 hover:bg-hover"
              >
                <ChevronRight className={clsx("mt-0.5 text-ink-faint", isOpen && "rotate-90")} />
                <span className="flex min-w-0 flex-1 flex-col gap-1">
                  <span className="line-clamp-2 wrap-anywhere">
                    <Prose text={oneLine(latest.message) || latest.code} />
                  </span>
                  <span className="flex flex-wrap items-center gap-x-2 gap-y-1 text-ink-faint text-sm">
                    <Badge tone={latest.errorClass === "UserAborted" ? "grey" : "red"}>
                      {ERROR_CLASS[latest.errorClass]}
                    </Badge>
                    {latest.harnessBug && (
                      <Badge tone="amber" icon={Bug}>
                        A bug in Tugline
                      </Badge>
                    )}
                    <span className="min-w-0 truncate">
                      {latest.agentName && `${latest.agentName}, `}
                      <Time at={latest.ts} />
                      {count > 1 && (
                        <>
                          {" · first "}
                          <Time at={firstAt} />
                        </>
                      )}
                    </span>
                  </span>
                </span>
                <span className="shrink-0 text-ink-soft text-sm leading-5">
                  {count > 1 && plural(count, "time")}
                </span>
              </button>
              {isOpen && <Occurrences groupId={id} heading={latest.message} />}
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function Occurrences({ groupId, heading }: { groupId: number; heading: string }) {
  // A long message is cut short in the heading.
  const saidAbove = heading.length <= WHOLE_IN_HEADING ? heading : undefined;
  const query = usePages("/api/obs/errors", { query: { groupId, limit: 20 } }, (page) => page.errors);
  return (
    <div className="flex flex-col gap-3 border-t bg-sunken py-3 pr-3 pl-9">
      <QueryState query={query} empty={<p className="text-ink-faint">These have been archived.</p>}>
        {(errors) => (
          <ol aria-label="Occurrences" className="flex flex-col gap-2.5">
            {errors.map((error, index) => (
              <li key={error.seq}>
                <Occurrence
                  error={error}
                  isRepeat={error.message === (errors[index - 1]?.message ?? saidAbove)}
                />
              </li>
            ))}
          </ol>
        )}
      </QueryState>
      <More query={query} />
    </div>
  );
}

function Occurrence({ error, isRepeat }: { error: Schemas["LoggedError"]; isRepeat: boolean }) {
  return (
    <>
      {!isRepeat && (
        <p className="mb-1 whitespace-pre-wrap font-mono text-ink-soft text-sm wrap-anywhere">
          {error.message}
        </p>
      )}
      <div className="flex flex-wrap items-center gap-x-4 gap-y-0.5 text-sm">
        <span className="text-ink-faint">
          <Time at={error.ts} clock />
        </span>
        {error.agentId && <AgentLink id={error.agentId} name={error.agentName} avatar />}
        {error.taskId && <TaskLink id={error.taskId} className="max-w-80 truncate" />}
        <span className="ml-auto flex gap-4 text-accent">
          {error.runId && <RunLink id={error.runId}>Open run</RunLink>}
          {error.traceId && <TraceLink id={error.traceId}>Open trace</TraceLink>}
        </span>
      </div>
    </>
  );
}
