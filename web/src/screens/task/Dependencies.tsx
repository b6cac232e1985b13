// The tasks that a task waits for, and the choice of another.

import { Plus, X } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useAction, useGet } from "@/api/queries";
import type { Task } from "@/api/types";
import { useSettled } from "@/lib/hooks";
import { Button } from "@/ui/Button";
import { Dialog } from "@/ui/Dialog";
import { Input } from "@/ui/Form";
import { Section } from "@/ui/Page";
import { InlineError, QueryState } from "@/ui/States";
import { StatusIcon, taskLook } from "@/ui/Status";
import { dropDependency } from "@/work/requests";
import { isFinished } from "@/work/words";
import { TaskRows } from "./TaskRows";

const MOST_FOUND = 12;

export function Dependencies({ task, dependencies }: { task: Task; dependencies: Task[] }) {
  const [isAdding, setAdding] = useState(false);
  const drop = useAction((needed: string) => dropDependency(task.id, needed));
  if (isFinished(task) && dependencies.length === 0) return null;
  return (
    <Section
      title="Depends on"
      description={dependencies.length === 0 && "No other task."}
      actions={
        !isFinished(task) && (
          <Button needs="operator" size="sm" icon={Plus} onClick={() => setAdding(true)}>
            Add dependency
          </Button>
        )
      }
    >
      <TaskRows
        label="Dependencies"
        tasks={dependencies}
        end={({ id, title }) => (
          <Button
            needs="operator"
            variant="ghost"
            size="icon"
            icon={X}
            className="-mr-2"
            aria-label={`Stop depending on ${title}`}
            onClick={() => drop.mutate(id)}
          />
        )}
      />
      {isAdding && <DependencyDialog task={task} taken={dependencies} onClose={() => setAdding(false)} />}
    </Section>
  );
}

function DependencyDialog({ task, taken, onClose }: { task: Task; taken: Task[]; onClose: () => void }) {
  const [text, setText] = useState("");
  const q = useSettled(text);
  const hidden = new Set([task, ...taken].map(({ id }) => id));
  const found = useGet(
    "/api/board",
    { query: { q, limit: MOST_FOUND + hidden.size } },
    { keepPrevious: true },
  );
  const choices = found.data?.tasks.filter(({ id }) => !hidden.has(id)).slice(0, MOST_FOUND);
  const add = useAction(
    (needed: string) =>
      api.PUT("/api/board/{id}/dependencies/{needed}", { params: { path: { id: task.id, needed } } }),
    { showsError: true, onSuccess: onClose },
  );
  return (
    <Dialog title="Wait for another task" onClose={onClose}>
      <Input
        type="search"
        className="shrink-0"
        aria-label="Search tasks"
        placeholder="Search tasks"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <InlineError error={add.error} />
      <QueryState
        query={{ ...found, data: choices }}
        empty={<p className="text-center text-ink-faint">No other task matches.</p>}
      >
        {(choices) => (
          <div className="-mx-2 -my-1 flex flex-col">
            {choices.map((choice) => (
              <button
                key={choice.id}
                type="button"
                className="flex h-8 items-center gap-2 rounded-md px-2 text-left hover:bg-hover pointer-coarse:h-10"
                onClick={() => add.mutate(choice.id)}
              >
                <StatusIcon look={taskLook(choice)} />
                <span className="truncate">{choice.title}</span>
              </button>
            ))}
          </div>
        )}
      </QueryState>
    </Dialog>
  );
}
