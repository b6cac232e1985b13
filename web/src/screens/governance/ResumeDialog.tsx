// Resumes a paused budget, with or without more to spend.

import { TriangleAlert } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import { amountInput, type Budget, centsOf, formatAmount, spentOf, UNIT_NAMES } from "@/lib/budgets";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Field, Input } from "@/ui/Form";
import { InlineError, Notice } from "@/ui/States";
import { ownerOf } from "./words";

export function ResumeDialog({ budget, onClose }: { budget: Budget; onClose: () => void }) {
  const { scope, scopeId: id, unit, period } = budget;
  const [typed, setTyped] = useState("");
  const grace = unit === "usd" ? { graceUsdCents: centsOf(typed) } : { graceTokens: Number(typed) };
  const resume = useAction(
    () =>
      api.POST("/api/governance/budgets/{scope}/{id}/resume", {
        params: { path: { scope, id } },
        body: typed ? grace : {},
      }),
    { showsError: true, onSuccess: ({ willRepause }) => willRepause || onClose() },
  );
  const lasts = period === "lifetime" ? "The limit is raised to fit it." : "It ends with this period.";
  return (
    <Dialog
      title={`Resume: ${ownerOf(budget)}`}
      onClose={onClose}
      onSubmit={() => resume.mutate()}
      footer={
        <FormFooter onCancel={onClose} busy={resume.isPending}>
          Resume
        </FormFooter>
      }
    >
      <Field
        label={`Grace in ${UNIT_NAMES[unit]}`}
        hint={`How much to allow beyond the ${formatAmount(unit, spentOf(budget))} spent. ${lasts}`}
      >
        <Input
          {...amountInput(unit)}
          placeholder="None"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
      </Field>
      {resume.data?.willRepause && (
        <div role="alert">
          <Notice tone="amber" icon={TriangleAlert}>
            Resumed, but there is no more to spend, so the next call will pause it again. Give it more grace,
            or raise the limit.
          </Notice>
        </div>
      )}
      <InlineError error={resume.error} />
    </Dialog>
  );
}
