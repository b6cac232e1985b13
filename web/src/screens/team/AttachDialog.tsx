// Makes the token of an agent that runs elsewhere, and shows it once with the settings that use it.

import { KeyRound } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Schemas, Team } from "@/api/types";
import { BASE_URL } from "@/lib/base";
import { Button } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Field, Input } from "@/ui/Form";
import { Output } from "@/ui/Output";
import { Section } from "@/ui/Page";
import { Prose } from "@/ui/Prose";
import { InlineError, Notice } from "@/ui/States";

export function AttachDialog({ team, onClose }: { team: Team; onClose: () => void }) {
  const [name, setName] = useState("");
  const mint = useAction(
    () => api.POST("/api/teams/{id}/tokens", { params: { path: { id: team.id } }, body: { name } }),
    { showsError: true },
  );
  if (mint.data) return <Minted minted={mint.data} onClose={onClose} />;
  const footer = (
    <FormFooter onCancel={onClose} busy={mint.isPending}>
      Create token
    </FormFooter>
  );
  return (
    <Dialog title="Attach an agent" onClose={onClose} onSubmit={() => mint.mutate()} footer={footer}>
      <p className="text-ink-soft">
        It can read the board and chat of {team.name}, post there, and delegate to the members. Its own model
        calls and tools never pass through Tugline, so they are not metered, gated or sandboxed.
      </p>
      <Field label="Name" hint="What it is called on the board and in the chat.">
        <Input required value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
      <InlineError error={mint.error} />
    </Dialog>
  );
}

/** A field a line, which is short enough not to be folded. */
function settingsOf(server: object) {
  const lines = Object.entries(server).map(([name, value]) => `  "${name}": ${JSON.stringify(value)}`);
  return `{"mcpServers": {"tugline": {\n${lines.join(",\n")}\n}}}`;
}

function Minted({ minted, onClose }: { minted: Schemas["MintedToken"]; onClose: () => void }) {
  const { token, attached, serverIsTemporary } = minted;
  const stdio = { command: "tugline", args: ["mcp"], env: { TUGLINE_MCP_TOKEN: token } };
  const http = {
    type: "http",
    url: `${BASE_URL}/api/mcp`,
    headers: { Authorization: `Bearer ${token}` },
  };
  const footer = (
    <Button variant="primary" onClick={onClose}>
      Done
    </Button>
  );
  return (
    <Dialog wide title={`${attached.name} is attached`} onClose={onClose} footer={footer}>
      <Notice tone="amber" icon={KeyRound}>
        The token is not shown again. Keep it in your editor's user settings, since any agent can read a file
        in the repository.
      </Notice>
      <div className="shrink-0">
        <Output text={token} />
      </div>
      <div className="flex flex-col gap-4">
        {!serverIsTemporary && (
          <Section title="Over HTTP" description="While this server is running.">
            <Output text={settingsOf(http)} />
          </Section>
        )}
        <Section
          title="Over stdio"
          description={<Prose text="On the server's machine. Add `TUGLINE_HOME` if you set it." />}
        >
          <Output text={settingsOf(stdio)} />
        </Section>
      </div>
    </Dialog>
  );
}
