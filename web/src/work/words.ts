// How priorities, causes and reasons for waiting are worded.

import {
  CircleAlert,
  CircleDashed,
  Clock,
  Eye,
  GitMerge,
  GitPullRequest,
  Link2,
  UserRound,
} from "lucide-react";
import type { Schemas, Task, TaskStatus } from "@/api/types";
import { type Look, RUN_STATUS, RUN_WAIT, TASK_STATUS } from "@/ui/Status";

export const PRIORITIES = new Map([
  [2, "Urgent"],
  [1, "High"],
  [0, "Normal"],
  [-1, "Low"],
]);

/** The API takes any whole number. */
export const priorityName = (priority: number) => PRIORITIES.get(priority) ?? `Priority ${priority}`;

export const CAUSES: Record<Schemas["Cause"], string> = {
  request: "Started",
  chat: "Asked in chat",
  peer: "Asked by a teammate",
  delegation: "Delegated",
  pipeline: "Launched by a pipeline",
  routine: "Started by a routine",
  retry: "Retried",
  follow_up: "Sent back",
  critique: "Asked to review",
  reassignment: "Reassigned",
};

/** A task's other runs are its critics'. */
export const isAttempt = ({ cause }: Schemas["Run"]) => cause !== "critique";

export const isFinished = ({ status }: Pick<Task, "status">) => status === "done" || status === "cancelled";

export const LANDINGS: Partial<Record<Schemas["Landing"], Look>> = {
  queued: { label: "Queued to merge", icon: GitMerge, tone: "accent" },
  refused: { label: "Not merged", icon: GitMerge, tone: "red" },
  merged: { label: "Merged", icon: GitMerge, tone: "grey" },
  proposed: { label: "Pull request", icon: GitPullRequest, tone: "grey" },
};

export const WAITING: Record<Schemas["WaitingKind"], Look> = {
  backlog: { label: "In the backlog", icon: CircleDashed, tone: "grey" },
  assignee: { label: "Needs an agent", icon: UserRound, tone: "grey" },
  dependencies: { ...RUN_WAIT.dependencies, icon: Link2 },
  slot: { label: "Queued for a free slot", icon: Clock, tone: "grey" },
  agent: { ...RUN_STATUS.running, label: "Working" },
  verification: { label: "Being checked", icon: Eye, tone: "green" },
  critic: { label: "With the critic", icon: Eye, tone: "green" },
  subtasks: RUN_WAIT.subtasks,
  peer: RUN_WAIT.peer,
  answer: RUN_WAIT.answer,
  approval: RUN_WAIT.approval,
  halt: RUN_WAIT.halt,
  budget: RUN_WAIT.budget,
  quota: RUN_WAIT.quota,
  node: RUN_WAIT.node,
  resume: RUN_WAIT.resume,
  outside_worker: { label: "Worked on outside Tugline", icon: UserRound, tone: "grey" },
  review: { label: "Needs your review", icon: Eye, tone: "amber" },
  retry: { label: "Blocked", icon: CircleAlert, tone: "red" },
  storage: { label: "Cannot save its progress", icon: CircleAlert, tone: "red" },
};

const NAMES_A_BUTTON = /`tugline (diff|retry|reassign|resume|stop|merge|task) /;

/** Leaves out the sentences that give a command for something that has a button here. */
export const withoutCommands = (text: string) =>
  text
    .split(/(?<=\.\s)/)
    .filter((sentence) => !NAMES_A_BUTTON.test(sentence))
    .join("")
    .trim();

/** The server's reason, with a dependency's status named as the board names it. */
export function reasonOf({ kind, reason }: Schemas["WaitingOn"]) {
  if (kind !== "dependencies") return withoutCommands(reason);
  return reason.replace(/, which is (\w+)\.$/, (_, status: TaskStatus) => ` (${TASK_STATUS[status].label}).`);
}
