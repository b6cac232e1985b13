// What the tasks below this one, at any depth, need from a person, each with its action.

import { useGet } from "@/api/queries";
import type { Schemas, Task } from "@/api/types";
import { Approvals } from "@/approvals/ApprovalCard";
import { needsPerson, TaskRow } from "@/chat/MissionCard";
import { Card } from "@/ui/Page";
import { WaitingAction } from "@/work/WaitingAction";

const waitsOn = (kind: Schemas["WaitingKind"], { waitingOn }: Task) => waitingOn?.kind === kind;

export function SubtaskNeeds({ detail: { task, subtasks } }: { detail: Schemas["TaskDetail"] }) {
  // A leader that is still at work deals with a blocked subtask itself.
  const isLeaders = (subtask: Task) => Boolean(task.activeRunId) && waitsOn("retry", subtask);
  const asking = subtasks.filter((one) => needsPerson(one) && !waitsOn("approval", one) && !isLeaders(one));
  const leading = subtasks.filter((one) => waitsOn("subtasks", one));
  return (
    <>
      <Approvals where={({ taskId }) => subtasks.some(({ id }) => id === taskId)} />
      {asking.length > 0 && (
        <Card role="group" aria-label="Subtasks that need you" className="divide-y">
          {asking.map((subtask) => (
            <TaskRow key={subtask.id} task={subtask} isIndented={false}>
              <WaitingAction task={subtask} />
            </TaskRow>
          ))}
        </Card>
      )}
      {leading.map(({ id }) => (
        <NeedsBelow key={id} id={id} />
      ))}
    </>
  );
}

function NeedsBelow({ id }: { id: string }) {
  const detail = useGet("/api/board/{id}", { path: { id } }).data;
  return detail && <SubtaskNeeds detail={detail} />;
}
