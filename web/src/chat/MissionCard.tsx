// A mission with its subtasks, and under each the button that it waits for.

import clsx from "clsx";
import type { ReactNode } from "react";
import type { Schemas, Task } from "@/api/types";
import { TONE_TEXT } from "@/ui/Badge";
import { Cost } from "@/ui/Figures";
import { AgentLink, TaskLink } from "@/ui/Links";
import { Card } from "@/ui/Page";
import { StatusIcon, taskLook } from "@/ui/Status";
import { awaitsMerge, MergeActions, Refusal } from "@/work/MergeActions";
import { WaitingAction } from "@/work/WaitingAction";
import { LANDINGS, WAITING } from "@/work/words";

const NEEDS_A_PERSON = new Set<Schemas["WaitingKind"] | undefined>([
  "answer",
  "approval",
  "budget",
  "resume",
  "review",
  "retry",
  "storage",
]);

export const needsPerson = (task: Task) => NEEDS_A_PERSON.has(task.waitingOn?.kind);

type RowProps = { task: Task; isIndented?: boolean; children?: ReactNode };

export function TaskRow({ task, isIndented = Boolean(task.parentTaskId), children }: RowProps) {
  const look = taskLook(task);
  const landing = task.landing && LANDINGS[task.landing];
  const { label, tone } = task.waitingOn ? WAITING[task.waitingOn.kind] : look;
  return (
    <div data-task={task.id} className={clsx("flex gap-2 py-2 pr-3", isIndented ? "pl-8.5" : "pl-3")}>
      <span className="mt-0.75 flex h-fit">
        <StatusIcon look={look} />
      </span>
      <div className="flex min-w-0 flex-1 flex-col gap-1">
        <TaskLink id={task.id} className="line-clamp-2 w-fit font-medium wrap-anywhere">
          {task.title}
        </TaskLink>
        <div className="flex flex-wrap items-center gap-x-3 text-ink-faint text-sm">
          {task.assigneeAgentId && (
            <AgentLink id={task.assigneeAgentId} name={task.assigneeName} avatar className="text-ink-soft" />
          )}
          <span className={TONE_TEXT[tone]}>
            {task.status === "done" && task.verification === "passed" ? "Done, verified" : label}
          </span>
          {landing && <span>{landing.label}</span>}
          {task.costUsd > 0 && <Cost spend={task} />}
        </div>
        {children}
      </div>
    </div>
  );
}

export function MissionCard({ mission, subtasks }: { mission: Task; subtasks: Task[] }) {
  return (
    <Card role="group" aria-label={`Task: ${mission.title}`} className="divide-y">
      {[mission, ...subtasks].map((task) => (
        <TaskRow key={task.id} task={task}>
          {/* Approvals stand together at the end of the chat, where they cannot scroll out of sight. */}
          {needsPerson(task) && task.waitingOn?.kind !== "approval" && <WaitingAction task={task} />}
          <Refusal task={task} />
          {awaitsMerge(task) && (
            <div className="mt-1 flex flex-wrap gap-2">
              <MergeActions task={task} />
            </div>
          )}
        </TaskRow>
      ))}
    </Card>
  );
}
