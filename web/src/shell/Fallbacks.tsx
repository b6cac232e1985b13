// What shows where there is no screen to show.

import { Link, Navigate } from "@tanstack/react-router";
import { Compass } from "lucide-react";
import { may } from "@/api/me";
import { useGet } from "@/api/queries";
import { buttonClass } from "@/ui/Button";
import { Page, PageHeader } from "@/ui/Page";
import { Empty, ErrorState, QueryState } from "@/ui/States";

export function Start() {
  return (
    <QueryState query={useGet("/api/status", {})}>
      {({ needsOnboarding, demo }) => {
        const usual = demo ? "/inbox" : "/teams";
        return (
          <Navigate to={needsOnboarding && may("owner of all") ? "/onboarding" : usual} search replace />
        );
      }}
    </QueryState>
  );
}

export function NotFound() {
  const action = (
    <Link to="/teams" className={buttonClass()}>
      Go to Teams
    </Link>
  );
  return (
    <Page>
      <PageHeader title="Not found" />
      <Empty icon={Compass} title="There is no page at this address" action={action}>
        Check the link for a slip, or start again from your teams.
      </Empty>
    </Page>
  );
}

/** Reloading also mends the usual cause: a new version, whose chunks have other names. */
export function Crashed({ error }: { error: unknown }) {
  return <ErrorState error={error} onRetry={() => location.reload()} />;
}
