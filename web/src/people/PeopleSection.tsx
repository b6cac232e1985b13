// The people who have an account.

import { Link2, Pencil, UserMinus, UserPlus } from "lucide-react";
import { Fragment, useState } from "react";
import { api } from "@/api/client";
import { useAction, useAll } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Confirm } from "@/ui/Confirm";
import { TeamLink } from "@/ui/Links";
import { ActionMenu, MenuItem, MenuSeparator } from "@/ui/Menu";
import { Card, CardRow, Section } from "@/ui/Page";
import { QueryState } from "@/ui/States";
import { LinkDialog, PersonDialog } from "./PersonDialog";
import { ROLES } from "./words";

type Person = Schemas["Person"];

export function PeopleSection({ onInvite }: { onInvite: () => void }) {
  const people = useAll("/api/people", {}, (page) => page.people);
  const alone = <CardRow title="Only you" description="Nobody else has an account." />;
  return (
    <Section
      title="People"
      description="Others can watch or run the teams that you choose."
      actions={
        <Button icon={UserPlus} onClick={onInvite}>
          Invite
        </Button>
      }
    >
      <Card className="divide-y">
        <QueryState query={people} empty={alone}>
          {(found) => found.map((person) => <Row key={person.id} person={person} />)}
        </QueryState>
      </Card>
    </Section>
  );
}

export function Standing({ person: { role, teamIds } }: { person: Person }) {
  return (
    <>
      {ROLES[role].label} of{" "}
      {teamIds?.map((id, index) => (
        <Fragment key={id}>
          {index > 0 && ", "}
          <TeamLink id={id} />
        </Fragment>
      )) ?? "all teams"}
    </>
  );
}

function Row({ person }: { person: Person }) {
  const [dialog, setDialog] = useState<"edit" | "remove">();
  const params = { path: { id: person.id } };
  const renew = useAction(() => api.POST("/api/people/{id}/invitation", { params }));
  const close = () => setDialog(undefined);
  return (
    <CardRow title={person.name} description={<Standing person={person} />}>
      {!person.joinedAt && <Badge tone="amber">Invited</Badge>}
      <ActionMenu label={`Manage ${person.name}`}>
        <MenuItem icon={Pencil} onSelect={() => setDialog("edit")}>
          Change role or teams
        </MenuItem>
        <MenuItem icon={Link2} onSelect={() => renew.mutate()}>
          Make a new link
        </MenuItem>
        <MenuSeparator />
        <MenuItem icon={UserMinus} danger onSelect={() => setDialog("remove")}>
          Remove
        </MenuItem>
      </ActionMenu>
      {dialog === "edit" && <PersonDialog person={person} onClose={close} />}
      {renew.data && <LinkDialog invited={renew.data} onClose={renew.reset} />}
      {dialog === "remove" && (
        <Confirm
          title={`Remove ${person.name}?`}
          verb="Remove"
          request={() => api.DELETE("/api/people/{id}", { params })}
          done={`${person.name} is removed.`}
          onClose={close}
        >
          They are signed out everywhere at once, and their tokens stop working. Work that they started goes
          on, and the log keeps their name.
        </Confirm>
      )}
    </CardRow>
  );
}
