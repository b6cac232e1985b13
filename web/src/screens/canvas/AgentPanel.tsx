// One agent, beside the canvas: what it does and has done, and the means to direct it.

import { CircleAlert, X } from "lucide-react";
import { useEffect } from "react";
import type { InferOutput } from "valibot";
import { api, body } from "@/api/client";
import { may } from "@/api/me";
import { useAction, useAll } from "@/api/queries";
import type { Agent } from "@/api/types";
import { Chat } from "@/chat/Chat";
import { ActivityFeed } from "@/feed/ActivityFeed";
import { sentenceCase } from "@/lib/format";
import { useOpenTask } from "@/lib/url";
import { NATIVE } from "@/setup/runtimes";
import { Button } from "@/ui/Button";
import { Cost, Duration } from "@/ui/Figures";
import { AgentLink, RunLink, TaskLink, TeamLink } from "@/ui/Links";
import { MessageBox } from "@/ui/MessageBox";
import { Facts } from "@/ui/Page";
import { Notice } from "@/ui/States";
import { AGENT_STATE, StatusBadge } from "@/ui/Status";
import { Tabs } from "@/ui/Tabs";
import { toastError } from "@/ui/Toast";
import { RunControls, SteerBox } from "@/work/RunControls";
import { type Card, isBusy } from "./AgentCard";
import { FilesTab, OutputTab, ToolsTab } from "./PanelTabs";
import type { canvasSearch } from "./search";

type Tab = NonNullable<InferOutput<typeof canvasSearch>["tab"]>;

const TABS = (["events", "output", "tools", "files", "chat"] as const).map((value) => ({
  value,
  label: sentenceCase(value),
}));

type Props = { card: Card; tab?: Tab; onTab: (tab: Tab) => void; onClose: () => void };

/** The names of what it has been granted: itself, through its team, or with everyone. */
function useGranted({ id, teamId }: Agent) {
  const grants = useAll("/api/grants", {}, (page) => page.grants, { enabled: may("owner of all") }).data;
  const held = grants?.filter((grant) =>
    grant.agentId ? grant.agentId === id : !grant.teamId || grant.teamId === teamId,
  );
  return (kind: "skill" | "connector") =>
    [...new Set(held?.filter((grant) => grant.kind === kind).map(({ name }) => name))].sort().join(", ");
}

export function AgentPanel({ card, tab: chosen, onTab, onClose }: Props) {
  const { agent, run } = card;
  const isCoordinator = agent.role === "coordinator";
  const tab = chosen ?? (isCoordinator ? "chat" : "events");
  const active = isBusy(card) ? run : undefined;
  const { runtime } = active ?? agent;
  const granted = useGranted(agent);
  const trouble = card.state === "failed" ? run?.error?.message : card.state === "needs_you" && run?.waitNote;

  useEffect(() => {
    const close = ({ key, defaultPrevented, target }: KeyboardEvent) => {
      const isWriting =
        target instanceof HTMLElement && target.matches(":is(input, textarea):not(:placeholder-shown)");
      if (key === "Escape" && !defaultPrevented && !isWriting) onClose();
    };
    addEventListener("keydown", close);
    return () => removeEventListener("keydown", close);
  }, [onClose]);

  return (
    <aside
      aria-label={agent.name}
      className="flex min-w-0 flex-1 flex-col bg-surface lg:w-110 lg:flex-none lg:border-l"
    >
      <div className="flex min-h-11 shrink-0 items-center gap-2 py-1.5 pr-2 pl-4">
        <h2 className="flex min-w-0 font-semibold text-md">
          <AgentLink id={agent.id} name={agent.name} avatar />
        </h2>
        <StatusBadge look={AGENT_STATE[card.state]} />
        <span className="flex-1" />
        <Button variant="ghost" size="icon" icon={X} aria-label="Close the panel" onClick={onClose} />
      </div>
      <div className="flex shrink-0 flex-col gap-2.5 px-4 pb-1 text-sm">
        <Facts
          facts={{
            Role: isCoordinator ? (
              "Passes your request to the team that fits"
            ) : (
              <>
                {sentenceCase(agent.role)}
                {agent.teamId && (
                  <>
                    {" "}
                    in <TeamLink id={agent.teamId} />
                  </>
                )}
              </>
            ),
            [active ? "Task" : "Last task"]: run?.taskId && (
              <TaskLink id={run.taskId} className="line-clamp-2 text-accent">
                {card.taskTitle}
              </TaskLink>
            ),
            [active ? "Run" : "Last run"]: run && (
              <RunLink id={run.id}>
                <Duration from={run.startedAt ?? run.createdAt} to={run.endedAt} /> · <Cost spend={run} /> ·{" "}
                {run.model.split("/").at(-1)}
              </RunLink>
            ),
            Runtime: runtime !== NATIVE && runtime,
            Skills: agent.role !== "critic" && granted("skill"),
            Connectors: agent.role !== "critic" && granted("connector"),
            "Spent in all": <Cost spend={agent} />,
          }}
        />
        {trouble && (
          <Notice tone={AGENT_STATE[card.state].tone} icon={CircleAlert}>
            <span className="line-clamp-6 whitespace-pre-wrap">{trouble}</span>
          </Notice>
        )}
        {active && <RunControls run={active} />}
      </div>
      <Tabs label="About this agent" tabs={TABS} value={tab} onChange={onTab}>
        {tab === "events" && <ActivityFeed scope={{ agentId: agent.id }} urlPrefix="panel." />}
        {tab === "output" && <OutputTab agentId={agent.id} runId={active?.id} />}
        {tab === "tools" && <ToolsTab agentId={agent.id} runId={active?.id} />}
        {tab === "files" && <FilesTab run={run} />}
        {tab === "chat" && <Chat room={{ kind: "agent", id: agent.id }} />}
      </Tabs>
      {tab !== "chat" && (
        <div className="shrink-0 border-t p-3">
          {active && <SteerBox run={active} />}
          {!active && !isCoordinator && <GiveTask agent={agent} />}
          {!active && isCoordinator && (
            <Button needs="operator" onClick={() => onTab("chat")}>
              Send a request
            </Button>
          )}
        </div>
      )}
    </aside>
  );
}

const MOST_TITLE_CHARACTERS = 100;

function GiveTask({ agent }: { agent: Agent }) {
  const openTask = useOpenTask();
  const give = useAction(async (text: string) => {
    const title = [...(text.split("\n")[0] ?? "")].slice(0, MOST_TITLE_CHARACTERS).join("");
    const description = title === text ? undefined : text;
    const { task } = await body(
      api.POST("/api/board", { body: { title, description, teamId: agent.teamId } }),
    );
    const params = { path: { id: task.id } };
    // The task now exists, so sending the text again would make a second one.
    await api.POST("/api/board/{id}/run", { params, body: { agentId: agent.id } }).catch((error) => {
      toastError(error);
      openTask(task.id);
    });
    return {};
  });
  return <MessageBox label={`Give ${agent.name} a task`} onSend={give.mutateAsync} />;
}
