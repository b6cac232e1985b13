// Moves a task by hand, asking first where the move does more than change a column.

import { type ComponentType, useEffect, useState } from "react";
import { body } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Task, TaskStatus } from "@/api/types";
import { Button } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Field, Textarea } from "@/ui/Form";
import { InlineError } from "@/ui/States";
import { TASK_STATUS } from "@/ui/Status";
import { toastError } from "@/ui/Toast";
import { changeTask } from "./requests";
import { StartDialog } from "./StartDialog";

type Props = { task: Task; to: TaskStatus; onClose: () => void };

/** `move` settles once the move is made, refused or called off. Render `dialog` somewhere. */
export function useMove() {
  const [asked, setAsked] = useState<Props & { Question: ComponentType<Props> }>();
  // A question that goes away with its view counts as called off.
  useEffect(() => asked?.onClose, [asked]);
  const move = async (task: Task, to: TaskStatus) => {
    const Question = questionBefore(task, to);
    if (!Question) return void (await body(changeTask(task.id, { status: to })).catch(toastError));
    await new Promise<void>((close) => setAsked({ Question, task, to, onClose: () => close() }));
    setAsked(undefined);
  };
  return { move, dialog: asked && <asked.Question {...asked} /> };
}

export const needsOverride = ({ verification, verifyCommand }: Task) =>
  verification === "failed" || (!verification && Boolean(verifyCommand));

function questionBefore(task: Task, to: TaskStatus) {
  // The server refuses to move a running task onward, and says why.
  if (task.activeRunId) return ["in_progress", "in_review", "done"].includes(to) ? undefined : StopQuestion;
  if (to === "in_progress") return StartQuestion;
  if (to === "done" && task.verification !== "passed") return DoneQuestion;
  return undefined;
}

function StopQuestion({ task, to, onClose }: Props) {
  const move = useAction(() => changeTask(task.id, { status: to }), { showsError: true, onSuccess: onClose });
  return (
    <Dialog
      title="Stop the run?"
      onClose={onClose}
      onSubmit={() => move.mutate()}
      footer={
        <>
          <Button onClick={onClose}>Leave it running</Button>
          <Button type="submit" variant="danger" busy={move.isPending}>
            Stop and move
          </Button>
        </>
      }
    >
      <p className="text-ink-soft wrap-anywhere">
        Moving <b className="font-medium text-ink">{task.title}</b> to {TASK_STATUS[to].label} stops{" "}
        {task.assigneeName ?? "the agent"}'s run, and all that it delegated. The files are kept.
      </p>
      <InlineError error={move.error} />
    </Dialog>
  );
}

function StartQuestion({ task, to, onClose }: Props) {
  const move = useAction(() => changeTask(task.id, { status: to }), { onSuccess: onClose });
  const byHand = (
    <Button busy={move.isPending} onClick={() => move.mutate()}>
      Move without an agent
    </Button>
  );
  return <StartDialog task={task} onClose={onClose} otherChoice={byHand} />;
}

function DoneQuestion({ task, to, onClose }: Props) {
  const [reason, setReason] = useState("");
  const isOverride = needsOverride(task);
  const move = useAction(
    () => changeTask(task.id, { status: to, overrideReason: isOverride ? reason : undefined }),
    { showsError: true, onSuccess: onClose },
  );
  return (
    <Dialog
      title={isOverride ? "Override the check?" : "Mark it done without a check?"}
      onClose={onClose}
      onSubmit={() => move.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={move.isPending}>
          {isOverride ? "Override and finish" : "Mark done"}
        </FormFooter>
      }
    >
      <p className="text-ink-soft wrap-anywhere">
        <b className="font-medium text-ink">{task.title}</b>{" "}
        {isOverride ? "has not passed its check" : "has no passing check"}. Its work is taken as it stands,
        and a task that is done cannot be reopened.
      </p>
      {isOverride && (
        <Field label="Reason" hint="It goes into the log, and the task is shown as overridden.">
          <Textarea required value={reason} onChange={(event) => setReason(event.target.value)} />
        </Field>
      )}
      <InlineError error={move.error} />
    </Dialog>
  );
}
