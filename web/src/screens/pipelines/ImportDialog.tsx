// Makes a pipeline from a TOML file.

import { useState } from "react";
import { api, body } from "@/api/client";
import { useAction } from "@/api/queries";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Field, FileInput, Textarea } from "@/ui/Form";
import { InlineError } from "@/ui/States";
import { useEdit } from "./useEdit";

export function ImportDialog({ onClose }: { onClose: () => void }) {
  const [file, setFile] = useState({ text: "", name: "Imported pipeline" });
  const add = useAction(
    async () => {
      const { definition } = await body(api.POST("/api/pipeline-files", { body: file }));
      return api.POST("/api/pipelines", { body: definition });
    },
    { showsError: true, onSuccess: useEdit() },
  );
  return (
    <Dialog
      wide
      title="Import a pipeline"
      onClose={onClose}
      onSubmit={() => add.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={add.isPending}>
          Import
        </FormFooter>
      }
    >
      <Field label="TOML">
        <Textarea
          required
          className="font-mono"
          spellCheck={false}
          placeholder={'[[stage]]\nid = "plan"\nprompt = "Plan this change: {{goal}}"'}
          value={file.text}
          onChange={({ target }) => setFile({ ...file, text: target.value })}
        />
      </Field>
      <FileInput
        accept=".toml"
        onChoose={async (chosen) =>
          setFile({ text: await chosen.text(), name: chosen.name.replace(/\.toml$/i, "") })
        }
      />
      <InlineError error={add.error} />
    </Dialog>
  );
}
