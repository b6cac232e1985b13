// Every tool call of every runtime, the latest first.

import { Download, NotebookPen, ScrollText, SearchX } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useAction, useGet, usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { save } from "@/lib/save";
import { useUrlState } from "@/lib/url";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { More } from "@/ui/More";
import { Page, PageHeader } from "@/ui/Page";
import { Prose } from "@/ui/Prose";
import { Empty, QueryState } from "@/ui/States";
import { Filters, NO_FILTERS } from "./Filters";
import { LineRow } from "./LineRow";
import { NoteDialog } from "./NoteDialog";
import { ledgerSearch } from "./search";

export function LedgerPage() {
  return (
    <Page>
      <QueryState query={useGet("/api/status", {})}>
        {({ ledger }) =>
          ledger ? (
            <Ledger {...ledger} />
          ) : (
            <>
              <PageHeader title="Ledger" />
              <Empty icon={ScrollText} title="The ledger is off">
                <Prose text="Set `TUGLINE_LEDGER` to `on`, and start the server again. No call is missed meanwhile." />
              </Empty>
            </>
          )
        }
      </QueryState>
    </Page>
  );
}

function Ledger({ pathPrefix, takesNotes }: Schemas["LedgerStatus"]) {
  const [{ new: dialog, ...query }, setSearch] = useUrlState(ledgerSearch);
  const filters = JSON.stringify(query);
  const [opened, setOpened] = useState<{ seq?: number | null; filters: string }>();
  const openSeq = opened?.filters === filters ? opened.seq : undefined;
  // New calls would push the open row out of sight.
  const lines = usePages("/api/ledger", { query: { ...query, limit: 100 } }, (page) => page.lines, {
    keepPrevious: true,
    enabled: openSeq === undefined,
  });
  const download = useAction(
    () => api.GET(`${pathPrefix}/api/export` as "/ledger/api/export", { params: { query }, parseAs: "blob" }),
    { onSuccess: (file) => save(file, "ledger.jsonl") },
  );
  const actions = (
    <>
      {takesNotes && (
        <Button
          needs="operator of all"
          size="sm"
          icon={NotebookPen}
          onClick={() => setSearch({ new: "note" })}
        >
          Add a note
        </Button>
      )}
      <Button size="sm" icon={Download} busy={download.isPending} onClick={() => download.mutate()}>
        Export
      </Button>
    </>
  );
  const clear = <Button onClick={() => setSearch(NO_FILTERS)}>Clear filters</Button>;
  const empty = Object.values(query).some(Boolean) ? (
    <Empty icon={SearchX} title="No calls match" action={clear}>
      Search looks for whole words in a call's arguments.
    </Empty>
  ) : (
    <Empty icon={ScrollText} title="No tool calls yet">
      <Prose text="Give a team something to do, or run `tugline attach claude-code` to see your own sessions here." />
    </Empty>
  );
  return (
    <>
      <PageHeader title="Ledger" actions={actions}>
        {openSeq !== undefined && <Badge>Paused while a row is open</Badge>}
      </PageHeader>
      <Filters />
      <QueryState query={lines} empty={empty}>
        {(rows) => (
          <div className="@container flex min-h-0 flex-1 flex-col gap-3 overflow-y-auto pb-4">
            <ol aria-label="Tool calls">
              {rows.map((line) => (
                <LineRow
                  key={line.seq}
                  line={line}
                  isOpen={line.seq === openSeq}
                  onToggle={() => setOpened(line.seq === openSeq ? undefined : { seq: line.seq, filters })}
                />
              ))}
            </ol>
            <More query={lines} />
          </div>
        )}
      </QueryState>
      {dialog && takesNotes && (
        <NoteDialog
          pathPrefix={pathPrefix}
          session={query.session}
          onClose={() => setSearch({ new: undefined })}
        />
      )}
    </>
  );
}
