// The emergency stop: its one confirmation, and the banner that shows while it is on.

import { OctagonX, Play } from "lucide-react";
import { api } from "@/api/client";
import { useAction, useGet } from "@/api/queries";
import { Store, useStore } from "@/lib/store";
import { Button } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { InlineError } from "@/ui/States";

const isConfirming = new Store(false);
const close = () => isConfirming.set(false);

export const askToHalt = () => isConfirming.set(true);

export const useIsHalted = () => Boolean(useGet("/api/governance", {}).data?.governance.haltedAt);

export const useRelease = () =>
  useAction(() => api.DELETE("/api/governance/halt"), { done: "Released. Runs go on from where they were." });

export function ReleaseButton() {
  const release = useRelease();
  return (
    <Button
      needs="owner of all"
      size="sm"
      icon={Play}
      busy={release.isPending}
      onClick={() => release.mutate()}
    >
      Release
    </Button>
  );
}

export function EmergencyStop() {
  const isAsking = useStore(isConfirming);
  const isHalted = useIsHalted();
  return (
    <>
      {isHalted && (
        <div role="alert" className="flex shrink-0 items-center gap-2 border-b bg-red-wash px-4 py-1.5">
          <OctagonX className="text-red" />
          <p className="min-w-0 flex-1">
            <b className="font-semibold text-red">The emergency stop is on.</b> No agent works until you
            release it.
          </p>
          <ReleaseButton />
        </div>
      )}
      {isAsking && <Confirmation />}
    </>
  );
}

function Confirmation() {
  const halt = useAction(() => api.POST("/api/governance/halt"), { showsError: true, onSuccess: close });
  return (
    <Dialog
      title="Stop all agents?"
      onClose={close}
      onSubmit={() => halt.mutate()}
      footer={
        <FormFooter onCancel={close} variant="danger" icon={OctagonX} busy={halt.isPending}>
          Stop everything
        </FormFooter>
      }
    >
      <p className="text-ink-soft">
        Every model call and command ends now, and nothing starts. Files are kept, and runs go on from where
        they were when you release the stop. Agents that Tugline only observes are not stopped.
      </p>
      <InlineError error={halt.error} />
    </Dialog>
  );
}
