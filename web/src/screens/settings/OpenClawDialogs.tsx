// Connecting to a Gateway, agreeing to the change in its configuration, and adopting one of its agents.

import { useState } from "react";
import { api } from "@/api/client";
import { useTeams } from "@/api/directory";
import { useAction } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { LITERAL } from "@/lib/fields";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input, Select } from "@/ui/Form";
import { NamedOptions } from "@/ui/Options";
import { Prose } from "@/ui/Prose";

type Closing = { onClose: () => void };

export function ConnectDialog({ status, onClose }: Closing & { status: Schemas["GatewayStatus"] }) {
  const isNew = !status.url;
  const [url, setUrl] = useState(status.url ?? "ws://127.0.0.1:18789");
  const [token, setToken] = useState("");
  const [watch, setWatch] = useState(isNew || status.watch);
  const connect = useAction(() => api.PUT("/api/openclaw", { body: { url, token, watch } }), {
    showsError: true,
    onSuccess: onClose,
  });
  return (
    <Dialog
      title="Connect to a Gateway"
      onClose={onClose}
      onSubmit={() => connect.mutate()}
      footer={
        <FormFooter onCancel={onClose} error={connect.error} busy={connect.isPending}>
          Connect
        </FormFooter>
      }
    >
      <Field label="Address" hint="A Gateway on another machine can be watched, but cannot run tasks.">
        <Input
          required
          readOnly={!isNew}
          {...LITERAL}
          value={url}
          onChange={({ target }) => setUrl(target.value)}
        />
      </Field>
      <Field
        label="Token"
        hint={
          <Prose text="It is `gateway.auth.token` in `~/.openclaw/openclaw.json`, and is kept in the vault." />
        }
      >
        <Input
          required
          type="password"
          autoComplete="off"
          value={token}
          onChange={({ target }) => setToken(target.value)}
        />
      </Field>
      <Checkbox
        label="Log its own work, past and future"
        checked={watch}
        onChange={({ target }) => setWatch(target.checked)}
      />
    </Dialog>
  );
}

export function ToolsDialog({ change, onClose }: Closing & { change: unknown }) {
  const agree = useAction(() => api.PATCH("/api/openclaw", { body: { tools: true } }), {
    done: "The tools are added.",
    showsError: true,
    onSuccess: onClose,
  });
  return (
    <Dialog
      title="Change the Gateway's configuration?"
      onClose={onClose}
      onSubmit={() => agree.mutate()}
      footer={
        <FormFooter onCancel={onClose} error={agree.error} busy={agree.isPending}>
          Make the change
        </FormFooter>
      }
    >
      <p className="text-ink-soft">
        Tugline adds this one entry with a new token, and keeps its address up to date. It is off, except in
        the sessions that Tugline starts. The Gateway needs no restart, and rewrites its file without
        comments.
      </p>
      {/* Never folded: all of it is being agreed to. */}
      <pre className="whitespace-pre-wrap rounded-md border bg-sunken px-3 py-2 font-mono text-ink-soft text-sm wrap-anywhere">
        {JSON.stringify(change, null, 2)}
      </pre>
    </Dialog>
  );
}

export function AdoptDialog({ agent, onClose }: Closing & { agent: Schemas["GatewayAgent"] }) {
  const teams = useTeams();
  const [name, setName] = useState("");
  const [teamId, setTeam] = useState("");
  const [leads, setLeads] = useState(false);
  const adopt = useAction(
    () =>
      api.POST("/api/openclaw/agents/{id}/adopt", {
        params: { path: { id: agent.id } },
        body: { name: name.trim() || undefined, teamId, role: leads && teamId ? "leader" : undefined },
      }),
    { done: `${name.trim() || agent.name} is adopted.`, showsError: true, onSuccess: onClose },
  );
  return (
    <Dialog
      title={`Adopt ${agent.name}`}
      onClose={onClose}
      onSubmit={() => adopt.mutate()}
      footer={
        <FormFooter onCancel={onClose} error={adopt.error} busy={adopt.isPending}>
          Adopt
        </FormFooter>
      }
    >
      <Field label="Name" hint="Left empty, it follows the name in its IDENTITY.md.">
        <Input placeholder={agent.name} value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
      <Field label="Team">
        <Select value={teamId} onChange={({ target }) => setTeam(target.value)}>
          <option value="">No team</option>
          <NamedOptions rows={teams.data} />
        </Select>
      </Field>
      {teamId && (
        <Checkbox
          label="It leads the team"
          checked={leads}
          onChange={({ target }) => setLeads(target.checked)}
        />
      )}
    </Dialog>
  );
}
