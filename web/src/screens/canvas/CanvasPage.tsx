// Who is doing what, in one team or in the whole organisation.

import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import {
  Activity,
  Download,
  LayoutGrid,
  MessageSquare,
  Network,
  Undo2,
  Users,
  WandSparkles,
  Workflow,
} from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useTeams } from "@/api/directory";
import { useAction, useGet } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { ActivityFeed } from "@/feed/ActivityFeed";
import type { Positions } from "@/graph/geometry";
import { Legend } from "@/graph/Line";
import { plural } from "@/lib/format";
import { useUrlState } from "@/lib/url";
import { Button, buttonClass, IconButton } from "@/ui/Button";
import { SearchInput, Select } from "@/ui/Form";
import { NamedOptions } from "@/ui/Options";
import { Page, PageHeader, Toolbar } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { AGENT_STATE } from "@/ui/Status";
import type { Card } from "./AgentCard";
import { AgentPanel } from "./AgentPanel";
import { CanvasGraph } from "./CanvasGraph";
import { CanvasGrid } from "./CanvasGrid";
import { exportCanvas } from "./export";
import { usePositions } from "./positions";
import { canvasSearch } from "./search";

type Canvas = Schemas["Canvas"];

export function CanvasPage() {
  const [{ team }, setSearch] = useUrlState(canvasSearch);
  const canvas = useGet("/api/canvas", { query: { teamId: team } });
  const teams = useTeams().data ?? [];
  const shownTeam = team ? canvas.data?.teams[0] : undefined;
  const ask = useAction(() => api.POST("/api/coordinator"), {
    onSuccess: ({ agent }) => setSearch({ agent: agent.id, tab: "chat" }),
  });

  const actions = team ? (
    <Link to="/teams/$teamId" params={{ teamId: team }} className={buttonClass({ size: "sm" })}>
      <MessageSquare />
      Team chat
    </Link>
  ) : (
    <Button
      needs="operator of all"
      size="sm"
      icon={Network}
      busy={ask.isPending}
      onClick={() => ask.mutate()}
    >
      Ask the coordinator
    </Button>
  );
  return (
    <Page>
      <PageHeader title="Canvas" actions={actions}>
        <Select
          size="sm"
          aria-label="Scope"
          className="max-w-48"
          value={shownTeam?.id ?? team ?? ""}
          onChange={({ target }) => setSearch({ team: target.value, agent: undefined, tab: undefined })}
        >
          <option value="">All teams</option>
          <NamedOptions rows={teams} />
          {team && !teams.some(({ id }) => id === (shownTeam?.id ?? team)) && (
            <option value={shownTeam?.id ?? team}>{shownTeam?.name ?? "Unknown team"}</option>
          )}
        </Select>
      </PageHeader>
      <QueryState query={canvas}>
        {(data) =>
          data.cards.length > 0 ? (
            <Office key={team} canvas={data} onAsk={() => ask.mutate()} />
          ) : (
            <NoAgents />
          )
        }
      </QueryState>
    </Page>
  );
}

function NoAgents() {
  const action = (
    <Link to="/teams" className={buttonClass()}>
      Go to Teams
    </Link>
  );
  return (
    <Empty icon={Users} title="No agents yet" action={action}>
      Add agents to a team, and each shows here as a card.
    </Empty>
  );
}

