// Draws a pipeline. Nothing is stored until it is saved or launched.

import { useBlocker, useNavigate, useParams } from "@tanstack/react-router";
import { Download, Hand, Play, Plus, Trash2, Workflow } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useAgents, useTeams } from "@/api/directory";
import { useAction, useGet } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { save as offer } from "@/lib/save";
import { useUrlState } from "@/lib/url";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Confirm } from "@/ui/Confirm";
import { ActionMenu, MenuItem } from "@/ui/Menu";
import { Page, PageHeader, Toolbar } from "@/ui/Page";
import { InlineError, QueryState } from "@/ui/States";
import {
  type Draft,
  type DraftStage,
  mayNeed,
  newStage,
  positionsOf,
  toDefinition,
  toDraft,
  withNeed,
  without,
} from "./draft";
import { PipelineForm, StageForm } from "./Forms";
import { LaunchDialog } from "./LaunchDialog";
import { Beside, back, StageCard } from "./parts";
import { StageGraph } from "./StageGraph";
import { editorSearch, NEW } from "./search";

export function EditorPage() {
  const { pipelineId: id } = useParams({ from: "/pipelines/$pipelineId" });
  const [search] = useUrlState(editorSearch);
  const stored = useGet("/api/pipelines/{id}", { path: { id } }, { enabled: id !== NEW });
  const teams = useTeams();
  const blank = (teamId?: string): Draft => ({ name: "New pipeline", teamId, stages: [newStage([], false)] });
  return (
    <Page>
      {id === NEW ? (
        <QueryState query={teams}>
          {(all) => <Editor start={() => blank(search.team ?? all[0]?.id)} />}
        </QueryState>
      ) : (
        <QueryState query={stored}>
          {({ pipeline }) => <Editor stored={pipeline} start={() => toDraft(pipeline)} />}
        </QueryState>
      )}
    </Page>
  );
}

