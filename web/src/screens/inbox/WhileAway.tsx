// What ended and what was spent since the last visit. A mission that needs a person is only counted, since the
// Inbox lists it with its action.

import { Link } from "@tanstack/react-router";
import { X } from "lucide-react";
import { useState } from "react";
import { plural } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Cost, Time } from "@/ui/Figures";
import { TaskLink } from "@/ui/Links";
import { Card } from "@/ui/Page";
import { explain } from "@/ui/Prose";
import { TaskBadge } from "@/ui/Status";
import type { Item } from "./kinds";
import type { Digest, useDigest } from "./useDigest";

const SHOWN_AT_FIRST = 4;
const DAY_MS = 24 * 3_600_000;

type Props = ReturnType<typeof useDigest> & { inbox: Item[] };

export function WhileAway({ digest, error, refetch, dismiss, inbox }: Props) {
  if (digest) return <Summary digest={digest} inbox={inbox} onDismiss={dismiss} />;
  if (!error) return null;
  return (
    <p role="status" className="text-ink-faint">
      What happened while you were away could not be read. {explain(error).message}{" "}
      <button type="button" className="link" onClick={() => refetch()}>
        Read it again
      </button>
    </p>
  );
}

function Summary({ digest, inbox, onDismiss }: { digest: Digest; inbox: Item[]; onDismiss: () => void }) {
  const { since, until, finished, failed, waiting, spend, modelCalls } = digest;
  const [showsAll, setShowsAll] = useState(false);
  const inInbox = new Set(waiting.map((item) => item.task?.id));
  const ended = [...failed.tasks, ...finished.tasks];
  const others = ended.filter((task) => !inInbox.has(task.id));
  // The digest holds still, but the Inbox empties as it is answered.
  const someStillWait = ended.some(({ id }) => inInbox.has(id) && inbox.some((item) => item.task?.id === id));
  const unlisted = finished.count + failed.count - ended.length;
  // With no earlier visit to start from, the server looks back exactly one day.
  const isFirstVisit = until - since === DAY_MS;
  const heading = isFirstVisit ? "In the last 24 hours" : "While you were away";
  return (
    <section aria-label={heading}>
      <Card className="divide-y">
        <div className="flex items-start gap-2 py-3 pr-2 pl-3.5">
          <div className="min-w-0 flex-1">
            <div className="flex flex-wrap items-baseline gap-x-2">
              <h2 className="font-semibold text-md">{heading}</h2>
              {!isFirstVisit && (
                <span className="text-ink-faint text-sm">
                  since <Time at={since} clock />
                </span>
              )}
            </div>
            <p className="mt-0.5 text-ink-soft">
              {finished.count > 0 && `${plural(finished.count, "mission")} finished. `}
              {failed.count > 0 && `${plural(failed.count, "mission")} failed. `}
              {modelCalls > 0 && (
                <>
                  <Link to="/spend" className="link">
                    <Cost spend={spend} />
                  </Link>{" "}
                  was spent in {plural(modelCalls, "model call")}.
                </>
              )}
            </p>
            {someStillWait && (
              <p className="text-ink-faint text-sm">Those that need you are in the list below.</p>
            )}
          </div>
          <Button variant="ghost" size="icon" icon={X} aria-label="Mark as seen" onClick={onDismiss} />
        </div>
        {others.length > 0 && (
          <ul className="flex flex-col gap-2 px-3.5 py-3">
            {others.slice(0, showsAll ? undefined : SHOWN_AT_FIRST).map((task) => (
              <li key={task.id} className="flex items-center gap-2.5">
                <TaskBadge task={task} />
                <TaskLink id={task.id} className="truncate">
                  {task.title}
                </TaskLink>
                <span className="ml-auto text-ink-faint text-sm">
                  <Cost spend={task} />
                </span>
              </li>
            ))}
            {!showsAll && others.length > SHOWN_AT_FIRST ? (
              <li>
                <button type="button" className="text-accent" onClick={() => setShowsAll(true)}>
                  Show {others.length - SHOWN_AT_FIRST} more
                </button>
              </li>
            ) : (
              unlisted > 0 && (
                <li>
                  <Link to="/board" className="link">
                    {unlisted} more on the board
                  </Link>
                </li>
              )
            )}
          </ul>
        )}
      </Card>
    </section>
  );
}
