// Inviting a person or changing one, and the link that an invitation gives.

import { Link2 } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useTeams } from "@/api/directory";
import { useAction } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { BASE_URL } from "@/lib/base";
import { Choice } from "@/setup/Choice";
import { Button } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Checkbox, Field, Input } from "@/ui/Form";
import { TeamLink } from "@/ui/Links";
import { Output } from "@/ui/Output";
import { Prose } from "@/ui/Prose";
import { InlineError, Notice } from "@/ui/States";
import { ROLES } from "./words";

type Role = Schemas["PersonRole"];
type Invited = Schemas["Invited"];

export function PersonDialog({ person, onClose }: { person?: Schemas["Person"]; onClose: () => void }) {
  const teams = useTeams().data ?? [];
  const [name, setName] = useState(person?.name ?? "");
  const [role, setRole] = useState<Role>(person?.role ?? "operator");
  const [allTeams, setAllTeams] = useState(Boolean(person && !person.teamIds));
  const [teamIds, setTeamIds] = useState(person?.teamIds ?? []);
  const body = { name, role, allTeams, teamIds: allTeams ? [] : teamIds };
  const invite = useAction(() => api.POST("/api/people", { body }), { showsError: true });
  const change = useAction(
    (id: string) => api.PATCH("/api/people/{id}", { params: { path: { id } }, body }),
    {
      showsError: true,
      onSuccess: onClose,
    },
  );
  if (invite.data) return <LinkDialog invited={invite.data} onClose={onClose} />;

  const archived = (person?.teamIds ?? []).filter((id) => !teams.some((team) => team.id === id));
  const choices = [
    ...teams.map(({ id, name }) => ({ id, label: name })),
    ...archived.map((id) => ({ id, label: <TeamLink id={id} /> })),
  ];
  const footer = (
    <FormFooter onCancel={onClose} busy={invite.isPending || change.isPending}>
      {person ? "Save" : "Create link"}
    </FormFooter>
  );
  return (
    <Dialog
      title={person ? `Change ${person.name}` : "Invite a person"}
      onClose={onClose}
      onSubmit={() => (person ? change.mutate(person.id) : invite.mutate())}
      footer={footer}
    >
      <Field label="Name" hint="What they are called in chats, approvals and the audit log.">
        <Input required value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
      <div role="radiogroup" aria-label="Role" className="grid gap-2">
        {(Object.keys(ROLES) as Role[]).map((offered) => (
          <Choice
            key={offered}
            group="role"
            title={ROLES[offered].label}
            checked={offered === role}
            onChoose={() => setRole(offered)}
          >
            {ROLES[offered].about}
          </Choice>
        ))}
      </div>
      <fieldset className="flex flex-col gap-1.5">
        <legend className="mb-1.5 font-medium text-sm">Teams</legend>
        <Checkbox
          label="All teams, and whatever belongs to none"
          checked={allTeams}
          onChange={({ target }) => setAllTeams(target.checked)}
        />
        {choices.map(({ id, label }) => (
          <Checkbox
            key={id}
            label={label}
            disabled={allTeams}
            checked={allTeams || teamIds.includes(id)}
            onChange={({ target }) =>
              setTeamIds(target.checked ? [...teamIds, id] : teamIds.filter((other) => other !== id))
            }
          />
        ))}
      </fieldset>
      <InlineError error={invite.error ?? change.error} />
    </Dialog>
  );
}

export function LinkDialog({ invited, onClose }: { invited: Invited; onClose: () => void }) {
  // With no public address set, the one that this browser uses is the best guess.
  const link = invited.isLocal ? `${BASE_URL}/join#${invited.code}` : invited.link;
  const isLoopback = /^(localhost|127\.|\[::1\])/.test(new URL(link).hostname);
  const footer = (
    <Button variant="primary" onClick={onClose}>
      Done
    </Button>
  );
  return (
    <Dialog title={`The link for ${invited.person.name}`} onClose={onClose} footer={footer}>
      <p className="text-ink-soft">
        Send it to them alone: whoever opens it is signed in as {invited.person.name}. It works once, within
        seven days, and is not shown again.
      </p>
      <div className="shrink-0">
        <Output text={link} />
      </div>
      {isLoopback && (
        <Notice tone="amber" icon={Link2}>
          <Prose text="It works only on the server's machine. Set `TUGLINE_PUBLIC_URL` to the address that others reach." />
        </Notice>
      )}
    </Dialog>
  );
}
