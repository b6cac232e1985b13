// A line between two cards, and the legend. An icon tells a line's state, and dashes its kind.

import clsx from "clsx";
import { memo, type ReactNode } from "react";
import type { Schemas } from "@/api/types";
import { sentenceCase } from "@/lib/format";
import { TONE_TEXT } from "@/ui/Badge";
import { DASHES, LINK_STATE } from "./looks";

type Link = Schemas["Link"];

export const STATES = Object.keys(LINK_STATE) as Link["state"][];

export const colour = (state: Link["state"]) =>
  state === "idle" ? "text-ink-faint/60" : TONE_TEXT[LINK_STATE[state].tone];

export function Mark({ state, x, y }: { state: Link["state"]; x: number; y: number }) {
  const Icon = LINK_STATE[state].icon;
  if (state === "idle") return null;
  return (
    <g transform={`translate(${x - 8} ${y - 8})`}>
      <circle cx={8} cy={8} r={9} className="fill-surface" />
      <Icon size={16} />
    </g>
  );
}

type LineProps = { label: string; path: string; x: number; y: number; angle: number; markY: number };

// Its props are plain values, so that it renders again only when it moves or changes.
export const Line = memo(
  ({ kind, state, label, path, x, y, angle, markY }: LineProps & Pick<Link, "kind" | "state">) => (
    <g className={clsx("pointer-events-auto", colour(state))}>
      <title>{label}</title>
      {/* biome-ignore lint/a11y/noInteractiveElementToNoninteractiveRole: A path is not interactive. */}
      <path
        role="img"
        aria-label={label}
        d={path}
        fill="none"
        stroke="currentColor"
        strokeWidth={state === "idle" ? 1 : 2}
        strokeDasharray={DASHES[kind]}
      />
      <path d="M0 1L-4.5 -7H4.5Z" fill="currentColor" transform={`translate(${x} ${y}) rotate(${angle})`} />
      <Mark state={state} x={x} y={markY} />
    </g>
  ),
);

/** Holds the lines of a graph, beneath its cards. */
export function LineLayer({ children }: { children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noSvgWithoutTitle: Each line has its own title.
    <svg className="pointer-events-none absolute -z-1 size-px overflow-visible">{children}</svg>
  );
}

export function Legend({ statesOnly }: { statesOnly?: boolean }) {
  const entry = (label: string, state: Link["state"], dashes?: string) => (
    <li key={label} className="flex items-center gap-1.5">
      <svg aria-hidden="true" className={clsx("h-4.5 w-7", colour(state))}>
        <path
          d="M0 9H28"
          stroke="currentColor"
          strokeWidth={state === "idle" ? 1 : 2}
          strokeDasharray={dashes}
        />
        <Mark state={state} x={14} y={9} />
      </svg>
      {label}
    </li>
  );
  return (
    <ul
      aria-label="Legend"
      className="flex shrink-0 flex-wrap gap-x-3.5 gap-y-0.5 border-t px-4 py-1.5 text-ink-soft text-xs"
    >
      {STATES.map((state) => entry(LINK_STATE[state].label, state))}
      <li aria-hidden className="flex-1" />
      {!statesOnly &&
        Object.entries(DASHES).map(([kind, dashes]) => entry(sentenceCase(kind), "idle", dashes))}
    </ul>
  );
}
