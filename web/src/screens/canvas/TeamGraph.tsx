// A small live graph of one team, which fills the flex column that it is put in. A card leads to the canvas.

import { useNavigate } from "@tanstack/react-router";
import { Users } from "lucide-react";
import { useGet } from "@/api/queries";
import { bounds } from "@/graph/geometry";
import { Empty, QueryState } from "@/ui/States";
import { Graph } from "./Graph";
import { autoLayout } from "./layout";

export function TeamGraph({ teamId }: { teamId: string }) {
  const navigate = useNavigate();
  return (
    <div className="flex h-full min-h-40 min-w-0 flex-1 flex-col">
      <QueryState query={useGet("/api/canvas", { query: { teamId } })}>
        {(canvas) => {
          const members = canvas.cards.map(({ agent }) => agent);
          const positions = autoLayout(members);
          return members.length === 0 ? (
            <Empty icon={Users} title="No agents yet">
              Add one, and it shows here.
            </Empty>
          ) : (
            <Graph
              canvas={canvas}
              positions={positions}
              view={bounds(Object.values(positions))}
              onOpen={(agent) => void navigate({ to: "/canvas", search: { team: teamId, agent } })}
            />
          );
        }}
      </QueryState>
    </div>
  );
}
