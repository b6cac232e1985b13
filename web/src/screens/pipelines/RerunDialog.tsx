// Launches a pipeline again from one of its stages.

import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { InlineError } from "@/ui/States";
import { isFinished } from "@/work/words";
import { useWatch } from "./LaunchDialog";

type Props = { launch: Schemas["Launch"]; stageId: string; onClose: () => void };

export function RerunDialog({ launch, stageId, onClose }: Props) {
  const { id } = launch.task;
  const rerun = useAction(
    () => api.POST("/api/launches/{id}/rerun", { params: { path: { id } }, body: { stageId } }),
    {
      showsError: true,
      onSuccess: useWatch(),
    },
  );
  return (
    <Dialog
      title={`Rerun from ${stageId}?`}
      onClose={onClose}
      onSubmit={() => rerun.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={rerun.isPending}>
          Rerun
        </FormFooter>
      }
    >
      <p className="text-ink-soft">
        A new mission runs this stage, all that built on it, and any that did not succeed. The rest are kept,
        at no cost. {launch.pipelineId && "It uses the pipeline as it is saved now. "}
        {!isFinished(launch.task) && "This mission is cancelled."}
      </p>
      <InlineError error={rerun.error} />
    </Dialog>
  );
}
