// Moves a task that is under way to another agent, runtime or model.

import { ArrowRightLeft } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useAction, useGet } from "@/api/queries";
import type { Task } from "@/api/types";
import { Button } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { InlineError } from "@/ui/States";
import { toast } from "@/ui/Toast";
import { AS_USUAL, WorkerFields, workerBody } from "./WorkerFields";

export function ReassignButton({ task }: { task: Task }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button needs="operator" size="sm" icon={ArrowRightLeft} onClick={() => setOpen(true)}>
        Reassign…
      </Button>
      {isOpen && <ReassignDialog task={task} onClose={() => setOpen(false)} />}
    </>
  );
}

function ReassignDialog({ task, onClose }: { task: Task; onClose: () => void }) {
  const params = { path: { id: task.id } };
  const run = useGet("/api/board/{id}", params).data?.runs.find(({ id }) => id === task.activeRunId);
  const [worker, setWorker] = useState(AS_USUAL);
  const reassign = useAction(
    () => api.POST("/api/board/{id}/reassign", { params, body: workerBody(worker) }),
    {
      showsError: true,
      onSuccess: ({ run }) => {
        toast(`${run.agentName} takes over, on ${run.model}.`);
        onClose();
      },
    },
  );
  const footer = (
    <FormFooter onCancel={onClose} busy={reassign.isPending}>
      Reassign
    </FormFooter>
  );
  return (
    <Dialog title="Reassign the task" onClose={onClose} onSubmit={() => reassign.mutate()} footer={footer}>
      <p className="text-ink-soft wrap-anywhere">
        {run && `${run.agentName} has it, on ${run.runtime} (${run.model}). `}
        That run ends. The next gets the files as they are, and an account of what was done and what failed.
      </p>
      <WorkerFields
        task={task}
        value={worker}
        onChange={setWorker}
        usual={{ label: run ? `${run.agentName}, as now` : "The same agent", agentId: run?.agentId }}
      />
      <InlineError error={reassign.error} />
    </Dialog>
  );
}
