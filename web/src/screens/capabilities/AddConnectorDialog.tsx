// Adds MCP servers from a pasted block, or one from a form, which is sent as such a block.

import { useState } from "react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import { entriesOf, LITERAL } from "@/lib/fields";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input, Select, Textarea } from "@/ui/Form";
import { toast } from "@/ui/Toast";
import { type Secret, SecretFields } from "./SecretFields";

const EXAMPLE = `{
  "mcpServers": {
    "notes": {
      "command": "npx",
      "args": ["-y", "@modelcontextprotocol/server-memory"]
    }
  }
}`;

type Way = "block" | "stdio" | "http";

export function AddConnectorDialog({ onClose }: { onClose: () => void }) {
  const [way, setWay] = useState<Way>("block");
  const [form, setForm] = useState({ block: "", name: "", command: "", args: "", url: "" });
  const [secrets, setSecrets] = useState<Secret[]>([]);
  const [replace, setReplace] = useState(false);
  const bound = (field: keyof typeof form) => ({
    ...LITERAL,
    autoComplete: "off",
    value: form[field],
    onChange: ({ target }: { target: { value: string } }) => setForm({ ...form, [field]: target.value }),
  });

  const values = Object.fromEntries(secrets.map(({ name, value }) => [name.trim(), value]));
  const server =
    way === "http"
      ? { url: form.url, headers: values }
      : { command: form.command, args: entriesOf(form.args), env: values };
  const block = way === "block" ? form.block : JSON.stringify({ mcpServers: { [form.name]: server } });
  const add = useAction(() => api.POST("/api/connectors", { body: { block, replace } }), {
    showsError: true,
    onSuccess: ({ connectors, ignored }) => {
      const leftOut = ignored.length > 0 ? ` Left out: ${ignored.join(", ")}.` : "";
      toast(`Added ${connectors.map(({ name }) => name).join(", ")}.${leftOut}`);
      onClose();
    },
  });
  const footer = (
    <FormFooter onCancel={onClose} error={add.error} busy={add.isPending}>
      Add
    </FormFooter>
  );
  return (
    <Dialog title="Add a connector" onClose={onClose} onSubmit={() => add.mutate()} footer={footer}>
      <Field label="Add it from">
        <Select value={way} onChange={({ target }) => setWay(target.value as Way)}>
          <option value="block">A pasted mcpServers block</option>
          <option value="stdio">A command</option>
          <option value="http">A URL</option>
        </Select>
      </Field>
      {way === "block" ? (
        <Field
          label="Block"
          hint="As the server's instructions give it. It is stored encrypted, and started at once."
        >
          <Textarea required placeholder={EXAMPLE} {...bound("block")} />
        </Field>
      ) : (
        <Field label="Name" hint="Such as github. Its tools' names start with this.">
          <Input required {...bound("name")} />
        </Field>
      )}
      {way === "stdio" && (
        <>
          <Field label="Program" hint="A whole path, or a name on the server's PATH.">
            <Input required placeholder="npx" {...bound("command")} />
          </Field>
          <Field label="Arguments" hint="One on each line.">
            <Textarea {...bound("args")} />
          </Field>
        </>
      )}
      {way === "http" && (
        <Field label="URL" hint="Its Streamable HTTP address.">
          <Input required type="url" placeholder="https://example.com/mcp" {...bound("url")} />
        </Field>
      )}
      {way !== "block" && <SecretFields isHttp={way === "http"} secrets={secrets} onChange={setSecrets} />}
      <Checkbox
        label="Replace a connector of the same name, and keep its grants"
        checked={replace}
        onChange={({ target }) => setReplace(target.checked)}
      />
    </Dialog>
  );
}
