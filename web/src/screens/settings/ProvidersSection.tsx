// Where models come from: each provider's key and address.

import { Plus } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { queryClient, useAction, useGet } from "@/api/queries";
import { useUrlState } from "@/lib/url";
import { ProviderFields, TestButton, useProviderForm } from "@/setup/ProviderForm";
import {
  builtIn,
  hasStoredKey,
  isUsable,
  modelsOf,
  OLLAMA,
  type Provider,
  providerLabel,
} from "@/setup/providers";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Dialog, FormFooter } from "@/ui/Dialog";
import { Card, CardRow, Section } from "@/ui/Page";
import { InlineError, QueryState } from "@/ui/States";
import { toast } from "@/ui/Toast";
import { settingsSearch } from "./search";

export function ProvidersSection() {
  const [search, setSearch] = useUrlState(settingsSearch);
  const close = () => setSearch({ add: undefined, provider: undefined });
  const add = (
    <Button size="sm" icon={Plus} onClick={() => setSearch({ add: "provider" })}>
      Add provider
    </Button>
  );
  return (
    <Section title="Providers" description="Keys are stored encrypted, and never shown again." actions={add}>
      <QueryState query={useGet("/api/providers", {})}>
        {({ providers }) => {
          const edited = providers.find(({ name }) => name === search.provider);
          return (
            <>
              <Card className="divide-y">
                {providers.map((provider) => (
                  <ProviderRow
                    key={provider.name}
                    provider={provider}
                    onEdit={() => setSearch({ provider: provider.name })}
                  />
                ))}
              </Card>
              {(edited || search.add === "provider") && (
                <ProviderDialog key={edited?.name} provider={edited} all={providers} onClose={close} />
              )}
            </>
          );
        }}
      </QueryState>
    </Section>
  );
}

function ProviderRow({ provider, onEdit }: { provider: Provider; onEdit: () => void }) {
  const { name, keySource, baseUrl } = provider;
  const local = useGet(...modelsOf(OLLAMA), { enabled: name === OLLAMA });
  const verb = isUsable(provider) ? "Edit" : "Set up";
  const title = (
    <span className="flex flex-wrap items-center gap-x-2">
      {providerLabel(name)}
      {keySource && (
        <Badge tone="green">{hasStoredKey(provider) ? "Key stored" : `Key from ${keySource}`}</Badge>
      )}
      {!isUsable(provider) && <Badge>No key</Badge>}
      {name === OLLAMA && local.isSuccess && <Badge tone="green">Running</Badge>}
      {name === OLLAMA && local.isError && <Badge>Not found</Badge>}
    </span>
  );
  return (
    <CardRow title={title} description={baseUrl}>
      <Button size="sm" aria-label={`${verb} ${providerLabel(name)}`} onClick={onEdit}>
        {verb}
      </Button>
    </CardRow>
  );
}

function ProviderDialog({
  provider,
  all,
  onClose,
}: {
  provider?: Provider;
  all: Provider[];
  onClose: () => void;
}) {
  const [isRemoving, setRemoving] = useState(false);
  const form = useProviderForm(provider, all, (name) => {
    toast(`${providerLabel(name)} is saved.`);
    onClose();
  });
  if (provider && isRemoving)
    return <RemoveDialog name={provider.name} onCancel={() => setRemoving(false)} onDone={onClose} />;
  const footer = (
    <>
      {provider && (
        <Button variant="danger" className="mr-auto" onClick={() => setRemoving(true)}>
          {builtIn(provider.name) && !hasStoredKey(provider) ? "Reset" : "Remove"}
        </Button>
      )}
      <TestButton form={form} />
      <Button type="submit" variant="primary" busy={form.save.isPending}>
        Save
      </Button>
    </>
  );
  return (
    <Dialog
      title={provider ? providerLabel(provider.name) : "Add a chat-completions provider"}
      onClose={onClose}
      onSubmit={() => form.save.mutate(true)}
      footer={footer}
    >
      <ProviderFields form={form} />
    </Dialog>
  );
}

function RemoveDialog({
  name,
  onCancel,
  onDone,
}: {
  name: string;
  onCancel: () => void;
  onDone: () => void;
}) {
  const remove = useAction(() => api.DELETE("/api/providers/{name}", { params: { path: { name } } }), {
    showsError: true,
    onSuccess: () => {
      void queryClient.resetQueries({ queryKey: modelsOf(name) });
      onDone();
    },
  });
  const footer = (
    <FormFooter onCancel={onCancel} variant="danger" busy={remove.isPending}>
      Forget
    </FormFooter>
  );
  return (
    <Dialog
      title={`Forget what is stored for ${providerLabel(name)}?`}
      onClose={onCancel}
      onSubmit={() => remove.mutate()}
      footer={footer}
    >
      <p className="text-ink-soft">
        {builtIn(name)
          ? "Its key and address go back to what the server's environment says. If that leaves it without a key that it needs, its models cannot run."
          : "Its key and address are deleted, and agents cannot run on its models until you add it again."}
      </p>
      <InlineError error={remove.error} />
    </Dialog>
  );
}
