// Changes a task's title and description.

import { useState } from "react";
import { useAction } from "@/api/queries";
import type { Task } from "@/api/types";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Field, Input, Textarea } from "@/ui/Form";
import { InlineError } from "@/ui/States";
import { ReviewSwitch } from "@/work/ReviewSwitch";
import { changeTask } from "@/work/requests";

export function EditDialog({ task, onClose }: { task: Task; onClose: () => void }) {
  // Only what was typed in is sent, since the text shown may have secrets masked.
  const [title, setTitle] = useState<string>();
  const [description, setDescription] = useState<string>();
  const [wantsReview, setWantsReview] = useState<boolean>();
  const save = useAction(() => changeTask(task.id, { title, description, wantsReview }), {
    showsError: true,
    onSuccess: onClose,
  });
  return (
    <Dialog
      title="Edit task"
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={save.isPending}>
          Save
        </FormFooter>
      }
    >
      <Field label="Title">
        <Input required value={title ?? task.title} onChange={(event) => setTitle(event.target.value)} />
      </Field>
      <Field
        label="Description"
        hint={
          task.activeRunId ? "The run under way does not see this change. Steer it instead." : "Markdown."
        }
      >
        <Textarea
          value={description ?? task.description ?? ""}
          onChange={(event) => setDescription(event.target.value)}
        />
      </Field>
      {task.repoPath && task.status !== "done" && (
        <ReviewSwitch value={wantsReview ?? task.wantsReview} onChange={setWantsReview} />
      )}
      <InlineError error={save.error} />
    </Dialog>
  );
}
