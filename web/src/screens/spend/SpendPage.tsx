// What was spent, on what, and where each budget is heading.

import { Link } from "@tanstack/react-router";
import { Coins, Download } from "lucide-react";
import { api } from "@/api/client";
import { useAgents, useTeams } from "@/api/directory";
import { useAction, useGet } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { browserTimezone } from "@/lib/format";
import { save } from "@/lib/save";
import { useUrlState } from "@/lib/url";
import { Button } from "@/ui/Button";
import { DayInput } from "@/ui/DayInput";
import { Select } from "@/ui/Form";
import { AgentLink, TaskLink, TeamLink } from "@/ui/Links";
import { NamedOptions } from "@/ui/Options";
import { Page, PageBody, PageHeader, Toolbar } from "@/ui/Page";
import { Empty, InlineError, QueryState } from "@/ui/States";
import { AgentOptions } from "@/work/AgentOptions";
import { Breakdown } from "./Breakdown";
import { DayChart } from "./DayChart";
import { Forecasts } from "./Forecasts";
import { RANGES, spendSearch } from "./search";
import { Totals } from "./Totals";

const USUAL_DAYS = "30";

export function SpendPage() {
  const [{ days = USUAL_DAYS, until, team, agent }] = useUrlState(spendSearch);
  const query = { days: Number(days), until, teamId: team, agentId: agent, timezone: browserTimezone() };
  const report = useGet("/api/spend", { query }, { keepPrevious: true });
  const download = useAction(() => api.GET("/api/spend/export", { params: { query }, parseAs: "blob" }), {
    onSuccess: (file) => save(file, "spend.csv"),
  });
  const actions = (
    <Button size="sm" icon={Download} busy={download.isPending} onClick={() => download.mutate()}>
      Download CSV
    </Button>
  );
  return (
    <Page>
      <PageHeader title="Spend" actions={actions} />
      <Filters />
      <QueryState query={report}>
        {(data) => (
          <PageBody wide>
            <InlineError error={report.error} />
            {data.total.modelCalls > 0 ? <Report report={data} /> : <Nothing report={data} />}
          </PageBody>
        )}
      </QueryState>
    </Page>
  );
}

function Filters() {
  const [{ days = USUAL_DAYS, until, team, agent }, setSearch] = useUrlState(spendSearch);
  const teams = useTeams().data ?? [];
  const agents = useAgents().data ?? [];
  const bound = (name: "days" | "team" | "agent", value = "") => ({
    size: "sm" as const,
    className: "max-md:grow max-md:basis-2/5 md:max-w-44",
    value,
    onChange: ({ target }: { target: { value: string } }) => setSearch({ [name]: target.value }),
  });
  return (
    <Toolbar>
      <Select aria-label="Range" {...bound("days", days)}>
        {RANGES.map((count) => (
          <option key={count} value={count}>
            {count === "1" ? "1 day" : `${count} days`}
          </option>
        ))}
      </Select>
      <div className="flex items-center gap-2 text-ink-faint text-sm max-md:grow max-md:basis-2/5">
        <span aria-hidden>to</span>
        <DayInput
          label="Last day"
          value={until ?? today()}
          onChange={(until) => setSearch({ until }, { replace: true })}
        />
      </div>
      <Select aria-label="Team" {...bound("team", team)}>
        <option value="">All teams</option>
        {team && !teams.some(({ id }) => id === team) && <option value={team}>Another team</option>}
        <NamedOptions rows={teams} />
      </Select>
      <Select aria-label="Agent" {...bound("agent", agent)}>
        <option value="">All agents</option>
        {agent && !agents.some(({ id }) => id === agent) && <option value={agent}>Another agent</option>}
        <AgentOptions where={() => true} />
      </Select>
      {(until || team || agent) && (
        <Button
          variant="ghost"
          size="sm"
          onClick={() => setSearch({ until: undefined, team: undefined, agent: undefined })}
        >
          Clear
        </Button>
      )}
    </Toolbar>
  );
}

function today() {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

type Props = { report: Schemas["SpendReport"] };

function Nothing({ report }: Props) {
  return (
    <>
      <Empty icon={Coins} title="Nothing was spent in these days">
        Try a longer range or fewer filters, or{" "}
        <Link to="/teams" className="link">
          give a team some work
        </Link>
        .
      </Empty>
      {report.forecasts.length > 0 && <Forecasts forecasts={report.forecasts} />}
    </>
  );
}

function Report({ report }: Props) {
  const total = report.total.costUsd;
  const mission = (id: string, name: string) => <TaskLink id={id}>{name}</TaskLink>;
  return (
    <>
      <Totals report={report} />
      <DayChart days={report.byDay} />
      <Forecasts forecasts={report.forecasts} />
      <div className="grid items-start gap-8 lg:grid-cols-2">
        <Breakdown
          title="By agent"
          slices={report.byAgent}
          total={total}
          link={(id, name) => <AgentLink id={id} name={name} />}
        />
        <Breakdown
          title="By mission"
          slices={report.byMission}
          total={total}
          link={mission}
          none="Outside any mission"
        />
        <Breakdown
          title="By team"
          slices={report.byTeam}
          total={total}
          link={(id, name) => <TeamLink id={id} name={name} />}
          none="Outside any team"
        />
        <Breakdown title="By model" slices={report.byModel} total={total} none="Not reported" />
        <Breakdown title="By runtime" slices={report.byRuntime} total={total} none="Not reported" />
        <Breakdown
          title="Produced nothing"
          slices={report.wastedByMission}
          total={total}
          link={mission}
          empty="Nothing went on blocked, cancelled or dismissed work."
        />
      </div>
    </>
  );
}
