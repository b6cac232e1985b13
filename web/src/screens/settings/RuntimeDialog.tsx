// Names a runtime's program, or adds an agent that speaks ACP.

import { useState } from "react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import { entriesOf, LITERAL } from "@/lib/fields";
import type { Runtime } from "@/setup/runtimes";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Field, Input, Textarea } from "@/ui/Form";

type Props = { runtime?: Runtime; all: Runtime[]; onClose: () => void };

export function RuntimeDialog({ runtime, all, onClose }: Props) {
  const [name, setName] = useState("");
  const [program, setProgram] = useState(runtime?.command[0] ?? "");
  const [words, setWords] = useState(runtime?.command.slice(1).join("\n") ?? "");
  const [settings, setSettings] = useState("");
  const id = runtime?.id ?? name.trim();
  const isBuiltIn = runtime && !runtime.custom;
  // Saving under a name that is taken would replace that runtime's command.
  const isTaken = !runtime && all.some((other) => other.id === id);
  const pairs = entriesOf(settings).map((line) => line.split(/=(.*)/, 2));
  const isMalformed = pairs.some((pair) => pair.length < 2);

  const save = useAction(
    () =>
      api.PUT("/api/runtimes/{id}", {
        params: { path: { id } },
        body: {
          command: program.trim() ? [program.trim(), ...entriesOf(words)] : [],
          variables: pairs.length > 0 ? Object.fromEntries(pairs) : undefined,
        },
      }),
    { done: `${runtime?.name ?? id} is saved.`, showsError: true, onSuccess: onClose },
  );
  const footer = (
    <FormFooter onCancel={onClose} error={save.error} busy={save.isPending} disabled={isTaken || isMalformed}>
      Save
    </FormFooter>
  );
  const kept = runtime?.variables.length
    ? ` Leave this empty to keep ${runtime.variables.join(", ")}, or list all anew.`
    : "";
  return (
    <Dialog
      title={runtime?.name ?? "Add an ACP agent"}
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={footer}
    >
      {!runtime && (
        <Field label="Name" hint="Such as my-agent." error={isTaken && "A runtime has this name already."}>
          <Input required {...LITERAL} value={name} onChange={({ target }) => setName(target.value)} />
        </Field>
      )}
      <Field
        label="Program"
        hint={
          isBuiltIn
            ? "Its whole path. Leave this empty to look for it on the server's PATH."
            : "A whole path, or a name on the server's PATH. It must speak the Agent Client Protocol over stdio."
        }
      >
        <Input
          required={!isBuiltIn || words.trim() !== ""}
          {...LITERAL}
          placeholder={runtime?.path ?? undefined}
          value={program}
          onChange={({ target }) => setProgram(target.value)}
        />
      </Field>
      <Field
        label="Arguments"
        hint={`One a line, unquoted.${isBuiltIn ? " Tugline's own follow them." : ""}`}
      >
        <Textarea {...LITERAL} value={words} onChange={({ target }) => setWords(target.value)} />
      </Field>
      <Field
        label="Variables"
        hint={`One NAME=VALUE a line. The agent's shell can read them.${kept}`}
        error={isMalformed && "Write each line as NAME=VALUE."}
      >
        <Textarea {...LITERAL} value={settings} onChange={({ target }) => setSettings(target.value)} />
      </Field>
    </Dialog>
  );
}
