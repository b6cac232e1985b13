// Creates an agent, or edits one.

import { useState } from "react";
import { api } from "@/api/client";
import { useAgents, useTeams } from "@/api/directory";
import { useAction } from "@/api/queries";
import type { Agent } from "@/api/types";
import { RuntimeFields } from "@/setup/RuntimeFields";
import { NATIVE } from "@/setup/runtimes";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input, Select, Textarea } from "@/ui/Form";
import { NamedOptions, NoTeamOption } from "@/ui/Options";
import { Fallbacks } from "./Fallbacks";

type Role = Agent["role"];

/** `teamId` is the team that a new agent starts in. */
type Props = { agent?: Agent; teamId?: string; onClose: () => void };

export function AgentDialog({ agent, onClose, ...start }: Props) {
  const teams = useTeams().data;
  const [name, setName] = useState(agent?.name ?? "");
  const [teamId, setTeamId] = useState(agent?.teamId ?? start.teamId ?? "");
  const [chosenRole, setRole] = useState(agent?.role);
  const [means, setMeans] = useState({ runtime: agent?.runtime ?? NATIVE, model: agent?.model ?? "" });
  const [chain, setChain] = useState(
    agent?.fallbacks.map(({ runtime, model }, key) => ({ key, runtime, model: model ?? "" })) ?? [],
  );
  const [instructions, setInstructions] = useState(agent?.instructions ?? "");
  const [network, setNetwork] = useState(agent?.network ?? true);

  const leader = useAgents().data?.find((other) => other.teamId === teamId && other.role === "leader");
  const senior: Role = teamId ? "leader" : "coordinator";
  const wanted = chosenRole ?? (teamId && !leader ? "leader" : "specialist");
  const role: Role = wanted === senior || wanted === "critic" ? wanted : "specialist";
  const hints: Record<Role, string> = {
    leader:
      leader && leader.id !== agent?.id
        ? `Takes over from ${leader.name}.`
        : "Answers the chat, and hands out work.",
    specialist: teamId ? "Takes tasks from the leader." : "Works alone.",
    critic: teamId ? "Reviews this team's work." : "Reviews work that has no other critic.",
    coordinator: "Routes requests to teams.",
  };

  const save = useAction(
    () => {
      const fallbacks = chain.map(({ runtime, model }) => ({ runtime, model: model || null }));
      const body = { name, teamId, role, ...means, fallbacks, instructions, network };
      if (!agent) return api.POST("/api/agents", { body });
      // Only what changed is sent, since the server refuses even the agent's own team once that is archived.
      const changes = Object.entries(agent.observed ? { name } : body).filter(
        ([key, value]) => JSON.stringify(value) !== JSON.stringify(agent[key as keyof typeof body] ?? ""),
      );
      return api.PATCH("/api/agents/{id}", {
        params: { path: { id: agent.id } },
        body: Object.fromEntries(changes),
      });
    },
    { done: agent ? undefined : `${name.trim()} is ready.`, showsError: true, onSuccess: onClose },
  );

  return (
    <Dialog
      title={agent ? `Edit ${agent.name}` : "New agent"}
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={
        <FormFooter onCancel={onClose} error={save.error} busy={save.isPending}>
          {agent ? "Save" : "Create agent"}
        </FormFooter>
      }
    >
      <Field label="Name">
        <Input required value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
      {!agent?.observed && (
        <>
          <div className="grid gap-4 sm:grid-cols-2">
            <Field label="Team">
              <Select value={teamId} onChange={({ target }) => setTeamId(target.value)}>
                <NoTeamOption />
                <NamedOptions rows={teams} />
                {agent?.teamId && teams?.every((team) => team.id !== agent.teamId) && (
                  <option value={agent.teamId}>Its archived team</option>
                )}
              </Select>
            </Field>
            <Field label="Role" hint={hints[role]}>
              <Select value={role} onChange={({ target }) => setRole(target.value as Role)}>
                <option value="specialist">Specialist</option>
                <option value="critic">Critic</option>
                <option value={senior}>{teamId ? "Leader" : "Coordinator"}</option>
              </Select>
            </Field>
          </div>
          <RuntimeFields
            value={means}
            onChange={setMeans}
            hint={
              means.model
                ? undefined
                : "When it is given a task, it uses the model of whoever delegates, if its runtime can."
            }
          />
          <Fallbacks value={chain} onChange={setChain} />
          <Field label="Instructions" hint="What it is good at, and how it should work.">
            <Textarea value={instructions} onChange={({ target }) => setInstructions(target.value)} />
          </Field>
          <Checkbox
            label={
              <>
                Its commands may use the network
                <span className="block text-ink-faint text-sm">
                  Without it, installs fail, and so do tests that start a server.
                </span>
              </>
            }
            checked={network}
            onChange={({ target }) => setNetwork(target.checked)}
          />
        </>
      )}
    </Dialog>
  );
}
