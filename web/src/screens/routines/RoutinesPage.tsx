// Every routine, with when it fires next and how it went last.

import { Link, useNavigate } from "@tanstack/react-router";
import { CalendarClock, Plus } from "lucide-react";
import { usePages } from "@/api/queries";
import { useUrlState } from "@/lib/url";
import { Button } from "@/ui/Button";
import { TeamLink } from "@/ui/Links";
import { More } from "@/ui/More";
import { Card, Page, PageBody, PageHeader } from "@/ui/Page";
import { Empty, QueryState } from "@/ui/States";
import { StatusBadge } from "@/ui/Status";
import { Controls, FIRING_STATUS, type Routine, roughly, stateLook, ZonedTime } from "./parts";
import { RoutineDialog } from "./RoutineDialog";
import { routinesSearch } from "./search";

export function RoutinesPage() {
  const [{ dialog }, setSearch] = useUrlState(routinesSearch);
  const navigate = useNavigate();
  const routines = usePages("/api/routines", { query: { limit: 50 } }, (page) => page.routines);
  const create = (
    <Button
      needs="operator"
      size="sm"
      variant="primary"
      icon={Plus}
      onClick={() => setSearch({ dialog: "new" })}
    >
      New routine
    </Button>
  );
  const empty = (
    <Empty icon={CalendarClock} title="No routines yet">
      A routine starts a task, a message or a pipeline on a schedule or a webhook. Between firings it costs
      nothing. Create one with New routine.
    </Empty>
  );
  return (
    <Page>
      <PageHeader title="Routines" actions={create} />
      <PageBody wide>
        <QueryState query={routines} empty={empty}>
          {(rows) => (
            <Card className="@container">
              <ul aria-label="Routines" className="divide-y">
                {rows.map((routine) => (
                  <Row key={routine.id} routine={routine} />
                ))}
              </ul>
            </Card>
          )}
        </QueryState>
        <More query={routines} />
      </PageBody>
      {dialog === "new" && (
        <RoutineDialog
          onClose={() => setSearch({ dialog: undefined })}
          onSaved={({ id }) =>
            navigate({ to: "/routines/$routineId", params: { routineId: id }, replace: true })
          }
        />
      )}
    </Page>
  );
}

function Row({ routine }: { routine: Routine }) {
  const { id, name, teamId, inWords, nextTimes, timezone, lastFiring, likelyCost } = routine;
  return (
    <li className="grid items-center gap-x-6 gap-y-2 px-4 py-3 @3xl:grid-cols-[minmax(0,1fr)_14rem_12rem]">
      <div className="min-w-0 wrap-anywhere">
        <div className="flex items-center gap-2">
          <Link to="/routines/$routineId" params={{ routineId: id }} className="font-medium hover:underline">
            {name}
          </Link>
          <StatusBadge look={stateLook(routine)} />
        </div>
        <div className="text-ink-faint text-sm">
          {inWords}
          {teamId && (
            <>
              {" · "}
              <TeamLink id={teamId} />
            </>
          )}
        </div>
      </div>
      <div className="flex flex-col gap-1 text-ink-soft text-sm">
        {nextTimes[0] !== undefined && (
          <span>
            Next <ZonedTime at={nextTimes[0]} timezone={timezone} />
          </span>
        )}
        <span className="flex items-center gap-2 text-ink-faint">
          {lastFiring ? <StatusBadge look={FIRING_STATUS[lastFiring.status]} /> : "Has not fired yet"}
          {likelyCost.monthUsd != null && `${roughly(likelyCost.monthUsd)} a month`}
        </span>
      </div>
      <div className="flex gap-2 @3xl:justify-end">
        <Controls routine={routine} />
      </div>
    </li>
  );
}
