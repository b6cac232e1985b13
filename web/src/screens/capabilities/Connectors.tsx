// The user's MCP servers: how each is doing, its tools, and who has it.

import { CircleAlert, Plug, Plus, Power, RotateCw, Settings2, Trash2 } from "lucide-react";
import { api } from "@/api/client";
import { useAction } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { plural } from "@/lib/format";
import { useUrlState } from "@/lib/url";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Confirm } from "@/ui/Confirm";
import { ActionMenu, MenuItem, MenuSeparator } from "@/ui/Menu";
import { Card, Section } from "@/ui/Page";
import { Prose } from "@/ui/Prose";
import { Empty, Notice, QueryState } from "@/ui/States";
import { AddConnectorDialog } from "./AddConnectorDialog";
import { EditConnectorDialog } from "./EditConnectorDialog";
import { type Connector, STATES, useConnectors } from "./grants";
import { Holders } from "./Holders";
import { capabilitiesSearch } from "./search";

export function Connectors() {
  const [search, setSearch] = useUrlState(capabilitiesSearch);
  const empty = (
    <Empty icon={Plug} title="No connectors">
      Add an MCP server to let agents use your issue tracker, database or other tools.
    </Empty>
  );
  return (
    <Section
      title="Connectors"
      description="MCP servers that Tugline keeps running. Each call passes the gate."
      actions={
        <Button variant="primary" icon={Plus} onClick={() => setSearch({ add: "connector" })}>
          Add connector
        </Button>
      }
    >
      <QueryState query={useConnectors()} empty={empty}>
        {(connectors) =>
          connectors.map((connector) => <ConnectorCard key={connector.name} connector={connector} />)
        }
      </QueryState>
      {search.add && <AddConnectorDialog onClose={() => setSearch({ add: undefined })} />}
    </Section>
  );
}

function ConnectorCard({ connector }: { connector: Connector }) {
  const { name, state, problem, tools } = connector;
  const [search, setSearch] = useUrlState(capabilitiesSearch);
  const params = { path: { name } };
  const change = useAction((body: Schemas["ConnectorChange"]) =>
    api.PATCH("/api/connectors/{name}", { params, body }),
  );
  const isOff = state === "off";
  return (
    <Card role="group" aria-label={name} className="divide-y">
      <div className="flex flex-col gap-2 py-3 pr-3 pl-4">
        <div className="flex items-start gap-3">
          <div className="min-w-0 flex-1">
            <div className="flex flex-wrap items-center gap-2">
              <h3 className="font-medium">{name}</h3>
              <Badge tone={STATES[state].tone}>{STATES[state].label}</Badge>
              {connector.sandbox === false && <Badge tone="amber">No sandbox</Badge>}
            </div>
            <p className="line-clamp-2 font-mono text-ink-faint text-sm wrap-anywhere">{connector.target}</p>
          </div>
          <ActionMenu label={`Manage ${name}`}>
            <MenuItem icon={Settings2} onSelect={() => setSearch({ edit: name })}>
              Secrets and settings
            </MenuItem>
            <MenuItem icon={RotateCw} disabled={isOff} onSelect={() => change.mutate({})}>
              Restart
            </MenuItem>
            <MenuItem icon={Power} onSelect={() => change.mutate({ enabled: isOff })}>
              {isOff ? "Turn on" : "Turn off"}
            </MenuItem>
            <MenuSeparator />
            <MenuItem icon={Trash2} danger onSelect={() => setSearch({ remove: name })}>
              Remove
            </MenuItem>
          </ActionMenu>
        </div>
        {problem && (
          <Notice tone="red" icon={CircleAlert}>
            <p>{problem.message}</p>
            <p className="text-ink-soft">
              <Prose text={problem.hint} /> Tugline keeps trying.
            </p>
          </Notice>
        )}
      </div>
      {tools.length > 0 && <Tools tools={tools} />}
      <Holders kind="connector" name={name} tools={tools} />
      {search.edit === name && (
        <EditConnectorDialog connector={connector} onClose={() => setSearch({ edit: undefined })} />
      )}
      {search.remove === name && (
        <Confirm
          title={`Remove ${name}?`}
          verb="Remove"
          request={() => api.DELETE("/api/connectors/{name}", { params })}
          done={`${name} is removed.`}
          onClose={() => setSearch({ remove: undefined })}
        >
          It is stopped, and its secrets and grants are deleted.
        </Confirm>
      )}
    </Card>
  );
}

function Tools({ tools }: Pick<Connector, "tools">) {
  return (
    <details className="px-4 py-2.5">
      <summary className="w-fit cursor-pointer rounded-sm text-ink-soft">
        {plural(tools.length, "tool")}
      </summary>
      <ul className="mt-2 flex flex-col gap-2 wrap-anywhere">
        {tools.map((tool) => (
          <li key={tool.name}>
            <div className="flex flex-wrap items-center gap-x-2 font-mono text-sm">
              {tool.name}
              <span className="text-ink-faint">{tool.callName}</span>
              <span className="font-sans">{tool.readOnly && <Badge>Read-only</Badge>}</span>
            </div>
            <p className="whitespace-pre-line text-ink-faint text-sm">{tool.description}</p>
          </li>
        ))}
      </ul>
    </details>
  );
}
