// A task's subtasks, and a box that adds one.

import { Plus } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { may } from "@/api/me";
import { useAction } from "@/api/queries";
import type { Task } from "@/api/types";
import { Button } from "@/ui/Button";
import { Cost } from "@/ui/Figures";
import { Input } from "@/ui/Form";
import { Section } from "@/ui/Page";
import { InlineError } from "@/ui/States";
import { isFinished } from "@/work/words";
import { TaskRows } from "./TaskRows";

export function Subtasks({ task, subtasks }: { task: Task; subtasks: Task[] }) {
  const [title, setTitle] = useState("");
  const add = useAction(() => api.POST("/api/board", { body: { title, parentTaskId: task.id } }), {
    showsError: true,
    onSuccess: () => setTitle(""),
  });
  if (isFinished(task) && subtasks.length === 0) return null;
  const done = subtasks.filter(({ status }) => status === "done").length;
  return (
    <Section
      title="Subtasks"
      actions={
        subtasks[0] && <span className="text-ink-faint text-sm">{`${done} of ${subtasks.length} done`}</span>
      }
    >
      <TaskRows
        label="Subtasks"
        tasks={subtasks}
        end={(subtask) => (
          <span className="text-ink-faint text-sm">{subtask.costUsd > 0 && <Cost spend={subtask} />}</span>
        )}
      />
      {!isFinished(task) && (
        <form
          className="flex gap-2"
          onSubmit={(event) => {
            event.preventDefault();
            add.mutate();
          }}
        >
          <Input
            size="sm"
            aria-label="New subtask"
            placeholder="The title of a new subtask"
            readOnly={add.isPending}
            value={title}
            onChange={(event) => setTitle(event.target.value)}
          />
          <Button
            size="sm"
            type="submit"
            icon={Plus}
            disabled={!title.trim() || !may("operator")}
            busy={add.isPending}
          >
            Add subtask
          </Button>
        </form>
      )}
      <InlineError error={add.error} />
    </Section>
  );
}
