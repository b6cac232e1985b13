// Whether a graph is seen from so far away that its cards should show less.

import { useViewport } from "@xyflow/react";
import { createContext, useEffect } from "react";

/** Below this zoom, a card's small text cannot be read. */
const FAR_ZOOM = 0.65;

export const IsFar = createContext(false);

export function Distance({ onChange }: { onChange: (isFar: boolean) => void }) {
  const isFar = useViewport().zoom < FAR_ZOOM;
  useEffect(() => onChange(isFar), [isFar, onChange]);
  return null;
}
