// The facts and procedures that agents have saved, in every scope.

import { Brain, ListOrdered, Plus, SearchX } from "lucide-react";
import { usePages } from "@/api/queries";
import { useUrlState } from "@/lib/url";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { SearchInput, Select } from "@/ui/Form";
import { More } from "@/ui/More";
import { Card, Page, PageBody, PageHeader, Toolbar } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { MemoryDialog } from "./MemoryDialog";
import { MemoryDrawer } from "./MemoryDrawer";
import { type Memory, parseReaders, ReaderOptions, ReadersBadge, Source } from "./parts";
import { memorySearch } from "./search";

const NO_FILTERS = { q: undefined, for: undefined, kind: undefined };

function Row({ memory, onOpen }: { memory: Memory; onOpen: () => void }) {
  return (
    <li className="flex flex-col gap-1.5 px-4 py-3">
      <button type="button" className="rounded-sm text-left wrap-anywhere hover:text-accent" onClick={onOpen}>
        {memory.name && <span className="block font-semibold">{memory.name}</span>}
        <span className="line-clamp-3 whitespace-pre-wrap">{memory.text}</span>
      </button>
      <div className="flex flex-wrap items-center gap-2">
        <ReadersBadge memory={memory} />
        {memory.kind === "procedure" && (
          <Badge tone="accent" icon={ListOrdered}>
            Procedure, version {memory.version}
          </Badge>
        )}
        <Source version={memory} />
      </div>
    </li>
  );
}

export function MemoryPage() {
  const [{ q, for: readers, kind, entry, dialog }, setSearch] = useUrlState(memorySearch);
  const query = { q, kind, ...parseReaders(readers), limit: 50 };
  const memories = usePages("/api/memories", { query }, (page) => page.memories, { keepPrevious: true });
  const add = (
    <Button
      needs="operator"
      size="sm"
      variant="primary"
      icon={Plus}
      onClick={() => setSearch({ dialog: "new" })}
    >
      New entry
    </Button>
  );
  const clear = <Button onClick={() => setSearch(NO_FILTERS)}>Clear filters</Button>;
  const empty =
    q || readers || kind ? (
      <Empty icon={SearchX} title="Nothing matches" action={clear}>
        Search finds the entries that hold any of your words.
      </Empty>
    ) : (
      <Empty icon={Brain} title="Nothing is remembered yet">
        Agents save what they learn here, and each run is given the entries that bear on its work. You can add
        your own.
      </Empty>
    );
  return (
    <Page>
      <PageHeader title="Memory" actions={add} />
      <Toolbar>
        <SearchInput
          label="Search memory"
          value={q}
          onChange={(q) => setSearch({ q }, { replace: true })}
          className="basis-full md:basis-64"
        />
        <Select
          size="sm"
          aria-label="Scope"
          className="w-44"
          value={readers ?? ""}
          onChange={({ target }) => setSearch({ for: target.value })}
        >
          <option value="">All scopes</option>
          <ReaderOptions />
        </Select>
        <Select
          size="sm"
          aria-label="Kind"
          className="w-32"
          value={kind ?? ""}
          onChange={({ target }) => setSearch({ kind: target.value as typeof kind })}
        >
          <option value="">All kinds</option>
          <option value="fact">Facts</option>
          <option value="procedure">Procedures</option>
        </Select>
      </Toolbar>
      <QueryState query={memories} empty={empty}>
        {(rows) => (
          <PageBody>
            <Card>
              <ol aria-label="Entries" className="divide-y">
                {rows.map((memory) => (
                  <Row key={memory.id} memory={memory} onOpen={() => setSearch({ entry: memory.id })} />
                ))}
              </ol>
            </Card>
            <More query={memories}>Show more</More>
          </PageBody>
        )}
      </QueryState>
      {dialog === "new" && (
        <MemoryDialog readers={readers} onClose={() => setSearch({ dialog: undefined })} />
      )}
      {entry && <MemoryDrawer key={entry} id={entry} />}
    </Page>
  );
}
