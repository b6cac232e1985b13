// The buttons that get a task moving again. The drawer and the Inbox show the same ones.

import { Check, Play, RotateCw } from "lucide-react";
import { type ComponentProps, useState } from "react";
import { useAction, useGet } from "@/api/queries";
import type { Task, TaskStatus } from "@/api/types";
import { Button } from "@/ui/Button";
import { changeTask, dropDependency, startTask } from "./requests";
import { StageDecision, useApprovalStage } from "./StageDecision";
import { StartDialog } from "./StartDialog";
import { needsOverride, useMove } from "./useMove";

type Props = { task: Task };

export function MoveButton({
  task,
  to,
  ...rest
}: Props & { to: TaskStatus } & ComponentProps<typeof Button>) {
  const { move, dialog } = useMove();
  return (
    <>
      <Button needs="operator" size="sm" onClick={() => move(task, to)} {...rest} />
      {dialog}
    </>
  );
}

function StartButton({ task, ...rest }: Props & ComponentProps<typeof Button>) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button needs="operator" size="sm" onClick={() => setOpen(true)} {...rest} />
      {isOpen && <StartDialog task={task} onClose={() => setOpen(false)} />}
    </>
  );
}

export const AssignButton = ({ task }: Props) => (
  <StartButton task={task} icon={Play}>
    Assign and start…
  </StartButton>
);

export function BlockedActions({ task }: Props) {
  const retry = useAction(() => startTask(task.id), { done: "Trying again." });
  const cancel = useAction(() => changeTask(task.id, { status: "cancelled" }), { done: "Cancelled." });
  return (
    <>
      <Button
        needs="operator"
        size="sm"
        icon={RotateCw}
        busy={retry.isPending}
        onClick={() => retry.mutate()}
      >
        Retry
      </Button>
      <StartButton task={task}>Retry with…</StartButton>
      <MoveButton task={task} to="done">
        {needsOverride(task) ? "Override…" : "Mark done…"}
      </MoveButton>
      <Button
        needs="operator"
        size="sm"
        variant="danger"
        busy={cancel.isPending}
        onClick={() => cancel.mutate()}
      >
        Cancel task
      </Button>
    </>
  );
}

export function ReviewActions({ task }: Props) {
  const { approval, isLoading } = useApprovalStage(task);
  if (isLoading) return null;
  if (approval) return <StageDecision {...approval} />;
  return (
    <>
      <MoveButton task={task} to="done" icon={Check}>
        Accept
      </MoveButton>
      <MoveButton task={task} to="todo">
        Send back to To do
      </MoveButton>
    </>
  );
}

export function DependencyActions({ task }: Props) {
  const detail = useGet("/api/board/{id}", { path: { id: task.id } });
  const drop = useAction((needed: string) => dropDependency(task.id, needed));
  // The one that the reason names.
  const [needed] = (detail.data?.dependencies ?? [])
    .filter(({ status }) => status !== "done")
    .map(({ id }) => id)
    .sort();
  return (
    <>
      <Button
        needs="operator"
        size="sm"
        disabled={!needed}
        busy={drop.isPending}
        onClick={() => needed && drop.mutate(needed)}
      >
        Drop this dependency
      </Button>
      {!task.activeRunId && <StartButton task={task}>Start when ready…</StartButton>}
    </>
  );
}
