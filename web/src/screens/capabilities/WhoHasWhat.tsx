// Each agent, with the grants that are in force for it.

import { Link } from "@tanstack/react-router";
import { Plug } from "lucide-react";
import { usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { Badge } from "@/ui/Badge";
import { buttonClass } from "@/ui/Button";
import { AgentLink, TeamLink } from "@/ui/Links";
import { More } from "@/ui/More";
import { Section } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { type Column, Table } from "@/ui/Table";
import { type Grant, STATES, termsOf, useConnectors, useGrants } from "./grants";

type Row = Schemas["Holdings"] & { id: string };

const ofKind = (kind: Grant["kind"]) => (row: Row) => (
  <Held grants={row.grants.filter((grant) => grant.kind === kind)} />
);

const COLUMNS: Column<Row>[] = [
  { header: "Agent", cell: (row) => <AgentLink id={row.agentId} name={row.agentName} avatar /> },
  { header: "Team", minor: true, cell: (row) => row.teamId && <TeamLink id={row.teamId} /> },
  { header: "Connectors", cell: ofKind("connector") },
  { header: "Skills", cell: ofKind("skill") },
];

export function WhoHasWhat() {
  const agents = usePages("/api/capabilities", {}, (page) =>
    page.agents.map((agent) => ({ ...agent, id: agent.agentId })),
  );
  if (useGrants().data?.length === 0) {
    const link = (section: "connectors" | "skills", label: string) => (
      <Link to="/capabilities" search={{ section }} className={buttonClass()}>
        {label}
      </Link>
    );
    const action = (
      <>
        {link("connectors", "Go to connectors")}
        {link("skills", "Go to skills")}
      </>
    );
    return (
      <Empty icon={Plug} title="Nothing is granted yet" action={action}>
        Add an MCP server as a connector, or install a skill. Then grant it to an agent or a team.
      </Empty>
    );
  }
  return (
    <Section title="Agents" description="What each has beyond its runtime's own tools and the team's.">
      <QueryState query={agents}>
        {(rows) => <Table label="Who has what" columns={COLUMNS} rows={rows} />}
      </QueryState>
      <More query={agents} />
    </Section>
  );
}

function Held({ grants }: { grants: Grant[] }) {
  const connectors = useConnectors().data;
  if (grants.length === 0) return <span className="whitespace-nowrap text-ink-faint">None</span>;
  return (
    <ul className="flex min-w-20 flex-col gap-1">
      {grants.map((grant) => {
        const isConnector = grant.kind === "connector";
        const state = isConnector ? connectors?.find(({ name }) => name === grant.name)?.state : undefined;
        const source = grant.agentId ? undefined : grant.teamId ? "through its team" : "like everyone";
        return (
          <li key={grant.id} className="flex flex-wrap items-center gap-x-2">
            <Link
              to="/capabilities"
              search={{ section: isConnector ? "connectors" : "skills" }}
              className="rounded-sm font-medium underline-offset-2 hover:underline"
            >
              {grant.name}
            </Link>
            {state && state !== "ready" && <Badge tone={STATES[state].tone}>{STATES[state].label}</Badge>}
            <span className="text-ink-faint text-sm">
              {[termsOf(grant), source].filter(Boolean).join(" · ")}
            </span>
          </li>
        );
      })}
    </ul>
  );
}
