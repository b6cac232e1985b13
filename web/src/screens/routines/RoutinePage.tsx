// One routine: what it does and when, what that is likely to cost, and each of its firings.

import { Link, useNavigate, useParams } from "@tanstack/react-router";
import { ArrowLeft, Eye, KeyRound, OctagonAlert, Pencil, Trash2 } from "lucide-react";
import { api } from "@/api/client";
import { may } from "@/api/me";
import { usePublicUrl } from "@/api/publicUrl";
import { useAction, useGet } from "@/api/queries";
import { formatUsd, plural } from "@/lib/format";
import { useUrlState } from "@/lib/url";
import { Button, buttonClass } from "@/ui/Button";
import { Confirm } from "@/ui/Confirm";
import { Cost } from "@/ui/Figures";
import { AgentLink, TeamLink } from "@/ui/Links";
import { ActionMenu, MenuItem } from "@/ui/Menu";
import { CopyButton } from "@/ui/Output";
import { Card, Facts, Page, PageBody, PageHeader, Section } from "@/ui/Page";
import { Code, Prose } from "@/ui/Prose";
import { Notice, QueryState } from "@/ui/States";
import { StatusBadge } from "@/ui/Status";
import { History } from "./History";
import { CATCH_UP, Controls, OVERLAP, type Routine, roughly, stateLook, ZonedTime } from "./parts";
import { RoutineDialog } from "./RoutineDialog";
import { routineSearch } from "./search";

export function RoutinePage() {
  const { routineId } = useParams({ from: "/routines/$routineId" });
  const query = useGet("/api/routines/{id}", { path: { id: routineId } });
  return (
    <Page>
      <QueryState query={query}>{({ routine }) => <Loaded routine={routine} />}</QueryState>
    </Page>
  );
}

function Loaded({ routine }: { routine: Routine }) {
  const [{ dialog }, setSearch] = useUrlState(routineSearch);
  const navigate = useNavigate();
  const close = () => setSearch({ dialog: undefined });
  const params = { path: { id: routine.id } };
  const back = (
    <Link
      to="/routines"
      aria-label="All routines"
      className={buttonClass({ variant: "ghost", size: "icon" })}
    >
      <ArrowLeft />
    </Link>
  );
  const actions = (
    <>
      <Controls routine={routine} />
      <Button needs="operator" size="sm" icon={Pencil} onClick={() => setSearch({ dialog: "edit" })}>
        Edit
      </Button>
      <ActionMenu needs="operator" label="More actions">
        {routine.webhookPath && (
          <MenuItem needs="owner" icon={KeyRound} onSelect={() => setSearch({ dialog: "renew" })}>
            Replace the secret
          </MenuItem>
        )}
        <MenuItem icon={Trash2} danger onSelect={() => setSearch({ dialog: "delete" })}>
          Delete
        </MenuItem>
      </ActionMenu>
    </>
  );
  return (
    <>
      <PageHeader title={routine.name} before={back} actions={actions}>
        <StatusBadge look={stateLook(routine)} />
      </PageHeader>
      <PageBody wide>
        {routine.note && (
          <Notice tone="red" icon={OctagonAlert}>
            <Prose text={routine.note} />
          </Notice>
        )}
        <div className="grid items-start gap-x-6 gap-y-8 lg:grid-cols-2">
          <Section title="When">
            <Card className="p-4">
              {/* A secret that was shown must not outlive its replacement. */}
              <When key={dialog} routine={routine} />
            </Card>
          </Section>
          <Section title="What">
            <Card className="p-4">
              <What routine={routine} />
            </Card>
          </Section>
        </div>
        <History routine={routine} />
      </PageBody>
      {dialog === "edit" && <RoutineDialog routine={routine} onClose={close} onSaved={close} />}
      {dialog === "renew" && (
        <Confirm
          title="Replace the secret?"
          verb="Replace"
          done="The secret is replaced."
          request={() => api.POST("/api/routines/{id}/secret", { params })}
          onClose={close}
        >
          Deliveries signed with the old one are refused from now on.
        </Confirm>
      )}
      {dialog === "delete" && (
        <Confirm
          title={`Delete ${routine.name}?`}
          verb="Delete"
          done="The routine is deleted."
          request={async () => {
            const reply = await api.DELETE("/api/routines/{id}", { params });
            await navigate({ to: "/routines", replace: true });
            return reply;
          }}
          onClose={close}
        >
          Its history goes with it, and work that is under way is stopped. Its tasks stay on the board.
        </Confirm>
      )}
    </>
  );
}

