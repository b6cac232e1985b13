// Scrolls through a window of the log, moving the window as either end comes near.

import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import type { LogEvent } from "@/api/types";
import { text } from "@/lib/data";
import { useStore } from "@/lib/store";
import { Button } from "@/ui/Button";
import { ErrorState, InlineError, Loading } from "@/ui/States";
import { EventRow } from "./EventRow";
import { isRedundant } from "./lines";
import type { FeedWindow } from "./window";

const NEAR_ROWS = 40;
const BOTTOM_PIXELS = 8;

function partnerOf(event: LogEvent, events: LogEvent[]) {
  const isSameCall = (other: LogEvent) =>
    other.agentId === event.agentId &&
    other.runId === event.runId &&
    text(other.data.toolCallId) !== "" &&
    other.data.toolCallId === event.data.toolCallId;
  return event.kind === "tool_call"
    ? events.find((other) => other.seq > event.seq && other.kind === "tool_result" && isSameCall(other))
    : events.findLast((other) => other.seq < event.seq && other.kind === "tool_call" && isSameCall(other));
}

export function EventList({
  feed,
  showsTask,
  empty,
}: {
  feed: FeedWindow;
  showsTask: boolean;
  empty: ReactNode;
}) {
  const { events, hasOlder, hasNewer, isLoading, error } = useStore(feed.state);
  const rows = useMemo(() => events?.filter((event) => !isRedundant(event)) ?? [], [events]);
  const [isFollowing, setFollowing] = useState(true);
  const [opened, setOpened] = useState<number[]>([]);
  const scroller = useRef<HTMLDivElement>(null);
  const lastScroll = useRef({ top: 0, height: 0 });

  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => rows[index]?.seq ?? -1, [rows]),
    estimateSize: () => 30,
    overscan: 10,
    paddingEnd: 6,
    // This keeps the rows in view still while others come and go above them. Following is done below.
    anchorTo: "end",
    scrollEndThreshold: -1,
  });
  const items = list.getVirtualItems();
  const height = list.getTotalSize();
  const isNearStart = (items[0]?.index ?? 0) < NEAR_ROWS;
  const isNearEnd = (items.at(-1)?.index ?? 0) >= rows.length - NEAR_ROWS;
  const showsEnd = !hasNewer && (list.range?.endIndex ?? 0) >= rows.length - 1;

  useEffect(() => {
    if (isLoading || error) return;
    if (hasNewer && isFollowing) void feed.load("latest");
    else if (hasOlder && isNearStart && (!isFollowing || rows.length < NEAR_ROWS)) void feed.load("older");
    else if (hasNewer && isNearEnd) void feed.load("newer");
  });

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || !isFollowing) return;
    // A render can come between the user's scroll and its event, and must not undo it.
    if (noticeScrollUp(element)) return;
    element.scrollTop = element.scrollHeight;
    lastScroll.current = { top: element.scrollTop, height: element.scrollHeight };
  });

  function noticeScrollUp({ scrollTop, scrollHeight, clientHeight }: HTMLElement) {
    const { top, height } = lastScroll.current;
    const isUp =
      scrollHeight === height && scrollTop < top && scrollHeight - scrollTop - clientHeight > BOTTOM_PIXELS;
    if (isUp) setFollowing(false);
    return isUp;
  }

  function handleScroll(element: HTMLElement) {
    const { scrollTop, scrollHeight, clientHeight } = element;
    const isAtBottom = scrollHeight - scrollTop - clientHeight <= BOTTOM_PIXELS;
    if (!noticeScrollUp(element) && isAtBottom && !hasNewer && scrollTop > lastScroll.current.top)
      setFollowing(true);
    lastScroll.current = { top: scrollTop, height: scrollHeight };
  }

  const toggle = useCallback((seq: number) => {
    // Whoever opens a row wants to read it, not to see it scroll away.
    setFollowing(false);
    setOpened((old) => (old.includes(seq) ? old.filter((other) => other !== seq) : [...old, seq]));
  }, []);

  if (!events) return error ? <ErrorState error={error} onRetry={() => feed.wake()} /> : <Loading />;
  if (rows.length === 0 && !hasOlder) return empty;
  return (
    <div className="relative flex min-h-0 flex-1 flex-col">
      <div
        ref={scroller}
        role="log"
        aria-label="Events"
        aria-live="off"
        className="isolate min-h-0 flex-1 basis-0 overflow-y-auto [overflow-anchor:none]"
        onScroll={(event) => handleScroll(event.currentTarget)}
      >
        <ol className="relative" style={{ height }}>
          {items.map(({ index, key, start }) => {
            const event = rows[index];
            if (!event) return null;
            const isOpen = opened.includes(event.seq);
            return (
              <li
                key={key}
                ref={list.measureElement}
                data-index={index}
                data-seq={event.seq}
                className="absolute inset-x-0"
                style={{ top: start }}
              >
                <EventRow
                  event={event}
                  partner={isOpen ? partnerOf(event, rows) : undefined}
                  showsTask={showsTask}
                  isOpen={isOpen}
                  onToggle={toggle}
                />
              </li>
            );
          })}
        </ol>
      </div>
      {!isFollowing && !showsEnd && (
        <Button
          size="sm"
          icon={ArrowDown}
          className="absolute bottom-3 self-center shadow-float"
          onClick={() => setFollowing(true)}
        >
          Jump to latest
        </Button>
      )}
      {error !== undefined && (
        <div className="flex items-center gap-2 border-t p-2 *:first:flex-1">
          <InlineError error={error} />
          <Button onClick={() => feed.wake()}>Try again</Button>
        </div>
      )}
    </div>
  );
}
