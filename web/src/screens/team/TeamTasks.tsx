// The team's missions, most pressing first, with their subtasks and each one's latest report.

import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { ListChecks } from "lucide-react";
import { useState } from "react";
import { get } from "@/api/queries";
import type { Task } from "@/api/types";
import { below } from "@/chat/entries";
import { useRecentTasks } from "@/chat/history";
import { needsPerson, TaskRow } from "@/chat/MissionCard";
import { Button, buttonClass } from "@/ui/Button";
import { Markdown } from "@/ui/Markdown";
import { Card } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { isFinished } from "@/work/words";

const MISSIONS_AT_A_TIME = 10;

/** The list leaves reports out. One changes only with its task's state, so other steps do not read it again. */
function Report({ task: { id, status, activeRunId } }: { task: Task }) {
  const { data: report } = useQuery({
    queryKey: ["task-report", id, status, activeRunId],
    queryFn: async () => (await get("/api/board/{id}", { path: { id } })).task.report ?? "",
    placeholderData: (earlier) => earlier,
    gcTime: 0,
  });
  if (!report) return null;
  return (
    <div className="line-clamp-3 max-h-20 border-l-2 pl-2 text-ink-soft text-sm">
      <Markdown text={report} />
    </div>
  );
}

export function TeamTasks({ teamId }: { teamId: string }) {
  const query = useRecentTasks(teamId);
  const [shown, setShown] = useState(MISSIONS_AT_A_TIME);
  const empty = (
    <Empty icon={ListChecks} title="No tasks yet">
      Ask for something in the chat, or start a mission.
    </Empty>
  );
  return (
    <QueryState query={query} empty={empty}>
      {(tasks) => {
        const ids = new Set(tasks.map((task) => task.id));
        const pressing = new Set(tasks.filter(needsPerson).map((task) => task.missionId));
        const rank = (task: Task) => {
          if (pressing.has(task.missionId)) return 0;
          if (isFinished(task)) return 3;
          return task.assigneeAgentId ? 1 : 2;
        };
        // A subtask whose parent is older than what was loaded stands by itself.
        const tops = tasks
          .filter((task) => !ids.has(task.parentTaskId ?? ""))
          .sort((one, other) => rank(one) - rank(other));
        return (
          <div className="flex flex-col gap-2 p-3">
            {tops.slice(0, shown).map((top) => (
              <Card key={top.id} className="divide-y">
                {[top, ...below(top, tasks)].map((task) => (
                  <TaskRow key={task.id} task={task}>
                    <Report task={task} />
                  </TaskRow>
                ))}
              </Card>
            ))}
            <div className="flex justify-center gap-2">
              {tops.length > shown && (
                <Button size="sm" onClick={() => setShown(shown + MISSIONS_AT_A_TIME)}>
                  Show more
                </Button>
              )}
              <Link
                to="/board"
                search={{ team: teamId }}
                className={buttonClass({ size: "sm", variant: "ghost" })}
              >
                Open the board
              </Link>
            </div>
          </div>
        );
      }}
    </QueryState>
  );
}
