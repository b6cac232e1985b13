// A pipeline while it is edited. Stages are linked by keys of their own, so that one can be renamed freely.

import type { Schemas } from "@/api/types";
import type { Positions } from "@/graph/geometry";
import { layOut, STEP, upstream } from "./layout";

export type Definition = Schemas["PipelineDefinition"];
export type DraftStage = Schemas["Stage"] & { key: string; needs: string[] };
export type Draft = Omit<Definition, "stages"> & { stages: DraftStage[] };

/** As the server reads an input. */
const INPUT = /(?<!\\)\{\{ *(?:inputs?\.)?([\p{L}\p{N}_][\p{L}\p{N}_-]*) *\}\}/gu;

export const inputsOf = ({ stages }: Pick<Definition, "stages">) => [
  ...new Set(stages.flatMap(({ prompt }) => [...prompt.matchAll(INPUT)].flatMap((found) => found[1] ?? []))),
];

export function toDraft(definition: Definition): Draft {
  const { name, description, teamId, verifyCommand, budgetUsd, defaults } = definition;
  const stages = definition.stages.map((stage) => ({ ...stage, key: stage.id, needs: stage.needs ?? [] }));
  return { name, description, teamId, verifyCommand, budgetUsd, defaults, stages };
}

export function toDefinition(draft: Draft): Definition {
  const ids = new Map(draft.stages.map(({ key, id }) => [key, id]));
  const inputs = inputsOf(draft);
  return {
    ...draft,
    defaults: Object.fromEntries(
      Object.entries(draft.defaults ?? {}).filter(([name]) => inputs.includes(name)),
    ),
    stages: draft.stages.map(({ key: _, ...stage }) => ({
      ...stage,
      needs: stage.needs.flatMap((key) => ids.get(key) ?? []),
    })),
  };
}

/** Stages arrange themselves until one is moved by hand. */
export function positionsOf(stages: DraftStage[]): Positions {
  const placed = stages.flatMap(({ key, position }) => (position ? [[key, position] as const] : []));
  return placed.length === stages.length ? Object.fromEntries(placed) : layOut(stages);
}

export const mayNeed = (stages: DraftStage[], key: string, need: string) => !upstream(stages, need).has(key);

export function withNeed(stages: DraftStage[], key: string, need: string, isNeeded: boolean) {
  return stages.map((stage) => {
    const others = stage.needs.filter((other) => other !== need);
    return stage.key === key ? { ...stage, needs: isNeeded ? [...others, need] : others } : stage;
  });
}

export function without(stages: DraftStage[], key: string) {
  const left = stages.filter((stage) => stage.key !== key);
  return left.map((stage) => ({ ...stage, needs: stage.needs.filter((need) => need !== key) }));
}

let made = 0;

export function newStage(stages: DraftStage[], approval: boolean, after?: DraftStage): DraftStage {
  let number = stages.length + 1;
  const id = () => `${approval ? "approval" : "stage"} ${number}`;
  while (stages.some((stage) => stage.id.toLowerCase() === id())) number++;
  const taken = stages.flatMap(({ position }) => position ?? []);
  const anchor = after?.position ?? taken[0];
  const position = anchor && { x: anchor.x + (after ? STEP.x : 0), y: anchor.y };
  while (
    position &&
    taken.some(({ x, y }) => Math.abs(x - position.x) < STEP.x && Math.abs(y - position.y) < STEP.y)
  )
    position.y += STEP.y;
  // A stored stage's key is its id, which never starts with a space.
  return { key: ` ${made++}`, id: id(), prompt: "", needs: after ? [after.key] : [], approval, position };
}
