// Creates a team, or edits one, together with how its repository's worktrees are readied.

import { useState } from "react";
import { api } from "@/api/client";
import { may } from "@/api/me";
import { useAction, useGet } from "@/api/queries";
import type { Schemas, Team } from "@/api/types";
import { DelegationSwitch } from "@/approvals/DelegationSwitch";
import { LITERAL } from "@/lib/fields";
import { useSettled } from "@/lib/hooks";
import { type RepoChoice, RepoPicker, repositoryAt } from "@/setup/RepoPicker";
import { RuntimeFields } from "@/setup/RuntimeFields";
import { NATIVE } from "@/setup/runtimes";
import { TemplatePicker } from "@/setup/TemplatePicker";
import { Button } from "@/ui/Button";
import { Dialog, FooterError, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input, Textarea } from "@/ui/Form";

type Setup = Schemas["RepoSettings"];

/** The repository's set-up as stored, and as edited. Edits made for another repository do not count. */
function useSetup(repoPath: string) {
  const path = useSettled(repoPath, 300);
  const { data } = useGet(...repositoryAt(path), { enabled: path !== "" && may("owner of all") });
  const stored = path === repoPath ? data?.repository : undefined;
  const [edits, edit] = useState<Setup>();
  const edited = edits?.repoPath === stored?.repoPath ? edits : undefined;
  return { shown: edited ?? stored, edited, edit };
}

const PATH_LISTS = [
  {
    name: "copyFiles",
    label: "Files to copy",
    hint: "One path a line, such as .env. Copied from your checkout, and never committed.",
  },
  {
    name: "readPaths",
    label: "More paths to read",
    hint: "One full path a line, which the sandbox also lets commands read.",
  },
  {
    name: "writePaths",
    label: "More paths to write",
    hint: "Commands may change these, and connect to the sockets there.",
  },
] as const;

function SetupFields({ value, onChange }: { value: Setup; onChange: (value: Setup) => void }) {
  return (
    <>
      <Field
        label="Set-up command"
        hint="Runs in each new worktree of this repository, whichever team it is for."
      >
        <Input
          {...LITERAL}
          value={value.setupCommand ?? ""}
          onChange={({ target }) => onChange({ ...value, setupCommand: target.value })}
        />
      </Field>
      <Checkbox
        label="Check one task at a time, for tests that need fixed ports"
        checked={value.serialVerify ?? false}
        onChange={({ target }) => onChange({ ...value, serialVerify: target.checked })}
      />
      {PATH_LISTS.map(({ name, label, hint }) => (
        <Field key={name} label={label} hint={hint}>
          <Textarea
            {...LITERAL}
            value={value[name]?.join("\n") ?? ""}
            onChange={({ target }) => onChange({ ...value, [name]: target.value.split("\n") })}
          />
        </Field>
      ))}
    </>
  );
}

type Props = { team?: Team; onClose: () => void; onSaved: (team: Team) => unknown };

export function TeamDialog({ team, onClose, onSaved }: Props) {
  const [template, setTemplate] = useState<Schemas["Template"]>();
  const [isChoosing, setChoosing] = useState(!team);
  // Until they are typed in, these two follow the template.
  const [typedName, setName] = useState(team?.name);
  const [typedRules, setRules] = useState(team?.rules);
  const name = typedName ?? template?.name ?? "";
  const rules = typedRules ?? template?.rules.trim() ?? "";
  const [means, setMeans] = useState({ runtime: NATIVE, model: "" });
  const [approvesDelegations, setApprovesDelegations] = useState(team?.approvesDelegations ?? false);
  const [repository, setRepository] = useState<RepoChoice>({
    repoPath: team?.repoPath ?? "",
    verifyCommand: team?.verifyCommand ?? (team?.repoPath ? "" : undefined),
  });
  const repoPath = repository.repoPath.trim();
  const setup = useSetup(repoPath);

  const save = useAction(
    async () => {
      // The set-up goes first: it can be sent twice, and so a slip in it can be mended without a second team.
      if (setup.edited) {
        // The request replaces the whole record, so it carries the fields that were not edited too.
        const body = { ...setup.edited };
        for (const { name } of PATH_LISTS)
          body[name] = body[name]?.map((path) => path.trim()).filter(Boolean);
        await api.PUT("/api/repository", { body });
      }
      const body = { ...repository, repoPath, name, rules, approvesDelegations };
      if (team) return api.PATCH("/api/teams/{id}", { params: { path: { id: team.id } }, body });
      const members = template && {
        template: template.id,
        runtime: means.runtime,
        model: means.model || undefined,
      };
      return api.POST("/api/teams", { body: { ...body, ...members } });
    },
    { showsError: true, onSuccess: (saved) => onSaved(saved.team) },
  );

  if (isChoosing) {
    return (
      <Dialog
        key="template"
        wide
        title="New team: choose a template"
        onClose={onClose}
        onSubmit={() => setChoosing(false)}
        footer={<FormFooter onCancel={onClose}>{template ? "Next" : "Start with no agents"}</FormFooter>}
      >
        <TemplatePicker allowsNone value={template?.id ?? ""} onChange={(_, chosen) => setTemplate(chosen)} />
      </Dialog>
    );
  }
  return (
    <Dialog
      title={team ? `Edit ${team.name}` : `New team: ${template?.name ?? "empty"}`}
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={
        <>
          <FooterError error={save.error} />
          {team ? (
            <Button onClick={onClose}>Cancel</Button>
          ) : (
            <Button onClick={() => setChoosing(true)}>Back</Button>
          )}
          <Button type="submit" variant="primary" busy={save.isPending}>
            {team ? "Save" : "Create team"}
          </Button>
        </>
      }
    >
      <Field label="Name">
        <Input
          required
          disabled={!may("owner of all")}
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
      </Field>
      {template && (
        <RuntimeFields
          value={means}
          onChange={setMeans}
          hint="For each of the template's agents. You can change them one by one later."
        />
      )}
      <RepoPicker value={repository} onChange={setRepository} />
      {setup.shown && <SetupFields value={setup.shown} onChange={setup.edit} />}
      <Field label="Rules" hint="Every member is given these, on every run.">
        <Textarea value={rules} onChange={({ target }) => setRules(target.value)} />
      </Field>
      <DelegationSwitch value={approvesDelegations} onChange={setApprovesDelegations} />
    </Dialog>
  );
}
