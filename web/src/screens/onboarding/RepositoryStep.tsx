// Choosing the repository that the first team works in.

import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "@/api/client";
import { getOptions, queryClient, useGet } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { LITERAL } from "@/lib/fields";
import { useSettled } from "@/lib/hooks";
import { type RepoChoice, RepoPicker, repositoryAt } from "@/setup/RepoPicker";
import { Button } from "@/ui/Button";
import { Field, Input } from "@/ui/Form";
import { InlineError } from "@/ui/States";
import { Step } from "./Step";

type Props = {
  value: RepoChoice;
  onChange: (value: RepoChoice) => void;
  onDone: (value: RepoChoice) => void;
  onBack: () => void;
};

export function RepositoryStep({ value, onChange, onDone, onBack }: Props) {
  const path = value.repoPath.trim();
  const settledPath = useSettled(path, 300);
  const stored = useGet(...repositoryAt(settledPath), { enabled: settledPath !== "" }).data?.repository;
  const [typedSetup, setTypedSetup] = useState<string>();
  const save = useMutation({
    mutationFn: async (repository: Schemas["RepoSettings"]) => {
      if (typedSetup === undefined) return;
      // The request replaces the whole record.
      await api.PUT("/api/repository", { body: { ...repository, setupCommand: typedSetup.trim() || null } });
    },
    onSuccess: (_, { repoPath }) => onDone({ ...value, repoPath }),
  });
  // The picker follows the same query, and shows its failure.
  const check = useMutation({
    mutationFn: () => queryClient.fetchQuery(getOptions(...repositoryAt(path))),
    onSuccess: ({ repository }) => save.mutate(repository),
  });
  return (
    <Step
      title="Pick a repository"
      about="Each piece of work gets its own branch here, checked by a command that you choose."
      onSubmit={() => check.mutate()}
      onBack={onBack}
      busy={check.isPending || save.isPending}
      disabled={!path}
      actions={<Button onClick={() => onDone({ repoPath: "" })}>No repository</Button>}
    >
      <RepoPicker value={value} onChange={onChange} startsBrowsing={!path} />
      {path && (
        <Field
          label="Set-up command"
          hint="Optional, such as npm ci. Each private copy starts without your installed dependencies, so this runs there first."
        >
          <Input
            {...LITERAL}
            value={typedSetup ?? stored?.setupCommand ?? ""}
            onChange={({ target }) => setTypedSetup(target.value)}
          />
        </Field>
      )}
      <InlineError error={save.error} />
    </Step>
  );
}
