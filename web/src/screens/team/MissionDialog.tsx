// Gives a team's leader a goal, without going through the chat.

import { useState } from "react";
import { api } from "@/api/client";
import { may } from "@/api/me";
import { useAction } from "@/api/queries";
import type { Task, Team } from "@/api/types";
import { DelegationSwitch } from "@/approvals/DelegationSwitch";
import { plural } from "@/lib/format";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input, Textarea } from "@/ui/Form";
import { InlineError } from "@/ui/States";
import { toast } from "@/ui/Toast";
import { ReviewSwitch } from "@/work/ReviewSwitch";

type Props = { team: Team; onClose: () => void; onStarted: (task: Task) => void };

export function MissionDialog({ team, onClose, onStarted }: Props) {
  const [goal, setGoal] = useState("");
  const [verifyCommand, setVerifyCommand] = useState(team.verifyCommand ?? "");
  const [budget, setBudget] = useState("");
  const [includeDirty, setIncludeDirty] = useState(false);
  const [approvesDelegations, setApprovesDelegations] = useState(false);
  const [wantsReview, setWantsReview] = useState(false);
  const start = useAction(
    () => {
      const budgetUsd = budget ? Number(budget) : undefined;
      return api.POST("/api/missions", {
        body: {
          teamId: team.id,
          goal,
          verifyCommand,
          budgetUsd,
          includeDirty,
          approvesDelegations,
          wantsReview,
        },
      });
    },
    {
      showsError: true,
      onSuccess: ({ task, leftOut }) => {
        if (leftOut.length > 0)
          toast(`Started without your uncommitted changes to ${plural(leftOut.length, "file")}.`);
        onStarted(task);
      },
    },
  );
  return (
    <Dialog
      title="New mission"
      onClose={onClose}
      onSubmit={() => start.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={start.isPending}>
          Start mission
        </FormFooter>
      }
    >
      <Field
        label="Goal"
        hint={
          team.repoPath
            ? "The leader splits it up, and you get one branch. Your checkout is not touched."
            : "The team has no repository, so the work is done in a scratch folder."
        }
      >
        <Textarea required value={goal} onChange={(event) => setGoal(event.target.value)} />
      </Field>
      <Field
        label="Verify command"
        hint="The mission is done when this passes. Without one, it ends unverified."
      >
        <Input
          className="font-mono"
          disabled={!may("owner")}
          value={verifyCommand}
          onChange={(event) => setVerifyCommand(event.target.value)}
        />
      </Field>
      <Field
        label="Budget in dollars"
        hint="A hard cap on the whole mission. Work pauses there until you raise it."
      >
        <Input
          type="number"
          inputMode="decimal"
          min={0.01}
          step={0.01}
          placeholder="No cap"
          value={budget}
          onChange={(event) => setBudget(event.target.value)}
        />
      </Field>
      {team.repoPath && may("owner") && (
        <Checkbox
          label="Start from my uncommitted changes too"
          checked={includeDirty}
          onChange={(event) => setIncludeDirty(event.target.checked)}
        />
      )}
      {team.repoPath && <ReviewSwitch value={wantsReview} onChange={setWantsReview} />}
      {!team.approvesDelegations && (
        <DelegationSwitch value={approvesDelegations} onChange={setApprovesDelegations} />
      )}
      <InlineError error={start.error} />
    </Dialog>
  );
}
