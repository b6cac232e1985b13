// One launch as it flows: each stage's state, what passed along each line, and the means to step in.

import { Link, useParams } from "@tanstack/react-router";
import { CircleSlash, Pencil, Play, RotateCcw, SkipForward } from "lucide-react";
import { api } from "@/api/client";
import { useAction, useGet } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { Legend } from "@/graph/Line";
import { useOpenTask, useUrlState } from "@/lib/url";
import { Button, buttonClass } from "@/ui/Button";
import { Cost, Duration } from "@/ui/Figures";
import { AgentLink, RunLink, TaskLink } from "@/ui/Links";
import { Markdown } from "@/ui/Markdown";
import { Facts, Page, PageHeader, Section } from "@/ui/Page";
import { Notice, QueryState } from "@/ui/States";
import {
  AGENT_STATE,
  APPROVAL_STATUS,
  type Look,
  RUN_STATUS,
  StatusBadge,
  TASK_STATUS,
  TaskBadge,
} from "@/ui/Status";
import { RunControls, SteerBox } from "@/work/RunControls";
import { WaitingAction } from "@/work/WaitingAction";
import { positionsOf } from "./draft";
import { Beside, back, Panel, StageCard } from "./parts";
import { RerunDialog } from "./RerunDialog";
import { StageGraph } from "./StageGraph";
import { launchSearch } from "./search";

type Launch = Schemas["Launch"];
type Step = Schemas["LaunchedStage"];

const STAGE_STATE: Record<Schemas["StageState"], Look> = {
  waiting: AGENT_STATE.waiting,
  working: AGENT_STATE.working,
  needs_you: AGENT_STATE.needs_you,
  done: TASK_STATUS.done,
  failed: RUN_STATUS.failed,
  stopped: RUN_STATUS.stopped,
  rejected: { ...APPROVAL_STATUS.denied, label: "Rejected" },
  skipped: { label: "Did not run", icon: CircleSlash, tone: "grey" },
};

const lookOf = ({ state, kept }: Step) =>
  kept ? { ...STAGE_STATE.done, label: "Kept" } : STAGE_STATE[state];

function lineState(step?: Step, need?: Step): Schemas["LinkState"] {
  if (!step || !need) return "idle";
  if (step.bypassed.includes(need.stage.id)) return "bypassed";
  if (need.state === "done") return step.state === "working" ? "active" : "completed";
  return ["failed", "stopped", "rejected"].includes(need.state) ? "blocked" : "idle";
}

