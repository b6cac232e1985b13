// Creates a task, and can start an agent on it at once.

import { useState } from "react";
import { api, body } from "@/api/client";
import { useTeams } from "@/api/directory";
import { may } from "@/api/me";
import { useAction } from "@/api/queries";
import { DelegationSwitch } from "@/approvals/DelegationSwitch";
import { type RepoChoice, RepoPicker } from "@/setup/RepoPicker";
import { Button } from "@/ui/Button";
import { Dialog } from "@/ui/Dialog";
import { Checkbox, Field, Input, Select, Textarea } from "@/ui/Form";
import { NamedOptions, NoTeamOption } from "@/ui/Options";
import { InlineError } from "@/ui/States";
import { toast, toastError } from "@/ui/Toast";
import { PriorityOptions } from "@/work/PriorityOptions";
import { ReviewSwitch } from "@/work/ReviewSwitch";
import { startTask } from "@/work/requests";

export function NewTaskDialog(props: { teamId?: string; onClose: () => void }) {
  const teams = useTeams().data ?? [];
  const [title, setTitle] = useState("");
  const [description, setDescription] = useState("");
  const [teamId, setTeamId] = useState(props.teamId ?? (may("viewer of all") ? "" : (teams[0]?.id ?? "")));
  const [priority, setPriority] = useState(0);
  const [chosenRepo, setRepo] = useState<RepoChoice>();
  const [expectsChanges, setExpectsChanges] = useState(true);
  const [approvesDelegations, setApprovesDelegations] = useState(false);
  const [wantsReview, setWantsReview] = useState(false);
  const [starts, setStarts] = useState(false);

  const team = teams.find(({ id }) => id === teamId);
  const repo = chosenRepo ?? {
    repoPath: team?.repoPath ?? "",
    verifyCommand: team?.verifyCommand ?? undefined,
  };
  const repoPath = repo.repoPath.trim() || team?.repoPath;
  // Work that changes nothing has no verify command unless one is typed in.
  const verifyCommand = expectsChanges ? repo.verifyCommand : (chosenRepo?.verifyCommand ?? "");

  const create = useAction(
    () =>
      api.POST("/api/board", {
        body: {
          title,
          description,
          priority,
          approvesDelegations,
          teamId: team?.id,
          repoPath,
          verifyCommand: may("owner") ? verifyCommand : undefined,
          expectsChanges: expectsChanges && Boolean(repoPath),
          wantsReview: wantsReview && Boolean(repoPath),
        },
      }),
    {
      showsError: true,
      onSuccess: async ({ task }) => {
        // The task exists whether or not it starts, so the form must not be sent again.
        if (starts) await body(startTask(task.id)).catch(toastError);
        toast(`Created "${task.title}".`);
        props.onClose();
      },
    },
  );

  return (
    <Dialog
      title="New task"
      onClose={props.onClose}
      onSubmit={() => create.mutate()}
      footer={
        <>
          <div className="mr-auto self-center">
            <Checkbox
              label="Start at once"
              checked={starts}
              onChange={(event) => setStarts(event.target.checked)}
            />
          </div>
          <Button type="submit" variant="primary" busy={create.isPending}>
            {starts ? "Create and start" : "Create task"}
          </Button>
        </>
      }
    >
      <Field label="Title">
        <Input required value={title} onChange={(event) => setTitle(event.target.value)} />
      </Field>
      <Field label="Description">
        <Textarea
          placeholder="What the agent needs to know, in Markdown"
          value={description}
          onChange={(event) => setDescription(event.target.value)}
        />
      </Field>
      <div className="grid grid-cols-2 gap-4">
        <Field label="Team">
          <Select value={teamId} onChange={(event) => setTeamId(event.target.value)}>
            <NoTeamOption />
            <NamedOptions rows={teams} />
          </Select>
        </Field>
        <Field label="Priority">
          <Select value={priority} onChange={(event) => setPriority(Number(event.target.value))}>
            <PriorityOptions current={priority} />
          </Select>
        </Field>
      </div>
      <RepoPicker value={{ repoPath: repo.repoPath, verifyCommand }} onChange={setRepo} />
      {repoPath && (
        <Checkbox
          label={
            <>
              Expects changes to files
              <span className="block text-ink-faint text-sm">Turn this off for a question or a review.</span>
            </>
          }
          checked={expectsChanges}
          onChange={(event) => setExpectsChanges(event.target.checked)}
        />
      )}
      {repoPath && <ReviewSwitch value={wantsReview} onChange={setWantsReview} />}
      {team && !team.approvesDelegations && (
        <DelegationSwitch value={approvesDelegations} onChange={setApprovesDelegations} />
      )}
      <InlineError error={create.error} />
    </Dialog>
  );
}
