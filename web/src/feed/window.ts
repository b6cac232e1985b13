// The part of the log that a feed holds: a bounded run of matching events that can move either way.
// Every row is read from the server next to a row already held, so none can be missed or doubled.

import type { LogEvent } from "@/api/types";
import { Store } from "@/lib/store";

export const PAGE_EVENTS = 150;
export const MOST_EVENTS = 900;

type Range = { order: "asc" | "desc"; afterSeq?: number; cursor?: string; limit: number };
type ReadPage = (range: Range) => Promise<{ events: LogEvent[]; nextCursor?: string | null }>;

type State = {
  /** Oldest first. Absent until the first page has come. */
  events?: LogEvent[];
  hasOlder: boolean;
  /** Whether the log may hold matching events after these. */
  hasNewer: boolean;
  isLoading: boolean;
  error?: unknown;
};

export class FeedWindow {
  readonly state = new Store<State>({ hasOlder: false, hasNewer: true, isLoading: false });
  readonly #read: ReadPage;
  #hasGrown = false;

  constructor(read: ReadPage) {
    this.#read = read;
  }

  #change(changes: Partial<State>) {
    this.state.set({ ...this.state.get(), ...changes });
  }

  /** Notes that the log has grown, or that a failed read is worth another try. */
  wake() {
    this.#hasGrown = true;
    const { hasNewer, error } = this.state.get();
    if (!hasNewer || error) this.#change({ hasNewer: true, error: undefined });
  }

  /** Does nothing while another read is under way. `latest` skips ahead if more than a page is new. */
  async load(which: "older" | "newer" | "latest") {
    const { events = [], isLoading } = this.state.get();
    if (isLoading) return;
    this.#hasGrown = false;
    this.#change({ isLoading: true });
    try {
      const next = await (which === "older" ? this.#older(events) : this.#newer(events, which === "latest"));
      const hasNewer = Boolean(next.hasNewer) || this.#hasGrown;
      this.#change({ ...next, hasNewer, isLoading: false, error: undefined });
    } catch (error) {
      this.#change({ isLoading: false, error });
    }
  }

  async #older(held: LogEvent[]): Promise<Partial<State>> {
    const page = await this.#read({ order: "desc", cursor: held[0]?.seq.toString(), limit: PAGE_EVENTS });
    const all = [...page.events.toReversed(), ...held];
    return {
      events: all.slice(0, MOST_EVENTS),
      hasOlder: Boolean(page.nextCursor),
      hasNewer: this.state.get().hasNewer || all.length > MOST_EVENTS,
    };
  }

  async #newer(held: LogEvent[], skips: boolean): Promise<Partial<State>> {
    const page = await this.#read({
      order: skips ? "desc" : "asc",
      afterSeq: held.at(-1)?.seq,
      limit: PAGE_EVENTS,
    });
    const added = skips ? page.events.toReversed() : page.events;
    if (skips && page.nextCursor) return { events: added, hasOlder: true };
    const all = [...held, ...added];
    return {
      events: all.slice(-MOST_EVENTS),
      hasOlder: this.state.get().hasOlder || all.length > MOST_EVENTS,
      hasNewer: Boolean(page.nextCursor),
    };
  }
}
