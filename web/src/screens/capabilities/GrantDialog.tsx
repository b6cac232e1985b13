// Gives a connector or a skill to an agent, a team or everyone.

import { useState } from "react";
import { api } from "@/api/client";
import { useAgents, useTeams } from "@/api/directory";
import { useAction } from "@/api/queries";
import { Badge } from "@/ui/Badge";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Select } from "@/ui/Form";
import { NamedOptions } from "@/ui/Options";
import type { Connector, Grant } from "./grants";

const EVERYONE = "everyone";

type Props = {
  kind: Grant["kind"];
  name: string;
  tools?: Connector["tools"];
  /** The grant whose terms are being changed. */
  earlier?: Grant;
  onClose: () => void;
};

export function GrantDialog({ kind, name, tools, earlier, onClose }: Props) {
  const teams = useTeams().data ?? [];
  const agents = useAgents().data?.filter((agent) => !agent.observed) ?? [];
  const [holder, setHolder] = useState("");
  const [ask, setAsk] = useState(earlier?.ask ?? "writes");
  const [chosen, setChosen] = useState(earlier?.tools ?? undefined);
  const { agentId, teamId } = earlier ?? {
    agentId: agents.find((agent) => agent.id === holder)?.id,
    teamId: teams.find((team) => team.id === holder)?.id,
  };
  const everyone = earlier ? !earlier.holderName : holder === EVERYONE;
  // A tool that the connector has since dropped cannot be granted again.
  const kept = chosen?.filter((tool) => tools?.some((listed) => listed.name === tool));
  const terms = kind === "connector" ? { ask, tools: kept } : {};
  const save = useAction(
    () => api.POST("/api/grants", { body: { kind, name, agentId, teamId, everyone, ...terms } }),
    { done: `${name} is granted.`, showsError: true, onSuccess: onClose },
  );
  const toggle = (tool: string, isOn: boolean) =>
    setChosen((before = []) => (isOn ? [...before, tool] : before.filter((other) => other !== tool)));
  const footer = (
    <FormFooter onCancel={onClose} error={save.error} busy={save.isPending} disabled={kept?.length === 0}>
      Grant
    </FormFooter>
  );
  const title = `Grant ${name}${earlier ? ` to ${earlier.holderName ?? EVERYONE}` : ""}`;
  return (
    <Dialog title={title} onClose={onClose} onSubmit={() => save.mutate()} footer={footer}>
      {!earlier && (
        <Field label="Who gets it" hint="An agent goes by its own grant, else its team's, else everyone's.">
          <Select required value={holder} onChange={({ target }) => setHolder(target.value)}>
            <option value="">Choose</option>
            <option value={EVERYONE}>Everyone</option>
            <optgroup label="Teams">
              <NamedOptions rows={teams} />
            </optgroup>
            <optgroup label="Agents">
              {agents.map((agent) => (
                <option key={agent.id} value={agent.id}>
                  {[agent.name, teams.find((team) => team.id === agent.teamId)?.name]
                    .filter(Boolean)
                    .join(" in ")}
                </option>
              ))}
            </optgroup>
          </Select>
        </Field>
      )}
      {kind === "connector" && (
        <>
          <Field
            label="Ask me before"
            hint="Your rules come first. Under the Unattended preset, such a call is denied."
          >
            <Select value={ask} onChange={({ target }) => setAsk(target.value as Grant["ask"])}>
              <option value="writes">Calls that are not marked read-only</option>
              <option value="always">Every call</option>
              <option value="never">No call</option>
            </Select>
          </Field>
          <Checkbox
            label="All its tools, and any that it adds"
            checked={!chosen}
            onChange={({ target }) => setChosen(target.checked ? undefined : [])}
          />
          {chosen && (
            <fieldset aria-label="Tools" className="flex min-w-0 flex-col gap-1.5 pl-5.5">
              {tools?.map((tool) => (
                <Checkbox
                  key={tool.name}
                  checked={chosen.includes(tool.name)}
                  onChange={({ target }) => toggle(tool.name, target.checked)}
                  label={
                    <>
                      <span className="font-mono text-sm wrap-anywhere">{tool.name}</span>{" "}
                      {tool.readOnly && <Badge>Read-only</Badge>}
                    </>
                  }
                />
              ))}
            </fieldset>
          )}
        </>
      )}
    </Dialog>
  );
}
