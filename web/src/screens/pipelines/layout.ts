// Where stages go, each to the right of all that it needs, and the way that a line takes between two.

import { CARD, type Point, type Positions } from "@/graph/geometry";

/** `needs` holds keys. */
export type Linked = { key: string; needs: string[] };

const GAP = { x: 72, y: 20 };
export const STEP = { x: CARD.width + GAP.x, y: CARD.height + GAP.y };

/** The stage, and all that it waits for, directly or not. */
export function upstream(stages: Linked[], key: string): Set<string> {
  const found = new Set([key]);
  for (const one of found)
    for (const need of stages.find((stage) => stage.key === one)?.needs ?? []) found.add(need);
  return found;
}

export function layOut(stages: Linked[]): Positions {
  const positions: Positions = {};
  let left = stages;
  for (let column = 0; left.length > 0; column++) {
    const free = left.filter(({ needs }) => needs.every((need) => positions[need]));
    // Keeping to the order of what they need spares most crossings.
    const level = ({ needs }: Linked) =>
      needs.reduce((sum, need) => sum + (positions[need]?.y ?? 0), 0) / (needs.length || 1);
    const layer = (free.length > 0 ? free : left).toSorted((one, other) => level(one) - level(other));
    for (const [row, { key }] of layer.entries())
      positions[key] = { x: column * STEP.x, y: (row - (layer.length - 1) / 2) * STEP.y };
    left = left.filter(({ key }) => !positions[key]);
  }
  return positions;
}

function curve(from: Point, to: Point) {
  const reach = Math.max(Math.abs(to.x - from.x) / 2, GAP.x / 2);
  return `C${from.x + reach} ${from.y} ${to.x - reach} ${to.y} ${to.x} ${to.y}`;
}

/** From one card's right side to another's left, over or under any cards in between. */
export function wayBetween(from: Point, to: Point, cards: Point[]): { path: string; middle: Point } {
  const start = { x: from.x + CARD.width, y: from.y + CARD.height / 2 };
  const end = { x: to.x, y: to.y + CARD.height / 2 };
  const middle = { x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 };
  const between = cards.filter(({ x }) => x > start.x && x + CARD.width < end.x).map(({ y }) => y);
  const [high, low] = [Math.min(start.y, end.y), Math.max(start.y, end.y)];
  if (!between.some((y) => y <= low && y + CARD.height >= high))
    return { path: `M${start.x} ${start.y}${curve(start, end)}`, middle };
  const [over, under] = [Math.min(...between) - GAP.y, Math.max(...between) + CARD.height + GAP.y];
  const y = middle.y - over <= under - middle.y ? over : under;
  const [enter, leave] = [
    { x: start.x + GAP.x, y },
    { x: end.x - GAP.x, y },
  ];
  const path = `M${start.x} ${start.y}${curve(start, enter)}H${leave.x}${curve(leave, end)}`;
  return { path, middle: { x: middle.x, y } };
}
