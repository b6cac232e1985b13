// An agent's latest replies, tool calls and changes. Its whole history is under Events.

import { useQuery } from "@tanstack/react-query";
import clsx from "clsx";
import { ChevronRight, FileDiff, MessageSquareText, Wrench } from "lucide-react";
import { useState } from "react";
import { get, useGet } from "@/api/queries";
import type { LogEvent, Run } from "@/api/types";
import { EventDetail } from "@/feed/EventDetail";
import { lineOf } from "@/feed/lines";
import { text } from "@/lib/data";
import { oneLine } from "@/lib/format";
import { useLiveText } from "@/live/live";
import { Badge } from "@/ui/Badge";
import { DiffView } from "@/ui/DiffView";
import { Duration, Time } from "@/ui/Figures";
import { TaskLink } from "@/ui/Links";
import { Markdown } from "@/ui/Markdown";
import { Empty, InlineError, QueryState } from "@/ui/States";
import { isActive } from "@/work/RunControls";

const LATEST = {
  "agent-replies": { kinds: "agent_message,chat_message", limit: 20 },
  "agent-tools": { kinds: "tool_call,tool_result", limit: 60 },
};

function useLatest(source: keyof typeof LATEST, agentId: string) {
  const query = { agentId, order: "desc", ...LATEST[source] } as const;
  return useQuery({
    queryKey: [source, agentId],
    queryFn: async ({ signal }) => (await get("/api/obs/events", { query }, signal)).events,
  });
}

/** `runId` is the run in progress, if any. */
type Props = { agentId: string; runId?: string };

export function OutputTab({ agentId, runId }: Props) {
  const draft = useLiveText(runId);
  return (
    <QueryState query={useLatest("agent-replies", agentId)}>
      {(events) => {
        const replies = events.filter(({ actor }) => actor === "agent");
        return replies.length === 0 && !draft ? (
          <Empty icon={MessageSquareText} title="Nothing written yet">
            Its replies show here as it writes them, the newest first.
          </Empty>
        ) : (
          <div className="divide-y *:flex *:flex-col *:gap-1 *:px-4 *:py-3">
            {draft && (
              <article>
                <Badge tone="green">Writing</Badge>
                <Markdown text={draft} />
              </article>
            )}
            {replies.map(({ seq, ts, taskId, data }) => (
              <article key={seq}>
                <p className="flex gap-2 text-ink-faint text-sm">
                  <Time at={ts} clock />
                  {taskId ? <TaskLink id={taskId} className="truncate" /> : "In chat"}
                </p>
                <Markdown text={text(data.text)} />
              </article>
            ))}
          </div>
        );
      }}
    </QueryState>
  );
}

export function ToolsTab({ agentId, runId }: Props) {
  const empty = (
    <Empty icon={Wrench} title="No tools used yet">
      Each command, search and edit shows here with its result, the newest first.
    </Empty>
  );
  return (
    <QueryState query={useLatest("agent-tools", agentId)} empty={empty}>
      {(events) => <ToolUses events={events} runId={runId} />}
    </QueryState>
  );
}

/** `events` are calls and results, the newest first. */
function ToolUses({ events, runId }: { events: LogEvent[]; runId?: string }) {
  const resultOf = (call: LogEvent) =>
    events.findLast(
      ({ seq, runId, data }) =>
        seq > call.seq && runId === call.runId && data.toolCallId === call.data.toolCallId,
    );
  return (
    <ul className="divide-y">
      {events
        .filter(({ kind }) => kind === "tool_call")
        .map((call) => (
          <ToolUse key={call.seq} call={call} result={resultOf(call)} isOfActiveRun={call.runId === runId} />
        ))}
    </ul>
  );
}

function ToolUse({
  call,
  result,
  isOfActiveRun,
}: {
  call: LogEvent;
  result?: LogEvent;
  isOfActiveRun: boolean;
}) {
  const [isOpen, setOpen] = useState(false);
  const { lead, code, words } = lineOf(call);
  return (
    <li>
      <button
        type="button"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
        className="flex h-9 w-full items-center gap-2 px-4 text-left -outline-offset-2 hover:bg-hover"
      >
        <ChevronRight className={clsx("size-3.5 text-ink-faint", isOpen && "rotate-90")} />
        <span className="min-w-0 flex-1 truncate">
          <span className="font-medium">{lead}</span>{" "}
          <span className={clsx("text-ink-soft", code && "font-mono text-sm")}>
            {oneLine(code ?? words ?? "")}
          </span>
        </span>{" "}
        {Boolean(result?.data.isError) && <Badge tone="red">Failed</Badge>}
        {!result && isOfActiveRun && <Badge tone="green">Running</Badge>}
        {result && (
          <span className="text-ink-faint text-sm">
            <Duration from={call.ts} to={result.ts} />
          </span>
        )}
      </button>
      {isOpen && (
        <div className="px-4 pt-1 pb-2">
          <EventDetail event={call} partner={result} />
        </div>
      )}
    </li>
  );
}

const noFiles = (
  <Empty icon={FileDiff} title="No files changed">
    What its current or last task changes shows here.
  </Empty>
);

export function FilesTab({ run }: { run?: Run | null }) {
  return run?.taskId ? <TaskFiles run={run} taskId={run.taskId} /> : noFiles;
}

/** A task's diff holds only what is committed, and a scratch folder has none. The run's edits fill the gap. */
function TaskFiles({ run, taskId }: { run: Run; taskId: string }) {
  const params = { path: { id: taskId } };
  const hasRepository = Boolean(useGet("/api/board/{id}", params).data?.task.repoPath);
  const diff = useGet("/api/board/{id}/diff", params, { enabled: hasRepository });
  const edits = useQuery({
    queryKey: ["agent-tools", run.id, "edits"],
    queryFn: async ({ signal }) => {
      const query = { runId: run.id, order: "desc", ...LATEST["agent-tools"] } as const;
      const pages = await Promise.all(
        ["edit_file", "write_file"].map((tool) =>
          get("/api/obs/events", { query: { ...query, tool } }, signal),
        ),
      );
      return pages.flatMap(({ events }) => events).sort((one, other) => other.seq - one.seq);
    },
  });
  const patch = diff.data?.patch;
  const heading = "px-4 pt-3 pb-1 font-medium text-ink-faint text-sm";
  return (
    <QueryState query={edits} empty={!patch && !diff.error && !diff.isLoading && noFiles}>
      {(events) => (
        <>
          {events.length > 0 && (isActive(run) || !patch) && (
            <section>
              <h3 className={heading}>Latest edits in this run</h3>
              <ToolUses events={events} runId={isActive(run) ? run.id : undefined} />
            </section>
          )}
          {(patch || Boolean(diff.error)) && (
            <section>
              <h3 className={heading}>Committed to the task's branch</h3>
              <div className="px-4 pb-4">
                {patch ? <DiffView patch={patch} /> : <InlineError error={diff.error} />}
              </div>
            </section>
          )}
        </>
      )}
    </QueryState>
  );
}
