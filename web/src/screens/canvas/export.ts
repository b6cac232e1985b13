// The canvas as a JSON file.

import type { Schemas } from "@/api/types";
import type { Positions } from "@/graph/geometry";

export function exportCanvas(name: string, { teams, cards, links }: Schemas["Canvas"], positions: Positions) {
  const json = JSON.stringify({ exportedAt: Date.now(), teams, cards, links, positions }, null, 2);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  link.download = `canvas-${name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}