function Editor({ stored, start }: { stored?: Schemas["Pipeline"]; start: () => Draft }) {
  const navigate = useNavigate();
  const [{ dialog }, setSearch] = useUrlState(editorSearch);
  const agents = useAgents().data;
  const [edited, setEdited] = useState<Draft>();
  const [first] = useState(start);
  const [saved, setSaved] = useState({ draft: first, over: stored?.updatedAt });
  // What somebody else has stored takes over, unless there are edits here to lose.
  if (stored && !edited && stored.updatedAt > (saved.over ?? 0))
    setSaved({ draft: toDraft(stored), over: stored.updatedAt });
  const draft = edited ?? saved.draft;
  const [openKey, setOpenKey] = useState<string>();
  const [tidyings, setTidyings] = useState(0);
  const { stages } = draft;
  const positions = positionsOf(stages);
  const open = stages.find(({ key }) => key === openKey);
  const path = { id: stored?.id ?? NEW };

  useBlocker({
    disabled: !edited,
    shouldBlockFn: ({ current, next }) =>
      current.pathname !== next.pathname && !confirm("Leave without saving your changes?"),
  });
  const save = useAction(
    ({ sent }: { sent: Draft; thenLaunch?: boolean }) =>
      stored
        ? api.PUT("/api/pipelines/{id}", { params: { path }, body: toDefinition(sent) })
        : api.POST("/api/pipelines", { body: toDefinition(sent) }),
    {
      showsError: true,
      onSuccess: ({ pipeline }, { sent, thenLaunch }) => {
        setSaved({ draft: sent, over: pipeline.updatedAt });
        setEdited((now) => (now === sent ? undefined : now));
        const search = { dialog: thenLaunch ? ("launch" as const) : undefined };
        const params = { pipelineId: pipeline.id };
        return navigate({ to: "/pipelines/$pipelineId", params, search, replace: true, ignoreBlocker: true });
      },
    },
  );
  const download = useAction(() => api.GET("/api/pipelines/{id}/file", { params: { path } }), {
    onSuccess: ({ text }) => offer(new Blob([text], { type: "application/toml" }), `${draft.name}.toml`),
  });

  const change = (changes: Partial<Draft>) => setEdited({ ...draft, ...changes });
  const setStages = (stages: DraftStage[]) => change({ stages });
  const add = (approval: boolean, after?: DraftStage) => {
    const stage = newStage(stages, approval, after);
    setStages([...stages, stage]);
    setOpenKey(stage.key);
  };
  const onNeed = (key: string, need: string, isNeeded: boolean) =>
    setStages(withNeed(stages, key, need, isNeeded));
  const isUnsaved = Boolean(edited || !stored);
  const closeDialog = () => setSearch({ dialog: undefined }, { replace: true });

  const actions = (
    <>
      {stored && (
        <ActionMenu label="More">
          <MenuItem icon={Download} disabled={isUnsaved} onSelect={() => download.mutate()}>
            Download as TOML
          </MenuItem>
          <MenuItem needs="operator" icon={Trash2} danger onSelect={() => setSearch({ dialog: "delete" })}>
            Delete
          </MenuItem>
        </ActionMenu>
      )}
      <Button
        needs="operator"
        disabled={!isUnsaved}
        busy={save.isPending}
        onClick={() => save.mutate({ sent: draft })}
      >
        Save
      </Button>
      <Button
        needs="operator"
        variant="primary"
        icon={Play}
        disabled={save.isPending}
        onClick={() =>
          isUnsaved ? save.mutate({ sent: draft, thenLaunch: true }) : setSearch({ dialog: "launch" })
        }
      >
        Launch
      </Button>
    </>
  );
  return (
    <>
      <PageHeader title={draft.name || "Pipeline"} before={back} actions={actions}>
        {isUnsaved && <Badge tone="amber">Not saved</Badge>}
      </PageHeader>
      <Toolbar>
        <Button needs="operator" size="sm" icon={Plus} onClick={() => add(false)}>
          Add stage
        </Button>
        <Button needs="operator" size="sm" icon={Hand} onClick={() => add(true, open)}>
          Add approval
        </Button>
        <Button
          size="sm"
          variant="ghost"
          icon={Workflow}
          disabled={!stages.some(({ position }) => position)}
          onClick={() => {
            setStages(stages.map((stage) => ({ ...stage, position: null })));
            setTidyings(tidyings + 1);
          }}
        >
          Tidy up
        </Button>
      </Toolbar>
      {save.error && save.variables?.sent === draft && (
        <div className="border-b px-4 py-2">
          <InlineError error={save.error} />
        </div>
      )}
      <Beside>
        <StageGraph
          stages={stages.map((stage) => ({
            ...stage,
            name: stage.id,
            card: (
              <StageCard
                stage={stage}
                agentName={agents?.find(({ id }) => id === stage.agentId)?.name}
                text={stage.prompt || "No prompt yet"}
                isOpen={stage === open}
              />
            ),
          }))}
          positions={positions}
          openKey={openKey}
          onOpen={setOpenKey}
          viewKey={`${tidyings} ${stages.length}`}
          editing={{
            onNeed,
            mayNeed: (key, need) => mayNeed(stages, key, need),
            onMove: (moved) =>
              setStages(
                stages.map((stage) => ({ ...stage, position: moved[stage.key] ?? positions[stage.key] })),
              ),
          }}
        />
        {open ? (
          <StageForm
            key={open.key}
            stage={open}
            draft={draft}
            onChange={(changes) =>
              setStages(stages.map((stage) => (stage === open ? { ...stage, ...changes } : stage)))
            }
            onNeed={(need, isNeeded) => onNeed(open.key, need, isNeeded)}
            onAddAfter={() => add(false, open)}
            onRemove={() => setStages(without(stages, open.key))}
            onClose={() => setOpenKey(undefined)}
          />
        ) : (
          <PipelineForm draft={draft} onChange={change} />
        )}
      </Beside>
      {stored && dialog === "launch" && (
        <LaunchDialog id={stored.id} definition={toDefinition(saved.draft)} onClose={closeDialog} />
      )}
      {dialog === "delete" && (
        <Confirm
          title={`Delete ${draft.name}?`}
          verb="Delete"
          done="Deleted."
          request={async () => {
            const reply = await api.DELETE("/api/pipelines/{id}", { params: { path } });
            await navigate({ to: "/pipelines", ignoreBlocker: true });
            return reply;
          }}
          onClose={closeDialog}
        >
          Its launches, with their tasks and branches, stay.
        </Confirm>
      )}
    </>
  );
}
