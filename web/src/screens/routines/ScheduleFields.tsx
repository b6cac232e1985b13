import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useId, useState } from "react";
import { api, body } from "@/api/client";
import type { Schemas } from "@/api/types";
import { useSettled } from "@/lib/hooks";
import { Field, Input, Select } from "@/ui/Form";
import { Options } from "@/ui/Options";
import { explain } from "@/ui/Prose";
import { ZonedTime } from "./parts";

const TRIGGERS = { cron: "On a schedule", once: "Once", webhook: "On a webhook" };
type Trigger = keyof typeof TRIGGERS;

export const FIRST_SCHEDULE = "0 9 * * MON-FRI";
const EXAMPLES = {
  "*/15 * * * *": "Every 15 minutes",
  "0 * * * *": "Every hour",
  "0 2 * * *": "Every night",
  [FIRST_SCHEDULE]: "Weekday mornings",
  "0 9 * * MON": "Mondays",
  "0 9 1 * *": "The first of the month",
};

export function triggerOf(schedule: string): Trigger {
  if (/^once@/i.test(schedule)) return "once";
  return schedule.toLowerCase() === "webhook" ? "webhook" : "cron";
}

type Definition = Schemas["RoutineDefinition"];
type Props = { draft: Definition; change: (changes: Partial<Definition>) => void };

export function ScheduleFields({ draft: { schedule, timezone }, change }: Props) {
  const [trigger, setTrigger] = useState(triggerOf(schedule));
  const [examples, zones] = [useId(), useId()];
  const [cronSpec, zone] = [useSettled(schedule), useSettled(timezone)];
  const isBlank = ["", "once@"].includes(cronSpec);
  const preview = useQuery({
    queryKey: ["schedule-preview", cronSpec, zone],
    queryFn: () => body(api.POST("/api/schedules/preview", { body: { cronSpec, timezone: zone, count: 3 } })),
    enabled: !isBlank,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const choose = (chosen: Trigger) => {
    setTrigger(chosen);
    const schedules = { cron: FIRST_SCHEDULE, once: "once@", webhook: "webhook" };
    change({ schedule: schedules[chosen], overlap: chosen === "webhook" ? "queue" : "skip" });
  };
  const time = schedule.slice("once@".length);
  // A time with an offset, as a file may give it, does not fit the browser's own picker.
  const [hasOffset] = useState(trigger === "once" && !/^\d{4}-\d\d-\d\dT\d\d:\d\d$/.test(time));
  return (
    <div className="flex flex-col gap-2">
      <div className="grid gap-4 sm:grid-cols-3">
        <Field label="Fires">
          <Select value={trigger} onChange={({ target }) => choose(target.value as Trigger)}>
            <Options words={TRIGGERS} />
          </Select>
        </Field>
        {trigger === "cron" && (
          <Field label="Cron expression">
            <Input
              required
              list={examples}
              className="font-mono"
              spellCheck={false}
              value={schedule}
              onChange={({ target }) => change({ schedule: target.value })}
            />
          </Field>
        )}
        {trigger === "once" && (
          <Field label="Date and time">
            <Input
              required
              type={hasOffset ? "text" : "datetime-local"}
              value={time}
              onChange={({ target }) => change({ schedule: `once@${target.value}` })}
            />
          </Field>
        )}
        {trigger !== "webhook" && (
          <Field label="Time zone">
            <Input
              required
              list={zones}
              value={timezone ?? ""}
              onChange={({ target }) => change({ timezone: target.value })}
            />
          </Field>
        )}
      </div>
      <datalist id={examples}>
        <Options words={EXAMPLES} />
      </datalist>
      <datalist id={zones}>
        {Intl.supportedValuesOf("timeZone").map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <div role="status" className="min-h-14 rounded-md bg-sunken px-3 py-2 text-sm">
        {trigger === "webhook" ? (
          "Its page will show the address and the secret. The agent gets each delivery's body as untrusted data."
        ) : isBlank ? (
          "Its next times will show here."
        ) : preview.error ? (
          <>
            <p className="text-red">{explain(preview.error).message}</p>
            <p className="text-ink-soft">{explain(preview.error).hint}</p>
          </>
        ) : (
          <>
            <p className="font-medium">{preview.data?.inWords}</p>
            <p className="flex flex-wrap gap-x-4 text-ink-soft">
              {preview.data?.times.map((at) => (
                <ZonedTime key={at} at={at} timezone={zone} />
              ))}
              {preview.data?.times.length === 0 && "That time has passed."}
            </p>
          </>
        )}
      </div>
    </div>
  );
}
