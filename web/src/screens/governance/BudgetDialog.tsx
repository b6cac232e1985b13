// Creates a budget, or changes one.

import { useState } from "react";
import { api } from "@/api/client";
import { useTeams } from "@/api/directory";
import { useAction, useAll } from "@/api/queries";
import { amountInput, type Budget, limitFields, limitOf, UNIT_NAMES, type Unit } from "@/lib/budgets";
import { browserTimezone, sentenceCase } from "@/lib/format";
import { Choice, Choices } from "@/setup/Choice";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Field, Input, Select } from "@/ui/Form";
import { NamedOptions } from "@/ui/Options";
import { InlineError } from "@/ui/States";
import { AgentOptions } from "@/work/AgentOptions";
import { isFinished } from "@/work/words";
import { MODES, ownerOf, SCOPES } from "./words";

type Scope = Budget["scope"];
type Props = { budget?: Budget; all: Budget[]; onClose: () => void };

const NEW_SCOPES = ["tenant", "team", "agent", "mission"] as const;
const PERIODS = ["daily", "weekly", "monthly", "lifetime"] as const;

export function BudgetDialog({ budget, all, onClose }: Props) {
  const isTaken = (id: string) => all.some(({ scopeId }) => scopeId === id);
  const [scope, setScope] = useState<Scope>(budget?.scope ?? (isTaken("default") ? "team" : "tenant"));
  const [owner, setOwner] = useState(budget?.scopeId ?? "");
  const [unit, setUnit] = useState(budget?.unit ?? "usd");
  // It is sent only once typed in, since the limit shown may include grace.
  const [typed, setTyped] = useState(budget ? undefined : "");
  const [period, setPeriod] = useState(budget?.period ?? "daily");
  const [mode, setMode] = useState(budget?.mode ?? "warn");
  const scopeId = scope === "tenant" ? "default" : owner;
  const timezone = budget?.period === period ? budget.timezone : browserTimezone();
  const isDuplicate = !budget && isTaken(scopeId);
  const save = useAction(
    () =>
      api.POST("/api/governance/budgets", {
        body: { scope, scopeId, period, timezone, mode, ...(typed && limitFields(unit, typed)) },
      }),
    { showsError: true, onSuccess: onClose },
  );
  const turns = { daily: "at midnight", weekly: "on Mondays", monthly: "on the 1st" };
  return (
    <Dialog
      title={budget ? `Budget: ${ownerOf(budget)}` : "New budget"}
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={save.isPending} disabled={isDuplicate}>
          {budget ? "Save" : "Create budget"}
        </FormFooter>
      }
    >
      {!budget && (
        <div className="grid gap-4 sm:grid-cols-2">
          <Field
            label="Applies to"
            error={isDuplicate && !save.isPending && "It already has a budget. Change that one."}
          >
            <Select
              value={scope}
              onChange={({ target }) => {
                setScope(target.value as Scope);
                setOwner("");
              }}
            >
              {NEW_SCOPES.map((name) => (
                <option key={name} value={name}>
                  {SCOPES[name]}
                </option>
              ))}
            </Select>
          </Field>
          {scope !== "tenant" && (
            <Field label={SCOPES[scope]}>
              <Select required value={owner} onChange={({ target }) => setOwner(target.value)}>
                <option value="">Choose</option>
                <OwnerOptions scope={scope} />
              </Select>
            </Field>
          )}
        </div>
      )}
      <div className="grid grid-cols-2 gap-4">
        <Field label="Limit" hint={budget?.hasGrace && "This includes grace, which ends when you save."}>
          <Input
            required
            {...amountInput(unit)}
            {...(typed === undefined && { step: "any", min: 0 })}
            value={typed ?? (budget && limitOf(budget))}
            onChange={({ target }) => setTyped(target.value)}
          />
        </Field>
        <Field label="Counted in" hint={unit === "tokens" && "Cache reads count too."}>
          <Select
            value={unit}
            onChange={({ target }) => {
              setUnit(target.value as Unit);
              setTyped("");
            }}
          >
            {Object.entries(UNIT_NAMES).map(([value, name]) => (
              <option key={value} value={value}>
                {sentenceCase(name)}
              </option>
            ))}
          </Select>
        </Field>
      </div>
      <Field
        label="Period"
        hint={`${period === "lifetime" ? "Never resets" : `Resets ${turns[period]} (${timezone})`}. What is already spent counts.`}
      >
        <Select value={period} onChange={({ target }) => setPeriod(target.value as Budget["period"])}>
          {PERIODS.map((name) => (
            <option key={name} value={name}>
              {sentenceCase(name)}
            </option>
          ))}
        </Select>
      </Field>
      <Choices label="Mode">
        <Choice group="mode" title={MODES.warn} checked={mode === "warn"} onChoose={() => setMode("warn")}>
          Warns at 80% and 100%. Work goes on.
        </Choice>
        <Choice group="mode" title={MODES.cap} checked={mode === "cap"} onChoose={() => setMode("cap")}>
          Work pauses at the limit, and loses nothing.
        </Choice>
      </Choices>
      <InlineError error={save.error} />
    </Dialog>
  );
}

function OwnerOptions({ scope }: { scope: Scope }) {
  const teams = useTeams().data ?? [];
  const tasks = useAll("/api/board", {}, (page) => page.tasks, { enabled: scope === "mission" }).data ?? [];
  if (scope === "agent") return <AgentOptions where={(agent) => !agent.observed} />;
  const missions = tasks
    .filter((task) => !task.parentTaskId && !isFinished(task))
    .map(({ id, title }) => ({ id, name: title }));
  return <NamedOptions rows={scope === "team" ? teams : missions} />;
}
