// The editor's panel: the open stage's settings, or else the pipeline's own.

import { ArrowRight, Trash2 } from "lucide-react";
import { useTeams } from "@/api/directory";
import { may } from "@/api/me";
import { Button } from "@/ui/Button";
import { Checkbox, Field, Input, Select, Textarea } from "@/ui/Form";
import { NamedOptions, NoTeamOption } from "@/ui/Options";
import { AgentOptions } from "@/work/AgentOptions";
import { BudgetField } from "@/work/BudgetField";
import { type Draft, type DraftStage, inputsOf, mayNeed } from "./draft";
import { Panel } from "./parts";

type StageProps = {
  stage: DraftStage;
  draft: Draft;
  onChange: (change: Partial<DraftStage>) => void;
  onNeed: (need: string, isNeeded: boolean) => void;
  onAddAfter: () => void;
  onRemove: () => void;
  onClose: () => void;
};

export function StageForm({ stage, draft, onChange, onNeed, onAddAfter, onRemove, onClose }: StageProps) {
  const others = draft.stages.filter(({ key }) => key !== stage.key);
  const isTaken = others.some(({ id }) => id.trim().toLowerCase() === stage.id.trim().toLowerCase());
  return (
    <Panel title={stage.approval ? "Approval" : "Stage"} onClose={onClose}>
      <Field label="Name" error={isTaken && "Another stage has this name."}>
        <Input value={stage.id} onChange={({ target }) => onChange({ id: target.value })} />
      </Field>
      {!stage.approval && (
        <Field label="Agent">
          <Select
            value={stage.agentId ?? ""}
            onChange={({ target }) => onChange({ agentId: target.value || null })}
          >
            <option value="">The leader</option>
            <AgentOptions where={({ observed, role }) => !observed && role !== "coordinator"} />
          </Select>
        </Field>
      )}
      <Field
        label={stage.approval ? "Question" : "Prompt"}
        hint={
          stage.approval
            ? "Nothing after it starts until you say yes."
            : "Write {{name}} for an input. The reports of the stages that it needs are added."
        }
      >
        <Textarea value={stage.prompt} onChange={({ target }) => onChange({ prompt: target.value })} />
      </Field>
      {others.length > 0 && (
        <fieldset className="flex min-w-0 flex-col gap-1 wrap-anywhere">
          <legend className="mb-1.5 font-medium text-sm">Needs</legend>
          {others.map(({ key, id }) => (
            <Checkbox
              key={key}
              label={id}
              checked={stage.needs.includes(key)}
              disabled={!mayNeed(draft.stages, stage.key, key)}
              onChange={({ target }) => onNeed(key, target.checked)}
            />
          ))}
        </fieldset>
      )}
      {stage.needs.length > 0 && (
        <Field label="If one of them fails or is stopped">
          <Select
            value={stage.requiresSuccess ? "hold" : "go"}
            onChange={({ target }) => onChange({ requiresSuccess: target.value === "hold" })}
          >
            <option value="go">Start anyway, with a warning</option>
            <option value="hold">Do not start</option>
          </Select>
        </Field>
      )}
      {!stage.approval && (
        <>
          <Field label="Verify command" hint="Its files are passed on only once this passes.">
            <Input
              className="font-mono"
              disabled={!may("owner")}
              value={stage.verifyCommand ?? ""}
              onChange={({ target }) => onChange({ verifyCommand: target.value || null })}
            />
          </Field>
          <BudgetField
            hint="The stage pauses there until you raise it."
            value={stage.budgetUsd}
            onChange={(budgetUsd) => onChange({ budgetUsd })}
          />
          <Checkbox
            label="It must change files"
            checked={stage.expectsChanges ?? false}
            onChange={({ target }) => onChange({ expectsChanges: target.checked })}
          />
        </>
      )}
      <div className="flex flex-wrap justify-between gap-2">
        <Button needs="operator" size="sm" icon={ArrowRight} onClick={onAddAfter}>
          Add a stage after it
        </Button>
        <Button needs="operator" size="sm" variant="danger" icon={Trash2} onClick={onRemove}>
          Remove
        </Button>
      </div>
    </Panel>
  );
}

export function PipelineForm({
  draft,
  onChange,
}: {
  draft: Draft;
  onChange: (change: Partial<Draft>) => void;
}) {
  const teams = useTeams().data ?? [];
  const team = teams.find(({ id }) => id === draft.teamId);
  const setDefault = (name: string, value: string) => {
    const others = Object.entries(draft.defaults ?? {}).filter(([other]) => other !== name);
    onChange({ defaults: Object.fromEntries(value ? [...others, [name, value]] : others) });
  };
  return (
    <Panel title="Pipeline">
      <p className="text-ink-faint text-sm">
        Open a stage to edit it. Drag from its right edge to the left edge of a stage that needs it.
      </p>
      <Field label="Name">
        <Input value={draft.name} onChange={({ target }) => onChange({ name: target.value })} />
      </Field>
      <Field label="Description">
        <Textarea
          value={draft.description ?? ""}
          onChange={({ target }) => onChange({ description: target.value || null })}
        />
      </Field>
      <Field
        label="Team"
        hint={team?.repoPath ? "The work is done in its repository." : "The stages share a scratch folder."}
      >
        <Select
          value={draft.teamId ?? ""}
          onChange={({ target }) => onChange({ teamId: target.value || null })}
        >
          <NoTeamOption />
          <NamedOptions rows={teams} />
        </Select>
      </Field>
      <Field
        label="Verify command"
        hint="It gates the merged result. The team's runs only if a file has changed."
      >
        <Input
          className="font-mono"
          placeholder={draft.verifyCommand === "" ? "None" : (team?.verifyCommand ?? "")}
          disabled={!may("owner")}
          value={draft.verifyCommand ?? ""}
          onChange={({ target }) => onChange({ verifyCommand: target.value || null })}
        />
      </Field>
      <BudgetField
        hint="A hard cap on each launch."
        value={draft.budgetUsd}
        onChange={(budgetUsd) => onChange({ budgetUsd })}
      />
      {inputsOf(draft).map((name) => (
        <Field key={name} label={`Default for {{${name}}}`}>
          <Input
            placeholder="Asked at each launch"
            value={new Map(Object.entries(draft.defaults ?? {})).get(name) ?? ""}
            onChange={({ target }) => setDefault(name, target.value)}
          />
        </Field>
      ))}
    </Panel>
  );
}
