// The ready-made pipelines, each with a sketch of its stages. A click makes one.

import { api } from "@/api/client";
import { may } from "@/api/me";
import { useAction, useGet } from "@/api/queries";
import { bounds, CARD } from "@/graph/geometry";
import { QueryState } from "@/ui/States";
import { type Definition, toDraft } from "./draft";
import { layOut, wayBetween } from "./layout";
import { useEdit } from "./useEdit";

export function Presets({ teamId }: { teamId?: string }) {
  const presets = useGet("/api/pipeline-presets", {});
  const add = useAction(
    (id: string) =>
      api.POST("/api/pipeline-presets/{id}", { params: { path: { id } }, body: { teamId: teamId ?? "" } }),
    { onSuccess: useEdit() },
  );
  return (
    <QueryState query={presets}>
      {({ presets }) => (
        <div className="grid gap-3 sm:grid-cols-3">
          {presets.map(({ id, definition }) => (
            <button
              key={id}
              type="button"
              disabled={!teamId || add.isPending || !may("operator")}
              onClick={() => add.mutate(id)}
              className="flex flex-col gap-1 rounded-lg border bg-raised p-3 text-left shadow-card hover:border-accent disabled:opacity-60"
            >
              <Sketch definition={definition} />
              <span className="font-medium">{definition.name}</span>{" "}
              <span className="text-ink-faint text-sm">{definition.description}</span>
            </button>
          ))}
        </div>
      )}
    </QueryState>
  );
}

/** Every sketch has the same scale, which fits the largest preset. */
const SKETCH = { width: 1400, height: 660 };

function Sketch({ definition }: { definition: Definition }) {
  const { stages } = toDraft(definition);
  const positions = layOut(stages);
  const at = (key: string) => positions[key] ?? { x: 0, y: 0 };
  const places = Object.values(positions);
  const { x, y, width, height } = bounds(places);
  const corner = `${x + (width - SKETCH.width) / 2} ${y + (height - SKETCH.height) / 2}`;
  return (
    <svg
      aria-hidden="true"
      viewBox={`${corner} ${SKETCH.width} ${SKETCH.height}`}
      className="mb-1.5 h-24 w-full rounded-md bg-sunken stroke-ink-faint/60"
      strokeWidth={8}
    >
      {stages.map(({ key, needs, approval }) => (
        <g key={key}>
          {needs.map((need) => (
            <path key={need} fill="none" d={wayBetween(at(need), at(key), places).path} />
          ))}
          <rect
            {...at(key)}
            {...CARD}
            rx={24}
            className={approval ? "fill-amber-wash stroke-amber" : "fill-raised"}
          />
        </g>
      ))}
    </svg>
  );
}
