// Queues a merge, and says how it ended on whichever page is open by then.

import { api } from "@/api/client";
import type { Task } from "@/api/types";
import { type Data, text } from "@/lib/data";
import { live } from "@/live/live";
import { Prose } from "@/ui/Prose";
import { toast, toastFailure } from "@/ui/Toast";

const ENDINGS = ["merged", "refused", "cancelled"];
/** The news comes when the person may be looking elsewhere. */
const NEWS_SECONDS = 15;

/** The buttons say so when the work had no review, so pressing one agrees to that. */
export async function queueMerge(task: Task, into: string | undefined) {
  // A quick merge can end before the request is answered, so the listening starts first.
  const { ending, stop } = awaitEnding(task);
  const query = { into, unreviewed: task.verification === "not_reviewed", wait: false };
  try {
    const reply = await api.POST("/api/board/{id}/merge", { params: { path: { id: task.id }, query } });
    toast(`Queued to merge into ${reply.data?.branch}.`, { topic: task.id });
    void ending.then((data) => announce(task, data)).finally(stop);
    return reply;
  } catch (error) {
    stop();
    throw error;
  }
}

function awaitEnding({ id }: Task) {
  let stop = () => {};
  const ending = new Promise<Data>((resolve) => {
    stop = live.listen((signal) => {
      if (signal.type !== "event" || signal.event.taskId !== id) return;
      const { data } = signal.event;
      if (data.mergeId && ENDINGS.includes(text(data.status))) resolve(data);
    });
  });
  return { ending, stop };
}

function announce({ id, title }: Task, { status, into, summary }: Data) {
  if (status === "merged")
    toast(`Merged "${title}" into ${text(into)}.`, { topic: id, seconds: NEWS_SECONDS });
  if (status !== "refused") return;
  toastFailure(
    <>
      <p className="font-medium">{`"${title}" was not merged into ${text(into)}.`}</p>
      <p className="text-ink-soft">
        <Prose text={text(summary)} />
      </p>
    </>,
    id,
  );
}
