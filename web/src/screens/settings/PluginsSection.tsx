// The plugins, how each is doing, and what it has saved.

import { CircleAlert, Plus, Puzzle } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useAction, useGet } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { fields, printed } from "@/lib/data";
import { formatDuration, plural, sentenceCase } from "@/lib/format";
import { useUrlState } from "@/lib/url";
import { Badge, type Tone } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Confirm } from "@/ui/Confirm";
import { Dialog } from "@/ui/Dialog";
import { Checkbox, Field, Input } from "@/ui/Form";
import { Card, CardRow, Facts, Section } from "@/ui/Page";
import { Empty, InlineError, Notice, QueryState } from "@/ui/States";
import { settingsSearch } from "./search";

const TONES: Record<Schemas["PluginStatus"], Tone> = {
  starting: "amber",
  running: "green",
  failing: "red",
  stopped: "grey",
  disabled: "grey",
};

export function PluginsSection() {
  const [search, setSearch] = useUrlState(settingsSearch);
  const query = useGet("/api/plugins", {});
  const addExample = useAction(() =>
    api.POST("/api/plugins", { body: { path: "metrics", fromStart: true } }),
  );
  const none = (
    <Empty
      icon={Puzzle}
      title="No plugins"
      action={
        <Button busy={addExample.isPending} onClick={() => addExample.mutate()}>
          Add the metrics plugin
        </Button>
      }
    >
      The one that comes with Tugline counts tool calls, errors and changed files. It needs Python 3.
    </Empty>
  );
  return (
    <Section
      title="Plugins"
      description="Programs of yours that follow the log, each in a sandbox."
      actions={
        <Button variant="primary" icon={Plus} onClick={() => setSearch({ add: "plugin" })}>
          Add plugin
        </Button>
      }
    >
      <QueryState query={{ ...query, data: query.data?.plugins }} empty={none}>
        {(plugins) => plugins.map((plugin) => <PluginCard key={plugin.name} plugin={plugin} />)}
      </QueryState>
      {search.add === "plugin" && <AddDialog onClose={() => setSearch({ add: undefined })} />}
    </Section>
  );
}

/** The plain values at the top of a plugin's state, under their names in words. */
function figures(state: unknown) {
  const plain = Object.entries(fields(state)).filter(([, value]) => typeof value !== "object");
  const words = (name: string) => sentenceCase(name.replace(/(?<=[a-z])[A-Z]/g, "_$&").toLowerCase());
  const shown = plain.slice(0, 20).map(([name, value]) => {
    const isTime = name.endsWith("Ms") && typeof value === "number";
    return isTime ? [words(name.slice(0, -2)), formatDuration(value)] : [words(name), printed(value)];
  });
  return Object.fromEntries(shown);
}

function PluginCard({ plugin }: { plugin: Schemas["Plugin"] }) {
  const { name, status, lastError, restarts, eventsBehind } = plugin;
  const [isRemoving, setRemoving] = useState(false);
  const params = { path: { name } };
  const enable = useAction((enabled: boolean) =>
    api.PATCH("/api/plugins/{name}", { params, body: { enabled } }),
  );
  const title = (
    <span className="flex flex-wrap items-center gap-x-2">
      {name}
      <span className="font-normal text-ink-faint">{plugin.version}</span>
      <Badge tone={TONES[status]}>{sentenceCase(status)}</Badge>
    </span>
  );
  const saved = figures(plugin.state);
  return (
    <Card role="group" aria-label={name} className="divide-y">
      <CardRow title={title} description={plugin.description}>
        <Button size="sm" disabled={enable.isPending} onClick={() => enable.mutate(true)}>
          {status === "disabled" ? "Enable" : "Restart"}
        </Button>
        {status !== "disabled" && (
          <Button size="sm" disabled={enable.isPending} onClick={() => enable.mutate(false)}>
            Disable
          </Button>
        )}
        <Button size="sm" variant="danger" onClick={() => setRemoving(true)}>
          Remove
        </Button>
      </CardRow>
      <div className="flex flex-col gap-3 px-4 py-3">
        {status === "failing" && (
          <Notice tone="red" icon={CircleAlert}>
            {lastError}
          </Notice>
        )}
        <Facts
          facts={{
            Folder: plugin.folder,
            Network: plugin.network ? "On" : "Off",
            Emits: plugin.eventTypes.map(({ type }) => type).join(", "),
            Behind: (status !== "running" || eventsBehind > 500) && plural(eventsBehind, "event"),
            Restarts: restarts > 0 && `${restarts}${status === "failing" ? "" : `. ${lastError}`}`,
          }}
        />
      </div>
      {Object.keys(saved).length > 0 && (
        <div className="px-4 py-3">
          <Facts facts={saved} />
        </div>
      )}
      {isRemoving && (
        <Confirm
          title={`Remove ${name}?`}
          verb="Remove plugin"
          request={() => api.DELETE("/api/plugins/{name}", { params })}
          done="The plugin is removed."
          onClose={() => setRemoving(false)}
        >
          What it has saved and its alert rules go with it. Its folder and its events stay.
        </Confirm>
      )}
    </Card>
  );
}

function AddDialog({ onClose }: { onClose: () => void }) {
  const [body, setBody] = useState({ path: "", fromStart: false });
  const add = useAction(() => api.POST("/api/plugins", { body }), { showsError: true, onSuccess: onClose });
  const footer = (
    <Button type="submit" variant="primary" busy={add.isPending}>
      Add and start
    </Button>
  );
  return (
    <Dialog title="Add a plugin" onClose={onClose} onSubmit={() => add.mutate()} footer={footer}>
      <Field
        label="Folder"
        hint="Its whole path on the server, with a plugin.toml in it. It will see what the log holds."
      >
        <Input
          required
          className="font-mono"
          spellCheck={false}
          value={body.path}
          onChange={({ target }) => setBody({ ...body, path: target.value })}
        />
      </Field>
      <Checkbox
        label="Send it past events too"
        checked={body.fromStart}
        onChange={({ target }) => setBody({ ...body, fromStart: target.checked })}
      />
      <InlineError error={add.error} />
    </Dialog>
  );
}
