// The log of a task, mission, agent, team or run, or of everything. It fills the flex column that it is put in.

import { Activity, SearchX } from "lucide-react";
import { useEffect, useMemo } from "react";
import { get } from "@/api/queries";
import { text } from "@/lib/data";
import { endOf, type Recent, startOf } from "@/lib/recent";
import { useStore } from "@/lib/store";
import { throttle } from "@/lib/throttle";
import { useUrlState } from "@/lib/url";
import { live } from "@/live/live";
import { Button } from "@/ui/Button";
import { Empty } from "@/ui/States";
import { EventList } from "./EventList";
import { FeedToolbar, NO_FILTERS } from "./FeedToolbar";
import { chosenGroups, type FeedScope, feedSearch, kindsIn } from "./filters";
import { TOOL_NAMES } from "./lines";
import { FeedWindow } from "./window";

const WAKE_GAP_MS = 200;
const SCOPES = ["taskId", "missionId", "agentId", "teamId", "runId"] as const;

type Selection = FeedScope & { kinds?: string; tool?: string; q?: string; since?: Recent; until?: number };

/** `key` is the selection as JSON, so that an equal one keeps its window. */
function useFeedWindow(key: string) {
  const { feed, selection } = useMemo(() => {
    const selection: Selection = JSON.parse(key);
    const since = startOf(selection.since);
    const feed = new FeedWindow((range) =>
      get("/api/obs/events", { query: { ...selection, since, ...range } }),
    );
    return { feed, selection };
  }, [key]);

  // An event only says that there may be more to read. Whether it matches the filters is the server's to say.
  useEffect(() => {
    const wake = throttle(() => feed.wake(), WAKE_GAP_MS);
    return live.listen((signal) => {
      const isInScope =
        signal.type === "event" && SCOPES.every((id) => !selection[id] || selection[id] === signal.event[id]);
      if (isInScope || signal.type === "resumed") wake();
    });
  }, [feed, selection]);
  return feed;
}

type Props = {
  scope?: FeedScope;
  /** Starts the names of its filters in the URL. Two feeds on one page need different ones. */
  urlPrefix?: string;
};

export function ActivityFeed({
  scope = {},
  urlPrefix = scope.taskId || scope.missionId ? "task.feed." : "feed.",
}: Props) {
  const [filters, setFilters] = useUrlState(feedSearch, urlPrefix);
  const kinds = kindsIn(chosenGroups(filters.kind)).join(",") || undefined;
  const { team, agent, tool, since, q } = filters;
  const until = endOf(filters.until);
  const selection: Selection = { teamId: team, agentId: agent, ...scope, kinds, tool, since, until, q };
  const key = JSON.stringify(selection);
  const feed = useFeedWindow(key);

  const { events = [] } = useStore(feed.state);
  const seenTools = events
    .filter((event) => event.kind === "tool_call")
    .map((event) => text(event.data.name));
  const tools = [...new Set([...TOOL_NAMES, ...seenTools, filters.tool ?? ""])].filter(Boolean).sort();

  const empty =
    kinds || team || agent || tool || since || until || q ? (
      <Empty
        icon={SearchX}
        title="No events match"
        action={<Button onClick={() => setFilters(NO_FILTERS)}>Clear filters</Button>}
      >
        Search finds whole words, and an event must hold all of them.
      </Empty>
    ) : (
      <Empty icon={Activity} title="No activity yet">
        Give a team something to do, and each step shows here as it happens.
      </Empty>
    );
  return (
    <div className="@container flex min-h-48 min-w-0 flex-1 flex-col">
      <FeedToolbar scope={scope} filters={filters} tools={tools} onChange={setFilters} />
      <EventList key={key} feed={feed} showsTask={!scope.taskId && !scope.runId} empty={empty} />
    </div>
  );
}
