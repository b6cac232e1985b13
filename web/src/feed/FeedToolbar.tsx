// The feed's filters. Where there is little room, all but the search wait behind a button.

import clsx from "clsx";
import { ChevronDown, ListFilter } from "lucide-react";
import { useState } from "react";
import type { InferOutput } from "valibot";
import { useAgents, useTeams } from "@/api/directory";
import { sentenceCase } from "@/lib/format";
import { Button } from "@/ui/Button";
import { DayInput } from "@/ui/DayInput";
import { SearchInput, Select } from "@/ui/Form";
import { Menu, MenuCheck } from "@/ui/Menu";
import { NamedOptions } from "@/ui/Options";
import { Toolbar } from "@/ui/Page";
import { RecentOptions } from "@/work/RecentOptions";
import { chosenGroups, type FeedScope, type feedSearch, GROUPS } from "./filters";

type Filters = InferOutput<typeof feedSearch>;
type Props = {
  scope: FeedScope;
  filters: Filters;
  tools: string[];
  onChange: (changes: Filters, options?: { replace: boolean }) => void;
};

export const NO_FILTERS: Filters = {
  kind: undefined,
  team: undefined,
  agent: undefined,
  tool: undefined,
  since: undefined,
  until: undefined,
  q: undefined,
};

export function FeedToolbar({ scope, filters, tools, onChange }: Props) {
  const groups = chosenGroups(filters.kind);
  const count = [
    groups.length,
    filters.team,
    filters.agent,
    filters.tool,
    filters.since,
    filters.until,
  ].filter(Boolean).length;
  const [isUnfolded, setUnfolded] = useState(false);
  const teams = useTeams().data ?? [];
  const teamId = scope.teamId ?? filters.team;
  const agents = useAgents().data?.filter((agent) => !teamId || agent.teamId === teamId) ?? [];
  const isWholeLog = !Object.values(scope).some(Boolean);
  const kindsLabel = groups.length > 2 ? `${groups.length} kinds` : groups.map(sentenceCase).join(", ");
  return (
    <Toolbar>
      <SearchInput
        label="Search events"
        value={filters.q}
        onChange={(q) => onChange({ q }, { replace: true })}
        className="flex-1 @xl:max-w-64"
      />
      <Button
        size="sm"
        icon={ListFilter}
        className="@xl:hidden"
        aria-expanded={isUnfolded}
        onClick={() => setUnfolded(!isUnfolded)}
      >
        Filters{count > 0 && ` · ${count}`}
      </Button>
      <div
        className={clsx("flex basis-full flex-wrap gap-2 @xl:basis-auto", !isUnfolded && "@max-xl:hidden")}
      >
        <Menu
          align="start"
          trigger={
            <Button size="sm" className="pr-2 font-normal shadow-none">
              {kindsLabel || "All kinds"}
              <ChevronDown className="text-ink-faint" />
            </Button>
          }
        >
          {GROUPS.map((group) => (
            <MenuCheck
              key={group}
              checked={groups.includes(group)}
              onChange={(isOn) =>
                onChange({
                  kind: (isOn ? [...groups, group] : groups.filter((other) => other !== group)).join(","),
                })
              }
            >
              {sentenceCase(group)}
            </MenuCheck>
          ))}
        </Menu>
        {isWholeLog && (
          <Select
            size="sm"
            aria-label="Team"
            className="w-28"
            value={filters.team ?? ""}
            onChange={({ target }) => onChange({ team: target.value })}
          >
            <option value="">All teams</option>
            {filters.team && !teams.some((team) => team.id === filters.team) && (
              <option value={filters.team}>Another team</option>
            )}
            <NamedOptions rows={teams} />
          </Select>
        )}
        {!scope.agentId && !scope.runId && (
          <Select
            size="sm"
            aria-label="Agent"
            className="w-28"
            value={filters.agent ?? ""}
            onChange={({ target }) => onChange({ agent: target.value })}
          >
            <option value="">All agents</option>
            {filters.agent && !agents.some((agent) => agent.id === filters.agent) && (
              <option value={filters.agent}>Another agent</option>
            )}
            <NamedOptions rows={agents} />
          </Select>
        )}
        <Select
          size="sm"
          aria-label="Tool"
          className="w-26"
          value={filters.tool ?? ""}
          onChange={({ target }) => onChange({ tool: target.value })}
        >
          <option value="">All tools</option>
          {tools.map((tool) => (
            <option key={tool}>{tool}</option>
          ))}
        </Select>
        {isWholeLog && (
          <Select
            size="sm"
            aria-label="Time"
            className="w-30"
            value={filters.since ?? ""}
            onChange={({ target }) => onChange({ since: target.value as Filters["since"] })}
          >
            <RecentOptions />
          </Select>
        )}
        {isWholeLog && (
          <div className="flex items-center gap-2 text-ink-faint text-sm">
            <span aria-hidden>to</span>
            <DayInput
              label="Last day"
              value={filters.until ?? ""}
              onChange={(until) => onChange({ until }, { replace: true })}
            />
          </div>
        )}
        {(count > 0 || filters.q) && (
          <Button variant="ghost" size="sm" onClick={() => onChange(NO_FILTERS)}>
            Clear
          </Button>
        )}
      </div>
    </Toolbar>
  );
}
