// Each budget, how much of it is spent, and what can be done to it.

import clsx from "clsx";
import { Play, Plus, Wallet } from "lucide-react";
import { api } from "@/api/client";
import { useAction, useAll } from "@/api/queries";
import { type Budget, formatAmount, limitOf, needFor, spentOf } from "@/lib/budgets";
import { formatDuration, formatExact, sentenceCase } from "@/lib/format";
import { useClock } from "@/lib/hooks";
import { useUrlState } from "@/lib/url";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { AgentLink, RunLink, TaskLink, TeamLink } from "@/ui/Links";
import { ActionMenu, MenuItem, MenuSeparator } from "@/ui/Menu";
import { Card, Section } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { BudgetDialog } from "./BudgetDialog";
import { ResumeDialog } from "./ResumeDialog";
import { governanceSearch } from "./search";
import { MODES, ownerOf, SCOPES } from "./words";

const STATUSES = {
  active: { label: "Active", tone: "green", bar: "bg-green" },
  soft_capped: { label: "Running out", tone: "amber", bar: "bg-amber" },
  paused: { label: "Paused", tone: "red", bar: "bg-red" },
} as const;

const widestFirst = (one: Budget, other: Budget) =>
  Object.keys(SCOPES).indexOf(one.scope) - Object.keys(SCOPES).indexOf(other.scope);

export function Budgets() {
  const [search, setSearch] = useUrlState(governanceSearch);
  const budgets = useAll("/api/governance/budgets", {}, (page) => page.budgets);
  const shown = budgets.data?.toSorted(widestFirst);
  const edited = shown?.find(({ scopeId }) => scopeId === search.budget);
  const resumed = shown?.find(({ scopeId }) => scopeId === search.resume);
  const close = () => setSearch({ new: undefined, budget: undefined, resume: undefined });
  return (
    <Section
      title="Budgets"
      description="Work pauses before the call that would pass a hard cap. On a subscription, it pauses at the first report past it."
      actions={
        <Button needs="owner" variant="primary" icon={Plus} onClick={() => setSearch({ new: "budget" })}>
          New budget
        </Button>
      }
    >
      <QueryState
        query={{ ...budgets, data: shown }}
        empty={
          <Empty icon={Wallet} title="No budgets">
            Add one for the whole installation, a team, an agent or a mission.
          </Empty>
        }
      >
        {(rows) => (
          <Card className="divide-y">
            {rows.map((budget) => (
              <Row key={budget.scopeId} budget={budget} />
            ))}
          </Card>
        )}
      </QueryState>
      {shown && (edited || search.new === "budget") && (
        <BudgetDialog budget={edited} all={shown} onClose={close} />
      )}
      {resumed && <ResumeDialog budget={resumed} onClose={close} />}
    </Section>
  );
}

function Owner({ budget }: { budget: Budget }) {
  const { scope, scopeId: id } = budget;
  const name = ownerOf(budget);
  if (scope === "agent") return <AgentLink id={id} name={name} avatar />;
  if (scope === "team") return <TeamLink id={id} name={name} avatar />;
  if (scope === "mission") return <TaskLink id={id}>{name}</TaskLink>;
  return scope === "run" ? <RunLink id={id}>{name}</RunLink> : name;
}

function Row({ budget }: { budget: Budget }) {
  const { scope, scopeId, unit, mode, period, resetsAt, timezone } = budget;
  const [, setSearch] = useUrlState(governanceSearch);
  const otherMode = mode === "cap" ? "warn" : "cap";
  const switchMode = useAction(() =>
    api.POST("/api/governance/budgets", { body: { scope, scopeId, mode: otherMode } }),
  );
  const remove = useAction(
    () => api.DELETE("/api/governance/budgets/{scope}/{id}", { params: { path: { scope, id: scopeId } } }),
    { done: "The budget is deleted." },
  );
  const percent = Math.floor((100 * spentOf(budget)) / limitOf(budget));
  const overshoot = mode === "cap" ? spentOf(budget) - limitOf(budget) : 0;
  const status = STATUSES[budget.status];
  const resetsIn = useClock((now) => formatDuration((resetsAt ?? now) - now));
  return (
    <article aria-label={ownerOf(budget)} className="flex flex-col gap-2 px-4 py-3">
      <div className="flex items-center gap-2">
        <div className="flex min-w-0 flex-1 flex-wrap items-center gap-x-2 gap-y-1">
          <h3 className="min-w-0 font-medium wrap-anywhere">
            <Owner budget={budget} />
          </h3>
          {scope !== "tenant" && <Badge>{SCOPES[scope]}</Badge>}
          <Badge tone={mode === "cap" ? "accent" : "grey"}>{MODES[mode]}</Badge>
          <Badge tone={status.tone}>
            {budget.status === "soft_capped" && percent >= 100 ? "Used up" : status.label}
          </Badge>
          {mode === "cap" && budget.status === "active" && percent >= 100 && (
            <Badge tone="amber">Will pause again</Badge>
          )}
        </div>
        {budget.status === "paused" && (
          <Button
            needs={needFor(budget.scope)}
            size="sm"
            icon={Play}
            onClick={() => setSearch({ resume: scopeId })}
          >
            Resume
          </Button>
        )}
        <Button needs={needFor(budget.scope)} size="sm" onClick={() => setSearch({ budget: scopeId })}>
          Change
        </Button>
        <ActionMenu needs={needFor(budget.scope)} label="More actions">
          <MenuItem onSelect={() => switchMode.mutate()}>Switch to {MODES[otherMode].toLowerCase()}</MenuItem>
          <MenuSeparator />
          <MenuItem danger onSelect={() => remove.mutate()}>
            Delete
          </MenuItem>
        </ActionMenu>
      </div>
      <div
        role="progressbar"
        aria-label="Spent"
        aria-valuenow={Math.min(percent, 100)}
        className="h-1.5 overflow-hidden rounded-full bg-selected"
      >
        <div
          className={clsx("h-full max-w-full rounded-full", status.bar)}
          style={{ width: `${percent}%` }}
        />
      </div>
      <div className="flex flex-wrap justify-between gap-x-4 text-ink-faint text-sm">
        <span>
          <span className="text-ink">{formatAmount(unit, spentOf(budget))}</span> of{" "}
          {formatAmount(unit, limitOf(budget))}
          {budget.hasGrace && " with grace"} · {percent}%
          {overshoot > 0 && (
            <span className="font-medium text-red"> · {formatAmount(unit, overshoot)} over the cap</span>
          )}
        </span>
        <span title={resetsAt ? formatExact(resetsAt) : undefined}>
          {sentenceCase(period)}, {resetsAt ? `resets in ${resetsIn} (${timezone})` : "never resets"}
        </span>
      </div>
    </article>
  );
}
