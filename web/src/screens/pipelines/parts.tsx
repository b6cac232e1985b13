// What the editor and a launch's page share: a stage's card, the panel beside the graph, and the way back.

import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { ArrowLeft, Hand, Lock, X } from "lucide-react";
import { type ReactNode, use } from "react";
import type { Schemas } from "@/api/types";
import { IsFar } from "@/graph/Distance";
import { BORDER } from "@/graph/looks";
import { oneLine } from "@/lib/format";
import { Avatar } from "@/ui/Avatar";
import { TONE_TEXT } from "@/ui/Badge";
import { Button, buttonClass } from "@/ui/Button";
import { type Look, StatusBadge } from "@/ui/Status";

type CardProps = {
  stage: Schemas["Stage"];
  agentName?: string;
  text: string;
  look?: Look;
  isOpen: boolean;
  /** At the end of the last line. */
  children?: ReactNode;
};

export function StageCard({ stage, agentName, text, look, isOpen, children }: CardProps) {
  const who = stage.approval ? "Your approval" : (agentName ?? "The leader");
  const frame = clsx(
    "flex size-full flex-col rounded-lg border bg-raised px-3 py-2 text-left shadow-card",
    (look && BORDER[look.tone]) ?? "border-line-strong",
    isOpen && "ring-2 ring-accent",
  );
  if (use(IsFar)) {
    return (
      <span className={clsx(frame, "justify-center")}>
        <span className="truncate font-semibold text-[1.75rem] leading-10">{stage.id}</span>{" "}
        <span className={clsx("truncate text-[1.5rem] leading-8", TONE_TEXT[look?.tone ?? "grey"])}>
          {look?.label ?? who}
        </span>
      </span>
    );
  }
  return (
    <span className={clsx(frame, "justify-between")}>
      <span className="flex items-center gap-2">
        <span className="min-w-0 flex-1 truncate font-semibold">{stage.id}</span>{" "}
        {look && <StatusBadge look={look} />}
      </span>{" "}
      <span className="line-clamp-2 text-ink-soft text-sm leading-4 wrap-anywhere">{oneLine(text)}</span>{" "}
      <span className="flex items-center gap-1.5 text-ink-faint text-xs">
        {stage.approval ? <Hand className="size-3.5" /> : agentName && <Avatar name={agentName} size="sm" />}
        <span className="min-w-0 flex-1 truncate">{who}</span>{" "}
        {stage.requiresSuccess && <Lock role="img" aria-label="Requires success" className="size-3" />}
        {children}
      </span>
    </span>
  );
}

export function Beside({ children }: { children: ReactNode }) {
  return <div className="flex min-h-0 flex-1 flex-col lg:flex-row">{children}</div>;
}

export function Panel(props: {
  title: string;
  badge?: ReactNode;
  onClose?: () => void;
  children: ReactNode;
}) {
  return (
    <aside
      aria-label={props.title}
      className="flex min-h-0 min-w-0 flex-1 flex-col border-t bg-surface lg:w-92 lg:flex-none lg:border-t-0 lg:border-l"
    >
      <div className="flex min-h-11 shrink-0 items-center gap-2 py-1.5 pr-2 pl-4">
        <h2 className="truncate font-semibold text-md">{props.title}</h2>
        {props.badge}
        <span className="flex-1" />
        {props.onClose && (
          <Button variant="ghost" size="icon" icon={X} aria-label="Close the panel" onClick={props.onClose} />
        )}
      </div>
      <div className="relative flex min-h-0 flex-1 flex-col gap-4 overflow-y-auto px-4 pt-1 pb-4 *:shrink-0">
        {props.children}
      </div>
    </aside>
  );
}

export const back = (
  <Link
    to="/pipelines"
    aria-label="All pipelines"
    className={buttonClass({ variant: "ghost", size: "icon" })}
  >
    <ArrowLeft />
  </Link>
);
