// The open alerts that the Inbox does not show as items already.

import { Link } from "@tanstack/react-router";
import { Bell } from "lucide-react";
import { AlertList, gravestFirst } from "@/alerts/AlertList";
import { may } from "@/api/me";
import { useGet } from "@/api/queries";
import type { Schemas } from "@/api/types";
import type { Item } from "./kinds";
import { InboxSection } from "./Sections";

const MOST_SHOWN = 10;

export function useOtherAlerts(items: Item[] = []) {
  const alerts =
    useGet("/api/alerts", { query: { open: true } }, { enabled: may("viewer of all") }).data?.alerts ?? [];
  const shown = new Set(items.flatMap(({ task, run }) => [task?.id, run?.id]).filter(Boolean));
  const isItem = ({ ruleId, taskId, runId }: Schemas["Alert"]) =>
    ruleId === "approval-waiting" ||
    (["agent-blocked", "task-failed", "run-failed"].includes(ruleId) &&
      (shown.has(taskId ?? "") || shown.has(runId ?? "")));
  return gravestFirst(alerts.filter((alert) => !isItem(alert)));
}

export const ALERTS = { id: "alerts", heading: "Alerts", icon: Bell, tone: "amber" } as const;

export function InboxAlerts({ alerts }: { alerts: Schemas["Alert"][] }) {
  if (alerts.length === 0) return null;
  const seeAll = (
    <Link to="/alerts" className="rounded-sm text-accent">
      See all
    </Link>
  );
  return (
    <InboxSection {...ALERTS} count={alerts.length} action={seeAll}>
      <AlertList alerts={alerts.slice(0, MOST_SHOWN)} />
    </InboxSection>
  );
}
