// The stored pipelines, the presets that make one in a click, and what has been launched.

import { Link } from "@tanstack/react-router";
import { FileUp, Play, Plus, Workflow } from "lucide-react";
import { useState } from "react";
import { useTeams } from "@/api/directory";
import { may } from "@/api/me";
import { usePages } from "@/api/queries";
import type { Schemas, Task } from "@/api/types";
import { plural } from "@/lib/format";
import { useUrlState } from "@/lib/url";
import { Button, buttonClass } from "@/ui/Button";
import { Cost, Time } from "@/ui/Figures";
import { Select } from "@/ui/Form";
import { TeamLink } from "@/ui/Links";
import { More } from "@/ui/More";
import { NamedOptions } from "@/ui/Options";
import { Card, CardRow, Page, PageBody, PageHeader, Section } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { TaskBadge } from "@/ui/Status";
import { type Column, Table } from "@/ui/Table";
import { ImportDialog } from "./ImportDialog";
import { LaunchDialog } from "./LaunchDialog";
import { Presets } from "./Presets";
import { NEW, pipelinesSearch } from "./search";

export function PipelinesPage() {
  const [{ team, dialog }, setSearch] = useUrlState(pipelinesSearch);
  const teams = useTeams().data ?? [];
  const teamId = team ?? teams[0]?.id;
  const actions = may("operator") && (
    <>
      <Button icon={FileUp} onClick={() => setSearch({ dialog: "import" })}>
        Import TOML
      </Button>
      <Link
        to="/pipelines/$pipelineId"
        params={{ pipelineId: NEW }}
        search={{ team }}
        className={buttonClass({ variant: "primary" })}
      >
        <Plus />
        New pipeline
      </Link>
    </>
  );
  const choice = teams.length > 1 && (
    <Select
      size="sm"
      aria-label="Team for a preset"
      value={teamId}
      onChange={({ target }) => setSearch({ team: target.value }, { replace: true })}
    >
      <NamedOptions rows={teams} />
    </Select>
  );
  return (
    <Page>
      <PageHeader title="Pipelines" actions={actions} />
      <PageBody wide>
        <Section title="Your pipelines">
          <Stored />
        </Section>
        <Section
          title="Presets"
          description={
            teamId ? "One click deals its stages out among your team." : "Create a team to use these."
          }
          actions={choice}
        >
          <Presets teamId={teamId} />
        </Section>
        <Launches />
      </PageBody>
      {dialog === "import" && <ImportDialog onClose={() => setSearch({ dialog: undefined })} />}
    </Page>
  );
}

function Stored() {
  const pipelines = usePages("/api/pipelines", { query: { limit: 50 } }, (page) => page.pipelines);
  const [launching, setLaunching] = useState<Schemas["Pipeline"]>();
  const empty = (
    <Card>
      <Empty icon={Workflow} title="No pipelines yet">
        A pipeline passes work from agent to agent. Pick a preset below, or draw your own.
      </Empty>
    </Card>
  );
  return (
    <QueryState query={pipelines} empty={empty}>
      {(rows) => (
        <>
          <Card className="divide-y">
            {rows.map((pipeline) => (
              <CardRow
                key={pipeline.id}
                title={
                  <Link
                    to="/pipelines/$pipelineId"
                    params={{ pipelineId: pipeline.id }}
                    className="hover:underline"
                  >
                    {pipeline.name}
                  </Link>
                }
                description={pipeline.description}
              >
                <span className="flex gap-1 text-ink-faint text-sm">
                  {plural(pipeline.stages.length, "stage")}
                  {pipeline.teamId && (
                    <>
                      {" "}
                      · <TeamLink id={pipeline.teamId} />
                    </>
                  )}
                </span>
                <Button
                  needs="operator"
                  size="sm"
                  icon={Play}
                  aria-label={`Launch ${pipeline.name}`}
                  onClick={() => setLaunching(pipeline)}
                >
                  Launch
                </Button>
              </CardRow>
            ))}
          </Card>
          <More query={pipelines} />
          {launching && (
            <LaunchDialog id={launching.id} definition={launching} onClose={() => setLaunching(undefined)} />
          )}
        </>
      )}
    </QueryState>
  );
}

const COLUMNS: Column<Task>[] = [
  {
    header: "Mission",
    cell: ({ id, title }) => (
      <Link
        to="/pipelines/launches/$missionId"
        params={{ missionId: id }}
        className="font-medium hover:underline"
      >
        {title}
      </Link>
    ),
  },
  { header: "Status", cell: (task) => <TaskBadge task={task} /> },
  { header: "Launched", minor: true, cell: ({ createdAt }) => <Time at={createdAt} /> },
  { header: "Cost", numeric: true, cell: (task) => <Cost spend={task} /> },
];

function Launches() {
  const launches = usePages("/api/launches", { query: { limit: 20 } }, (page) => page.tasks);
  return (
    <Section title="Launches">
      <QueryState query={launches} empty={<p className="text-ink-faint">Each launch will be listed here.</p>}>
        {(rows) => <Table label="Launches" columns={COLUMNS} rows={rows} />}
      </QueryState>
      <More query={launches} />
    </Section>
  );
}
