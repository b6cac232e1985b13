// An agent in a list, with what it is doing now.

import type { Agent, Schemas } from "@/api/types";
import { sentenceCase } from "@/lib/format";
import { NATIVE } from "@/setup/runtimes";
import { Avatar } from "@/ui/Avatar";
import { Badge } from "@/ui/Badge";
import { AgentLink, RunLink, TaskLink } from "@/ui/Links";
import { AGENT_STATE, StatusBadge } from "@/ui/Status";
import { ManageMenu } from "./archiving";

type Card = Schemas["AgentCard"];

const leadersFirst = (cards: Card[]) =>
  cards.toSorted((one, other) => Number(other.agent.role === "leader") - Number(one.agent.role === "leader"));

export function RoleBadge({ agent }: { agent: Agent }) {
  if (agent.observed) return <Badge>Observed</Badge>;
  const role = sentenceCase(agent.role);
  return agent.role !== "specialist" && role !== agent.name && <Badge tone="accent">{role}</Badge>;
}

function State({ card: { state, run } }: { card: Card }) {
  if (state === "idle" || !run) return <span className="text-ink-faint text-sm">Idle</span>;
  return (
    <RunLink id={run.id} className="flex">
      <StatusBadge look={AGENT_STATE[state]} />
    </RunLink>
  );
}

/** An observed agent has no `card`. */
export function AgentRow({ agent, card, onEdit }: { agent: Agent; card?: Card; onEdit: () => void }) {
  const run = card && card.activeRuns > 0 ? card.run : undefined;
  return (
    <li className="flex items-center gap-2.5 py-1.5 pr-2 pl-4">
      <Avatar name={agent.name} />
      <div className="min-w-0 flex-1">
        <div className="flex items-center gap-2">
          <AgentLink id={agent.id} name={agent.name} className="font-medium" />
          <RoleBadge agent={agent} />
          {!agent.observed && agent.runtime !== NATIVE && <Badge>{agent.runtime}</Badge>}
        </div>
        <p className="truncate text-ink-faint text-sm">
          {run?.taskId && <TaskLink id={run.taskId}>{card?.taskTitle}</TaskLink>}
          {run && !run.taskId && "In a chat"}
          {!run && (agent.observed ? agent.runtime : (agent.model ?? "Default model"))}
        </p>
      </div>
      {card && <State card={card} />}
      <ManageMenu subject={agent} onEdit={onEdit} />
    </li>
  );
}

/** A team's members, with the leader first. */
export function MemberRows({ cards, onEdit }: { cards: Card[]; onEdit: (agentId: string) => void }) {
  return leadersFirst(cards).map((card) => (
    <AgentRow key={card.agent.id} agent={card.agent} card={card} onEdit={() => onEdit(card.agent.id)} />
  ));
}
