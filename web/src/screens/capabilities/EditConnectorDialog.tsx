// A connector's secrets, sandbox and timeout.

import { useState } from "react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import { entriesOf, LITERAL } from "@/lib/fields";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input, Textarea } from "@/ui/Form";
import type { Connector } from "./grants";
import { type Secret, SecretFields } from "./SecretFields";

export function EditConnectorDialog({ connector, onClose }: { connector: Connector; onClose: () => void }) {
  const [stored] = useState(connector.secretNames);
  const [secrets, setSecrets] = useState<Secret[]>(
    stored.map((name, key) => ({ key, name, value: "", isStored: true })),
  );
  const [sandbox, setSandbox] = useState(connector.sandbox ?? undefined);
  const [paths, setPaths] = useState(connector.writePaths.join("\n"));
  const [seconds, setSeconds] = useState(String(connector.timeoutSeconds));
  const isHttp = sandbox === undefined;

  const removed = stored.filter((name) => secrets.every((secret) => secret.name !== name));
  const typed = secrets.filter(({ value }) => value).map(({ name, value }) => [name.trim(), value]);
  const body = {
    secrets: Object.fromEntries([...removed.map((name) => [name, ""]), ...typed]),
    timeoutSeconds: Number(seconds),
    sandbox,
    writePaths: isHttp ? undefined : entriesOf(paths),
  };
  const save = useAction(
    () => api.PATCH("/api/connectors/{name}", { params: { path: { name: connector.name } }, body }),
    { done: `${connector.name} is saved.`, showsError: true, onSuccess: onClose },
  );
  const footer = (
    <FormFooter onCancel={onClose} error={save.error} busy={save.isPending}>
      Save and restart
    </FormFooter>
  );
  return (
    <Dialog title={connector.name} onClose={onClose} onSubmit={() => save.mutate()} footer={footer}>
      <SecretFields isHttp={isHttp} secrets={secrets} onChange={setSecrets} />
      <Field label="Seconds that a call may take">
        <Input
          required
          type="number"
          min={1}
          value={seconds}
          onChange={({ target }) => setSeconds(target.value)}
        />
      </Field>
      {!isHttp && (
        <Checkbox
          label="Run it in the sandbox. Without that, it can do all that you can, and read Tugline's own token."
          checked={sandbox}
          onChange={({ target }) => setSandbox(target.checked)}
        />
      )}
      {sandbox && (
        <Field
          label="What it may write"
          hint="Whole paths, one on each line. It always has a folder of its own."
        >
          <Textarea
            {...LITERAL}
            autoComplete="off"
            value={paths}
            onChange={({ target }) => setPaths(target.value)}
          />
        </Field>
      )}
    </Dialog>
  );
}
