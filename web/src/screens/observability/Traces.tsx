// Every mission, chat turn and outsider's trace, the latest to start first.

import { ChartGantt, SearchX } from "lucide-react";
import { usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { traceName } from "@/insight/words";
import { plural } from "@/lib/format";
import { useUrlState } from "@/lib/url";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Cost, Duration, Time, Tokens } from "@/ui/Figures";
import { Checkbox } from "@/ui/Form";
import { AgentLink, TraceLink } from "@/ui/Links";
import { More } from "@/ui/More";
import { Toolbar } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { type Column, Table } from "@/ui/Table";
import { observabilitySearch } from "./search";
import { TeamFilter } from "./TeamFilter";

type Row = Schemas["TraceSummary"] & { id: string };

export const traceRows = (page: Schemas["TraceList"]): Row[] =>
  page.traces.map((trace) => ({ ...trace, id: trace.traceId }));

export const traceColumns = (header: string): Column<Row>[] => [
  {
    header,
    cell: (trace) => (
      <span className="flex flex-wrap items-center gap-x-2 gap-y-0.5">
        <TraceLink id={trace.id} className="line-clamp-2 font-medium">
          {traceName(trace)}
        </TraceLink>
        {trace.open && <Badge tone="green">Open</Badge>}
        {trace.metrics.errors > 0 && <Badge tone="red">{plural(trace.metrics.errors, "error")}</Badge>}
      </span>
    ),
  },
  {
    header: "Begun by",
    minor: true,
    cell: ({ agentId, agentName }) =>
      agentId && <AgentLink id={agentId} name={agentName} avatar className="max-w-40!" />,
  },
  { header: "Started", numeric: true, cell: ({ metrics }) => <Time at={metrics.startedAt} /> },
  {
    header: "Duration",
    numeric: true,
    minor: true,
    cell: ({ metrics }) => <Duration ms={metrics.durationMs} />,
  },
  {
    header: "Tool calls",
    numeric: true,
    minor: true,
    cell: ({ metrics }) => metrics.toolCalls.toLocaleString("en"),
  },
  { header: "Tokens", numeric: true, minor: true, cell: ({ metrics }) => <Tokens usage={metrics.usage} /> },
  { header: "Cost", numeric: true, cell: ({ metrics }) => <Cost spend={metrics} /> },
];

const COLUMNS = traceColumns("Trace");

export function Traces() {
  const [search, setSearch] = useUrlState(observabilitySearch);
  const withErrors = search.with === "errors";
  const query = usePages(
    "/api/obs/traces",
    { query: { teamId: search.team, withErrors, limit: 50 } },
    traceRows,
    { keepPrevious: true },
  );
  const clear = (
    <Button onClick={() => setSearch({ team: undefined, with: undefined })}>Clear filters</Button>
  );
  const empty =
    search.team || withErrors ? (
      <Empty icon={SearchX} title="No traces match" action={clear}>
        Chat outside a team, and most work that is only observed, is under All teams.
      </Empty>
    ) : (
      <Empty icon={ChartGantt} title="No traces yet">
        Give a team something to do. Each mission and each chat turn is one trace.
      </Empty>
    );
  return (
    <>
      <Toolbar>
        <TeamFilter />
        <Checkbox
          label="Only with errors"
          checked={withErrors}
          onChange={({ target }) => setSearch({ with: target.checked ? "errors" : undefined })}
        />
      </Toolbar>
      <QueryState query={query} empty={empty}>
        {(traces) => (
          <div className="min-h-0 flex-1 overflow-y-auto">
            <div className="flex flex-col gap-3 p-4">
              <Table label="Traces" columns={COLUMNS} rows={traces} />
              <More query={query} />
            </div>
          </div>
        )}
      </QueryState>
    </>
  );
}
