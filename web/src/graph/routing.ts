// The way that a line takes between two cards.

import type { Schemas } from "@/api/types";
import { type Box, CARD, GAP, type Point } from "./geometry";

/** `tip` is where it ends, heading `angle` degrees clockwise from straight down. `mark` is for its state's icon. */
type Route = { path: string; tip: Point; angle: number; mark: Point };

const RADIUS = 8;
const TEAM_NAME_HEIGHT = 68;
const MARK_BEFORE_TIP = 20;

function rounded(corners: Point[]): string {
  const toward = (from: Point, to: Point) => {
    const share = Math.min(0.5, RADIUS / (Math.hypot(to.x - from.x, to.y - from.y) || 1));
    return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
  };
  const pieces = corners.map((corner, index) => {
    const [before, after] = [corners[index - 1], corners[index + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${corner.x} ${corner.y}`;
    return `L${toward(corner, before)}Q${corner.x} ${corner.y} ${toward(corner, after)}`;
  });
  return pieces.join("");
}

/** Keeps to the lanes between cards. `around` is the target's card, or its team's frame when coming from outside. */
export function route(from: Point, to: Point, kind: Schemas["LinkKind"], around: Box): Route {
  // Dependencies have their own ports and lanes, so that they do not hide delegations.
  const isDependency = kind === "dependency";
  const start = { x: from.x + CARD.width / 2 + (isDependency ? 64 : 0), y: from.y + CARD.height };
  const lane = start.y + (isDependency ? 32 : 16);
  const side = around.x - GAP.x / 2 + (isDependency ? 6 : 0);

  if (to.y < lane + MARK_BEFORE_TIP) {
    const tip = { x: to.x + CARD.width / 2 - (isDependency ? 64 : 32), y: to.y + CARD.height };
    const under = tip.y + (isDependency ? 32 : 36);
    const isLevel = Math.abs(to.y - from.y) < GAP.y;
    const low = Math.max(lane, under);
    const corners = isLevel
      ? [
          { x: start.x, y: low },
          { x: tip.x, y: low },
        ]
      : [
          { x: start.x, y: lane },
          { x: side, y: lane },
          { x: side, y: under },
          { x: tip.x, y: under },
        ];
    return {
      path: rounded([start, ...corners, tip]),
      tip,
      angle: 180,
      mark: { x: tip.x, y: tip.y + MARK_BEFORE_TIP },
    };
  }

  const tip = { x: to.x + CARD.width / 2 + (isDependency ? 32 : 0), y: to.y };
  const over = around.y < to.y ? around.y - TEAM_NAME_HEIGHT : to.y - (isDependency ? 24 : 40);
  const detour =
    over - lane > CARD.height
      ? [
          { x: side, y: lane },
          { x: side, y: over },
          { x: tip.x, y: over },
        ]
      : [{ x: tip.x, y: lane }];
  const path = rounded([start, { x: start.x, y: lane }, ...detour, tip]);
  return { path, tip, angle: 0, mark: { x: tip.x, y: tip.y - MARK_BEFORE_TIP } };
}
