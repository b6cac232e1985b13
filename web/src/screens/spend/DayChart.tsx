// A column for each day. The same figures are one press away as a table.

import clsx from "clsx";
import { useState } from "react";
import type { Schemas } from "@/api/types";
import { browserTimezone, formatUsdBriefly, plural } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Cost, Tokens } from "@/ui/Figures";
import { Card, Section } from "@/ui/Page";
import { type Column, Table } from "@/ui/Table";
import { axisTop } from "./scale";

type Day = Schemas["Slice"];

// The server has already placed each day in the browser's zone, so its name must not be shifted again.
const dayFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const nameOf = (day?: Day) => day && dayFormat.format(new Date(day.name));

const COLUMNS: Column<Day>[] = [
  { header: "Day", cell: (day) => day.name },
  { header: "Model calls", cell: (day) => day.modelCalls.toLocaleString("en"), numeric: true },
  { header: "Tokens", cell: (day) => <Tokens usage={day.usage} />, numeric: true, minor: true },
  { header: "Cost", cell: (day) => <Cost spend={day} />, numeric: true },
];

export function DayChart({ days }: { days: Day[] }) {
  const [isTable, setTable] = useState(false);
  const rows = days.map((day) => ({ ...day, id: day.name })).toReversed();
  return (
    <Section
      title="By day"
      description={`Days turn at midnight, ${browserTimezone().replaceAll("_", " ")} time.`}
      actions={
        <Button size="sm" variant="ghost" onClick={() => setTable(!isTable)}>
          {isTable ? "Show as a chart" : "Show as a table"}
        </Button>
      }
    >
      {isTable ? <Table label="Spend by day" columns={COLUMNS} rows={rows} /> : <Columns days={days} />}
    </Section>
  );
}

function Columns({ days }: { days: Day[] }) {
  const [pointed, setPointed] = useState<string>();
  const highest = days.reduce((most, day) => (day.costUsd >= most.costUsd ? day : most));
  const shown = days.find((day) => day.name === pointed) ?? highest;
  const top = axisTop(highest.costUsd);
  const marks = new Set([days[0], days[Math.floor(days.length / 2)], days.at(-1)]);
  const summary = `Spend from ${nameOf(days[0])} to ${nameOf(days.at(-1))}. The highest day is ${nameOf(highest)}, at ${formatUsdBriefly(highest.costUsd)}.`;
  return (
    <Card className="p-4">
      <p className="mb-4 text-ink-faint text-sm">
        {shown === highest && "Highest: "}
        {nameOf(shown)} ·{" "}
        <span className="font-medium text-ink">
          <Cost spend={shown} />
        </span>{" "}
        in {plural(shown.modelCalls, "model call")}
      </p>
      <div role="img" aria-label={summary} className="grid grid-cols-[auto_minmax(0,1fr)] gap-2">
        <div className="-my-2 flex flex-col justify-between text-right text-ink-faint text-xs">
          {[top, top / 2, 0].map((amount) => (
            <span key={amount}>{formatUsdBriefly(amount)}</span>
          ))}
        </div>
        <div className="relative flex h-40 border-y" onPointerLeave={() => setPointed(undefined)}>
          <div className="absolute inset-x-0 top-1/2 border-t" />
          {days.map((day) => (
            <div
              key={day.name}
              className="relative flex min-w-0 flex-1 items-end justify-center hover:bg-hover"
              onPointerEnter={() => setPointed(day.name)}
            >
              <div
                className={clsx(
                  "w-3/4 min-w-px max-w-16 rounded-t-xs bg-accent-solid",
                  day.costUsd > 0 && "min-h-0.5",
                )}
                style={{ height: `${(day.costUsd / top) * 100}%` }}
              />
            </div>
          ))}
        </div>
        <div
          className={clsx(
            "col-start-2 flex text-ink-faint text-xs",
            marks.size > 1 ? "justify-between" : "justify-center",
          )}
        >
          {[...marks].map((day) => (
            <span key={day?.name}>{nameOf(day)}</span>
          ))}
        </div>
      </div>
    </Card>
  );
}
