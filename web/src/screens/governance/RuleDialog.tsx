// Writes a rule, and tries it on past calls before it is saved.

import { ArrowRight, History } from "lucide-react";
import { useId, useState } from "react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { TOOL_NAMES } from "@/feed/lines";
import { LITERAL } from "@/lib/fields";
import { plural, sentenceCase } from "@/lib/format";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Dialog, FooterError } from "@/ui/Dialog";
import { Time } from "@/ui/Figures";
import { Field, Input, Select } from "@/ui/Form";
import { AgentLink } from "@/ui/Links";
import { AgentOptions } from "@/work/AgentOptions";
import { EFFECT_TONES } from "./words";

type Effect = Schemas["Effect"];

const BLANK = { effect: "ask", agentId: "", command: "", tool: "", path: "", note: "", place: "first" };

/** `count` is how many rules there are. */
export function RuleDialog({ count, onClose }: { count: number; onClose: () => void }) {
  const [typed, setTyped] = useState(BLANK);
  const tools = useId();
  const { effect, place, ...texts } = typed;
  const given = Object.entries(texts).map(([name, value]) => [name, value.trim() || undefined]);
  const body = { rule: { ...Object.fromEntries(given), effect }, position: place === "first" ? 0 : count };
  const trial = useAction(() => api.POST("/api/governance/rules/try", { body }), { showsError: true });
  const save = useAction(() => api.POST("/api/governance/rules", { body }), {
    showsError: true,
    onSuccess: onClose,
  });
  const bound = (name: keyof typeof BLANK) => ({
    value: typed[name],
    onChange: ({ target }: { target: { value: string } }) => {
      setTyped({ ...typed, [name]: target.value });
      trial.reset();
      save.reset();
    },
  });
  const matchesAll = [typed.command, typed.tool, typed.path].every((text) => !text.trim());
  return (
    <Dialog
      wide
      title="New rule"
      onClose={onClose}
      onSubmit={() => save.mutate()}
      footer={
        <>
          <FooterError error={save.error ?? trial.error} />
          <Button icon={History} className="mr-auto" busy={trial.isPending} onClick={() => trial.mutate()}>
            Try on past calls
          </Button>
          <Button type="submit" variant="primary" busy={save.isPending} disabled={matchesAll}>
            Save rule
          </Button>
        </>
      }
    >
      <p className="text-ink-soft">
        Give a command, a tool or a path. The rule matches a call when all that you give matches.
      </p>
      <div className="grid gap-4 sm:grid-cols-3">
        <Field label="Effect">
          <Select {...bound("effect")}>
            <option value="allow">Allow</option>
            <option value="ask">Ask first</option>
            <option value="deny">Deny</option>
          </Select>
        </Field>
        <Field label="Agent">
          <Select {...bound("agentId")}>
            <option value="">Any agent</option>
            <AgentOptions where={(agent) => !agent.observed} />
          </Select>
        </Field>
        <Field label="Order">
          <Select {...bound("place")}>
            <option value="first">Before other rules</option>
            <option value="last">After other rules</option>
          </Select>
        </Field>
        <Field label="Command" hint="Such as git push *, where * is any words.">
          <Input {...LITERAL} {...bound("command")} />
        </Field>
        <Field label="Tool" hint="Such as edit_file, or * for all.">
          <Input {...LITERAL} {...bound("tool")} list={tools} />
        </Field>
        <Field label="Path" hint="As in .gitignore, such as *.lock.">
          <Input {...LITERAL} {...bound("path")} />
        </Field>
      </div>
      <datalist id={tools}>
        {TOOL_NAMES.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Field label="Note" hint="Why the rule exists. The agent reads it.">
        <Input {...bound("note")} />
      </Field>
      {trial.data && <Trial {...trial.data} />}
    </Dialog>
  );
}

const EffectBadge = ({ effect }: { effect: Effect }) => (
  <Badge tone={EFFECT_TONES[effect]}>{sentenceCase(effect)}</Badge>
);

// On a phone the result lands below the fields, out of sight.
const bringIntoView = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "start" });

function Trial({ calls, changed, examples }: Schemas["RuleTrial"]) {
  return (
    <section ref={bringIntoView} aria-label="Trial" className="rounded-lg border">
      <p role="status" className="px-3 py-2 font-medium">
        {calls === 0
          ? "There are no past calls to try it on."
          : `It would have changed ${changed || "none"} of the last ${plural(calls, "call")}.`}
        {changed > examples.length && ` These are the newest ${examples.length}.`}
      </p>
      {examples.map(({ ts, agentId, summary, before, after }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: calls have no id here, and the list never changes.
        <div key={index} className="flex flex-wrap items-center gap-x-3 gap-y-1 border-t px-3 py-2 text-sm">
          <span className="flex items-center gap-1">
            <EffectBadge effect={before} />
            <ArrowRight aria-label="becomes" className="size-3 text-ink-faint" />
            <EffectBadge effect={after} />
          </span>
          <code className="min-w-0 flex-1 basis-56 font-mono wrap-anywhere">{summary}</code>
          {agentId && <AgentLink id={agentId} className="text-ink-faint" />}
          <span className="text-ink-faint">
            <Time at={ts} />
          </span>
        </div>
      ))}
    </section>
  );
}
