// Adds or changes a webhook. Its URL can be replaced, and never read.

import { useState } from "react";
import type { Severity } from "@/alerts/severity";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { Button } from "@/ui/Button";
import { Dialog } from "@/ui/Dialog";
import { Field, Input, Select } from "@/ui/Form";
import { Options } from "@/ui/Options";
import { InlineError } from "@/ui/States";

type Format = Schemas["WebhookFormat"];

export const FORMATS: Record<Format, string> = {
  plain: "Plain JSON",
  slack: "Slack",
  discord: "Discord",
  ntfy: "ntfy",
};

export const LEAST_SEVERITIES: Record<Severity, string> = {
  info: "Every delivered alert",
  warning: "Warnings and critical alerts",
  critical: "Critical alerts only",
};

export function WebhookDialog({
  webhook,
  onClose,
}: {
  webhook?: Schemas["AlertWebhook"];
  onClose: () => void;
}) {
  const [typed, setTyped] = useState<Record<"name" | "url" | "format" | "leastSeverity", string>>({
    name: webhook?.name ?? "",
    url: "",
    format: webhook?.format ?? "",
    leastSeverity: webhook?.leastSeverity ?? "info",
  });
  const body = {
    name: typed.name,
    url: typed.url || undefined,
    format: (typed.format || undefined) as Format | undefined,
    leastSeverity: typed.leastSeverity as Severity,
  };
  const params = { path: { id: webhook?.id ?? "" } };
  const inForm = { showsError: true, onSuccess: onClose };
  const save = useAction(
    () =>
      webhook
        ? api.PATCH("/api/alerts/webhooks/{id}", { params, body })
        : api.POST("/api/alerts/webhooks", { body }),
    inForm,
  );
  const remove = useAction(() => api.DELETE("/api/alerts/webhooks/{id}", { params }), inForm);
  const bound = (name: keyof typeof typed) => ({
    value: typed[name],
    onChange: ({ target }: { target: { value: string } }) => setTyped({ ...typed, [name]: target.value }),
  });
  const footer = (
    <>
      {webhook && (
        <Button variant="danger" className="mr-auto" busy={remove.isPending} onClick={() => remove.mutate()}>
          Remove webhook
        </Button>
      )}
      <Button type="submit" variant="primary" busy={save.isPending}>
        Save webhook
      </Button>
    </>
  );
  return (
    <Dialog
      title={webhook ? "Edit webhook" : "New webhook"}
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={footer}
    >
      <Field label="Name">
        <Input required {...bound("name")} />
      </Field>
      <Field
        label="URL"
        hint={
          webhook
            ? "Leave it empty to keep the stored one."
            : "It is kept in the vault, and never shown again."
        }
      >
        <Input type="password" autoComplete="new-password" required={!webhook} {...bound("url")} />
      </Field>
      <div className="grid gap-4 sm:grid-cols-2">
        <Field label="Format">
          <Select {...bound("format")}>
            {!webhook && <option value="">By its address</option>}
            <Options words={FORMATS} />
          </Select>
        </Field>
        <Field label="Send">
          <Select {...bound("leastSeverity")}>
            <Options words={LEAST_SEVERITIES} />
          </Select>
        </Field>
      </div>
      <InlineError error={save.error ?? remove.error} />
    </Dialog>
  );
}
