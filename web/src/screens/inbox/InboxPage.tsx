// Everything that stays put until a person acts, each with its action.

import { Link } from "@tanstack/react-router";
import { ChevronDown, ChevronRight, Inbox } from "lucide-react";
import { useGet } from "@/api/queries";
import type { Task } from "@/api/types";
import { ApprovalCard } from "@/approvals/ApprovalCard";
import { useUrlState } from "@/lib/url";
import { buttonClass } from "@/ui/Button";
import { Cost, Time } from "@/ui/Figures";
import { AgentLink, RunLink, TaskLink, TeamLink } from "@/ui/Links";
import { Card, Page, PageBody, PageHeader } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { VerdictBadge } from "@/ui/Status";
import { Outcome } from "@/work/Outcome";
import { TaskDiff } from "@/work/TaskDiff";
import { NotReviewedNotice } from "@/work/Verdict";
import { ALERTS, InboxAlerts, useOtherAlerts } from "./InboxAlerts";
import { APPROVALS, type Item, KINDS } from "./kinds";
import { InboxSection, SectionLinks } from "./Sections";
import { inboxSearch } from "./search";
import { useDigest } from "./useDigest";
import { WhileAway } from "./WhileAway";

const calm = (
  <Empty
    icon={Inbox}
    title="Nothing needs you"
    action={
      <Link to="/board" className={buttonClass()}>
        Open the board
      </Link>
    }
  >
    When an agent has a question, gets stuck or finishes work to merge, it shows here.
  </Empty>
);

export function InboxPage() {
  const inbox = useGet("/api/inbox", {});
  const away = useDigest();
  const alerts = useOtherAlerts(inbox.data?.items);
  const isCalm = alerts.length === 0;
  const groups = groupsOf(inbox.data?.items);
  return (
    <Page>
      <PageHeader title="Inbox" />
      <SectionLinks sections={isCalm ? groups : [...groups, { ...ALERTS, count: alerts.length }]} />
      <QueryState
        query={{ ...inbox, data: inbox.data?.items }}
        empty={isCalm && !away.digest && !away.error && calm}
      >
        {(items) => (
          <PageBody>
            <WhileAway {...away} inbox={items} />
            {items.length === 0 && isCalm && calm}
            {groups.map(({ rows, ...heading }) => (
              <InboxSection key={heading.id} {...heading}>
                <Card className="divide-y">
                  {rows.map((item) => (
                    <Row key={item.id} item={item} />
                  ))}
                </Card>
              </InboxSection>
            ))}
            <InboxAlerts alerts={alerts} />
          </PageBody>
        )}
      </QueryState>
    </Page>
  );
}

/** Approvals go oldest first, so that a new one does not slide under a finger that is about to allow another. */
function inOrder(items: Item[], kind: Item["kind"]) {
  const ofKind = items.filter((item) => item.kind === kind);
  return kind === "approval" ? ofKind.toReversed() : ofKind;
}

function groupsOf(items: Item[] = []) {
  return [...new Set(items.map((item) => item.kind))].map((kind) => {
    const { heading, icon, tone } = kind === "approval" ? APPROVALS : KINDS[kind];
    const rows = inOrder(items, kind);
    return { id: kind, heading, icon, tone, count: rows.length, rows };
  });
}

function Row({ item }: { item: Item }) {
  const { task, run } = item;
  if (item.kind === "approval") return item.approval && <ApprovalCard approval={item.approval} />;
  const { says, actions, hasWork } = KINDS[item.kind];
  const agentId = run?.agentId ?? task?.assigneeAgentId;
  const teamId = run?.teamId ?? task?.teamId;
  const spend = task ?? run;
  return (
    <article className="flex flex-col gap-2.5 p-3.5">
      <div>
        <h3 className="font-medium text-md wrap-anywhere">
          {task && <TaskLink id={task.id}>{task.title}</TaskLink>}
          {!task && run && <RunLink id={run.id}>A chat with {run.agentName}</RunLink>}
        </h3>
        <div className="mt-1 flex flex-wrap items-center gap-x-3 gap-y-1 text-ink-faint text-sm">
          {agentId && <AgentLink id={agentId} name={run?.agentName ?? task?.assigneeName} avatar />}
          {teamId && <TeamLink id={teamId} />}
          {spend && spend.costUsd > 0 && <Cost spend={spend} />}
          {spend && <Time at={task?.updatedAt ?? spend.createdAt} />}
          {task?.verification && <VerdictBadge status={task.verification} />}
        </div>
      </div>
      <div className="text-ink-soft wrap-anywhere">{says(item)}</div>
      {task && <NotReviewedNotice task={task} />}
      {hasWork && task && <Work id={item.id} task={task} />}
      <div className="flex flex-wrap gap-2 max-md:[&>form]:w-full max-md:[&>button]:min-h-10 max-md:[&>form_:is(button,input)]:min-h-10 max-md:[&>form>button]:grow max-md:[&>button]:grow max-md:[&>button]:basis-2/5">
        {actions(item)}
      </div>
    </article>
  );
}

function Work({ id, task }: { id: string; task: Task }) {
  const [search, setSearch] = useUrlState(inboxSearch);
  const isOpen = search.open === id;
  const detail = useGet("/api/board/{id}", { path: { id: task.id } }, { enabled: isOpen });
  // With no repository and no verdict there is nothing to unfold.
  if (!task.repoPath && !task.verification) return null;
  // Nor is there for a pipeline's approval, on which nobody works.
  if (task.status === "in_review" && task.parentTaskId && !task.assigneeAgentId) return null;
  const Chevron = isOpen ? ChevronDown : ChevronRight;
  return (
    <>
      <button
        type="button"
        aria-expanded={isOpen}
        className="-my-1 -ml-1 flex w-fit items-center gap-1 rounded-md py-1 pr-1 text-accent pointer-coarse:py-2"
        onClick={() => setSearch({ open: isOpen ? undefined : id }, { replace: true })}
      >
        <Chevron />
        {task.repoPath ? "Read the report and the diff" : "Read the report"}
      </button>
      {isOpen && (
        <div className="flex flex-col gap-4">
          <QueryState query={detail}>{(detail) => <Outcome detail={detail} />}</QueryState>
          {task.repoPath && <TaskDiff task={detail.data?.task ?? task} />}
        </div>
      )}
    </>
  );
}
