// The canvas as rows of cards, team by team.

import { SearchX } from "lucide-react";
import type { Team } from "@/api/types";
import { CARD } from "@/graph/geometry";
import { TeamLink } from "@/ui/Links";
import { Empty } from "@/ui/States";
import { AgentCard, type Card } from "./AgentCard";

type Props = { teams: Team[]; cards: Card[]; openId?: string; onOpen: (agentId: string) => void };

export function CanvasGrid({ teams, cards, openId, onOpen }: Props) {
  if (cards.length === 0) {
    return (
      <Empty icon={SearchX} title="No agent matches">
        Search by an agent's name, team, task or status.
      </Empty>
    );
  }
  const groups = [undefined, ...teams]
    .map((team) => ({ team, members: cards.filter(({ agent }) => (agent.teamId ?? undefined) === team?.id) }))
    .filter(({ members }) => members.length > 0);
  return (
    <div className="flex min-h-0 flex-1 flex-col gap-5 overflow-y-auto bg-sunken p-4">
      {groups.map(({ team, members }) => (
        <section key={team?.id ?? ""} className="flex flex-col gap-2">
          <h2 className="font-semibold">
            {team ? <TeamLink id={team.id} name={team.name} avatar /> : "Outside the teams"}
          </h2>
          <div className="grid grid-cols-[repeat(auto-fill,minmax(14rem,1fr))] gap-3">
            {members.map((card) => (
              <button
                key={card.agent.id}
                type="button"
                className="min-w-0 rounded-lg"
                style={{ height: CARD.height }}
                onClick={() => onOpen(card.agent.id)}
              >
                <AgentCard card={card} isOpen={card.agent.id === openId} />
              </button>
            ))}
          </div>
        </section>
      ))}
    </div>
  );
}
