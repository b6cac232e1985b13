// API tokens and sign-ins: one's own, or everyone's for an owner of all teams.

import { KeyRound } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { may, me, personLabel } from "@/api/me";
import { useAction, useAll } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Confirm } from "@/ui/Confirm";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Time } from "@/ui/Figures";
import { Field, Input, Select } from "@/ui/Form";
import { Output } from "@/ui/Output";
import { Card, CardRow, Section } from "@/ui/Page";
import { Prose } from "@/ui/Prose";
import { InlineError, QueryState } from "@/ui/States";

const DAYS = [7, 30, 90, 365];

export function TokensSection() {
  const everyone = may("owner of all");
  const tokens = useAll("/api/tokens", { query: { everyone } }, (page) => page.tokens);
  const [isCreating, setCreating] = useState(false);
  // Changes of access belong to no team, so a member of some is sent no event of them.
  const refresh = () => void tokens.refetch();
  const none = <CardRow title="No tokens" description="Make one for a script or for the command line." />;
  return (
    <Section
      title="Tokens"
      description="Each may do what its person may, until it is revoked."
      actions={
        <Button icon={KeyRound} onClick={() => setCreating(true)}>
          New token
        </Button>
      }
    >
      <Card className="divide-y">
        <QueryState query={tokens} empty={none}>
          {(found) => found.map((token) => <Row key={token.id} token={token} onChange={refresh} />)}
        </QueryState>
      </Card>
      {isCreating && <NewToken onChange={refresh} onClose={() => setCreating(false)} />}
    </Section>
  );
}

function Row({ token, onChange }: { token: Schemas["PersonToken"]; onChange: () => void }) {
  const { id, name, personName, createdAt, lastUsedAt, expiresAt } = token;
  const [isAsking, setAsking] = useState(false);
  const holder = personLabel(personName);
  const about = (
    <>
      {holder} · made <Time at={createdAt} /> · {lastUsedAt ? "last used " : "never used"}
      {lastUsedAt && <Time at={lastUsedAt} />}
      {expiresAt &&
        ` · ${expiresAt > Date.now() ? "ends" : "ended"} ${new Date(expiresAt).toLocaleDateString()}`}
    </>
  );
  return (
    <CardRow title={name} description={about}>
      {id === me.get()?.token?.id && <Badge>This browser</Badge>}
      <Button
        size="sm"
        variant="danger"
        aria-label={`Revoke ${name} (${holder})`}
        onClick={() => setAsking(true)}
      >
        Revoke
      </Button>
      {isAsking && (
        <Confirm
          title={`Revoke ${name}?`}
          verb="Revoke"
          request={() => api.DELETE("/api/tokens/{id}", { params: { path: { id } } }).finally(onChange)}
          done="The token is revoked."
          onClose={() => setAsking(false)}
        >
          Whatever uses it is cut off at once, and for good.
        </Confirm>
      )}
    </CardRow>
  );
}

function NewToken({ onChange, onClose }: { onChange: () => void; onClose: () => void }) {
  const [name, setName] = useState("");
  const [days, setDays] = useState("90");
  const mint = useAction(
    () => api.POST("/api/tokens", { body: { name, expiresInDays: Number(days) || undefined } }),
    { showsError: true, onSuccess: onChange },
  );
  if (mint.data) {
    const done = (
      <Button variant="primary" onClick={onClose}>
        Done
      </Button>
    );
    return (
      <Dialog title={mint.data.kept.name} onClose={onClose} footer={done}>
        <p className="text-ink-soft">
          <Prose text="It is not shown again. Send it as `Authorization: Bearer`, or give it to `tugline login`." />
        </p>
        <div className="shrink-0">
          <Output text={mint.data.token} />
        </div>
      </Dialog>
    );
  }
  const footer = (
    <FormFooter onCancel={onClose} busy={mint.isPending}>
      Create token
    </FormFooter>
  );
  return (
    <Dialog title="New token" onClose={onClose} onSubmit={() => mint.mutate()} footer={footer}>
      <Field label="Name" hint="What it is for.">
        <Input required value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
      <Field label="Ends">
        <Select value={days} onChange={({ target }) => setDays(target.value)}>
          {DAYS.map((count) => (
            <option key={count} value={count}>
              After {count} days
            </option>
          ))}
          <option value="">When it is revoked</option>
        </Select>
      </Field>
      <InlineError error={mint.error} />
    </Dialog>
  );
}
