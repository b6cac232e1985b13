// What a person can do to a run that has not ended.

import { Pause, Play, Square } from "lucide-react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Run } from "@/api/types";
import { Button } from "@/ui/Button";
import { MessageBox } from "@/ui/MessageBox";

export const isActive = ({ status }: Run) =>
  status === "queued" || status === "running" || status === "parked";

/** Pause or resume, and stop. It shows nothing once the run has ended. */
export function RunControls({ run }: { run: Run }) {
  if (!isActive(run)) return null;
  return (
    <div className="flex items-center gap-2">
      {run.wait === "resume" ? <ResumeButton runId={run.id} /> : <PauseButton runId={run.id} />}
      <StopButton runId={run.id} />
    </div>
  );
}

function PauseButton({ runId: id }: { runId: string }) {
  const pause = useAction(() => api.POST("/api/runs/{id}/pause", { params: { path: { id } } }), {
    done: "The run pauses before its next model call.",
  });
  return (
    <Button needs="operator" size="sm" icon={Pause} busy={pause.isPending} onClick={() => pause.mutate()}>
      Pause
    </Button>
  );
}

export function ResumeButton({ runId: id, label = "Resume" }: { runId: string; label?: string }) {
  const resume = useAction(() => api.POST("/api/runs/{id}/resume", { params: { path: { id } } }));
  return (
    <Button needs="operator" size="sm" icon={Play} busy={resume.isPending} onClick={() => resume.mutate()}>
      {label}
    </Button>
  );
}

/** Ends the wait for a usage limit or an outage. The run parks again if that still lasts. */
export const TryNowButton = ({ runId }: { runId: string }) => <ResumeButton runId={runId} label="Try now" />;

export function StopButton({ runId: id }: { runId: string }) {
  const stop = useAction(() => api.POST("/api/runs/{id}/stop", { params: { path: { id } } }), {
    done: "Stopped. Its files are kept.",
  });
  return (
    <Button
      needs="operator"
      size="sm"
      variant="danger"
      icon={Square}
      busy={stop.isPending}
      onClick={() => stop.mutate()}
    >
      Stop
    </Button>
  );
}

/** Steers the run's agent, or answers its question. It shows nothing once the run has ended. */
export function SteerBox({ run }: { run: Run }) {
  const isAnswer = run.wait === "answer";
  const steer = useAction(
    (message: string) =>
      api.POST("/api/runs/{id}/steer", { params: { path: { id: run.id } }, body: { message } }),
    { done: `Sent. ${run.agentName} reads it before the next step.` },
  );
  if (!isActive(run)) return null;
  return (
    <MessageBox label={`${isAnswer ? "Answer" : "Steer"} ${run.agentName}`} onSend={steer.mutateAsync} />
  );
}
