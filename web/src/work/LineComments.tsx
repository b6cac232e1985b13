// Comments on the lines of a task's diff, and sending them to its agent.

import { Send, Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { may, personLabel } from "@/api/me";
import { useAction, useGet } from "@/api/queries";
import type { Schemas, Task } from "@/api/types";
import { plural } from "@/lib/format";
import { Badge } from "@/ui/Badge";
import { Button, IconButton } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import type { LineNote, LinePlace } from "@/ui/DiffView";
import { Time } from "@/ui/Figures";
import { Field, Textarea } from "@/ui/Form";
import { RunLink } from "@/ui/Links";
import { Card } from "@/ui/Page";
import { InlineError } from "@/ui/States";
import { followUp } from "./requests";

export function useLineComments(task: Task) {
  const comments = useGet("/api/board/{id}/review", { path: { id: task.id } }).data?.comments ?? [];
  // Several may be open, so that picking another line loses no text.
  const [picked, setPicked] = useState<(LinePlace & { id: string })[]>([]);
  const without = (id: string) => setPicked((places) => places.filter((place) => place.id !== id));
  const pick = (place: LinePlace) => {
    const id = `${place.side} ${place.line} ${place.path}`;
    if (picked.every((open) => open.id !== id)) setPicked([...picked, { ...place, id }]);
  };
  const notes: LineNote[] = [
    ...comments.map((comment) => ({
      ...comment,
      render: (isAway: boolean) => <Comment taskId={task.id} comment={comment} isAway={isAway} />,
    })),
    ...picked.map(({ id, ...place }) => ({
      id,
      ...place,
      render: () => <NewComment taskId={task.id} place={place} onClose={() => without(id)} />,
    })),
  ];
  const isSettled = task.status === "done" && (task.landing === "merged" || Boolean(task.parentTaskId));
  return {
    notes,
    onPick: isSettled || !may("operator") ? undefined : pick,
    drafts: comments.filter(({ runId }) => !runId).length,
  };
}

function Comment(props: { taskId: string; comment: Schemas["LineComment"]; isAway: boolean }) {
  const { id, path, line, quote, body, runId, createdAt } = props.comment;
  const remove = useAction(() =>
    api.DELETE("/api/board/{id}/review/comments/{comment}", {
      params: { path: { id: props.taskId, comment: id } },
    }),
  );
  return (
    <Card
      role="note"
      aria-label={`Comment on line ${line} of ${path}`}
      className="flex flex-col gap-1 px-3 py-2"
    >
      <div className="flex items-center gap-2 text-ink-faint text-sm">
        <span className="font-medium text-ink">{personLabel(props.comment.personName)}</span>
        <Time at={createdAt} />
        {runId ? <RunLink id={runId}>Sent</RunLink> : <Badge tone="amber">Draft</Badge>}
        {!runId && (
          <IconButton
            needs="operator"
            label="Delete the draft"
            icon={Trash2}
            className="-my-1 ml-auto"
            onClick={() => remove.mutate()}
          />
        )}
      </div>
      {props.isAway && (
        <p className="border-l-2 pl-2 font-mono text-ink-faint text-sm wrap-anywhere">
          {path}:{line} {quote}
        </p>
      )}
      <p className="whitespace-pre-wrap wrap-anywhere">{body}</p>
    </Card>
  );
}

function NewComment({ taskId, place, onClose }: { taskId: string; place: LinePlace; onClose: () => void }) {
  const [body, setBody] = useState("");
  const add = useAction(
    () =>
      api.POST("/api/board/{id}/review/comments", {
        params: { path: { id: taskId } },
        body: { ...place, body },
      }),
    { showsError: true, onSuccess: onClose },
  );
  return (
    <form
      className="flex flex-col gap-2"
      onSubmit={(event) => {
        event.preventDefault();
        if (!add.isPending) add.mutate();
      }}
    >
      <Textarea
        autoFocus
        required
        data-keeps-escape
        aria-label={`Your comment on line ${place.line}`}
        placeholder="What should change here?"
        value={body}
        onChange={({ target }) => setBody(target.value)}
        onKeyDown={({ key, metaKey, ctrlKey, currentTarget }) => {
          if (key === "Enter" && (metaKey || ctrlKey)) currentTarget.form?.requestSubmit();
          if (key === "Escape" && body === "") onClose();
        }}
      />
      <InlineError error={add.error} />
      <div className="flex justify-end gap-2">
        <Button size="sm" onClick={onClose}>
          Cancel
        </Button>
        <Button size="sm" type="submit" busy={add.isPending}>
          Add comment
        </Button>
      </div>
    </form>
  );
}

export function SendBack({ task, drafts }: { task: Task; drafts: number }) {
  const [isOpen, setOpen] = useState(false);
  const [message, setMessage] = useState("");
  const agent = task.assigneeName ?? "the agent";
  const send = useAction(() => followUp(task.id, message), {
    done: `Sent to ${agent}.`,
    showsError: true,
    onSuccess: () => {
      setOpen(false);
      setMessage("");
    },
  });
  const footer = (
    <FormFooter onCancel={() => setOpen(false)} busy={send.isPending}>
      Send
    </FormFooter>
  );
  return (
    <div
      className={drafts > 0 ? "pointer-events-none sticky bottom-3 z-2 flex justify-end" : "flex justify-end"}
    >
      <Button
        needs="operator"
        variant={drafts > 0 ? "primary" : "secondary"}
        size="sm"
        icon={Send}
        className="pointer-events-auto"
        onClick={() => setOpen(true)}
      >
        {drafts > 0 ? `Send ${plural(drafts, "comment")}…` : "Ask for changes…"}
      </Button>
      {isOpen && (
        <Dialog
          title={`Send back to ${agent}`}
          onClose={() => setOpen(false)}
          onSubmit={() => send.mutate()}
          footer={footer}
        >
          <Field
            label={drafts > 0 ? "Anything to add" : "What should change"}
            hint="The work goes on from the same branch, and is checked again."
          >
            <Textarea
              required={drafts === 0}
              value={message}
              onChange={({ target }) => setMessage(target.value)}
            />
          </Field>
          <InlineError error={send.error} />
        </Dialog>
      )}
    </div>
  );
}
