// A turn that has not ended: the reply so far, the tool in use, or what it waits for.

import { useQuery } from "@tanstack/react-query";
import { LoaderCircle, Reply } from "lucide-react";
import { useId, useState } from "react";
import { get } from "@/api/queries";
import type { LogEvent, Run } from "@/api/types";
import { lineOf } from "@/feed/lines";
import { oneLine } from "@/lib/format";
import { useLiveEvents, useLiveText } from "@/live/live";
import { Button, buttonClass } from "@/ui/Button";
import { RunLink } from "@/ui/Links";
import { Markdown } from "@/ui/Markdown";
import { Prose } from "@/ui/Prose";
import { Notice } from "@/ui/States";
import { runLook } from "@/ui/Status";
import { RaiseBudget } from "@/work/RaiseBudget";
import { ResumeButton, TryNowButton } from "@/work/RunControls";
import { Speech, TurnCost } from "./Speech";

const TOOL_KINDS = ["tool_call", "tool_result"];

/** The call that the run is in the middle of. */
function useToolCall(runId: string) {
  const logged = useQuery({
    queryKey: ["last-tool-event", runId, useId()],
    queryFn: () =>
      get("/api/obs/events", { query: { runId, kinds: TOOL_KINDS.join(","), order: "desc", limit: 1 } }),
    gcTime: 0,
  });
  const [heard, setHeard] = useState<LogEvent>();
  useLiveEvents((event) => {
    if (event.runId === runId && TOOL_KINDS.includes(event.kind)) setHeard(event);
  });
  const last = heard ?? logged.data?.events[0];
  return last?.kind === "tool_call" ? lineOf(last) : undefined;
}

function Working({ run }: { run: Run }) {
  const text = useLiveText(run.id);
  const tool = useToolCall(run.id);
  return (
    <Speech
      agent={{ id: run.agentId, name: run.agentName }}
      details={
        <>
          <LoaderCircle className="size-3.5 animate-spin text-green" />
          {text ? "is writing" : tool ? "is using a tool" : "is thinking"}
        </>
      }
    >
      {/* A screen reader is given the finished message, and not each piece. */}
      <div aria-live="off">{text && <Markdown text={text} />}</div>
      {tool && !text && (
        <p className="truncate text-base text-ink-soft">
          {tool.lead} {oneLine(tool.words ?? "")}
          <code className="font-mono text-sm">{oneLine(tool.code ?? "")}</code>
        </p>
      )}
    </Speech>
  );
}

export function OpenTurn({ run, onAnswer }: { run: Run; onAnswer: () => void }) {
  if (run.status === "running") return <Working run={run} />;
  const { label, tone, icon: Icon } = runLook(run);
  const name = <b className="font-semibold">{run.agentName}</b>;
  if (run.wait === "answer") {
    const answer = (
      <Button needs="operator" size="sm" icon={Reply} onClick={onAnswer}>
        Answer
      </Button>
    );
    return (
      <Notice tone={tone} icon={Icon} action={answer}>
        {name} is waiting for your answer.
      </Notice>
    );
  }
  if (run.wait === "budget") {
    return (
      <Notice tone={tone} icon={Icon} action={<RaiseBudget runId={run.id} />}>
        {name} is out of budget. <Prose text={run.waitNote ?? ""} />
      </Notice>
    );
  }
  if (run.wait === "quota") {
    return (
      <Notice tone={tone} icon={Icon} action={<TryNowButton runId={run.id} />}>
        {name} is waiting for the provider. <Prose text={run.waitNote ?? ""} />
      </Notice>
    );
  }
  // The chat shows its approvals together, those of delegated work included.
  if (run.wait === "approval") return null;
  if (run.wait === "halt") {
    return (
      <Notice tone={tone} icon={Icon}>
        {name} goes on when the emergency stop is released.
      </Notice>
    );
  }
  if (run.wait === "resume") {
    return (
      <Notice tone={tone} icon={Icon} action={<ResumeButton runId={run.id} />}>
        {name} is paused.
      </Notice>
    );
  }
  if (run.wait && run.wait !== "subtasks" && run.wait !== "peer") {
    return (
      <Notice
        tone={tone}
        icon={Icon}
        action={
          <RunLink id={run.id} className={buttonClass({ size: "sm" })}>
            Open run
          </RunLink>
        }
      >
        {name}: {label}. <Prose text={run.waitNote ?? ""} />
      </Notice>
    );
  }
  return (
    <p className="flex items-center gap-2.5 text-ink-faint">
      <Icon className="mx-1" />
      <span className="min-w-0 wrap-anywhere">
        {run.waitNote ??
          `${run.agentName} ${run.wait ? "waits for the delegated work" : "is about to start"}`}
      </span>
      {run.costUsd > 0 && <TurnCost run={run} />}
    </p>
  );
}
