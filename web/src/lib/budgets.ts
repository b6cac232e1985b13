// A budget counts dollars or tokens. These let a screen treat both alike.

import type { Need } from "@/api/me";
import type { Schemas } from "@/api/types";
import { formatUsd, plural } from "./format";

export type Budget = Schemas["Budget"];
export type Unit = Schemas["BudgetUnit"];

export const UNIT_NAMES: Record<Unit, string> = { usd: "dollars", tokens: "tokens" };

export const limitOf = (budget: Budget) => budget.limitTokens ?? budget.limitUsd ?? 0;

export const spentOf = (budget: Budget) => (budget.unit === "usd" ? budget.spentUsd : budget.spentTokens);

export const formatAmount = (unit: Unit, amount: number) =>
  unit === "usd" ? formatUsd(amount) : plural(amount, "token");

/** To a millionth of a dollar, since 0.07 × 100 is not quite 7. */
export const centsOf = (dollars: string) => Math.round(Number(dollars) * 1e6) / 1e4;

/** The limit as a request gives it. */
export const limitFields = (unit: Unit, typed: string) =>
  unit === "usd" ? { limitUsdCents: centsOf(typed) } : { limitTokens: Number(typed) };

/** The props of an `Input` for an amount above `floor`. */
export function amountInput(unit: Unit, floor = 0) {
  return unit === "usd"
    ? ({
        type: "number",
        inputMode: "decimal",
        step: 0.01,
        min: (Math.floor(floor * 100 + 1e-6) + 1) / 100,
      } as const)
    : ({ type: "number", inputMode: "numeric", step: 1, min: floor + 1 } as const);
}

/** Who may change a budget of this scope. */
export const needFor = (scope: Schemas["Scope"]): Need =>
  ["run", "mission", "agent"].includes(scope) ? "owner" : "owner of all";
