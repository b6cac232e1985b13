// The calls that wait for an answer, and how the latest were settled.

import { Hand } from "lucide-react";
import { me, personLabel } from "@/api/me";
import { usePages } from "@/api/queries";
import { Approvals, Origin } from "@/approvals/ApprovalCard";
import { HeldCall, revealed } from "@/approvals/HeldCall";
import { type Approval, usePendingApprovals } from "@/approvals/pending";
import { Time } from "@/ui/Figures";
import { AgentLink } from "@/ui/Links";
import { More } from "@/ui/More";
import { Card, Section } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { APPROVAL_STATUS, StatusBadge } from "@/ui/Status";

export function ApprovalQueue() {
  const pending = usePendingApprovals();
  const settled = usePages("/api/tools/approvals", { query: { limit: 25 } }, (page) =>
    page.approvals.filter(({ status }) => status !== "pending"),
  );
  return (
    <>
      <Section
        title="Waiting for you"
        description="Each run is parked until you answer. An approval that expires is denied."
      >
        <QueryState
          query={pending}
          empty={
            <Empty icon={Hand} title="No pending approvals">
              A call that a rule or the preset holds shows here, in the Inbox and in its chat.
            </Empty>
          }
        >
          {() => <Approvals where={() => true} />}
        </QueryState>
      </Section>
      {(Boolean(settled.data?.length) || settled.hasNextPage || settled.error) && (
        <Section title="Recently settled">
          <QueryState query={settled}>
            {(approvals) => (
              <Card className="divide-y empty:hidden">
                {approvals.map((approval) => (
                  <Settled key={approval.id} approval={approval} />
                ))}
              </Card>
            )}
          </QueryState>
          <More query={settled} size="md" />
        </Section>
      )}
    </>
  );
}

function Settled({ approval }: { approval: Approval }) {
  const { status, argsSummary, answer, agentId, agentName, resolvedAt, resolvedBy } = approval;
  const isAnswered = status === "allowed" || status === "denied";
  return (
    <div className="flex flex-col gap-1.5 px-4 py-2.5">
      <details className="group">
        <summary className="flex cursor-pointer items-center gap-2 group-open:mb-2">
          <StatusBadge look={APPROVAL_STATUS[status]} />
          <code className="truncate font-mono text-sm">{revealed(argsSummary)}</code>
          <span className="ml-auto text-accent text-sm group-open:hidden">Show</span>
        </summary>
        <div className="flex flex-col gap-2">
          <HeldCall approval={approval} />
        </div>
      </details>
      {answer && <p className="text-ink-soft wrap-anywhere">“{answer}”</p>}
      <div className="flex flex-wrap items-center gap-x-3 gap-y-1.5 text-ink-faint text-sm">
        <AgentLink id={agentId} name={agentName} avatar />
        <Origin approval={approval} />
        {isAnswered && (resolvedBy || !me.get()?.isAlone) && <span>{personLabel(resolvedBy)} answered</span>}
        {resolvedAt && <Time at={resolvedAt} />}
      </div>
    </div>
  );
}
