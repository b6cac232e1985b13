// The verdict on a task's work: the verify command's result, the critic's review, and what it found.

import type { Schemas, Task } from "@/api/types";
import { Badge } from "@/ui/Badge";
import { RunLink, TaskLink } from "@/ui/Links";
import { Output } from "@/ui/Output";
import { Card, Section } from "@/ui/Page";
import { Code, Prose } from "@/ui/Prose";
import { Notice } from "@/ui/States";
import { VERDICT, VerdictBadge } from "@/ui/Status";

const KINDS: Record<Schemas["FindingKind"], string> = {
  security: "Security",
  crash: "Crash",
  data_loss: "Data loss",
  wrong_algorithm: "Wrong algorithm",
  unmet_criteria: "Unmet criteria",
  missing_test: "Missing test",
  performance: "Performance",
  maintainability: "Maintainability",
  style: "Style",
  other: "Other",
};

const REASONS: Record<Schemas["ReviewReason"], string> = {
  flagged: "Flagged",
  delegated: "Delegated",
  large: "Large change",
  touches_tests: "Changes existing tests",
  sent_back: "Sent back before",
  unreviewed_subtask: "Has an unreviewed subtask",
  always: "Every change is reviewed",
};

const PASSES: Schemas["Verification"][] = ["passed", "completed_with_debt", "not_reviewed"];

export function Verdict({ task: { id, verdict, verifyCommand } }: { task: Task }) {
  if (!verdict) return null;
  const { status, summary, output, review, findings } = verdict;
  // Work gets as far as a review only if its command has passed.
  const hasPassed = Boolean(review) || PASSES.includes(status);
  const printed = output && (
    <Output
      tail
      text={output}
      heading={verifyCommand && `$ ${verifyCommand}`}
      failed={status === "failed" && !hasPassed}
    />
  );
  return (
    <Section title="Verdict" actions={<VerdictBadge status={status} />}>
      <p className="text-ink-soft wrap-anywhere">
        <Prose text={summary} />
      </p>
      {(review || findings.length > 0) && (
        <Card className="divide-y">
          {review && <Review review={review} />}
          {findings.length > 0 && (
            <ul aria-label="Findings" className="divide-y">
              {findings.map((finding) => (
                <Finding key={JSON.stringify(finding)} finding={finding} taskId={id} />
              ))}
            </ul>
          )}
        </Card>
      )}
      {output && hasPassed ? (
        <details>
          <summary className="w-fit cursor-pointer rounded-sm text-accent pointer-coarse:py-2">
            The verify command's output
          </summary>
          <div className="mt-2">{printed}</div>
        </details>
      ) : (
        printed
      )}
    </Section>
  );
}

function Review({ review: { runId, reasons, summary } }: { review: Schemas["Review"] }) {
  return (
    <div className="flex flex-col gap-1.5 px-3.5 py-2.5">
      <div className="flex flex-wrap items-center gap-1.5">
        <h3 className="mr-1 font-medium">Review</h3>
        {reasons.map((reason) => (
          <Badge key={reason}>{REASONS[reason]}</Badge>
        ))}
        {runId && <RunLink id={runId} className="ml-auto text-accent text-sm" />}
      </div>
      {summary && (
        <p className="whitespace-pre-line text-ink-soft wrap-anywhere">
          <Prose text={summary} />
        </p>
      )}
    </div>
  );
}

export function Finding({ finding, taskId }: { finding: Schemas["Finding"]; taskId: string }) {
  const { kind, blocks, problem, path, line } = finding;
  return (
    <li className="flex flex-col gap-1.5 px-3.5 py-2.5 wrap-anywhere">
      <div className="flex flex-wrap items-center gap-x-2 gap-y-1 text-sm">
        <Badge tone={blocks ? "red" : "amber"}>
          {blocks ? "Blocking" : "Debt"}: {KINDS[kind]}
        </Badge>
        {path && <Code>{line ? `${path}:${line}` : path}</Code>}
        {finding.taskId !== taskId && (
          <span className="text-ink-faint">
            From <TaskLink id={finding.taskId} />
          </span>
        )}
      </div>
      <p className="whitespace-pre-line">
        <Prose text={problem} />
      </p>
    </li>
  );
}

/** Stands wherever work can be merged. */
export function NotReviewedNotice({ task }: { task: Task }) {
  if (task.verification !== "not_reviewed" || task.landing === "merged") return null;
  return (
    <Notice tone="amber" icon={VERDICT.not_reviewed.icon}>
      This change needed a review, and the critic gave none. Read it yourself before you merge.
    </Notice>
  );
}
