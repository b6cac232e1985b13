// Stages on the canvas's dot grid, with a line for each need. It is the same graph whether edited or watched.

import "@/graph/graph.css";
import {
  Background,
  type Edge,
  type EdgeProps,
  Handle,
  type Node,
  type NodeProps,
  type OnNodesChange,
  Position,
  ReactFlow,
  ViewportPortal,
} from "@xyflow/react";
import clsx from "clsx";
import { X } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import type { Schemas } from "@/api/types";
import { Camera, LEAST_ZOOM, Zoom } from "@/graph/Camera";
import { Distance, IsFar } from "@/graph/Distance";
import { bounds, CARD, type Point, type Positions } from "@/graph/geometry";
import { GESTURES } from "@/graph/gestures";
import { colour, Mark } from "@/graph/Line";
import { LINK_STATE } from "@/graph/looks";
import { type Linked, wayBetween } from "./layout";

type LineState = Schemas["LinkState"];
type Drawn = Linked & { name: string; card: ReactNode };
type StageNode = Node<{ card: ReactNode }, "stage">;
type Need = Edge<
  { path: string; middle: Point; state: LineState; words: string; onCut?: () => void },
  "need"
>;

const PORT = "size-3 rounded-full border-2 border-ink-faint bg-raised hover:border-accent";

function StageBox({ data, isConnectable }: NodeProps<StageNode>) {
  const port = { isConnectable, className: isConnectable ? PORT : "invisible" };
  return (
    <>
      {data.card}
      <Handle type="target" position={Position.Left} {...port} />
      <Handle type="source" position={Position.Right} {...port} />
    </>
  );
}

function NeedLine({ data }: EdgeProps<Need>) {
  if (!data) return null;
  const { path, middle, state, words, onCut } = data;
  return (
    <g className={onCut ? "text-ink-faint" : colour(state)}>
      <path
        d={path}
        fill="none"
        stroke="currentColor"
        strokeWidth={state === "idle" ? 1.5 : 2}
        className={clsx(state === "active" && "flowing")}
      />
      <Mark state={state} {...middle} />
      {onCut && (
        <ViewportPortal>
          <button
            type="button"
            aria-label={`Remove: ${words}`}
            onClick={onCut}
            className="nopan pointer-events-auto absolute z-10 grid size-5 -translate-1/2 place-items-center rounded-full border border-line-strong bg-raised text-ink-faint hover:border-red hover:text-red"
            style={{ left: middle.x, top: middle.y }}
          >
            <X className="size-3" />
          </button>
        </ViewportPortal>
      )}
    </g>
  );
}

const NODE_TYPES = { stage: StageBox };
const EDGE_TYPES = { need: NeedLine };
const LABELS = {
  "node.a11yDescription.default": "Press Enter to open this stage.",
  "node.a11yDescription.keyboardDisabled": "Press Enter to open this stage.",
};

type Props = {
  stages: Drawn[];
  positions: Positions;
  openKey?: string;
  onOpen: (key: string | undefined) => void;
  stateOf?: (key: string, need: string) => LineState;
  /** Without it, nothing can be moved or linked. */
  editing?: {
    onMove: (moved: Positions) => void;
    mayNeed: (key: string, need: string) => boolean;
    onNeed: (key: string, need: string, isNeeded: boolean) => void;
  };
  /** The view is fitted again when this changes. */
  viewKey?: unknown;
};

export function StageGraph({ stages, positions, openKey, onOpen, stateOf, editing, viewKey }: Props) {
  const [frame, setFrame] = useState<HTMLDivElement | null>(null);
  const [fits, setFits] = useState(0);
  const [isFar, setFar] = useState(false);
  const isSteered = useRef(false);
  const at = (key: string) => positions[key] ?? { x: 0, y: 0 };
  const places = Object.values(positions);

  const nodes = stages.map(
    ({ key, name, card }): StageNode => ({
      id: key,
      type: "stage",
      ariaRole: "button",
      ariaLabel: stateOf ? undefined : name,
      data: { card },
      position: at(key),
      selected: key === openKey,
      ...CARD,
      measured: CARD,
    }),
  );
  const edges = stages.flatMap(({ key, name, needs }) =>
    needs.map((need): Need => {
      const state = stateOf?.(key, need) ?? "idle";
      const words = `${name} needs ${stages.find((stage) => stage.key === need)?.name}`;
      const onCut = editing && (() => editing.onNeed(key, need, false));
      return {
        id: `${need}\n${key}`,
        type: "need",
        source: need,
        target: key,
        ariaLabel: stateOf ? `${words}: ${LINK_STATE[state].label}` : words,
        data: { ...wayBetween(at(need), at(key), places), state, words, onCut },
      };
    }),
  );
  const change: OnNodesChange<StageNode> = (changes) => {
    for (const change of changes) {
      if (change.type === "select" && change.selected) onOpen(change.id);
      if (change.type !== "position" || !change.position) continue;
      isSteered.current = true;
      editing?.onMove({
        [change.id]: { x: Math.round(change.position.x), y: Math.round(change.position.y) },
      });
    }
  };

  return (
    <div ref={setFrame} className="relative min-h-56 min-w-0 flex-1">
      <IsFar value={isFar}>
        <ReactFlow
          aria-label="Stages and what each needs"
          className="absolute!"
          nodes={nodes}
          edges={edges}
          nodeTypes={NODE_TYPES}
          edgeTypes={EDGE_TYPES}
          onNodesChange={change}
          onPaneClick={() => onOpen(undefined)}
          onMove={(event) => {
            if (event) isSteered.current = true;
          }}
          onConnect={({ source, target }) => editing?.onNeed(target, source, true)}
          isValidConnection={({ source, target }) => editing?.mayNeed(target, source) ?? false}
          connectionRadius={48}
          nodesDraggable={Boolean(editing)}
          nodesConnectable={Boolean(editing)}
          edgesFocusable={false}
          elevateEdgesOnSelect={false}
          {...GESTURES}
          minZoom={LEAST_ZOOM}
          ariaLabelConfig={LABELS}
        >
          <Background gap={16} size={1.5} />
          {frame && (
            <Camera
              frame={frame}
              view={bounds(places)}
              viewKey={`${fits} ${viewKey}`}
              isSteered={isSteered}
            />
          )}
          <Zoom onFit={() => setFits(fits + 1)} />
          <Distance onChange={setFar} />
        </ReactFlow>
      </IsFar>
    </div>
  );
}
