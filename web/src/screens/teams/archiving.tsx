// Archiving and restoring teams and agents, and the menu that offers it.

import { Archive, ArchiveRestore, Pencil } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api } from "@/api/client";
import { useAction, useGet } from "@/api/queries";
import type { Agent, Team } from "@/api/types";
import { plural } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { ActionMenu, MenuItem, MenuSeparator } from "@/ui/Menu";
import { InlineError } from "@/ui/States";

type Props = { subject: Team | Agent };

const kindOf = (subject: Team | Agent) => ("role" in subject ? "agent" : "team");

const setArchived = (subject: Team | Agent, archived: boolean): Promise<{ data?: unknown }> =>
  api.PATCH(`/api/${kindOf(subject)}s/{id}`, { params: { path: { id: subject.id } }, body: { archived } });

export function RestoreButton({ subject }: Props) {
  const restore = useAction(() => setArchived(subject, false), { done: `${subject.name} is back.` });
  return (
    <Button
      needs="owner"
      size="sm"
      icon={ArchiveRestore}
      aria-label={`Restore ${subject.name}`}
      busy={restore.isPending}
      onClick={() => restore.mutate()}
    >
      Restore
    </Button>
  );
}

function ArchiveDialog({ subject, onClose }: Props & { onClose: () => void }) {
  const archive = useAction(() => setArchived(subject, true), {
    done: `${subject.name} is archived.`,
    showsError: true,
    onSuccess: onClose,
  });
  const cards = useGet("/api/canvas", {}).data?.cards ?? [];
  const runs = cards
    .filter(({ agent }) => agent.id === subject.id || agent.teamId === subject.id)
    .reduce((sum, card) => sum + card.activeRuns, 0);
  return (
    <Dialog
      title={`Archive ${subject.name}?`}
      onClose={onClose}
      onSubmit={() => archive.mutate()}
      footer={
        <FormFooter onCancel={onClose} variant="danger" busy={archive.isPending}>
          Archive
        </FormFooter>
      }
    >
      <p className="text-ink-soft">
        The {kindOf(subject)} takes no new work. Its chat, tasks and costs are kept, and you can restore it
        from Teams.
      </p>
      {runs > 0 && (
        <p className="text-amber">Archiving does not stop its {plural(runs, "unfinished run")}.</p>
      )}
      <InlineError error={archive.error} />
    </Dialog>
  );
}

/** `children` are more items. */
export function ManageMenu({
  subject,
  onEdit,
  children,
}: Props & { onEdit: () => void; children?: ReactNode }) {
  const [isAsking, setAsking] = useState(false);
  return (
    <>
      <ActionMenu needs="owner" label={`Manage ${subject.name}`}>
        <MenuItem icon={Pencil} onSelect={onEdit}>
          Edit {kindOf(subject)}
        </MenuItem>
        {children}
        {!subject.archived && (
          <>
            <MenuSeparator />
            <MenuItem icon={Archive} danger onSelect={() => setAsking(true)}>
              Archive {kindOf(subject)}
            </MenuItem>
          </>
        )}
      </ActionMenu>
      {isAsking && <ArchiveDialog subject={subject} onClose={() => setAsking(false)} />}
    </>
  );
}
