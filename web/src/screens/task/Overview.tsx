// What a task asks for, where it stands and what came of it.

import { Link } from "@tanstack/react-router";
import type { Schemas } from "@/api/types";
import { Cost, Time, Tokens } from "@/ui/Figures";
import { AgentLink, TaskLink, TeamLink } from "@/ui/Links";
import { Markdown } from "@/ui/Markdown";
import { Facts, Section } from "@/ui/Page";
import { Code } from "@/ui/Prose";
import { Outcome } from "@/work/Outcome";
import { NotReviewedNotice } from "@/work/Verdict";
import { WaitingAction } from "@/work/WaitingAction";
import { Dependencies } from "./Dependencies";
import { Landing } from "./Landing";
import { SubtaskNeeds } from "./SubtaskNeeds";
import { Subtasks } from "./Subtasks";

export function Overview({ detail }: { detail: Schemas["TaskDetail"] }) {
  const { task, scratchFolder } = detail;
  return (
    <div className="flex flex-col gap-6 p-4">
      <WaitingAction task={task} />
      {detail.subtasks.length > 0 && <SubtaskNeeds detail={detail} />}
      <NotReviewedNotice task={task} />
      <Landing task={task} />
      {task.description && task.description !== task.title && (
        <Section title="Description">
          <Markdown text={task.description} />
        </Section>
      )}
      <Outcome detail={detail} />
      <Subtasks task={task} subtasks={detail.subtasks} />
      <Dependencies task={task} dependencies={detail.dependencies} />
      <Section title="Details">
        <Facts
          facts={{
            Assignee: task.assigneeAgentId ? (
              <AgentLink id={task.assigneeAgentId} name={task.assigneeName} avatar />
            ) : (
              "Nobody"
            ),
            Team: task.teamId && <TeamLink id={task.teamId} avatar />,
            "Part of": task.parentTaskId && <TaskLink id={task.parentTaskId} />,
            Pipeline: detail.isLaunched && (
              <Link
                to="/pipelines/launches/$missionId"
                params={{ missionId: task.missionId }}
                className="text-accent hover:underline"
              >
                See its stages
              </Link>
            ),
            Cost: (
              <>
                <Cost spend={task} />{" "}
                <span className="text-ink-faint">
                  · <Tokens usage={task.usage} />
                  {detail.subtasks.length > 0 && ", with its subtasks"}
                </span>
              </>
            ),
            Repository: task.repoPath && <Code>{task.repoPath}</Code>,
            "Scratch folder": scratchFolder && <Code>{scratchFolder}</Code>,
            "Verify command": task.verifyCommand ? <Code>{task.verifyCommand}</Code> : "None",
            "Must change files": task.expectsChanges ? "Yes" : "No",
            "Flagged for review": task.wantsReview && "Yes",
            Created: <Time at={task.createdAt} />,
          }}
        />
      </Section>
    </div>
  );
}
