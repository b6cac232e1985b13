// The buttons that decide what becomes of a finished mission's branch, and why the queue refused it.

import { CircleAlert, Ellipsis, GitMerge, GitPullRequest, Send } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useAction, useGet } from "@/api/queries";
import type { Task } from "@/api/types";
import { LITERAL } from "@/lib/fields";
import { Button } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input } from "@/ui/Form";
import { Menu, MenuItem } from "@/ui/Menu";
import { Output } from "@/ui/Output";
import { Code, Prose } from "@/ui/Prose";
import { InlineError, Notice } from "@/ui/States";
import { toast } from "@/ui/Toast";
import { queueMerge } from "./queueMerge";
import { followUp } from "./requests";

type Props = { task: Task };

/** Whether the branch stays put until a person acts. */
export const awaitsMerge = ({ status, branchRef, landing }: Task) =>
  status === "done" && Boolean(branchRef) && (!landing || landing === "refused");

function useRefusal({ id, landing }: Task) {
  const isRefused = landing === "refused";
  const merge = useGet("/api/board/{id}/review", { path: { id } }, { enabled: isRefused }).data?.merge;
  return isRefused && merge?.error ? { ...merge, error: merge.error } : undefined;
}

const mergeVerb = ({ verification }: Task) =>
  verification === "not_reviewed" ? "Merge unreviewed" : "Merge";

function useMerge(task: Task, onQueued?: () => void) {
  return useAction((into: string | undefined) => queueMerge(task, into), {
    showsError: Boolean(onQueued),
    onSuccess: onQueued,
  });
}

export function Refusal({ task }: Props) {
  const refusal = useRefusal(task);
  if (!refusal) return null;
  return (
    <div role="alert">
      <Notice tone="red" icon={CircleAlert}>
        <p className="font-medium text-ink">
          Not merged. <Prose text={refusal.error.message} />
        </p>
        <p className="text-ink-soft">
          <Prose text={refusal.error.hint} />
        </p>
        {refusal.output && (
          <div className="mt-2">
            <Output tail failed text={refusal.output} />
          </div>
        )}
      </Notice>
    </div>
  );
}

export function MergeActions({ task }: Props) {
  const refusal = useRefusal(task);
  const [dialog, setDialog] = useState<"into" | "pull request">();
  const merge = useMerge(task);
  const sendBack = useAction(() => followUp(task.id), {
    done: "Sent back, with the target branch merged in.",
  });
  const dismiss = useAction(
    () => api.POST("/api/board/{id}/dismiss", { params: { path: { id: task.id } } }),
    {
      done: "Dismissed. Its branch stays.",
    },
  );
  return (
    <>
      {refusal?.needsWork && (
        <Button
          needs="operator"
          size="sm"
          icon={Send}
          busy={sendBack.isPending}
          onClick={() => sendBack.mutate()}
        >
          Have the agent fix it
        </Button>
      )}
      <Button
        needs="operator"
        size="sm"
        icon={GitMerge}
        busy={merge.isPending}
        onClick={() => merge.mutate(refusal?.branch)}
      >
        {refusal ? `${mergeVerb(task)} into ${refusal.branch}` : mergeVerb(task)}
      </Button>
      <Button needs="operator" size="sm" icon={GitPullRequest} onClick={() => setDialog("pull request")}>
        Pull request…
      </Button>
      {awaitsMerge(task) && (
        <Button needs="operator" size="sm" busy={dismiss.isPending} onClick={() => dismiss.mutate()}>
          Dismiss
        </Button>
      )}
      <Menu needs="operator" trigger={<Button size="sm" icon={Ellipsis} aria-label="More" />}>
        <MenuItem icon={GitMerge} onSelect={() => setDialog("into")}>
          Merge into another branch…
        </MenuItem>
      </Menu>
      {dialog === "into" && <IntoDialog task={task} onClose={() => setDialog(undefined)} />}
      {dialog === "pull request" && <PullRequestDialog task={task} onClose={() => setDialog(undefined)} />}
    </>
  );
}

type DialogProps = Props & { onClose: () => void };

function NameField(props: { label: string; hint: string; value: string; onChange: (value: string) => void }) {
  return (
    <Field label={props.label} hint={props.hint}>
      <Input
        {...LITERAL}
        value={props.value}
        onChange={({ target }) => props.onChange(target.value.trim())}
      />
    </Field>
  );
}

function IntoDialog({ task, onClose }: DialogProps) {
  const [branch, setBranch] = useState("");
  const merge = useMerge(task, onClose);
  return (
    <Dialog
      title="Merge into another branch"
      onClose={onClose}
      onSubmit={() => merge.mutate(branch)}
      footer={
        <FormFooter onCancel={onClose} busy={merge.isPending}>
          {mergeVerb(task)}
        </FormFooter>
      }
    >
      <NameField label="Branch" hint="It need not be checked out." value={branch} onChange={setBranch} />
      <InlineError error={merge.error} />
    </Dialog>
  );
}

function PullRequestDialog({ task, onClose }: DialogProps) {
  const [remote, setRemote] = useState("");
  const [base, setBase] = useState("");
  const [draft, setDraft] = useState(false);
  const open = useAction(
    () =>
      api.POST("/api/board/{id}/pull-request", {
        params: { path: { id: task.id } },
        body: { remote: remote || undefined, base: base || undefined, draft },
      }),
    { showsError: true, onSuccess: ({ url }) => [toast(`Pushed. The pull request is ${url}`), onClose()] },
  );
  return (
    <Dialog
      title="Open a pull request"
      onClose={onClose}
      onSubmit={() => open.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={open.isPending}>
          Push and open
        </FormFooter>
      }
    >
      <p className="text-ink-soft wrap-anywhere">
        This pushes <Code>{task.branchRef}</Code> and runs <Code>gh</Code> as you. The task, the agent's
        report and the verdict become the description. If the branch has an open pull request, that is
        updated.
      </p>
      <NameField
        label="Remote"
        hint="Empty means where you push by default."
        value={remote}
        onChange={setRemote}
      />
      <NameField
        label="Base branch"
        hint="Empty means the one that you have checked out, or else the remote's default."
        value={base}
        onChange={setBase}
      />
      <Checkbox
        label="Open it as a draft"
        checked={draft}
        onChange={({ target }) => setDraft(target.checked)}
      />
      <InlineError error={open.error} />
    </Dialog>
  );
}
