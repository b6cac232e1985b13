// Brief news of an action. A failure stays until it is dismissed, since its hint takes time to read.

import { CircleAlert, CircleCheck, X } from "lucide-react";
import type { ReactNode } from "react";
import { Store, useStore } from "@/lib/store";
import { Button } from "./Button";
import { ErrorText } from "./Prose";

type Toast = { id: number; content: ReactNode; isError: boolean; topic?: string };

const MOST_SHOWN = 3;
const toasts = new Store<Toast[]>([]);
let lastId = 0;

/** A toast takes the place of an earlier one on the same `topic`. */
function show(content: ReactNode, isError: boolean, topic?: string) {
  const others = toasts.get().filter((shown) => !topic || shown.topic !== topic);
  toasts.set([...others, { id: ++lastId, content, isError, topic }].slice(-MOST_SHOWN));
  return lastId;
}

const dismiss = (id: number) => toasts.set(toasts.get().filter((shown) => shown.id !== id));

export function toast(content: ReactNode, { topic, seconds = 4 }: { topic?: string; seconds?: number } = {}) {
  setTimeout(dismiss, seconds * 1000, show(content, false, topic));
}

export function toastFailure(content: ReactNode, topic?: string) {
  show(content, true, topic);
}

export function toastError(error: unknown) {
  toastFailure(<ErrorText error={error} />);
}

export function Toasts() {
  return (
    <section
      aria-label="Notifications"
      aria-live="polite"
      className="pointer-events-none fixed inset-x-3 top-14 z-60 flex flex-col items-center gap-2"
    >
      {useStore(toasts).map(({ id, content, isError }) => (
        <div
          key={id}
          data-toast
          className="floating pointer-events-auto flex max-w-md animate-appear items-start gap-2.5 p-1.5 pl-3"
        >
          {isError ? (
            <CircleAlert className="mt-1.5 text-red" />
          ) : (
            <CircleCheck className="mt-1.5 text-green" />
          )}
          <div className="min-w-0 py-1 wrap-anywhere">{content}</div>
          <Button variant="ghost" size="icon" icon={X} aria-label="Dismiss" onClick={() => dismiss(id)} />
        </div>
      ))}
    </section>
  );
}
