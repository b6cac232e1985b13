// The canvas as a graph: the cards, a frame around each team of the organisation, and the zoom buttons.

import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { Network } from "lucide-react";
import { memo, use, useState } from "react";
import type { Schemas } from "@/api/types";
import { Zoom } from "@/graph/Camera";
import { IsFar } from "@/graph/Distance";
import { type Box, bounds, CARD, type Point, type Positions } from "@/graph/geometry";
import { plural } from "@/lib/format";
import type { Card } from "./AgentCard";
import { Graph } from "./Graph";
import { above, byTeam, frameOf } from "./layout";

type Props = {
  canvas: Schemas["Canvas"];
  positions: Positions;
  isOrganisation: boolean;
  /** The cards that a search found, which are brought into view. */
  found?: Card[];
  /** Counts the times that the cards were laid out afresh. */
  layouts: number;
  openId?: string;
  onOpen: (agentId: string) => void;
  onMove: (moved: Positions, isDropped: boolean) => void;
  onAsk: () => void;
};

export function CanvasGraph({ isOrganisation, found, layouts, onAsk, ...graph }: Props) {
  const { canvas, positions } = graph;
  const [fits, setFits] = useState(0);
  const agents = canvas.cards.map(({ agent }) => agent);
  const placesOf = (members: { id: string }[]) => members.flatMap(({ id }) => positions[id] ?? []);
  const teams = isOrganisation ? [...byTeam(agents)] : [];
  const frames = new Map(teams.map(([id, members]) => [id, frameOf(placesOf(members))]));
  const vacancy =
    isOrganisation && agents.every(({ role }) => role !== "coordinator") ? [above(positions)] : [];

  const wanted = found?.length
    ? placesOf(found.map(({ agent }) => agent))
    : [...placesOf(agents), ...vacancy];
  const beneath = (
    <>
      {teams.map(([id, members]) => (
        <Frame
          key={id}
          {...frameOf(placesOf(members))}
          teamId={id}
          name={canvas.teams.find((team) => team.id === id)?.name}
          size={members.length}
        />
      ))}
      {vacancy[0] && <Vacancy at={vacancy[0]} onClick={onAsk} />}
    </>
  );
  return (
    <Graph
      {...graph}
      frames={frames}
      view={isOrganisation ? frameOf(wanted) : bounds(wanted)}
      viewKey={`${fits} ${layouts} ${found?.map(({ agent }) => agent.id)}`}
      beneath={beneath}
    >
      <Zoom onFit={() => setFits(fits + 1)} />
    </Graph>
  );
}

const Frame = memo(
  ({ x, y, width, height, teamId, name, size }: Box & { teamId: string; name?: string; size: number }) => {
    const isFar = use(IsFar);
    return (
      <div className="absolute" style={{ left: x, top: y, width, height }}>
        <div
          className={clsx("absolute inset-0 -z-2 rounded-2xl bg-surface/70", isFar ? "border-3" : "border")}
        />
        <p
          className={clsx(
            "absolute bottom-full left-4 mb-1 flex max-w-full items-baseline gap-2 rounded bg-sunken px-2",
            isFar ? "text-[2.5rem] leading-12" : "text-md",
          )}
        >
          {name ? (
            <Link
              to="/canvas"
              search={{ team: teamId }}
              className="nopan pointer-events-auto truncate font-semibold hover:underline"
            >
              {name}
            </Link>
          ) : (
            <span className="font-semibold">In no team</span>
          )}
          {!isFar && <span className="shrink-0 text-ink-faint text-sm">{plural(size, "agent")}</span>}
        </p>
      </div>
    );
  },
);

/** Stands where the coordinator will, until it is first used. */
function Vacancy({ at, onClick }: { at: Point; onClick: () => void }) {
  const isFar = use(IsFar);
  return (
    <button
      type="button"
      onClick={onClick}
      className="nopan pointer-events-auto absolute flex flex-col items-center justify-center gap-1 rounded-lg border border-line-strong border-dashed bg-surface px-4 hover:border-accent"
      style={{ left: at.x, top: at.y, ...CARD }}
    >
      <span className={clsx("flex items-center gap-1.5 font-semibold", isFar && "text-[2rem]")}>
        {!isFar && <Network className="text-accent" />}
        Coordinator
      </span>{" "}
      {!isFar && (
        <span className="text-ink-faint text-sm">Send it a request, and it picks the team for the job.</span>
      )}
    </button>
  );
}
