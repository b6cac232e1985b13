// Creates or edits a routine.

import { useState } from "react";
import { api } from "@/api/client";
import { useTeams } from "@/api/directory";
import { may } from "@/api/me";
import { useAction, useAll } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { browserTimezone } from "@/lib/format";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input, Select, Textarea } from "@/ui/Form";
import { NamedOptions, NoTeamOption, Options } from "@/ui/Options";
import { InlineError } from "@/ui/States";
import { AgentOptions } from "@/work/AgentOptions";
import { BudgetField } from "@/work/BudgetField";
import { CATCH_UP, OVERLAP, type Routine } from "./parts";
import { FIRST_SCHEDULE, ScheduleFields, triggerOf } from "./ScheduleFields";

type Definition = Schemas["RoutineDefinition"];
type Change = (changes: Partial<Definition>) => void;

const WORK = { task: "A task", message: "A team message", pipelineId: "A pipeline" };
type Work = keyof typeof WORK;

function definitionOf(routine: Routine): Definition {
  const { id, state, note, inWords, webhookPath, nextTimes, lastFiring, likelyCost, createdAt, ...rest } =
    routine;
  return { ...rest, timezone: rest.timezone ?? browserTimezone() };
}

type Props = { routine?: Routine; onClose: () => void; onSaved: (routine: Routine) => void };

export function RoutineDialog({ routine, onClose, onSaved }: Props) {
  const teams = useTeams().data ?? [];
  const [draft, setDraft] = useState<Definition>(() =>
    routine
      ? definitionOf(routine)
      : {
          name: "",
          schedule: FIRST_SCHEDULE,
          timezone: browserTimezone(),
          budgetUsd: 2,
          overlap: "skip",
          catchUp: "once",
        },
  );
  const [work, setWork] = useState<Work>(
    routine?.message ? "message" : routine?.pipelineId ? "pipelineId" : "task",
  );
  const change: Change = (changes) => setDraft({ ...draft, ...changes });
  const teamId = draft.teamId === undefined && !routine ? teams[0]?.id : draft.teamId;

  const save = useAction(
    () => {
      const { task, message, pipelineId, inputs, agentId, verifyCommand, expectsChanges, ...shared } = draft;
      const own = {
        task: { task, agentId, verifyCommand, expectsChanges },
        message: { message, agentId },
        pipelineId: { pipelineId, inputs },
      };
      const body = { ...shared, teamId, ...own[work] };
      return routine
        ? api.PUT("/api/routines/{id}", { params: { path: { id: routine.id } }, body })
        : api.POST("/api/routines", { body });
    },
    { showsError: true, onSuccess: (saved) => onSaved(saved.routine) },
  );
  const footer = (
    <FormFooter onCancel={onClose} busy={save.isPending}>
      {routine ? "Save" : "Create"}
    </FormFooter>
  );
  return (
    <Dialog
      wide
      title={routine ? "Edit the routine" : "New routine"}
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={footer}
    >
      <div className="grid gap-4 sm:grid-cols-3">
        <Field label="Name">
          <Input required value={draft.name} onChange={({ target }) => change({ name: target.value })} />
        </Field>
        <Field label="Team">
          <Select
            value={teamId ?? ""}
            onChange={({ target }) =>
              change({ teamId: target.value || null, agentId: null, pipelineId: null, inputs: {} })
            }
          >
            <NamedOptions rows={teams} />
            <NoTeamOption />
          </Select>
        </Field>
        <Field label="Starts">
          <Select value={work} onChange={({ target }) => setWork(target.value as Work)}>
            <Options words={WORK} />
          </Select>
        </Field>
      </div>
      {work === "pipelineId" ? (
        <PipelineFields draft={draft} teamId={teamId} change={change} />
      ) : (
        <Field label={work === "task" ? "Goal" : "Message"}>
          <Textarea
            required
            value={draft[work] ?? ""}
            onChange={({ target }) =>
              change(work === "task" ? { task: target.value } : { message: target.value })
            }
          />
        </Field>
      )}
      {work === "task" && teams.find(({ id }) => id === teamId)?.repoPath && (
        <Checkbox
          label="It only reports, and changes no file"
          checked={draft.expectsChanges === false}
          onChange={({ target }) => change({ expectsChanges: target.checked ? false : null })}
        />
      )}
      <ScheduleFields draft={draft} change={change} />
      <Field
        label="Check command"
        hint="Optional, and runs first. Exit 0 starts the work. Exit 1 means that there is none, and calls no model."
      >
        <Input
          className="font-mono"
          spellCheck={false}
          placeholder="git grep -n FIXME"
          disabled={!may("owner")}
          value={draft.checkCommand ?? ""}
          onChange={({ target }) => change({ checkCommand: target.value })}
        />
      </Field>
      <div className="grid gap-4 sm:grid-cols-2">
        <BudgetField
          hint="For each firing, with all that it delegates."
          value={draft.budgetUsd}
          onChange={(dollars) => change({ budgetUsd: dollars ?? null })}
        />
        {work !== "pipelineId" && (
          <Field label="Agent">
            <Select value={draft.agentId ?? ""} onChange={({ target }) => change({ agentId: target.value })}>
              <option value="">{teamId ? "The leader" : "One agent alone"}</option>
              <AgentOptions
                where={(agent) => !agent.observed && (agent.teamId ?? null) === (teamId ?? null)}
              />
            </Select>
          </Field>
        )}
        <Field label="If the last firing is still at work">
          <Select
            value={draft.overlap ?? "skip"}
            onChange={({ target }) => change({ overlap: target.value as Schemas["Overlap"] })}
          >
            <Options words={OVERLAP} />
          </Select>
        </Field>
        {triggerOf(draft.schedule) !== "webhook" && (
          <Field label="After downtime">
            <Select
              value={draft.catchUp ?? "once"}
              onChange={({ target }) => change({ catchUp: target.value as Schemas["CatchUp"] })}
            >
              <Options words={CATCH_UP} />
            </Select>
          </Field>
        )}
      </div>
      <InlineError error={save.error} />
    </Dialog>
  );
}

function PipelineFields({
  draft,
  teamId,
  change,
}: {
  draft: Definition;
  teamId?: string | null;
  change: Change;
}) {
  const all = useAll("/api/pipelines", {}, (page) => page.pipelines).data ?? [];
  const pipelines = all.filter((pipeline) => (pipeline.teamId ?? null) === (teamId ?? null));
  const chosen = pipelines.find(({ id }) => id === draft.pipelineId);
  const setInput = (name: string, value: string) => {
    const inputs = Object.entries({ ...draft.inputs, [name]: value }).filter(([, text]) => text);
    change({ inputs: Object.fromEntries(inputs) });
  };
  return (
    <>
      <Field
        label="Pipeline"
        hint={pipelines.length === 0 && "This team has none. Add one on the Pipelines page."}
      >
        <Select
          required
          value={chosen?.id ?? ""}
          onChange={({ target }) => change({ pipelineId: target.value, inputs: {} })}
        >
          <option value="">Choose one</option>
          <NamedOptions rows={pipelines} />
        </Select>
      </Field>
      {chosen?.inputs.map((name) => (
        <Field key={name} label={`Input: ${name}`}>
          <Input
            required={chosen.defaults?.[name] === undefined}
            placeholder={chosen.defaults?.[name]}
            value={draft.inputs?.[name] ?? ""}
            onChange={({ target }) => setInput(name, target.value)}
          />
        </Field>
      ))}
    </>
  );
}
