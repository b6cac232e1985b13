// The sessions that were started outside Tugline, under the projects that they worked in.

import { Link } from "@tanstack/react-router";
import { ChevronRight, History } from "lucide-react";
import { usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { plural } from "@/lib/format";
import { useUrlState } from "@/lib/url";
import { useSetWatching, useWatch } from "@/setup/watch";
import { Button, buttonClass } from "@/ui/Button";
import { Cost, Time } from "@/ui/Figures";
import { More } from "@/ui/More";
import { PageBody } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { Table } from "@/ui/Table";
import { observabilitySearch } from "./search";
import { traceColumns, traceRows } from "./Traces";

/** Stand in the URL for the sessions that name no folder, and for every project being closed. */
const [NO_FOLDER, NONE_OPEN] = ["other", "none"];
const COLUMNS = traceColumns("Session");

export function Sessions() {
  const [{ project: chosen }, setSearch] = useUrlState(observabilitySearch);
  const query = usePages("/api/obs/projects", { query: { limit: 50 } }, (page) => page.projects);
  return (
    <QueryState query={query} empty={<NoSessions />}>
      {(projects) => (
        <PageBody wide>
          <div className="flex flex-col gap-2">
            {projects.map((project, place) => {
              const name = project.path || NO_FOLDER;
              const isOpen = chosen ? chosen === name : place === 0;
              return (
                <section key={name} className="flex flex-col gap-1">
                  <ProjectHeading
                    project={project}
                    isOpen={isOpen}
                    onToggle={() => setSearch({ project: isOpen ? NONE_OPEN : name })}
                  />
                  {isOpen && <SessionsOf path={project.path} />}
                </section>
              );
            })}
            <More query={query} />
          </div>
        </PageBody>
      )}
    </QueryState>
  );
}

function ProjectHeading(props: { project: Schemas["Project"]; isOpen: boolean; onToggle: () => void }) {
  const { path, sessions, lastAt } = props.project;
  return (
    <h2>
      <button
        type="button"
        aria-expanded={props.isOpen}
        onClick={props.onToggle}
        className="flex w-full items-center gap-2 rounded-lg px-2 py-2 text-left hover:bg-hover"
      >
        <ChevronRight className={props.isOpen ? "rotate-90 text-ink-faint" : "text-ink-faint"} />
        <span className="min-w-0 flex-1">
          <span className="block truncate font-semibold">
            {path ? path.split(/[/\\]/).findLast(Boolean) || path : "No project"}
          </span>
          <span className="block truncate text-ink-faint text-sm">
            {path || "Chat channels, cron jobs and ledgers"}
          </span>
        </span>
        <span className="shrink-0 text-right">
          <span className="block font-medium">
            <Cost spend={props.project} />
          </span>
          <span className="block text-ink-faint text-sm">
            {plural(sessions, "session")} · <Time at={lastAt} />
          </span>
        </span>
      </button>
    </h2>
  );
}

function SessionsOf({ path }: { path: string }) {
  const query = usePages("/api/obs/traces", { query: { project: path, limit: 25 } }, traceRows);
  return (
    <QueryState query={query}>
      {(sessions) => (
        <div className="flex flex-col gap-3 pb-3">
          <Table label={`Sessions in ${path || "no project"}`} columns={COLUMNS} rows={sessions} />
          <More query={query} />
        </div>
      )}
    </QueryState>
  );
}

function NoSessions() {
  const [watch, setWatching] = [useWatch().data, useSetWatching()];
  const action = (
    <>
      {watch?.watching === false && (
        <Button variant="primary" busy={setWatching.isPending} onClick={() => setWatching.mutate(true)}>
          Import and watch
        </Button>
      )}
      <Link to="/settings" search={{ tab: "data", data: "import" }} className={buttonClass({})}>
        Import a folder or a file
      </Link>
    </>
  );
  return (
    <Empty icon={History} title="No sessions yet" action={action}>
      {watch?.watching
        ? "Start Claude Code or Codex on this machine, and its session shows here."
        : "Tugline can show what your Claude Code and Codex sessions did and cost. It only reads their files."}
    </Empty>
  );
}
