// The daily hard cap that a new installation gets unless it is declined.

import { api } from "@/api/client";
import { useAll } from "@/api/queries";
import { amountInput, formatAmount, limitFields, limitOf } from "@/lib/budgets";
import { browserTimezone } from "@/lib/format";
import { Checkbox, Input } from "@/ui/Form";

export type CapChoice = { isWanted: boolean; dollars: string };

export const USUAL_CAP: CapChoice = { isWanted: true, dollars: "20" };

const useBudgets = () => useAll("/api/governance/budgets", {}, (page) => page.budgets);

/** Leaves alone a budget that the installation already has. Says whether it set one. */
export function useSetDailyCap() {
  const budgets = useBudgets();
  return async ({ isWanted, dollars }: CapChoice) => {
    if (!isWanted) return false;
    const { data } = await budgets.refetch({ throwOnError: true });
    if (data?.some(({ scope }) => scope === "tenant")) return false;
    await api.POST("/api/governance/budgets", {
      body: {
        scope: "tenant",
        scopeId: "default",
        mode: "cap",
        period: "daily",
        timezone: browserTimezone(),
        ...limitFields("usd", dollars),
      },
    });
    return true;
  };
}

type Props = { value: CapChoice; onChange: (value: CapChoice) => void; isSubscription: boolean };

export function DailyCap({ value, onChange, isSubscription }: Props) {
  const existing = useBudgets().data?.find(({ scope }) => scope === "tenant");
  if (existing) {
    return (
      <p className="text-ink-soft">
        The installation keeps its {existing.period} budget of{" "}
        {formatAmount(existing.unit, limitOf(existing))}.
      </p>
    );
  }
  return (
    <div className="flex items-center justify-between gap-3">
      <Checkbox
        label={
          <>
            Cap what all agents spend in a day
            <span className="block text-ink-faint text-sm">
              Work pauses there until midnight, or until you raise it in Governance. A model runs under it
              only if its price is known.
              {isSubscription &&
                " Your subscription's tokens count at list-price value, though they are not billed so."}
            </span>
          </>
        }
        checked={value.isWanted}
        onChange={({ target }) => onChange({ ...value, isWanted: target.checked })}
      />
      <div className="flex w-24 shrink-0 items-center gap-1.5">
        <span aria-hidden>$</span>
        <Input
          required
          {...amountInput("usd")}
          aria-label="Daily cap in dollars"
          disabled={!value.isWanted}
          value={value.dollars}
          onChange={({ target }) => onChange({ ...value, dollars: target.value })}
        />
      </div>
    </div>
  );
}
