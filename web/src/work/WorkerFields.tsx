// Who takes a task, and on what runtime and model.

import { useAgents } from "@/api/directory";
import type { Task } from "@/api/types";
import { type Means, RuntimeFields } from "@/setup/RuntimeFields";
import { NATIVE } from "@/setup/runtimes";
import { Field, Select } from "@/ui/Form";
import { AgentOptions } from "./AgentOptions";

type Worker = Means & { agentId: string };

export const AS_USUAL: Worker = { agentId: "", runtime: "", model: "" };

export const workerBody = ({ agentId, runtime, model }: Worker) => ({
  agentId: agentId || undefined,
  runtime: runtime || undefined,
  model: model || undefined,
});

type Props = {
  task: Task;
  value: Worker;
  onChange: (value: Worker) => void;
  /** Who takes it if no agent is chosen. */
  usual: { label: string; agentId?: string };
};

export function WorkerFields({ task, value, onChange, usual }: Props) {
  const own = useAgents().data?.find(({ id }) => id === (value.agentId || usual.agentId))?.runtime;
  return (
    <>
      <Field label="Agent">
        <Select
          value={value.agentId}
          onChange={({ target }) => onChange({ ...value, agentId: target.value })}
        >
          <option value="">{usual.label}</option>
          <AgentOptions
            where={(agent) =>
              !agent.observed &&
              agent.role !== "coordinator" &&
              (!task.teamId || agent.teamId === task.teamId)
            }
          />
        </Select>
      </Field>
      <RuntimeFields
        value={value}
        onChange={(means) => onChange({ ...value, ...means })}
        // A native agent can take any account's model, and then runs in that account's program.
        usual={{ runtime: own === NATIVE ? undefined : own }}
        hint="For this run only."
      />
    </>
  );
}
