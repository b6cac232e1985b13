// Cards on a dot grid that pans and zooms, with their lines beneath them.

import "@/graph/graph.css";
import {
  Background,
  type Node,
  type NodeProps,
  type OnNodesChange,
  ReactFlow,
  ViewportPortal,
} from "@xyflow/react";
import { memo, type ReactNode, use, useMemo, useRef, useState } from "react";
import type { Schemas } from "@/api/types";
import { Camera, LEAST_ZOOM } from "@/graph/Camera";
import { Distance, IsFar } from "@/graph/Distance";
import { type Box, CARD, type Positions } from "@/graph/geometry";
import { GESTURES } from "@/graph/gestures";
import { AgentCard, type Card } from "./AgentCard";
import { Lines } from "./Lines";

type CardNode = Node<{ card: Card }, "agent">;

const NODE_TYPES = {
  agent: memo(({ data, selected }: NodeProps<CardNode>) => (
    <AgentCard card={data.card} isOpen={selected} isFar={use(IsFar)} />
  )),
};

const LABELS = {
  "node.a11yDescription.default": "Press Enter to open this agent. The arrow keys then move its card.",
  "node.a11yDescription.keyboardDisabled": "Press Enter to open this agent.",
};

/** Gives the same node for as long as a card is the same, which is what spares it from rendering again. */
function useNodes(cards: Card[], positions: Positions, openId?: string): CardNode[] {
  const [known] = useState(() => new WeakMap<Card, CardNode>());
  return useMemo(
    () =>
      cards.map((card) => {
        const { id } = card.agent;
        const position = positions[id] ?? { x: 0, y: 0 };
        const selected = id === openId;
        const old = known.get(card);
        if (old?.selected === selected && old.position.x === position.x && old.position.y === position.y)
          return old;
        const node: CardNode = {
          id,
          type: "agent",
          ariaRole: "button",
          data: old?.data ?? { card },
          position,
          selected,
          ...CARD,
          measured: CARD,
        };
        known.set(card, node);
        return node;
      }),
    [cards, positions, openId, known],
  );
}

type Props = {
  canvas: Schemas["Canvas"];
  positions: Positions;
  frames?: Map<string, Box>;
  /** What to keep in view until the user pans or zooms, and again whenever `viewKey` changes. */
  view: Box;
  viewKey?: unknown;
  openId?: string;
  onOpen: (agentId: string) => void;
  /** Without it, nothing can be moved, panned or zoomed. */
  onMove?: (moved: Positions, isDropped: boolean) => void;
  /** Drawn on the grid, under the lines. */
  beneath?: ReactNode;
  children?: ReactNode;
};

export function Graph({
  canvas,
  positions,
  frames,
  view,
  viewKey,
  openId,
  onOpen,
  onMove,
  beneath,
  children,
}: Props) {
  const nodes = useNodes(canvas.cards, positions, openId);
  const [isFar, setFar] = useState(false);
  const [frame, setFrame] = useState<HTMLDivElement | null>(null);
  const isSteered = useRef(false);
  const isLive = Boolean(onMove);

  const change: OnNodesChange<CardNode> = (changes) => {
    const moved: Positions = {};
    let isDropped = false;
    for (const change of changes) {
      if (change.type === "select" && change.selected) onOpen(change.id);
      if (change.type !== "position" || !change.position) continue;
      moved[change.id] = { x: Math.round(change.position.x), y: Math.round(change.position.y) };
      isDropped = !change.dragging;
    }
    if (Object.keys(moved).length === 0) return;
    isSteered.current = true;
    onMove?.(moved, isDropped);
  };

  return (
    <div ref={setFrame} className="relative min-h-40 min-w-0 flex-1">
      <IsFar value={isFar}>
        <ReactFlow
          aria-label="Agents and the lines between them"
          className="absolute!"
          nodes={nodes}
          nodeTypes={NODE_TYPES}
          onNodesChange={change}
          onMove={(event) => {
            if (event) isSteered.current = true;
          }}
          nodesDraggable={isLive}
          panOnDrag={isLive}
          zoomOnScroll={isLive}
          zoomOnPinch={isLive}
          preventScrolling={isLive}
          {...GESTURES}
          nodesConnectable={false}
          minZoom={LEAST_ZOOM}
          ariaLabelConfig={LABELS}
        >
          <Background gap={isFar ? 64 : 16} size={isFar ? 5 : 1.5} />
          <ViewportPortal>
            {beneath}
            <Lines canvas={canvas} positions={positions} frames={frames} />
          </ViewportPortal>
          <Distance onChange={setFar} />
          {frame && <Camera frame={frame} view={view} viewKey={viewKey} isSteered={isSteered} />}
          {children}
        </ReactFlow>
      </IsFar>
    </div>
  );
}
