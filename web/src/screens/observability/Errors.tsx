// What went wrong: each class with what to do about it, and the errors themselves.

import { CircleCheck } from "lucide-react";
import { useGet, usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { ErrorGroups } from "@/insight/ErrorGroups";
import { ERROR_CLASS } from "@/insight/words";
import { useUrlState } from "@/lib/url";
import { Button } from "@/ui/Button";
import { More } from "@/ui/More";
import { PageBody, Section } from "@/ui/Page";
import { Prose } from "@/ui/Prose";
import { Empty, QueryState } from "@/ui/States";
import { observabilitySearch } from "./search";

const CLASSES = Object.keys(ERROR_CLASS) as Schemas["ErrorClass"][];

export function Errors() {
  const [search, setSearch] = useUrlState(observabilitySearch);
  const chosen = CLASSES.find((errorClass) => errorClass === search.class);
  const totals = useGet("/api/obs/errors/groups", { query: { limit: 1 } });
  const groups = usePages(
    "/api/obs/errors/groups",
    { query: { errorClass: chosen, limit: 50 } },
    (page) => page.groups,
    { keepPrevious: true },
  );
  const choose = (errorClass?: string) => setSearch({ class: errorClass, group: undefined });
  const none = (
    <Empty icon={CircleCheck} title={chosen ? "No errors of this class" : "No errors"}>
      Errors, denied calls and stopped runs show here, with what to do about each.
    </Empty>
  );
  return (
    <QueryState query={totals}>
      {({ classes }) => {
        const seen = classes.filter(({ count }) => count > 0).sort((one, other) => other.count - one.count);
        if (seen.length === 0) return none;
        return (
          <PageBody wide>
            <div className="grid items-start gap-8 lg:grid-cols-[20rem_minmax(0,1fr)]">
              <Section title="Classes" description="Over all time.">
                <ul aria-label="Classes" className="flex flex-col gap-2">
                  {seen.map(({ errorClass, count, advice }) => (
                    <li key={errorClass}>
                      <button
                        type="button"
                        aria-pressed={errorClass === chosen}
                        onClick={() => choose(errorClass === chosen ? undefined : errorClass)}
                        className="flex w-full flex-col gap-0.5 rounded-lg border bg-raised px-3 py-2.5 text-left shadow-card hover:border-line-strong aria-pressed:border-accent aria-pressed:bg-accent-wash"
                      >
                        <span className="flex justify-between gap-3 font-medium">
                          {ERROR_CLASS[errorClass]} <span>{count.toLocaleString("en")}</span>
                        </span>
                        <span className="text-ink-soft text-sm wrap-anywhere">
                          <Prose text={advice} />
                        </span>
                      </button>
                    </li>
                  ))}
                </ul>
              </Section>
              <Section
                title={chosen ? ERROR_CLASS[chosen] : "All errors"}
                description="The latest first, with repeats grouped."
                actions={
                  chosen && (
                    <Button size="sm" onClick={() => choose()}>
                      Show all
                    </Button>
                  )
                }
              >
                <QueryState query={groups} empty={none}>
                  {(rows) => (
                    <ErrorGroups
                      groups={rows}
                      openId={search.group}
                      onOpen={(group) => setSearch({ group }, { replace: true })}
                    />
                  )}
                </QueryState>
                <More query={groups} />
              </Section>
            </div>
          </PageBody>
        );
      }}
    </QueryState>
  );
}
