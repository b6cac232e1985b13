// Where cards go. It follows from who is in which team and never from their work, so that events move nothing.

import type { Agent } from "@/api/types";
import { type Box, bounds, CARD, GAP, type Point, type Positions } from "@/graph/geometry";

export type Member = Pick<Agent, "id" | "role" | "teamId">;

const STEP = { x: CARD.width + GAP.x, y: CARD.height + GAP.y };
const FRAME = { side: 24, top: 40, bottom: 40 };
const TEAM_GAP = { x: 96, y: 168 };
/** The shape of a usual window, which the whole should fill. */
const ASPECT = 1.5;

/** By team's id, with "" for those in none. The coordinator stands apart. */
export function byTeam(members: Member[]): Map<string, Member[]> {
  const teams = new Map<string, Member[]>();
  for (const member of members.filter(({ role }) => role !== "coordinator")) {
    const key = member.teamId ?? "";
    teams.set(key, [...(teams.get(key) ?? []), member]);
  }
  return teams;
}

/** The leader, centred over rows of the others. */
function block(members: Member[]) {
  const leader = members.find(({ role }) => role === "leader") ?? members[0];
  const others = members.filter((member) => member !== leader);
  const columns = Math.max(1, Math.min(others.length, 3), Math.ceil(Math.sqrt(others.length)));
  const places = others.map(({ id }, index) => ({
    id,
    x: (index % columns) * STEP.x,
    y: (1 + Math.floor(index / columns)) * STEP.y,
  }));
  if (leader) places.push({ id: leader.id, x: ((columns - 1) * STEP.x) / 2, y: 0 });
  const height = Math.ceil(others.length / columns) * STEP.y + CARD.height;
  return { places, width: columns * STEP.x - GAP.x, height };
}

type Block = ReturnType<typeof block>;

/** A table of blocks, which leaves straight lanes between them for the coordinator's lines. */
function table(blocks: Block[], columns: number) {
  const lefts = [0];
  for (let column = 0; column < columns; column++) {
    const widths = blocks.filter((_, index) => index % columns === column).map(({ width }) => width);
    lefts.push((lefts[column] ?? 0) + Math.max(...widths) + TEAM_GAP.x);
  }
  const positions: Positions = {};
  let top = 0;
  for (let first = 0; first < blocks.length; first += columns) {
    const row = blocks.slice(first, first + columns);
    for (const [column, { places }] of row.entries()) {
      for (const { id, x, y } of places) positions[id] = { x: (lefts[column] ?? 0) + x, y: top + y };
    }
    top += Math.max(...row.map(({ height }) => height)) + TEAM_GAP.y;
  }
  return { positions, span: Math.max(lefts.at(-1) ?? 0, (top + STEP.y) * ASPECT) };
}

/** What is drawn around a team's cards. */
export function frameOf(points: Point[]): Box {
  const { x, y, width, height } = bounds(points);
  return {
    x: x - FRAME.side,
    y: y - FRAME.top,
    width: width + 2 * FRAME.side,
    height: height + FRAME.top + FRAME.bottom,
  };
}

/** The coordinator's place. */
export function above(positions: Positions): Point {
  const { x, y, width } = bounds(Object.values(positions));
  return { x: x + (width - CARD.width) / 2, y: y - STEP.y - 2 * FRAME.top };
}

export function autoLayout(members: Member[]): Positions {
  const blocks = [...byTeam(members).values()].map(block);
  const tables = blocks.map((_, index) => table(blocks, index + 1));
  const positions = tables.sort((one, other) => one.span - other.span)[0]?.positions ?? {};
  const top = above(positions);
  for (const [index, { id }] of members.filter(({ role }) => role === "coordinator").entries()) {
    positions[id] = { x: top.x + index * STEP.x, y: top.y };
  }
  return positions;
}

const overlap = (one: Point, other: Point) =>
  Math.abs(one.x - other.x) < CARD.width && Math.abs(one.y - other.y) < CARD.height;

/** Saved cards stay put. A newcomer takes a free place near its teammates, and a new team goes below the rest. */
export function place(members: Member[], saved: Positions): Positions {
  const positions: Positions = {};
  for (const { id } of members) if (saved[id]) positions[id] = saved[id];
  if (Object.keys(positions).length === 0) return autoLayout(members);

  const isFree = (at: Point) => !Object.values(positions).some((other) => overlap(at, other));
  for (const team of byTeam(members).values()) {
    const settled = team.flatMap(({ id }) => positions[id] ?? []);
    if (settled.length === 0) {
      const all = bounds(Object.values(positions));
      for (const [id, { x, y }] of Object.entries(autoLayout(team))) {
        positions[id] = { x: all.x + x, y: all.y + all.height + TEAM_GAP.y + y };
      }
    }
    const home = bounds(settled);
    const columns = Math.max(1, Math.floor((home.width + GAP.x) / STEP.x));
    let slot = columns;
    for (const { id } of team) {
      while (!positions[id]) {
        const at = { x: home.x + (slot % columns) * STEP.x, y: home.y + Math.floor(slot / columns) * STEP.y };
        if (isFree(at)) positions[id] = at;
        slot++;
      }
    }
  }
  for (const { id } of members) positions[id] ??= above(positions);
  return positions;
}
