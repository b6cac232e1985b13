// The word, icon and colour of each status. No screen picks its own.

import {
  Circle,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CirclePause,
  CircleSlash,
  CircleStop,
  CircleX,
  Clock,
  Eye,
  EyeOff,
  Hand,
  type LucideIcon,
  OctagonX,
  ShieldAlert,
  ShieldCheck,
  ShieldMinus,
  ShieldOff,
  ShieldX,
} from "lucide-react";
import type { Run, Schemas, Task, TaskStatus } from "@/api/types";
import { Badge, TONE_TEXT, type Tone } from "./Badge";

export type Look = { label: string; icon: LucideIcon; tone: Tone };

export const TASK_STATUS: Record<TaskStatus, Look> = {
  backlog: { label: "Backlog", icon: CircleDashed, tone: "grey" },
  todo: { label: "To do", icon: Circle, tone: "grey" },
  in_progress: { label: "In progress", icon: CircleDot, tone: "green" },
  in_review: { label: "In review", icon: Eye, tone: "amber" },
  blocked: { label: "Blocked", icon: CircleAlert, tone: "red" },
  done: { label: "Done", icon: CircleCheck, tone: "purple" },
  cancelled: { label: "Cancelled", icon: CircleSlash, tone: "grey" },
};

export const RUN_STATUS: Record<Run["status"], Look> = {
  queued: { label: "Queued", icon: Clock, tone: "grey" },
  running: { label: "Running", icon: CircleDot, tone: "green" },
  parked: { label: "Waiting", icon: Clock, tone: "grey" },
  succeeded: { label: "Succeeded", icon: CircleCheck, tone: "purple" },
  failed: { label: "Failed", icon: CircleX, tone: "red" },
  stopped: { label: "Stopped", icon: CircleStop, tone: "grey" },
};

export const RUN_WAIT: Record<Schemas["Wait"], Look> = {
  subtasks: { label: "Waiting for subtasks", icon: Clock, tone: "grey" },
  peer: { label: "Waiting for a teammate", icon: Clock, tone: "grey" },
  critic: { label: "Waiting for the critic", icon: Clock, tone: "grey" },
  dependencies: { label: "Waiting for other tasks", icon: Clock, tone: "grey" },
  answer: { label: "Needs an answer", icon: CircleAlert, tone: "amber" },
  approval: { label: "Needs approval", icon: Hand, tone: "amber" },
  halt: { label: "Emergency stop", icon: OctagonX, tone: "red" },
  budget: { label: "Out of budget", icon: CircleAlert, tone: "amber" },
  quota: { label: "Waiting for the provider", icon: Clock, tone: "amber" },
  node: { label: "No node can take it", icon: CircleAlert, tone: "amber" },
  resume: { label: "Paused", icon: CirclePause, tone: "amber" },
};

export const AGENT_STATE: Record<Schemas["AgentState"], Look> = {
  needs_you: { label: "Needs you", icon: CircleAlert, tone: "amber" },
  working: { ...RUN_STATUS.running, label: "Working" },
  paused: RUN_WAIT.resume,
  queued: RUN_STATUS.queued,
  waiting: RUN_STATUS.parked,
  failed: RUN_STATUS.failed,
  idle: { label: "Idle", icon: Circle, tone: "grey" },
};

export const APPROVAL_STATUS: Record<Schemas["ApprovalStatus"], Look> = {
  pending: RUN_WAIT.approval,
  allowed: { label: "Allowed", icon: CircleCheck, tone: "green" },
  denied: { label: "Denied", icon: CircleX, tone: "red" },
  expired: { label: "Expired", icon: Clock, tone: "grey" },
  withdrawn: { label: "Withdrawn", icon: CircleSlash, tone: "grey" },
};

export const VERDICT: Record<Schemas["Verification"], Look> = {
  passed: { label: "Verified", icon: ShieldCheck, tone: "green" },
  completed_with_debt: { label: "Completed with debt", icon: ShieldMinus, tone: "amber" },
  not_reviewed: { label: "Not reviewed", icon: EyeOff, tone: "amber" },
  failed: { label: "Check failed", icon: ShieldX, tone: "red" },
  unverified: { label: "Unverified", icon: ShieldOff, tone: "grey" },
  overridden: { label: "Overridden", icon: ShieldAlert, tone: "amber" },
};

type TaskState = Pick<Task, "status" | "verification">;

/** A task that is done without a passing check says so. */
export function taskLook({ status, verification }: TaskState): Look {
  if (status !== "done" || verification === "passed") return TASK_STATUS[status];
  if (verification === "overridden") return { ...VERDICT.overridden, label: "Done, overridden" };
  if (verification === "not_reviewed") return { ...VERDICT.not_reviewed, label: "Done, not reviewed" };
  if (verification === "completed_with_debt")
    return { ...VERDICT.completed_with_debt, label: "Done, with debt" };
  return { ...TASK_STATUS.done, icon: VERDICT.unverified.icon, label: "Done, unverified" };
}

export function runLook({ status, wait }: Pick<Run, "status" | "wait">): Look {
  return status === "parked" && wait ? RUN_WAIT[wait] : RUN_STATUS[status];
}

export function StatusBadge({ look }: { look: Look }) {
  return (
    <Badge tone={look.tone} icon={look.icon}>
      {look.label}
    </Badge>
  );
}

/** For rows with no room for the word. The shape tells statuses apart. */
export function StatusIcon({ look }: { look: Look }) {
  return (
    <span role="img" aria-label={look.label} title={look.label} className={TONE_TEXT[look.tone]}>
      <look.icon className="size-3.5 stroke-2" />
    </span>
  );
}

export const TaskBadge = ({ task }: { task: TaskState }) => <StatusBadge look={taskLook(task)} />;

export const RunBadge = ({ run }: { run: Pick<Run, "status" | "wait"> }) => (
  <StatusBadge look={runLook(run)} />
);

export const VerdictBadge = ({ status }: { status: Schemas["Verification"] }) => (
  <StatusBadge look={VERDICT[status]} />
);
