// The size of a card, and the boxes around cards.

import type { Schemas } from "@/api/types";

export type Point = Schemas["Position"];
export type Box = Point & { width: number; height: number };
export type Positions = Record<string, Point>;

export const CARD = { width: 224, height: 104 };
export const GAP = { x: 32, y: 56 };

export const cardBox = (at: Point): Box => ({ ...at, ...CARD });

export function bounds(points: Point[]): Box {
  if (points.length === 0) return cardBox({ x: 0, y: 0 });
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x + CARD.width, height: Math.max(...ys) - y + CARD.height };
}
