// A team: its chat, with its graph, tasks, members and activity beside it.

import { useNavigate, useParams } from "@tanstack/react-router";
import { Rocket, UserPlus } from "lucide-react";
import { lazy, Suspense } from "react";
import { useGet } from "@/api/queries";
import type { Schemas, Team } from "@/api/types";
import { Chat } from "@/chat/Chat";
import { ChatLayout } from "@/chat/ChatLayout";
import { useRecentTasks } from "@/chat/history";
import { ActivityFeed } from "@/feed/ActivityFeed";
import { useUrlState, type Values, withTask } from "@/lib/url";
import { AgentDialog } from "@/screens/teams/AgentDialog";
import { MemberRows } from "@/screens/teams/AgentRow";
import { ManageMenu, RestoreButton } from "@/screens/teams/archiving";
import { Repository } from "@/screens/teams/Repository";
import { TeamDialog } from "@/screens/teams/TeamDialog";
import { Avatar } from "@/ui/Avatar";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { MenuItem } from "@/ui/Menu";
import { Page, PageHeader } from "@/ui/Page";
import { Loading, QueryState } from "@/ui/States";
import { isFinished } from "@/work/words";
import { AttachDialog } from "./AttachDialog";
import { Attached } from "./Attached";
import { MissionDialog } from "./MissionDialog";
import { teamSearch } from "./search";
import { TeamTasks } from "./TeamTasks";

const TeamGraph = lazy(async () => ({ default: (await import("@/screens/canvas/TeamGraph")).TeamGraph }));

function Members({ team }: { team: Team }) {
  const [, setSearch] = useUrlState(teamSearch);
  const canvas = useGet("/api/canvas", { query: { teamId: team.id } });
  return (
    <QueryState query={canvas}>
      {({ cards }) => (
        <div className="py-1.5">
          <ul>
            <MemberRows cards={cards} onEdit={(agent) => setSearch({ agent })} />
          </ul>
          {!team.archived && (
            <Button
              needs="owner"
              size="sm"
              icon={UserPlus}
              className="mx-4 my-2"
              onClick={() => setSearch({ new: "agent" })}
            >
              Add agent
            </Button>
          )}
          {!team.archived && <Attached team={team} onAttach={() => setSearch({ new: "token" })} />}
        </div>
      )}
    </QueryState>
  );
}

function TeamView({ team, agents }: Schemas["TeamDetail"]) {
  const [search, setSearch] = useUrlState(teamSearch);
  const navigate = useNavigate();
  const openTasks = useRecentTasks(team.id).data?.filter((task) => !isFinished(task)).length;
  const editedAgent = agents.find(({ id }) => id === search.agent);
  const close = () => setSearch({ new: undefined, edit: undefined, agent: undefined });

  const mainAction = team.archived ? (
    <RestoreButton subject={team} />
  ) : agents.length === 0 ? (
    <Button
      needs="owner"
      size="sm"
      variant="primary"
      icon={UserPlus}
      onClick={() => setSearch({ new: "agent" })}
    >
      Add agent
    </Button>
  ) : (
    <Button needs="operator" size="sm" icon={Rocket} onClick={() => setSearch({ new: "mission" })}>
      New mission
    </Button>
  );
  const graph = (
    <div className="flex min-h-[32dvh] flex-1 flex-col">
      <Suspense fallback={<Loading />}>
        <TeamGraph teamId={team.id} />
      </Suspense>
    </div>
  );
  return (
    <>
      <PageHeader
        title={team.name}
        before={<Avatar name={team.name} square />}
        actions={
          <>
            {mainAction}
            <ManageMenu subject={team} onEdit={() => setSearch({ edit: "true" })}>
              <MenuItem
                needs="owner"
                icon={UserPlus}
                disabled={team.archived}
                onSelect={() => setSearch({ new: "agent" })}
              >
                Add agent
              </MenuItem>
            </ManageMenu>
          </>
        }
      >
        {team.archived && <Badge>Archived</Badge>}
        <span className="ml-1 flex min-w-0 max-sm:hidden">
          <Repository team={team} />
        </span>
      </PageHeader>
      <ChatLayout
        chat={<Chat room={{ kind: "team", id: team.id }} />}
        overview={{ label: "Graph", content: graph }}
        panels={[
          { value: "tasks", label: "Tasks", count: openTasks, content: <TeamTasks teamId={team.id} /> },
          { value: "members", label: "Members", count: agents.length, content: <Members team={team} /> },
          { value: "activity", label: "Activity", content: <ActivityFeed scope={{ teamId: team.id }} /> },
        ]}
        tab={search.tab}
        onTabChange={(tab) => setSearch({ tab })}
      />
      {search.new === "mission" && (
        <MissionDialog
          team={team}
          onClose={close}
          onStarted={({ id }) =>
            navigate({
              to: ".",
              search: (old: Values) => withTask({ ...old, new: undefined }, id),
              replace: true,
            })
          }
        />
      )}
      {search.new === "agent" && <AgentDialog teamId={team.id} onClose={close} />}
      {search.new === "token" && <AttachDialog team={team} onClose={close} />}
      {search.edit && <TeamDialog team={team} onClose={close} onSaved={close} />}
      {editedAgent && <AgentDialog agent={editedAgent} onClose={close} />}
    </>
  );
}

export function TeamPage() {
  const { teamId } = useParams({ from: "/teams/$teamId" });
  const query = useGet("/api/teams/{id}", { path: { id: teamId } });
  return (
    <Page>
      {!query.data && <PageHeader title="Team" />}
      <QueryState query={query}>{(detail) => <TeamView {...detail} />}</QueryState>
    </Page>
  );
}