function When({ routine }: { routine: Routine }) {
  const { id, inWords, schedule, timezone, nextTimes, webhookPath, catchUp, overlap } = routine;
  const publicUrl = usePublicUrl();
  const reveal = useAction(() => api.GET("/api/routines/{id}/secret", { params: { path: { id } } }));
  const secret = reveal.data ? (
    <Copyable text={reveal.data.secret} label="Copy the secret" />
  ) : (
    <Button
      size="sm"
      icon={Eye}
      disabled={!may("owner")}
      busy={reveal.isPending}
      onClick={() => reveal.mutate()}
    >
      Show the secret
    </Button>
  );
  return (
    <Facts
      facts={{
        Schedule: (
          <>
            {inWords} {!webhookPath && <Code>{schedule}</Code>}
          </>
        ),
        Next: nextTimes.length > 0 && (
          <ol aria-label="Next times">
            {nextTimes.map((at) => (
              <li key={at}>
                <ZonedTime at={at} timezone={timezone} />
              </li>
            ))}
          </ol>
        ),
        Address: webhookPath && <Copyable text={publicUrl + webhookPath} label="Copy the address" />,
        Secret: webhookPath && secret,
        "After downtime": !webhookPath && catchUp && CATCH_UP[catchUp],
        "If still at work": overlap && OVERLAP[overlap],
      }}
    />
  );
}

function Copyable({ text, label }: { text: string; label: string }) {
  return (
    <span className="flex items-baseline gap-1">
      <span className="min-w-0 font-mono text-sm">{text}</span>
      <CopyButton text={text} label={label} />
    </span>
  );
}

function What({ routine }: { routine: Routine }) {
  const { teamId, agentId, task, message, pipelineId, checkCommand, verifyCommand, budgetUsd } = routine;
  const { firingUsd, accuracy, monthUsd, mostMonthUsd, firingsAMonth } = routine.likelyCost;
  const pipeline = useGet(
    "/api/pipelines/{id}",
    { path: { id: pipelineId ?? "" } },
    { enabled: Boolean(pipelineId) },
  );
  const quoted = (text?: string | null) => text && <p className="line-clamp-6 whitespace-pre-wrap">{text}</p>;
  return (
    <Facts
      facts={{
        Check: checkCommand && <Code>{checkCommand}</Code>,
        Task: quoted(task),
        Message: quoted(message),
        Pipeline: pipelineId && (
          <Link to="/pipelines/$pipelineId" params={{ pipelineId }} className="hover:underline">
            {pipeline.data?.pipeline.name ?? "…"}
          </Link>
        ),
        Inputs: quoted(
          Object.entries(routine.inputs ?? {})
            .map(([name, value]) => `${name}: ${value}`)
            .join("\n"),
        ),
        Team: teamId && <TeamLink id={teamId} avatar />,
        Agent: agentId && <AgentLink id={agentId} avatar />,
        Verify: verifyCommand && <Code>{verifyCommand}</Code>,
        Budget: budgetUsd
          ? `${formatUsd(budgetUsd)} a firing${mostMonthUsd ? `, so at most ${roughly(mostMonthUsd)} in the next 30 days` : ""}`
          : "None of its own",
        "Likely cost":
          firingUsd == null ? (
            "Known after its first firing"
          ) : (
            <>
              <Cost spend={{ costUsd: firingUsd, costAccuracy: accuracy }} /> a firing
              {monthUsd != null &&
                `, and ${roughly(monthUsd)} for ${plural(firingsAMonth ?? 0, "firing")} a month`}
            </>
          ),
      }}
    />
  );
}
