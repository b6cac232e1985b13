// Every team with its members, and the agents outside any.

import { Link, useNavigate } from "@tanstack/react-router";
import { Archive, FileUp, MessagesSquare, Plus, UserPlus, Users } from "lucide-react";
import type { ReactNode } from "react";
import { useAgents, useTeams } from "@/api/directory";
import { useGet } from "@/api/queries";
import type { Schemas, Team } from "@/api/types";
import { useUrlState } from "@/lib/url";
import { Avatar } from "@/ui/Avatar";
import { Button, buttonClass } from "@/ui/Button";
import { TeamLink } from "@/ui/Links";
import { MenuItem } from "@/ui/Menu";
import { Card, Page, PageBody, PageHeader, Section } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { AgentDialog } from "./AgentDialog";
import { AgentRow, MemberRows } from "./AgentRow";
import { Archived } from "./Archived";
import { ManageMenu } from "./archiving";
import { Repository } from "./Repository";
import { teamsSearch } from "./search";
import { TeamDialog } from "./TeamDialog";
import { ExportItem, ImportDialog } from "./TeamFile";

function TeamCard({ team, members }: { team: Team; members: Schemas["AgentCard"][] }) {
  const [, setSearch] = useUrlState(teamsSearch);
  const addAgent = () => setSearch({ new: "agent", into: team.id });
  const working = members.filter((card) => card.state === "working").length;
  return (
    <Card role="group" aria-label={team.name}>
      <div className="flex items-center gap-2.5 border-b py-3 pr-2 pl-3">
        <Avatar name={team.name} size="lg" square />
        <div className="min-w-0 flex-1">
          <h2 className="flex font-semibold text-md">
            <TeamLink id={team.id} name={team.name} />
          </h2>
          <div className="flex gap-3">
            <Repository team={team} />
            {working > 0 && <span className="shrink-0 text-green text-sm">{working} working</span>}
          </div>
        </div>
        <Link to="/teams/$teamId" params={{ teamId: team.id }} className={buttonClass({ size: "sm" })}>
          <MessagesSquare />
          Chat
        </Link>
        <ManageMenu subject={team} onEdit={() => setSearch({ team: team.id })}>
          <MenuItem icon={UserPlus} onSelect={addAgent}>
            Add agent
          </MenuItem>
          <ExportItem team={team} />
        </ManageMenu>
      </div>
      {members.length === 0 ? (
        <div className="flex items-center justify-between gap-3 px-4 py-3 text-ink-faint">
          No agents yet.
          <Button needs="owner" size="sm" icon={UserPlus} onClick={addAgent}>
            Add agent
          </Button>
        </div>
      ) : (
        <ul className="py-1.5">
          <MemberRows cards={members} onEdit={(agent) => setSearch({ agent })} />
        </ul>
      )}
    </Card>
  );
}

function AgentList({ rows, ...heading }: { title: string; description: string; rows: ReactNode[] }) {
  if (rows.length === 0) return null;
  return (
    <Section {...heading}>
      <Card>
        <ul className="py-1.5">{rows}</ul>
      </Card>
    </Section>
  );
}

function Roster({ canvas: { teams, cards } }: { canvas: Schemas["Canvas"] }) {
  const [, setSearch] = useUrlState(teamsSearch);
  const observed = useAgents().data?.filter((agent) => agent.observed) ?? [];
  const membersOf = (teamId: string | null) => cards.filter(({ agent }) => (agent.teamId ?? null) === teamId);
  const row = (agent: Schemas["Agent"], card?: Schemas["AgentCard"]) => (
    <AgentRow key={agent.id} agent={agent} card={card} onEdit={() => setSearch({ agent: agent.id })} />
  );
  return (
    <>
      {teams.length === 0 ? (
        <Empty
          icon={Users}
          title="No teams"
          action={
            <Button needs="owner of all" onClick={() => setSearch({ new: "team" })}>
              Create a team
            </Button>
          }
        >
          A team is a leader and its specialists, with a chat and a repository. Start from a template.
        </Empty>
      ) : (
        <div className="grid items-start gap-4 lg:grid-cols-2">
          {teams.map((team) => (
            <TeamCard key={team.id} team={team} members={membersOf(team.id)} />
          ))}
        </div>
      )}
      <div className="grid items-start gap-x-4 gap-y-8 lg:grid-cols-2">
        <AgentList
          title="Outside any team"
          description="Each has a chat of its own."
          rows={membersOf(null).map((card) => row(card.agent, card))}
        />
        <AgentList
          title="Observed"
          description="Started elsewhere, and only watched."
          rows={observed.map((agent) => row(agent))}
        />
      </div>
    </>
  );
}

export function TeamsPage() {
  const [search, setSearch] = useUrlState(teamsSearch);
  const navigate = useNavigate();
  const canvas = useGet("/api/canvas", {});
  const editedTeam = useTeams().data?.find(({ id }) => id === search.team);
  const editedAgent = useAgents().data?.find(({ id }) => id === search.agent);
  const close = () => setSearch({ new: undefined, into: undefined, team: undefined, agent: undefined });
  return (
    <Page>
      <PageHeader
        title="Teams"
        actions={
          <>
            <Button
              size="sm"
              variant="ghost"
              icon={Archive}
              aria-pressed={Boolean(search.archived)}
              onClick={() => setSearch({ archived: search.archived ? undefined : "true" })}
            >
              Archived
            </Button>
            <Button needs="owner of all" size="sm" icon={FileUp} onClick={() => setSearch({ new: "file" })}>
              Import
            </Button>
            <Button needs="owner" size="sm" icon={UserPlus} onClick={() => setSearch({ new: "agent" })}>
              New agent
            </Button>
            <Button
              needs="owner of all"
              size="sm"
              variant="primary"
              icon={Plus}
              onClick={() => setSearch({ new: "team" })}
            >
              New team
            </Button>
          </>
        }
      />
      <PageBody wide>
        {search.archived && <Archived />}
        <QueryState query={canvas}>{(found) => <Roster canvas={found} />}</QueryState>
      </PageBody>
      {search.new === "team" && (
        <TeamDialog
          onClose={close}
          onSaved={({ id }) => navigate({ to: "/teams/$teamId", params: { teamId: id }, replace: true })}
        />
      )}
      {search.new === "agent" && <AgentDialog teamId={search.into} onClose={close} />}
      {search.new === "file" && <ImportDialog onClose={close} />}
      {editedTeam && <TeamDialog team={editedTeam} onClose={close} onSaved={close} />}
      {editedAgent && <AgentDialog agent={editedAgent} onClose={close} />}
    </Page>
  );
}