function find({ cards, teams }: Canvas, query: string): Card[] {
  const words = query.toLowerCase().split(/\s+/);
  return cards.filter(({ agent, taskTitle, state }) => {
    const team = teams.find(({ id }) => id === agent.teamId);
    const text = [agent.name, team?.name, taskTitle, AGENT_STATE[state].label].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

function summary({ cards }: Canvas) {
  const counts = (["working", "needs_you", "failed"] as const).flatMap((state) => {
    const { length } = cards.filter((card) => card.state === state);
    const label = state === "needs_you" && length > 1 ? "need you" : AGENT_STATE[state].label.toLowerCase();
    return length > 0 ? `${length} ${label}` : [];
  });
  return [plural(cards.length, "agent"), ...counts].join(" · ");
}

function Office({ canvas, onAsk }: { canvas: Canvas; onAsk: () => void }) {
  const [search, setSearch] = useUrlState(canvasSearch);
  const team = search.team ? canvas.teams[0] : undefined;
  const { positions, saved, replace, move } = usePositions(canvas, search.team);
  const [layouts, setLayouts] = useState(0);
  const [beforeLayout, setBeforeLayout] = useState<Positions>();
  const isGrid = search.view === "grid";
  const found = search.q ? find(canvas, search.q) : undefined;
  const open = canvas.cards.find(({ agent }) => agent.id === search.agent);
  const onOpen = (agent: string) => setSearch({ agent });

  const layOutLabel = beforeLayout ? "Undo layout" : "Auto layout";
  // Nothing saved means the automatic layout.
  const layOut = () => {
    setBeforeLayout(beforeLayout || Object.keys(saved).length === 0 ? undefined : saved);
    replace(beforeLayout ?? {});
    setLayouts(layouts + 1);
  };

  return (
    <div className="flex min-h-0 flex-1">
      <div className={clsx("@container flex min-w-0 flex-1 flex-col", open && "max-lg:hidden")}>
        <Toolbar>
          <div className="flex gap-0.5">
            <Button
              size="sm"
              variant="ghost"
              icon={Workflow}
              aria-pressed={!isGrid}
              onClick={() => setSearch({ view: undefined })}
            >
              <span className="@max-lg:sr-only">Graph</span>
            </Button>
            <Button
              size="sm"
              variant="ghost"
              icon={LayoutGrid}
              aria-pressed={isGrid}
              onClick={() => setSearch({ view: "grid" })}
            >
              <span className="@max-lg:sr-only">Grid</span>
            </Button>
          </div>
          <SearchInput
            label="Find an agent"
            value={search.q}
            onChange={(q) => setSearch({ q }, { replace: true })}
            className="@lg:max-w-48 flex-1"
          />
          <p className="min-w-0 flex-1 truncate text-ink-faint text-sm @max-lg:order-last @max-lg:basis-full">
            {found ? `${found.length} of ${plural(canvas.cards.length, "agent")}` : summary(canvas)}
          </p>
          <div className="flex gap-0.5">
            {!isGrid && (
              <Button
                size="sm"
                variant="ghost"
                icon={beforeLayout ? Undo2 : WandSparkles}
                title={layOutLabel}
                onClick={layOut}
              >
                <span className="@max-3xl:sr-only">{layOutLabel}</span>
              </Button>
            )}
            <Button
              size="sm"
              variant="ghost"
              icon={Activity}
              title="Activity"
              aria-pressed={Boolean(search.dock)}
              onClick={() => setSearch({ dock: search.dock ? undefined : "activity" })}
            >
              <span className="@max-3xl:sr-only">Activity</span>
            </Button>
            <IconButton
              label="Export as JSON"
              icon={Download}
              onClick={() => exportCanvas(team?.name ?? "all teams", canvas, positions)}
            />
          </div>
        </Toolbar>
        {isGrid ? (
          <CanvasGrid
            teams={canvas.teams}
            cards={found ?? canvas.cards}
            openId={search.agent}
            onOpen={onOpen}
          />
        ) : (
          <>
            <CanvasGraph
              canvas={canvas}
              positions={positions}
              isOrganisation={!team}
              found={found}
              layouts={layouts}
              openId={search.agent}
              onOpen={onOpen}
              onAsk={onAsk}
              onMove={(moved, isDropped) => {
                setBeforeLayout(undefined);
                move(moved, isDropped);
              }}
            />
            <Legend />
          </>
        )}
        {search.dock && (
          <section aria-label="Activity" className="flex h-2/5 shrink-0 flex-col border-t">
            <ActivityFeed scope={team ? { teamId: team.id } : {}} />
          </section>
        )}
      </div>
      {open && (
        <AgentPanel
          key={open.agent.id}
          card={open}
          tab={search.tab}
          onTab={(tab) => setSearch({ tab }, { replace: true })}
          onClose={() => setSearch({ agent: undefined, tab: undefined })}
        />
      )}
    </div>
  );
}
