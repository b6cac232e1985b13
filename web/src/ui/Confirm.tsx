// Asks before something that cannot be undone.

import type { ReactNode } from "react";
import { useAction } from "@/api/queries";
import { Dialog, FormFooter } from "./Dialog";
import { InlineError } from "./States";

type Props = {
  title: string;
  verb: string;
  request: () => Promise<{ data?: unknown }>;
  done: string;
  onClose: () => void;
  /** What will happen. */
  children: ReactNode;
};

export function Confirm({ title, verb, request, done, onClose, children }: Props) {
  const action = useAction(request, { done, showsError: true, onSuccess: onClose });
  const footer = (
    <FormFooter onCancel={onClose} variant="danger" busy={action.isPending}>
      {verb}
    </FormFooter>
  );
  return (
    <Dialog title={title} onClose={onClose} onSubmit={() => action.mutate()} footer={footer}>
      <p className="text-ink-soft">{children}</p>
      <InlineError error={action.error} />
    </Dialog>
  );
}
