import { usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { Cost } from "@/ui/Figures";
import { RunLink, TaskLink } from "@/ui/Links";
import { More } from "@/ui/More";
import { Section } from "@/ui/Page";
import { Prose } from "@/ui/Prose";
import { QueryState } from "@/ui/States";
import { StatusBadge } from "@/ui/Status";
import { type Column, Table } from "@/ui/Table";
import { FIRING_STATUS, type Routine, ZonedTime } from "./parts";

const TRIGGERS: Record<Schemas["Trigger"], string> = {
  schedule: "Schedule",
  catch_up: "Catch-up",
  webhook: "Webhook",
  manual: "Run now",
};

export function History({ routine: { id, timezone } }: { routine: Routine }) {
  const firings = usePages(
    "/api/routines/{id}/firings",
    { path: { id }, query: { limit: 25 } },
    (page) => page.firings,
  );
  const columns: Column<Schemas["Firing"]>[] = [
    { header: "Due", minor: true, cell: ({ dueAt }) => <ZonedTime at={dueAt} timezone={timezone} /> },
    {
      header: "By",
      minor: true,
      cell: ({ trigger }) => <span className="whitespace-nowrap">{TRIGGERS[trigger]}</span>,
    },
    {
      header: "Outcome",
      cell: ({ status, note, taskId, runId, dueAt }) => (
        <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
          <StatusBadge look={FIRING_STATUS[status]} />
          <span className="text-ink-faint text-sm @lg:hidden">
            <ZonedTime at={dueAt} timezone={timezone} />
          </span>
          {taskId ? <TaskLink id={taskId} /> : runId && <RunLink id={runId} />}
          {note && (
            <span title={note} className="line-clamp-3 text-ink-soft text-sm">
              <Prose text={note} />
            </span>
          )}
        </div>
      ),
    },
    { header: "Cost", numeric: true, cell: (firing) => firing.runId && <Cost spend={firing} /> },
  ];
  return (
    <Section title="History">
      <QueryState
        query={firings}
        empty={<p className="text-ink-faint">It has not fired yet. Try it with Run now.</p>}
      >
        {(rows) => <Table label="Firings" columns={columns} rows={rows} />}
      </QueryState>
      <More query={firings} />
    </Section>
  );
}
