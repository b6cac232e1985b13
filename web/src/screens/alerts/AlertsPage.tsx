// What has gone wrong or waits, what went wrong before, and the rules and channels behind that.

import { BellOff, CheckCheck, History } from "lucide-react";
import { AlertList, gravestFirst } from "@/alerts/AlertList";
import { api } from "@/api/client";
import { useAction, useAll, usePages } from "@/api/queries";
import { useUrlState } from "@/lib/url";
import { Button } from "@/ui/Button";
import { More } from "@/ui/More";
import { Page, PageBody, PageHeader, Section } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { Tabs } from "@/ui/Tabs";
import { Delivery } from "./Delivery";
import { Rules } from "./Rules";
import { alertsSearch } from "./search";

const useOpenAlerts = () => useAll("/api/alerts", { query: { open: true } }, (page) => page.alerts);

export function AlertsPage() {
  const [{ tab = "open" }, setSearch] = useUrlState(alertsSearch);
  const tabs = [
    { value: "open", label: "Open", count: useOpenAlerts().data?.length },
    { value: "history", label: "History" },
    { value: "rules", label: "Rules", needs: "owner of all" },
    { value: "delivery", label: "Delivery", needs: "owner of all" },
  ] as const;
  return (
    <Page>
      <PageHeader title="Alerts" />
      <Tabs label="Alerts" tabs={tabs} value={tab} onChange={(tab) => setSearch({ tab })}>
        {tab === "open" && <Open />}
        {tab === "history" && <Closed />}
        {tab === "rules" && <Rules />}
        {tab === "delivery" && <Delivery />}
      </Tabs>
    </Page>
  );
}

function Open() {
  const [, setSearch] = useUrlState(alertsSearch);
  const acknowledge = useAction((seenAt: number) =>
    api.POST("/api/alerts/acknowledge", { body: { seenAt } }),
  );
  const calm = (
    <Empty
      icon={BellOff}
      title="No open alerts"
      action={
        <Button needs="owner of all" onClick={() => setSearch({ tab: "delivery" })}>
          Choose where alerts go
        </Button>
      }
    >
      When a run fails, an agent is stuck or a budget runs low, it shows here.
    </Empty>
  );
  return (
    <QueryState query={useOpenAlerts()} empty={calm}>
      {(alerts) => (
        <PageBody>
          <Section
            title="Open alerts"
            description="Repeats are counted in one alert until you acknowledge it."
            actions={
              <Button
                needs="operator of all"
                icon={CheckCheck}
                busy={acknowledge.isPending}
                onClick={() => acknowledge.mutate(Math.max(...alerts.map((alert) => alert.lastAt)))}
              >
                Acknowledge all
              </Button>
            }
          >
            <AlertList alerts={gravestFirst(alerts)} />
          </Section>
        </PageBody>
      )}
    </QueryState>
  );
}

function Closed() {
  const closed = usePages("/api/alerts", { query: { open: false, limit: 50 } }, (page) => page.alerts);
  const none = (
    <Empty icon={History} title="No past alerts">
      An alert is kept here once you acknowledge it, or its cause goes away.
    </Empty>
  );
  return (
    <QueryState query={closed} empty={none}>
      {(alerts) => (
        <PageBody>
          <AlertList alerts={alerts} />
          <More query={closed} />
        </PageBody>
      )}
    </QueryState>
  );
}
