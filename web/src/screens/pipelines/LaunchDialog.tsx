// Asks for a pipeline's inputs, launches it, and goes to watch.

import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { plural, sentenceCase } from "@/lib/format";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Field, Textarea } from "@/ui/Form";
import { InlineError } from "@/ui/States";
import { toast } from "@/ui/Toast";
import { BudgetField } from "@/work/BudgetField";
import { type Definition, inputsOf } from "./draft";

export function useWatch() {
  const navigate = useNavigate();
  return ({ task, leftOut }: Schemas["Mission"]) => {
    if (leftOut.length > 0)
      toast(`Started without your uncommitted changes to ${plural(leftOut.length, "file")}.`);
    return navigate({ to: "/pipelines/launches/$missionId", params: { missionId: task.id } });
  };
}

type Props = { id: string; definition: Definition; onClose: () => void };

export function LaunchDialog({ id, definition, onClose }: Props) {
  // Only what is typed here is sent, since a default that holds a secret is shown masked.
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [budgetUsd, setBudgetUsd] = useState<number>();
  const values = new Map(Object.entries({ ...definition.defaults, ...typed }));
  const launch = useAction(
    () =>
      api.POST("/api/pipelines/{id}/run", { params: { path: { id } }, body: { inputs: typed, budgetUsd } }),
    { showsError: true, onSuccess: useWatch() },
  );
  return (
    <Dialog
      title={`Launch ${definition.name}`}
      onClose={onClose}
      onSubmit={() => launch.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={launch.isPending}>
          Launch
        </FormFooter>
      }
    >
      {inputsOf(definition).map((name) => (
        <Field key={name} label={sentenceCase(name)}>
          <Textarea
            required
            value={values.get(name) ?? ""}
            onChange={({ target }) => setTyped({ ...typed, [name]: target.value })}
          />
        </Field>
      ))}
      <BudgetField
        hint={`A hard cap on all ${plural(definition.stages.length, "stage")} together.${
          definition.budgetUsd ? " Left empty, it is the pipeline's own." : ""
        }`}
        value={definition.budgetUsd}
        onChange={setBudgetUsd}
      />
      <InlineError error={launch.error} />
    </Dialog>
  );
}
