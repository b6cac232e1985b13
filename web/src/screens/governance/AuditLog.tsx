// Who did what, newest first.

import { ScrollText, ShieldCheck } from "lucide-react";
import { useMemo, useState } from "react";
import { personLabel } from "@/api/me";
import { usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { revealed } from "@/approvals/HeldCall";
import { sentenceCase } from "@/lib/format";
import { startOf } from "@/lib/recent";
import { useUrlState } from "@/lib/url";
import { Badge, type Tone } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Time } from "@/ui/Figures";
import { Select } from "@/ui/Form";
import { AgentLink, RunLink, TaskLink } from "@/ui/Links";
import { More } from "@/ui/More";
import { Toolbar } from "@/ui/Page";
import { Empty, InlineError, QueryState } from "@/ui/States";
import { AgentOptions } from "@/work/AgentOptions";
import { RecentOptions } from "@/work/RecentOptions";
import { ChainDialog } from "./ChainDialog";
import { AUDIT_TYPES, governanceSearch } from "./search";

type Entry = Schemas["AuditEntry"];

const TONES: Partial<Record<Entry["eventType"], Tone>> = {
  approval: "amber",
  tool_call: "accent",
  cap_hit: "red",
  circuit_break: "red",
};

export function AuditLog() {
  const [{ agent, type, since: window }, setSearch] = useUrlState(governanceSearch);
  const [isVerifying, setVerifying] = useState(false);
  const since = useMemo(() => startOf(window), [window]);
  const query = { agentId: agent, eventType: type, since, limit: 50 };
  const entries = usePages("/api/governance/audit", { query }, (page) => page.audit, { keepPrevious: true });
  const bound = (name: "agent" | "type" | "since", value = "") => ({
    size: "sm" as const,
    className: "max-w-44 max-md:grow max-md:basis-2/5",
    value,
    onChange: ({ target }: { target: { value: string } }) => setSearch({ [name]: target.value }),
  });
  const clear = (agent || type || window) && (
    <Button onClick={() => setSearch({ agent: undefined, type: undefined, since: undefined })}>
      Clear filters
    </Button>
  );
  return (
    <>
      <Toolbar>
        <Select aria-label="Agent" {...bound("agent", agent)}>
          <option value="">All agents</option>
          <AgentOptions where={() => true} />
        </Select>
        <Select aria-label="Type" {...bound("type", type)}>
          <option value="">All types</option>
          {AUDIT_TYPES.map((name) => (
            <option key={name} value={name}>
              {sentenceCase(name)}
            </option>
          ))}
        </Select>
        <Select aria-label="Time" {...bound("since", window)}>
          <RecentOptions />
        </Select>
        <Button
          needs="viewer of all"
          size="sm"
          icon={ShieldCheck}
          className="ml-auto max-md:grow max-md:basis-2/5"
          onClick={() => setVerifying(true)}
        >
          Verify the log
        </Button>
      </Toolbar>
      <QueryState
        query={entries}
        empty={
          <Empty icon={ScrollText} title={clear ? "Nothing matches" : "Nothing is logged yet"} action={clear}>
            Tool calls, approvals, budgets, verdicts and changes to the set-up are recorded here.
          </Empty>
        }
      >
        {(rows) => (
          <div className="@container flex min-h-0 flex-1 flex-col gap-3 overflow-y-auto pb-3">
            <ol aria-label="Audit entries">
              {rows.map((entry) => (
                <Row key={entry.seq} entry={entry} />
              ))}
            </ol>
            {entries.isFetchNextPageError && <InlineError error={entries.error} />}
            <More query={entries} size="md" />
          </div>
        )}
      </QueryState>
      {isVerifying && <ChainDialog onClose={() => setVerifying(false)} />}
    </>
  );
}

function Row({
  entry: { ts, eventType, actor, personName, agentId, agentName, taskId, runId, summary },
}: {
  entry: Entry;
}) {
  const agent = agentId && <AgentLink id={agentId} name={agentName} />;
  const other = { user: personLabel(personName), system: "Tugline", agent: undefined, observed: undefined }[
    actor
  ];
  return (
    <li className="flex flex-wrap items-baseline gap-x-3 gap-y-1 border-b px-4 py-2 text-sm @3xl:flex-nowrap">
      <span className="min-w-14 shrink-0 text-ink-faint">
        <Time at={ts} clock />
      </span>
      <span className="flex shrink-0 @3xl:w-22">
        <Badge tone={TONES[eventType]}>{sentenceCase(eventType)}</Badge>
      </span>
      <span className="min-w-0 flex-1 font-medium @3xl:w-24 @3xl:flex-none">{other ?? agent}</span>
      <span className="min-w-0 basis-full text-base text-ink-soft wrap-anywhere @3xl:flex-1">
        {actor === "observed" && "Reported from outside: "}
        {revealed(summary)}
      </span>
      <span className="flex min-w-0 max-w-full gap-3 text-ink-faint empty:hidden @3xl:w-72 @3xl:justify-end">
        {other && agent}
        {taskId && <TaskLink id={taskId} className="truncate" />}
        {runId && (
          <RunLink id={runId} className="shrink-0 px-0.5">
            Run
          </RunLink>
        )}
      </span>
    </li>
  );
}