function gist({ state, stage, task, run }: Step) {
  if (state === "failed") return run?.error?.message ?? "";
  if (state === "needs_you" && run) return task.waitingOn?.reason ?? "";
  return (
    (state === "done" && task.report?.replace(/`|\*\*|^#+ /gm, "")) || (task.description ?? stage.prompt)
  );
}

export function LaunchPage() {
  const { missionId: id } = useParams({ from: "/pipelines/launches/$missionId" });
  const launch = useGet("/api/launches/{id}", { path: { id } });
  return (
    <Page>
      <QueryState query={launch}>{(launch) => <Watch launch={launch} />}</QueryState>
    </Page>
  );
}

function Watch({ launch }: { launch: Launch }) {
  const [search, setSearch] = useUrlState(launchSearch);
  const { task, pipelineId, warnings } = launch;
  const steps = new Map(launch.stages.map((step) => [step.stage.id, step]));
  const open = steps.get(search.stage ?? "");
  const onOpen = (stage: string | undefined) => setSearch({ stage }, { replace: true });
  const stages = launch.stages.map((step) => ({
    ...step.stage,
    key: step.stage.id,
    name: step.stage.id,
    needs: step.stage.needs ?? [],
    card: (
      <StageCard
        stage={step.stage}
        agentName={step.run?.agentName}
        text={gist(step)}
        look={lookOf(step)}
        isOpen={step === open}
      >
        {step.run?.startedAt && <Cost spend={step.task} />}
      </StageCard>
    ),
  }));
  const actions = (
    <>
      {task.activeRunId && <MissionControls runId={task.activeRunId} />}
      {pipelineId && (
        <Link to="/pipelines/$pipelineId" params={{ pipelineId }} className={buttonClass({ size: "sm" })}>
          <Pencil />
          Edit pipeline
        </Link>
      )}
    </>
  );
  return (
    <>
      <PageHeader title={task.title} before={back} actions={actions}>
        <TaskBadge task={task} />
      </PageHeader>
      {warnings.length > 0 && (
        <div className="max-h-32 shrink-0 overflow-y-auto border-b px-4 py-2">
          <Notice tone="amber" icon={SkipForward}>
            {warnings.join(" ")}
          </Notice>
        </div>
      )}
      <Beside>
        <div className="flex min-h-0 min-w-0 flex-1 flex-col max-lg:min-h-72">
          <StageGraph
            stages={stages}
            positions={positionsOf(stages)}
            openKey={open?.stage.id}
            onOpen={onOpen}
            stateOf={(key, need) => lineState(steps.get(key), steps.get(need))}
          />
          <Legend statesOnly />
        </div>
        {open ? (
          <StagePanel
            key={open.task.id}
            step={open}
            onRerun={() => setSearch({ dialog: "rerun" })}
            onClose={() => onOpen(undefined)}
          />
        ) : (
          <MissionPanel launch={launch} />
        )}
      </Beside>
      {open && search.dialog === "rerun" && (
        <RerunDialog
          launch={launch}
          stageId={open.stage.id}
          onClose={() => setSearch({ dialog: undefined })}
        />
      )}
    </>
  );
}

function MissionControls({ runId: id }: { runId: string }) {
  const run = useGet("/api/runs/{id}", { path: { id } }).data?.run;
  return run && <RunControls run={run} />;
}

function MissionPanel({ launch: { task, stages, warnings } }: { launch: Launch }) {
  const openTask = useOpenTask();
  const goOn = useAction(() =>
    api.POST("/api/board/{id}/run", { params: { path: { id: task.id } }, body: {} }),
  );
  const report = task.report?.replace(warnings.join("\n"), "").trim();
  return (
    <Panel title="Mission">
      {task.status === "todo" && !task.activeRunId ? (
        <Button needs="operator" icon={Play} busy={goOn.isPending} onClick={() => goOn.mutate()}>
          Go on from where it stopped
        </Button>
      ) : (
        task.waitingOn?.kind !== "subtasks" && <WaitingAction task={task} />
      )}
      {stages
        .filter(({ state }) => state === "needs_you")
        .map((step) => (
          <Section key={step.task.id} title={step.stage.id}>
            <WaitingAction task={step.task} />
          </Section>
        ))}
      <Facts
        facts={{
          Stages: `${stages.filter(({ state }) => state === "done").length} of ${stages.length} done`,
          Cost: <Cost spend={task} />,
          Verdict: task.verdict?.summary,
        }}
      />
      <Button
        variant={task.branchRef && !task.landing ? "primary" : "secondary"}
        onClick={() => openTask(task.id)}
      >
        {task.branchRef && !task.landing ? "Review and merge" : "Open the mission"}
      </Button>
      {report && (
        <Section title="Report">
          <Markdown text={report} />
        </Section>
      )}
    </Panel>
  );
}

function StagePanel({ step, onRerun, onClose }: { step: Step; onRerun: () => void; onClose: () => void }) {
  const { stage, state, task, run, bypassed } = step;
  return (
    <Panel title={stage.id} badge={<StatusBadge look={lookOf(step)} />} onClose={onClose}>
      {state !== "working" && state !== "waiting" && <WaitingAction task={task} />}
      {state === "failed" && !task.waitingOn && (
        <Notice tone="red" icon={STAGE_STATE.failed.icon}>
          {run?.error?.message}
        </Notice>
      )}
      <Facts
        facts={{
          Agent: run && <AgentLink id={run.agentId} name={run.agentName} avatar />,
          Run: run?.startedAt && (
            <>
              <RunLink id={run.id} className="link">
                {run.runtime}
              </RunLink>{" "}
              · <Duration from={run.startedAt} to={run.endedAt} /> · <Cost spend={task} />
            </>
          ),
          Task: (
            <TaskLink id={task.id} className="text-accent">
              Its diff and activity
            </TaskLink>
          ),
          Verdict: task.verdict?.summary,
          "Started without": bypassed.join(", "),
        }}
      />
      <div className="flex flex-wrap gap-2">
        {run && <RunControls run={run} />}
        <Button needs="operator" size="sm" icon={RotateCcw} onClick={onRerun}>
          Rerun from here
        </Button>
      </div>
      {run && state === "working" && <SteerBox run={run} />}
      {task.report && (
        <Section title={stage.approval ? "Your note" : "Report"}>
          <Markdown text={task.report} />
        </Section>
      )}
      {!stage.approval && (
        <Section title="Prompt">
          <p className="whitespace-pre-wrap text-ink-soft wrap-anywhere">{task.description}</p>
        </Section>
      )}
    </Panel>
  );
}
