// The options of a select of agents, by team.

import { useAgents, useTeams } from "@/api/directory";
import type { Agent } from "@/api/types";
import { NamedOptions } from "@/ui/Options";

export function AgentOptions({ where }: { where: (agent: Agent) => boolean }) {
  const agents = useAgents().data?.filter(where) ?? [];
  const groups = [...(useTeams().data ?? []), { id: null, name: "No team" }];
  return groups.map((team) => {
    const members = agents.filter((agent) => (agent.teamId ?? null) === team.id);
    if (members.length === 0) return null;
    return (
      <optgroup key={team.id} label={team.name}>
        <NamedOptions rows={members} />
      </optgroup>
    );
  });
}
