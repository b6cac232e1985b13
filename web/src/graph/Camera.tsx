// What keeps a graph in view until the user takes over, and the buttons for that.

import { Panel, useReactFlow } from "@xyflow/react";
import { Minus, Plus, Scan } from "lucide-react";
import { useEffect, useEffectEvent } from "react";
import { IconButton } from "@/ui/Button";
import type { Box } from "./geometry";

const PADDING = 24;
/** Keeps the view clear of the zoom buttons. */
const FOOT = 32;
export const LEAST_ZOOM = 0.08;

type CameraProps = { view: Box; viewKey?: unknown; frame: HTMLElement; isSteered: { current: boolean } };

export function Camera({ frame, view, viewKey, isSteered }: CameraProps) {
  const { setViewport, viewportInitialized } = useReactFlow();
  const refit = useEffectEvent(() => {
    const [width, height] = [frame.clientWidth, frame.clientHeight - FOOT];
    if (isSteered.current || width === 0) return;
    const fitting = Math.min(1, (width - 2 * PADDING) / view.width, (height - 2 * PADDING) / view.height);
    const zoom = Math.max(LEAST_ZOOM, fitting);
    const x = width / 2 - (view.x + view.width / 2) * zoom;
    void setViewport({ x, y: height / 2 - (view.y + view.height / 2) * zoom, zoom });
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: A new key is the request to fit again.
  useEffect(() => {
    isSteered.current = false;
  }, [viewKey, isSteered]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: An observer reports once as it starts, which fits the new view.
  useEffect(() => {
    if (!viewportInitialized) return;
    const observer = new ResizeObserver(() => refit());
    observer.observe(frame);
    return () => observer.disconnect();
  }, [frame, viewportInitialized, viewKey, view.x, view.y, view.width, view.height]);
  return null;
}

export function Zoom({ onFit }: { onFit: () => void }) {
  const { zoomIn, zoomOut } = useReactFlow();
  return (
    <Panel position="bottom-left" className="flex rounded-lg border bg-raised p-0.5 shadow-card">
      <IconButton label="Zoom out" icon={Minus} onClick={() => zoomOut()} />
      <IconButton label="Zoom in" icon={Plus} onClick={() => zoomIn()} />
      <IconButton label="Fit to view" icon={Scan} onClick={onFit} />
    </Panel>
  );
}
