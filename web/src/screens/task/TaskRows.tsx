import type { ReactNode } from "react";
import type { Task } from "@/api/types";
import { AgentLink, TaskLink } from "@/ui/Links";
import { Card } from "@/ui/Page";
import { StatusIcon, taskLook } from "@/ui/Status";

export function TaskRows({
  label,
  tasks,
  end,
}: {
  label: string;
  tasks: Task[];
  end: (task: Task) => ReactNode;
}) {
  if (tasks.length === 0) return null;
  return (
    <Card>
      <ul aria-label={label} className="divide-y">
        {tasks.map((task) => (
          <li key={task.id} className="flex min-h-9 items-center gap-2 px-3">
            <StatusIcon look={taskLook(task)} />
            <TaskLink id={task.id} className="min-w-0 flex-1 truncate py-1.5">
              {task.title}
            </TaskLink>
            {task.assigneeAgentId && (
              <span className="flex max-w-28 text-ink-soft text-sm">
                <AgentLink id={task.assigneeAgentId} name={task.assigneeName} avatar />
              </span>
            )}
            {end(task)}
          </li>
        ))}
      </ul>
    </Card>
  );
}
