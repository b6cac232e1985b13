// Who delegates to whom, and who waits for whom, as lines between their cards.

import type { Schemas } from "@/api/types";
import { type Box, cardBox, type Positions } from "@/graph/geometry";
import { Line, LineLayer, STATES } from "@/graph/Line";
import { LINK_STATE } from "@/graph/looks";
import { route } from "@/graph/routing";

type Link = Schemas["Link"];

function describe({ kind, state, taskTitle }: Link, from: string, to: string) {
  const who = kind === "delegation" ? `${from} delegates to ${to}` : `${to} depends on ${from}`;
  return `${who}: ${LINK_STATE[state].label}${taskTitle ? `, ${taskTitle}` : ""}`;
}

type Props = { canvas: Schemas["Canvas"]; positions: Positions; frames?: Map<string, Box> };

export function Lines({ canvas, positions, frames }: Props) {
  const agents = new Map(canvas.cards.map(({ agent }) => [agent.id, agent]));
  const links = [...canvas.links].sort(
    (one, other) => STATES.indexOf(other.state) - STATES.indexOf(one.state),
  );
  return (
    <LineLayer>
      {links.map((link) => {
        const [from, to] = [agents.get(link.from), agents.get(link.to)];
        const [start, end] = [positions[link.from], positions[link.to]];
        if (!from || !to || !start || !end) return null;
        const frame = from.teamId === to.teamId ? undefined : frames?.get(to.teamId ?? "");
        const { path, tip, angle, mark } = route(start, end, link.kind, frame ?? cardBox(end));
        return (
          <Line
            key={`${link.from} ${link.to} ${link.kind}`}
            kind={link.kind}
            state={link.state}
            label={describe(link, from.name, to.name)}
            path={path}
            {...tip}
            angle={angle}
            markY={mark.y}
          />
        );
      })}
    </LineLayer>
  );
}
