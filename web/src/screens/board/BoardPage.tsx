// Every task, in a column for its status.

import { Plus, SearchX, SquareKanban } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { useTeams } from "@/api/directory";
import { get } from "@/api/queries";
import { useStore } from "@/lib/store";
import { useUrlState } from "@/lib/url";
import { live } from "@/live/live";
import { Button } from "@/ui/Button";
import { Checkbox, SearchInput, Select } from "@/ui/Form";
import { NamedOptions } from "@/ui/Options";
import { Page, PageHeader, Toolbar } from "@/ui/Page";
import { Empty, InlineError, QueryState } from "@/ui/States";
import { AgentOptions } from "@/work/AgentOptions";
import { Board } from "./Board";
import { Cards, type Source } from "./cards";
import { NewTaskDialog } from "./NewTaskDialog";
import { boardSearch } from "./search";

const SERVER: Source = {
  page: (query) => get("/api/board", { query }),
  task: async (id) => (await get("/api/board/{id}", { path: { id } })).task,
};
const NO_FILTERS = { q: undefined, team: undefined, assignee: undefined, only: undefined };

export function BoardPage() {
  const [search, setSearch] = useUrlState(boardSearch);
  const { q, team, assignee, only } = search;
  const filter = useMemo(
    () => ({ q, teamId: team, assigneeAgentId: assignee, missionsOnly: Boolean(only) }),
    [q, team, assignee, only],
  );
  const [cards] = useState(() => new Cards(SERVER));
  useEffect(() => live.listen((signal) => cards.receive(signal)), [cards]);
  useEffect(() => void cards.show(filter), [cards, filter]);
  const { columns, error } = useStore(cards.state);
  const teams = useTeams().data ?? [];

  const isFiltered = Boolean(q || team || assignee || only);
  const create = () => setSearch({ new: "task" });
  const empty = isFiltered ? (
    <Empty
      icon={SearchX}
      title="No tasks match"
      action={<Button onClick={() => setSearch(NO_FILTERS)}>Clear filters</Button>}
    >
      Search looks in titles and descriptions.
    </Empty>
  ) : (
    <Empty
      icon={SquareKanban}
      title="No tasks yet"
      action={
        <Button needs="operator" onClick={create}>
          Create a task
        </Button>
      }
    >
      Create one here, or ask a team for something in its chat.
    </Empty>
  );

  return (
    <Page>
      <PageHeader
        title="Board"
        actions={
          <Button needs="operator" variant="primary" size="sm" icon={Plus} onClick={create}>
            New task
          </Button>
        }
      />
      <Toolbar>
        <SearchInput
          label="Search tasks"
          className="max-md:grow max-md:basis-1/2 md:w-64"
          value={q}
          onChange={(q) => setSearch({ q }, { replace: true })}
        />
        <Select
          size="sm"
          aria-label="Team"
          className="max-md:order-last max-md:grow max-md:basis-2/5 md:w-40"
          value={team ?? ""}
          onChange={(event) => setSearch({ team: event.target.value })}
        >
          <option value="">All teams</option>
          <NamedOptions rows={teams} />
        </Select>
        <Select
          size="sm"
          aria-label="Assignee"
          className="max-md:order-last max-md:grow max-md:basis-2/5 md:w-40"
          value={assignee ?? ""}
          onChange={(event) => setSearch({ assignee: event.target.value })}
        >
          <option value="">Any assignee</option>
          <AgentOptions where={(agent) => !team || agent.teamId === team || agent.id === assignee} />
        </Select>
        <Checkbox
          label="Missions only"
          checked={Boolean(only)}
          onChange={(event) => setSearch({ only: event.target.checked ? "missions" : undefined })}
        />
      </Toolbar>
      {Boolean(columns && error) && (
        <div className="flex items-center gap-2 px-4 pt-3 *:first:flex-1">
          <InlineError error={error} />
          <Button onClick={() => cards.show(filter)}>Try again</Button>
        </div>
      )}
      <QueryState query={{ data: columns, error, refetch: () => cards.show(filter) }}>
        {(columns) =>
          columns.some((column) => column.tasks.length > 0 || column.cursor) ? (
            <Board cards={cards} columns={columns} />
          ) : (
            empty
          )
        }
      </QueryState>
      {search.new && <NewTaskDialog teamId={team} onClose={() => setSearch({ new: undefined })} />}
    </Page>
  );
}
