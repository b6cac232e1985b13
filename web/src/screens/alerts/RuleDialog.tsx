// Writes or changes an alert rule.

import { useState } from "react";
import { SEVERITIES, SEVERITY, type Severity } from "@/alerts/severity";
import { api } from "@/api/client";
import { useAction, useGet } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { GROUPS, kindsIn } from "@/feed/filters";
import { entriesOf, LITERAL } from "@/lib/fields";
import { Button } from "@/ui/Button";
import { Dialog, FooterError } from "@/ui/Dialog";
import { Checkbox, Field, Input, Select, Textarea } from "@/ui/Form";

const KINDS = kindsIn(GROUPS).filter((kind) => kind !== "alert" && kind !== "plugin_event");

export function RuleDialog({ info, onClose }: { info?: Schemas["AlertRuleInfo"]; onClose: () => void }) {
  const rule = info?.rule;
  const [typed, setTyped] = useState({
    name: rule?.name ?? "",
    on: rule?.on ?? "error",
    severity: (rule?.severity ?? "warning") as string,
    where: rule?.where?.join("\n") ?? "",
    moreThan: `${rule?.moreThan || ""}`,
    seconds: `${rule?.longerThanSeconds ?? ""}`,
    groupBy: rule?.groupBy?.join(", ") ?? "agentId",
    until: rule?.until?.join(", ") ?? "",
  });
  const [deliver, setDeliver] = useState(rule?.deliver ?? true);
  const pluginTypes = useGet("/api/plugins/event-types", {}).data?.eventTypes.map(({ type }) => type) ?? [];
  const isTimed = typed.on === "execution_started";
  const body = {
    name: typed.name.trim(),
    on: typed.on,
    severity: typed.severity as Severity,
    where: entriesOf(typed.where),
    moreThan: isTimed ? 0 : Number(typed.moreThan),
    longerThanSeconds: isTimed && typed.seconds ? Number(typed.seconds) : null,
    groupBy: entriesOf(typed.groupBy, ","),
    until: entriesOf(typed.until, ","),
    deliver,
    enabled: rule?.enabled ?? true,
  };
  const params = { path: { id: info?.id ?? "" } };
  const inForm = { showsError: true, onSuccess: onClose };
  const save = useAction(
    () =>
      info ? api.PUT("/api/alerts/rules/{id}", { params, body }) : api.POST("/api/alerts/rules", { body }),
    inForm,
  );
  const remove = useAction(() => api.DELETE("/api/alerts/rules/{id}", { params }), inForm);
  const bound = (name: keyof typeof typed) => ({
    value: typed[name],
    onChange: ({ target }: { target: { value: string } }) => setTyped({ ...typed, [name]: target.value }),
  });
  const footer = (
    <>
      <FooterError error={save.error ?? remove.error} />
      {(info?.origin === "user" || info?.isEdited) && (
        <Button variant="danger" className="mr-auto" busy={remove.isPending} onClick={() => remove.mutate()}>
          {info.isEdited ? "Undo my changes" : "Delete rule"}
        </Button>
      )}
      <Button type="submit" variant="primary" busy={save.isPending}>
        Save rule
      </Button>
    </>
  );
  return (
    <Dialog
      wide
      title={info ? "Edit rule" : "New rule"}
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={footer}
    >
      <div className="grid gap-4 sm:grid-cols-3">
        <Field label="Name">
          <Input required {...bound("name")} />
        </Field>
        <Field label="Event">
          <Select {...bound("on")}>
            {[...new Set([...KINDS, ...pluginTypes, typed.on])].toSorted().map((kind) => (
              <option key={kind}>{kind}</option>
            ))}
          </Select>
        </Field>
        <Field label="Severity">
          <Select {...bound("severity")}>
            {SEVERITIES.map((severity) => (
              <option key={severity} value={severity}>
                {SEVERITY[severity].label}
              </option>
            ))}
          </Select>
        </Field>
      </div>
      <Field
        label="Conditions"
        hint="One on each line, such as costUsd > 2 or message contains timeout. An event's fields show in Activity."
      >
        <Textarea {...LITERAL} {...bound("where")} />
      </Field>
      <div className="grid gap-4 sm:grid-cols-3">
        {isTimed ? (
          <Field label="Seconds at work" hint="Raises once a run has gone on this long.">
            <Input type="number" min={1} {...bound("seconds")} />
          </Field>
        ) : (
          <Field label="More than" hint="Matches in one run. Empty raises on each.">
            <Input type="number" min={0} {...bound("moreThan")} />
          </Field>
        )}
        <Field label="Group by" hint="Matches that agree in these are one alert.">
          <Input {...LITERAL} {...bound("groupBy")} />
        </Field>
        <Field label="Resolved by" hint="Kinds of event that close it.">
          <Input {...LITERAL} {...bound("until")} />
        </Field>
      </div>
      <Checkbox
        label="Deliver it to browsers and webhooks"
        checked={deliver}
        onChange={({ target }) => setDeliver(target.checked)}
      />
    </Dialog>
  );
}
