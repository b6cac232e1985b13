// What an opened row shows: the event as what it is, and its JSON one click further.

import { Braces } from "lucide-react";
import { useState } from "react";
import type { LogEvent } from "@/api/types";
import { type Data, fields, printed, text } from "@/lib/data";
import { formatExact } from "@/lib/format";
import { Button } from "@/ui/Button";
import { DiffView } from "@/ui/DiffView";
import { RunLink, TaskLink, TeamLink } from "@/ui/Links";
import { Markdown } from "@/ui/Markdown";
import { Output } from "@/ui/Output";
import { Prose } from "@/ui/Prose";
import { changeOf } from "./edits";
import { lineOf } from "./lines";

/** `partner` is a tool call's result, or a result's call. */
export function EventDetail({ event, partner }: { event: LogEvent; partner?: LogEvent }) {
  const [showsJson, setShowsJson] = useState(false);
  return (
    <div className="flex min-w-0 max-w-4xl flex-col gap-2">
      {["tool_call", "approval_requested"].includes(event.kind) && text(event.data.reason) && (
        <p className="text-ink-soft wrap-anywhere">
          <Prose text={text(event.data.reason)} />
        </p>
      )}
      {event.kind === "tool_call" && event.data.decision === "ungated" && (
        <p className="text-ink-soft">The program made this call without asking, so no rule could stop it.</p>
      )}
      <Content event={event} partner={partner} />
      {(event.compacted || partner?.compacted) && (
        <p className="text-ink-soft">Compaction has dropped the output.</p>
      )}
      <div className="flex flex-wrap items-center gap-x-4 text-ink-faint text-sm">
        <span>{formatExact(event.ts)}</span>
        {event.teamId && <TeamLink id={event.teamId} />}
        {event.taskId && <TaskLink id={event.taskId} className="max-w-64 truncate" />}
        {event.runId && <RunLink id={event.runId} />}
        <Button
          variant="ghost"
          size="sm"
          icon={Braces}
          className="-mx-2"
          aria-pressed={showsJson}
          onClick={() => setShowsJson(!showsJson)}
        >
          Raw JSON
        </Button>
      </div>
      {showsJson && <Output text={printed(event)} />}
    </div>
  );
}

function Content({ event, partner }: { event: LogEvent; partner?: LogEvent }) {
  const { kind, data } = event;
  if (kind === "tool_call") return <ToolUse call={data} result={partner?.data} />;
  if (kind === "tool_result") return <ToolUse call={partner?.data} result={data} />;
  if (event.compacted) return null;
  if (kind === "program_message") return <Output text={printed(data.message)} />;
  const { words, code, tone } = lineOf(event);
  if (kind === "span_end" && data.output !== undefined) {
    return <Output heading={`$ ${code}`} text={printed(data.output)} failed={tone === "red"} tail />;
  }
  const isMarkdown = ["agent_message", "chat_message", "comment_added", "context_compacted"].includes(kind);
  return (
    <>
      {words &&
        (isMarkdown ? (
          <Markdown text={words} />
        ) : (
          <p className="whitespace-pre-wrap wrap-anywhere">{words}</p>
        ))}
      {code && <Output text={code} />}
      {text(data.hint) && (
        <p className="text-ink-soft">
          <Prose text={text(data.hint)} />
        </p>
      )}
      {kind === "verification" && text(data.output) && (
        <Output text={text(data.output)} failed={tone === "red"} tail />
      )}
    </>
  );
}

function ToolUse({ call, result }: { call?: Data; result?: Data }) {
  const input = fields(call?.input);
  const output = result?.output === undefined ? undefined : printed(result.output);
  const failed = Boolean(result?.isError);
  if (call?.name === "shell" && text(input.command) && output !== undefined) {
    const command = text(input.command);
    const isShort = command.length < 400 && command.split("\n").length < 5;
    if (isShort) return <Output heading={`$ ${command}`} text={output} failed={failed} tail />;
  }
  return (
    <>
      {call && <ToolInput call={call} />}
      {output !== undefined && <Output text={output} failed={failed} tail={result?.name === "shell"} />}
    </>
  );
}

function ToolInput({ call }: { call: Data }) {
  const input = fields(call.input);
  const change = changeOf(call);
  const lines = Object.entries(input)
    .filter(([name, value]) => !change || !(change.drawn.includes(name) || value === false))
    .map(([name, value]) => `${name}: ${printed(value)}`);
  if (change) {
    return (
      <>
        <DiffView {...change.diff} />
        {lines.length > 0 && <Output text={lines.join("\n")} />}
      </>
    );
  }
  const { words } = lineOf({ kind: "tool_call", data: call });
  if (words) return <Markdown text={words} />;
  if (text(input.command)) return <Output text={`$ ${input.command}`} />;
  const shown = text(call.input) || lines.join("\n");
  return shown && <Output text={shown} />;
}
