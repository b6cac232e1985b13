import { Plug } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useGet } from "@/api/queries";
import type { Schemas, Team } from "@/api/types";
import { Avatar } from "@/ui/Avatar";
import { Button } from "@/ui/Button";
import { Confirm } from "@/ui/Confirm";
import { Time } from "@/ui/Figures";
import { AgentLink } from "@/ui/Links";
import { Section } from "@/ui/Page";
import { QueryState } from "@/ui/States";

export function Attached({ team, onAttach }: { team: Team; onAttach: () => void }) {
  const query = useGet("/api/teams/{id}/tokens", { path: { id: team.id } });
  return (
    <div className="border-t px-4 py-3">
      <Section
        title="Attached agents"
        description="Your editor's agent, or any other, can use this team's board and chat over MCP."
      >
        <QueryState query={query}>
          {({ tokens }) => (
            <ul aria-label="Attached agents" className="flex flex-col gap-2 empty:hidden">
              {tokens.map((token) => (
                <Row key={token.agentId} token={token} />
              ))}
            </ul>
          )}
        </QueryState>
        <Button needs="owner" size="sm" icon={Plug} className="self-start" onClick={onAttach}>
          Attach an agent
        </Button>
      </Section>
    </div>
  );
}

function Row({ token: { teamId, agentId, name, createdAt, lastUsedAt } }: { token: Schemas["AgentToken"] }) {
  const [isAsking, setAsking] = useState(false);
  const params = { path: { id: teamId, agentId } };
  return (
    <li className="flex items-center gap-2.5">
      <Avatar name={name} />
      <div className="min-w-0 flex-1">
        <AgentLink id={agentId} name={name} className="font-medium" />
        <p className="truncate text-ink-faint text-sm">
          Attached <Time at={createdAt} /> · {lastUsedAt ? "last used " : "never used"}
          {lastUsedAt && <Time at={lastUsedAt} />}
        </p>
      </div>
      <Button
        needs="owner"
        size="sm"
        variant="danger"
        aria-label={`Revoke ${name}`}
        onClick={() => setAsking(true)}
      >
        Revoke
      </Button>
      {isAsking && (
        <Confirm
          title={`Revoke the token of ${name}?`}
          verb="Revoke"
          request={() => api.DELETE("/api/teams/{id}/tokens/{agentId}", { params })}
          done={`${name} is detached.`}
          onClose={() => setAsking(false)}
        >
          The token stops working for good, and the agent is archived. Work that it delegated goes on.
        </Confirm>
      )}
    </li>
  );
}
