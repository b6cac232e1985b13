// Tasks with their delegations and dependencies, drawn as the canvas draws agents. A card opens its task.

import "@/graph/graph.css";
import {
  Background,
  type Node,
  type NodeProps,
  ReactFlow,
  useReactFlow,
  ViewportPortal,
} from "@xyflow/react";
import { Network } from "lucide-react";
import { type FocusEvent, memo, useMemo, useRef, useState } from "react";
import { useGet } from "@/api/queries";
import type { Schemas, TaskStatus } from "@/api/types";
import { Camera, LEAST_ZOOM, Zoom } from "@/graph/Camera";
import { bounds, CARD, cardBox, type Positions } from "@/graph/geometry";
import { Legend, Line, LineLayer } from "@/graph/Line";
import { route } from "@/graph/routing";
import { Avatar } from "@/ui/Avatar";
import { Cost } from "@/ui/Figures";
import { TaskLink } from "@/ui/Links";
import { Empty, QueryState } from "@/ui/States";
import { StatusBadge, TASK_STATUS } from "@/ui/Status";
import { type Arrow, arrowsOf, type Graph, layOut } from "./graphLayout";

type Task = Schemas["GraphTask"];
type TaskNode = Node<Task, "task">;

const MOST_TASKS = 500;
/** The view opens on the groups that fit in this height, which keeps their words readable. */
const FIRST_VIEW_HEIGHT = 700;
const NARROW = "(width < 48rem)";

function TaskCard({ data: task }: NodeProps<TaskNode>) {
  const { fitView, getZoom } = useReactFlow();
  // The keyboard can reach a card that is out of view.
  const follow = ({ target }: FocusEvent) => {
    if (target.matches(":focus-visible"))
      void fitView({ nodes: [task], minZoom: getZoom(), maxZoom: getZoom() });
  };
  return (
    <div className="size-full" onFocusCapture={follow}>
      <TaskLink
        id={task.id}
        className="pointer-events-auto flex size-full flex-col gap-1 rounded-lg! border border-line-strong bg-raised px-3 py-2 shadow-card hover:border-accent hover:no-underline!"
      >
        <span className="line-clamp-2 font-medium leading-4.5 wrap-anywhere">{task.title}</span>
        <span className="mt-auto flex items-center gap-1.5 text-ink-soft text-sm">
          {task.assigneeName && <Avatar name={task.assigneeName} size="sm" />}
          <span className="truncate">{task.assigneeName ?? "Unassigned"}</span>
        </span>
        <span className="flex items-center justify-between text-ink-faint text-sm">
          <StatusBadge look={TASK_STATUS[task.status]} />
          <Cost spend={task} />
        </span>
      </TaskLink>
    </div>
  );
}

const NODE_TYPES = { task: memo(TaskCard) };

export function MissionGraph({ missionId }: { missionId: string }) {
  const query = useGet("/api/obs/graph", { query: { missionId, limit: MOST_TASKS } });
  return (
    <QueryState query={query}>
      {(graph) =>
        graph.tasks.length > 0 ? (
          <>
            {graph.nextCursor && (
              <p className="border-b px-4 py-2 text-ink-faint">
                Only the newest {MOST_TASKS} tasks are drawn.
              </p>
            )}
            <TaskGraph graph={graph} />
          </>
        ) : (
          <Empty icon={Network} title="No such mission">
            Choose another, or find it on the board.
          </Empty>
        )
      }
    </QueryState>
  );
}

export function TaskGraph({ graph }: { graph: Graph }) {
  const [frame, setFrame] = useState<HTMLDivElement | null>(null);
  const [fits, setFits] = useState(0);
  const isSteered = useRef(false);
  const { arrows, positions, nodes, first, whole } = useMemo(() => {
    const arrows = arrowsOf(graph);
    const { positions, groups } = layOut(
      graph.tasks.map(({ id }) => id),
      arrows,
    );
    const nodes = graph.tasks.map(
      (task): TaskNode => ({
        id: task.id,
        type: "task",
        data: task,
        position: positions[task.id] ?? { x: 0, y: 0 },
        ...CARD,
        measured: CARD,
      }),
    );
    const near = matchMedia(NARROW).matches
      ? groups.slice(0, 1)
      : groups.filter(({ y, height }) => y === 0 || y + height <= FIRST_VIEW_HEIGHT);
    const corners = near.map(({ x, y, width, height }) => ({
      x: x + width - CARD.width,
      y: y + height - CARD.height,
    }));
    return {
      arrows,
      positions,
      nodes,
      first: bounds([...near, ...corners]),
      whole: bounds(Object.values(positions)),
    };
  }, [graph]);
  return (
    <>
      <div
        ref={setFrame}
        onFocusCapture={() => {
          isSteered.current = true;
        }}
        className="relative min-h-40 min-w-0 flex-1"
      >
        <ReactFlow
          aria-label="Tasks and the lines between them"
          className="absolute!"
          nodes={nodes}
          nodeTypes={NODE_TYPES}
          onMove={(event) => {
            if (event) isSteered.current = true;
          }}
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          elementsSelectable={false}
          zoomOnDoubleClick={false}
          deleteKeyCode={null}
          selectionKeyCode={null}
          panActivationKeyCode={null}
          minZoom={LEAST_ZOOM}
          maxZoom={1.5}
        >
          <Background gap={16} size={1.5} />
          <ViewportPortal>
            <Arrows arrows={arrows} tasks={graph.tasks} positions={positions} />
          </ViewportPortal>
          {frame && (
            <Camera frame={frame} view={fits > 0 ? whole : first} viewKey={fits} isSteered={isSteered} />
          )}
          <Zoom onFit={() => setFits(fits + 1)} />
        </ReactFlow>
      </div>
      <Legend />
    </>
  );
}

/** As on the canvas, a line has the state of the subtask, or of the task that is waited for. */
function stateOf(status: TaskStatus, kind: Arrow["kind"]): Schemas["LinkState"] {
  const states = {
    backlog: "idle",
    todo: "idle",
    in_progress: "active",
    in_review: "active",
    blocked: "blocked",
    done: "completed",
    cancelled: kind === "dependency" ? "blocked" : "bypassed",
  } as const;
  return states[status];
}

function Arrows({ arrows, tasks, positions }: { arrows: Arrow[]; tasks: Task[]; positions: Positions }) {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  return (
    <LineLayer>
      {arrows.map(({ kind, ...ends }) => {
        const [from, to] = [byId.get(ends.from), byId.get(ends.to)];
        const [start, end] = [positions[ends.from], positions[ends.to]];
        if (!from || !to || !start || !end) return null;
        const { path, tip, angle, mark } = route(start, end, kind, cardBox(end));
        const isDelegation = kind === "delegation";
        return (
          <Line
            key={`${from.id} ${to.id} ${kind}`}
            kind={kind}
            state={stateOf((isDelegation ? to : from).status, kind)}
            label={
              isDelegation
                ? `${to.title} is a subtask of ${from.title}`
                : `${to.title} depends on ${from.title}`
            }
            path={path}
            {...tip}
            angle={angle}
            markY={mark.y}
          />
        );
      })}
    </LineLayer>
  );
}
