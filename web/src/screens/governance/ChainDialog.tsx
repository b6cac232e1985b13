// Checks that no event was altered or removed, and gives the head to keep.

import { useQuery } from "@tanstack/react-query";
import { ShieldCheck, ShieldX } from "lucide-react";
import { useState } from "react";
import { getOptions } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { LITERAL } from "@/lib/fields";
import { plural } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Dialog } from "@/ui/Dialog";
import { Field, Input } from "@/ui/Form";
import { Output } from "@/ui/Output";
import { InlineError, Loading, Notice } from "@/ui/States";

function verdictOf({ isChainBroken, soundEvents, holdsExpected }: Schemas["ChainCheck"]) {
  if (isChainBroken) return `Event ${soundEvents + 1} is altered or missing. Those before it are sound.`;
  if (holdsExpected === false)
    return "The log does not hold your earlier head: it was rewritten or cut short.";
  return `The chain holds over ${plural(soundEvents, "event")}${holdsExpected ? ", and includes your earlier head" : ""}.`;
}

export function ChainDialog({ onClose }: { onClose: () => void }) {
  const [typed, setTyped] = useState("");
  const [expect, setExpect] = useState<string>();
  const check = useQuery({ ...getOptions("/api/obs/chain", { query: { expect } }), gcTime: 0 });
  const wanted = typed.trim() || undefined;
  const result = check.isFetching || check.isError ? undefined : check.data;
  return (
    <Dialog
      title="Verify the log"
      onClose={onClose}
      onSubmit={() => (wanted === expect ? check.refetch() : setExpect(wanted))}
      footer={
        <Button type="submit" busy={check.isFetching}>
          Verify again
        </Button>
      }
    >
      {check.isFetching && <Loading />}
      <InlineError error={check.error} />
      {result && (
        <div role="status">
          <Notice tone={result.ok ? "green" : "red"} icon={result.ok ? ShieldCheck : ShieldX}>
            {verdictOf(result)}
          </Notice>
        </div>
      )}
      {result?.ok && (
        <div className="flex flex-col gap-1.5">
          <p className="text-ink-soft">
            Keep this head somewhere else. It later shows that nothing up to now was rewritten.
          </p>
          <Output text={result.head} />
        </div>
      )}
      <Field label="An earlier head" hint="Optional. Paste one that you kept, and verify again.">
        <Input {...LITERAL} value={typed} onChange={({ target }) => setTyped(target.value)} />
      </Field>
    </Dialog>
  );
}
