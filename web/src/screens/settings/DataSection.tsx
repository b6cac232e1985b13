// The backups, what the log holds, and its archives.

import { usePages } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { formatBytes, formatExact, plural } from "@/lib/format";
import { useUrlState } from "@/lib/url";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { More } from "@/ui/More";
import { Card, CardRow, Facts, Section } from "@/ui/Page";
import { Code, Prose } from "@/ui/Prose";
import { InlineError, QueryState } from "@/ui/States";
import { Backups } from "./Backups";
import { RestoreDialog, TrimDialog } from "./RetentionDialogs";
import { settingsSearch } from "./search";

const STATES = {
  archived: { label: "Archived", tone: "grey" },
  partial: { label: "Cut short", tone: "amber" },
  restored: { label: "Restored", tone: "green" },
} as const;

const days = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export function DataSection() {
  const [{ data: open, file }, setSearch] = useUrlState(settingsSearch);
  const pages = usePages("/api/retention", {}, (page) => [page]);
  const archives = pages.data?.flatMap((page) => page.archives) ?? [];
  const close = () => setSearch({ data: undefined, file: undefined });
  const restore = (file?: string) => setSearch({ data: "restore", file });
  return (
    <QueryState query={{ ...pages, data: pages.data?.[0] }}>
      {(held) => (
        <>
          <Backups backups={held.backups} headSeq={held.headSeq} />
          <Section
            title="The log"
            description="Nothing is removed unless you ask. Totals and costs always stay."
          >
            <Card className="divide-y">
              <div className="px-4 py-3">
                <Held held={held} />
              </div>
              <CardRow
                title="Archive old events"
                description="Moves them to a compressed file, which can be restored."
              >
                <Button onClick={() => setSearch({ data: "archive" })}>Archive…</Button>
              </CardRow>
              <CardRow
                title="Compact old events"
                description="Drops their tool output and other bulk, for good."
              >
                <Button onClick={() => setSearch({ data: "compact" })}>Compact…</Button>
              </CardRow>
            </Card>
          </Section>
          <Section
            title="Archives"
            description={
              <span className="wrap-anywhere">
                In <Code>{held.archiveFolder}</Code>
              </span>
            }
            actions={
              archives.length > 0 && (
                <Button size="sm" onClick={() => restore()}>
                  Restore a file…
                </Button>
              )
            }
          >
            <Card className="divide-y">
              {archives.length === 0 && (
                <p className="px-4 py-3 text-ink-faint">
                  None yet. Archive old events, and their file shows here.
                </p>
              )}
              {archives.map((archive) => (
                <ArchiveRow
                  key={archive.firstSeq}
                  archive={archive}
                  onRestore={() => restore(archive.file)}
                />
              ))}
            </Card>
            <InlineError error={pages.error} />
            <More query={pages} size="md">
              Show newer
            </More>
          </Section>
          {(open === "archive" || open === "compact") && <TrimDialog way={open} onClose={close} />}
          {open === "restore" && <RestoreDialog file={file} onClose={close} />}
        </>
      )}
    </QueryState>
  );
}

function Held({ held }: { held: Schemas["Retention"] }) {
  const { eventsHeld, headSeq, databaseBytes, reusableBytes, compactedThrough, compactThreshold } = held;
  const count = (events: number) => events.toLocaleString("en");
  return (
    <Facts
      facts={{
        "Events held": `${count(eventsHeld)} of ${count(headSeq)} logged`,
        Database:
          formatBytes(databaseBytes) +
          (reusableBytes ? `, of which ${formatBytes(reusableBytes)} is free` : ""),
        Compacted: compactedThrough > 0 ? `Up to event ${count(compactedThrough)}` : "Nothing",
        "Compacts itself": compactThreshold ? (
          `Once ${plural(compactThreshold, "event")} have gathered`
        ) : (
          <Prose text="No. `TUGLINE_COMPACT_THRESHOLD` turns it on." />
        ),
      }}
    />
  );
}

function ArchiveRow({ archive, onRestore }: { archive: Schemas["Archive"]; onRestore: () => void }) {
  const { label, tone } = STATES[archive.state];
  const { firstAt, lastAt } = archive;
  return (
    <CardRow
      title={
        <span title={`${formatExact(firstAt)} to ${formatExact(lastAt)}`}>
          {plural(archive.events, "event")}, {days.formatRange(firstAt, lastAt)}
        </span>
      }
      description={`${archive.file} · ${formatBytes(archive.bytes)}`}
    >
      {!archive.isPresent && <Badge tone="amber">Not in the folder</Badge>}
      <Badge tone={tone}>{label}</Badge>
      {archive.state !== "restored" && (
        <Button size="sm" onClick={onRestore}>
          Restore…
        </Button>
      )}
    </CardRow>
  );
}
