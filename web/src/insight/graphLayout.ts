// Where tasks go in their graph: each below its parent and below what it waits for, in groups that share no line.

import type { Schemas } from "@/api/types";
import { type Box, CARD, GAP, type Positions } from "@/graph/geometry";

export type Graph = Pick<Schemas["TaskGraph"], "tasks" | "taskEdges">;
/** It points the way that work flows: to a subtask, or to the task that waits. */
export type Arrow = Schemas["TaskEdge"];

const STEP = { x: CARD.width + GAP.x, y: CARD.height + GAP.y + 16 };
const GROUP_GAP = { x: 64, y: 32 };
const LEAST_COLUMNS = 4;
const SHELF_WIDTH = 1300;

/** Leaves out those with an end that was not read. */
export function arrowsOf({ tasks, taskEdges }: Graph): Arrow[] {
  const ids = new Set(tasks.map(({ id }) => id));
  return taskEdges
    .filter(({ from, to }) => ids.has(from) && ids.has(to))
    .map((edge) => (edge.kind === "dependency" ? { ...edge, from: edge.to, to: edge.from } : edge));
}

export function linkedOnly(graph: Graph): Graph {
  const ends = new Set(arrowsOf(graph).flatMap(({ from, to }) => [from, to]));
  return { ...graph, tasks: graph.tasks.filter(({ id }) => ends.has(id)) };
}

function listed(pairs: [string, string][]) {
  const lists = new Map<string, string[]>();
  for (const [key, value] of pairs) {
    if (!lists.get(key)?.push(value)) lists.set(key, [value]);
  }
  return (key: string) => lists.get(key) ?? [];
}

/** `ids` has the oldest first. A parent may wait for its own subtask, and then the older of the two goes on top. */
function layersOf(ids: string[], before: (id: string) => string[]): string[][] {
  const layers: string[][] = [];
  const left = new Set(ids);
  while (left.size > 0) {
    const free = [...left].filter((id) => !before(id).some((other) => left.has(other)));
    const layer = free.length > 0 ? free : [...left].slice(0, 1);
    for (const id of layer) left.delete(id);
    // Keeping to the order of the layer above spares most crossings.
    const above = new Map(layers.at(-1)?.map((id, index) => [id, index]));
    const anchor = (id: string) => Math.max(0, ...before(id).map((other) => above.get(other) ?? 0));
    layers.push(layer.sort((one, other) => anchor(one) - anchor(other)));
  }
  return layers;
}

function block(layers: string[][]) {
  const widest = Math.max(...layers.map(({ length }) => length));
  const columns = Math.min(widest, Math.max(LEAST_COLUMNS, Math.ceil(Math.sqrt(widest))));
  const rows = layers.flatMap((layer) =>
    Array.from({ length: Math.ceil(layer.length / columns) }, (_, row) =>
      layer.slice(row * columns, (row + 1) * columns),
    ),
  );
  const places = rows.flatMap((row, level) =>
    row.map((id, index) => ({ id, x: (index + (columns - row.length) / 2) * STEP.x, y: level * STEP.y })),
  );
  return { places, width: columns * STEP.x - GAP.x, height: (rows.length - 1) * STEP.y + CARD.height };
}

/** `ids` has the newest first, and so has `groups`, from the top left. */
export function layOut(ids: string[], arrows: Arrow[]): { positions: Positions; groups: Box[] } {
  const before = listed(arrows.map(({ from, to }) => [to, from]));
  const after = listed(arrows.map(({ from, to }) => [from, to]));
  const positions: Positions = {};
  const groups: Box[] = [];
  let [x, y, bottom] = [0, 0, 0];
  for (const id of ids) {
    if (positions[id]) continue;
    const members = new Set([id]);
    for (const member of members)
      for (const other of [...before(member), ...after(member)]) members.add(other);
    const { places, width, height } = block(layersOf([...members].sort(), before));
    if (x > 0 && x + width > SHELF_WIDTH) [x, y] = [0, bottom + GAP.y + GROUP_GAP.y];
    for (const place of places) positions[place.id] = { x: x + place.x, y: y + place.y };
    groups.push({ x, y, width, height });
    [x, bottom] = [x + width + GROUP_GAP.x, Math.max(bottom, y + height)];
  }
  return { positions, groups };
}
