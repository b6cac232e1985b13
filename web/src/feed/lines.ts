// One line for each event. Outside reporters send whatever they like, so no field is trusted to be there.

import type { EventKind, LogEvent } from "@/api/types";
import { type Data, fields, number, printed, text } from "@/lib/data";
import { formatCount, formatUsd, oneLine, plural, sentenceCase } from "@/lib/format";
import type { Tone } from "@/ui/Badge";
import { APPROVAL_STATUS, type Look, RUN_STATUS, RUN_WAIT, TASK_STATUS, VERDICT } from "@/ui/Status";

type Line = {
  /** Our words, such as "Edited". */
  lead?: string;
  /** Their words, such as a title or a message. */
  words?: string;
  /** A command, path or output. */
  code?: string;
  tone?: Tone;
  /** Bookkeeping, which is set in a quieter colour. */
  isMinor?: boolean;
};

function lookOf(
  looks: Record<string, Pick<Look, "label" | "tone">>,
  word: unknown,
): Pick<Look, "label" | "tone"> {
  const known = Object.hasOwn(looks, text(word)) ? looks[text(word)] : undefined;
  return known ?? { label: sentenceCase(text(word)), tone: "grey" };
}

const anyFields = (data: Data) =>
  Object.entries(data)
    .map(([name, value]) => `${name}: ${oneLine(printed(value))}`)
    .join(", ");

/** Programs give whole paths, and the work folder, which is named by an id, would push the file off the line. */
const pathIn = ({ path }: Data) => text(path).replace(/^\/.*?\/work\/.*?\/[0-9a-f]{24}\//, "…/");

const TOOLS = new Map<string, (input: Data) => Line>(
  Object.entries({
    shell: (input: Data) => ({ lead: "Run", code: text(input.command) }),
    read_file: (input: Data) => ({ lead: "Read", code: pathIn(input) }),
    write_file: (input: Data) => ({ lead: "Write", code: pathIn(input) }),
    edit_file: (input: Data) => ({ lead: input.deletes ? "Delete" : "Edit", code: pathIn(input) }),
    list_files: (input: Data) => ({
      lead: "List",
      code: text(input.glob ?? input.pattern) || pathIn(input) || ".",
    }),
    search: (input: Data) => ({ lead: "Search for", code: text(input.pattern) }),
    ask_user: (input: Data) => ({ lead: "Ask", words: text(input.question) }),
    delegate: (input: Data) => ({ lead: `Delegate to ${text(input.assignee)}`, words: text(input.task) }),
    route: (input: Data) => ({ lead: `Route to ${text(input.team)}`, words: text(input.task) }),
    list_tasks: () => ({ lead: "List the team's tasks" }),
    read_task: () => ({ lead: "Read a task" }),
    comment_task: (input: Data) => ({ lead: "Comment", words: text(input.body) }),
    create_task: (input: Data) => ({ lead: "Add to the backlog", words: text(input.title) }),
    post_message: (input: Data) => ({ lead: "Post", words: text(input.text) }),
    ask_peer: (input: Data) => ({ lead: `Ask ${text(input.teammate)}`, words: text(input.question) }),
    remember: (input: Data) => ({ lead: "Remember", words: text(input.text) }),
    search_memory: (input: Data) => ({ lead: "Search memory for", words: text(input.query) }),
    load_skill: (input: Data) => ({
      lead: "Load the skill",
      code: `${text(input.name)} ${text(input.file)}`.trim(),
    }),
  }),
);

export const TOOL_NAMES = [...TOOLS.keys()];

function toolCall({ name, input }: Data): Line {
  const known = TOOLS.get(text(name))?.(fields(input));
  if (known && known.code !== "" && known.words !== "") return known;
  return { lead: text(name) || "Tool call", code: text(input) || anyFields(fields(input)) };
}

function gatedCall(data: Data): Line {
  const line = toolCall(data);
  if (data.decision === "ask") return { ...line, lead: `Held: ${line.lead}`, tone: "amber" };
  if (data.decision === "ungated") return { ...line, lead: `Ungated: ${line.lead}`, tone: "grey" };
  return data.decision === "deny" ? { ...line, lead: `Denied: ${line.lead}`, tone: "red" } : line;
}

function budgetLine(data: Data): Line {
  const budget = fields(data.budget);
  const scope = text(budget.scope ?? data.scope).replace("tenant", "installation");
  const whose = `The ${scope}'s budget`;
  const tokens = number(budget.limitTokens);
  const limit = tokens === undefined ? formatUsd(number(budget.limitUsd) ?? 0) : plural(tokens, "token");
  if (data.change === "resumed") return { lead: `${whose} was resumed, with a limit of ${limit}` };
  if (data.change === "renewed") return { lead: `${whose} of ${limit} began a new period` };
  if (data.change === "removed") return { lead: `${whose} was removed` };
  if (data.change === "set") return { lead: `${whose} was set to ${limit}` };
  if (data.change === "threshold")
    return { lead: `${whose} of ${limit} is ${data.percent}% spent`, tone: "amber" };
  return { lead: `${whose} of ${limit} cannot cover the next call`, tone: "red" };
}

function capLine(data: Data): Line {
  if (data.cap === "quota") return { lead: "Usage limit", words: text(data.message), tone: "amber" };
  return data.budget ? budgetLine(data) : { words: text(data.message), tone: "red" };
}

function alertLine(data: Data): Line {
  const change = text(data.change);
  if (data.webhook) {
    const words = [text(data.webhook), text(data.message)].filter(Boolean).join(". ");
    return { lead: `Alerts ${change}`, words, tone: change === "delivered" ? undefined : "amber" };
  }
  const words = [text(data.title), text(data.about)].filter(Boolean).join(" · ");
  return { lead: `Alert ${change}`, words, tone: change === "raised" ? "amber" : undefined };
}

function settingLine(data: Data): Line {
  const done = data.removed ? "removed" : "saved";
  if (data.alertRule) return { lead: `Alert rule ${done}`, words: text(data.alertRule) };
  if (data.alertWebhook) return { lead: `Webhook ${done}`, words: text(data.alertWebhook) };
  if (data.plugin)
    return { lead: `Plugin ${data.enabled === false ? "disabled" : done}`, words: text(data.plugin) };
  if (data.grant) return { lead: data.removed ? "Revoked" : "Granted", words: text(data.grant) };
  if (data.connector)
    return { lead: `Connector ${data.removed ? "removed" : "saved"}`, words: text(data.connector) };
  if (data.mcpAccess)
    return { lead: `Token ${data.removed ? "revoked" : "created"} for`, words: text(data.mcpAccess) };
  if (data.skill) return { lead: `Skill ${data.removed ? "removed" : "installed"}`, words: text(data.skill) };
  if (data.account)
    return { lead: `Account ${data.removed ? "removed" : "saved"}`, words: text(data.account) };
  if ("connected" in data)
    return {
      lead: `OpenClaw is ${data.connected ? "connected" : "not connected"}`,
      words: text(data.message),
    };
  if (data.runtime)
    return { lead: `Runtime ${data.removed ? "removed" : "saved"}`, words: text(data.runtime) };
  if (data.provider)
    return { lead: `Provider ${data.removed ? "removed" : "saved"}`, words: text(data.provider) };
  if (data.model) return { lead: `Price ${data.price ? "set" : "removed"} for`, code: text(data.model) };
  if (data.repoPath) return { lead: "Set-up saved for", code: text(data.repoPath) };
  if (data.defaultModel) return { lead: "Default model set to", code: text(data.defaultModel) };
  if (data.rule) return { lead: `Rule ${data.removed ? "revoked" : "saved"}`, code: text(data.rule) };
  if ("watchTranscripts" in data)
    return {
      lead: `${data.watchTranscripts ? "Started" : "Stopped"} watching`,
      words: "Claude Code and Codex",
    };
  if (data.preset) return { lead: "Preset set to", words: sentenceCase(text(data.preset)) };
  if (data.caps) return { lead: "Caps changed", code: anyFields(fields(data.caps)) };
  if (data.review) return { lead: "Review set to", words: text(data.review) };
  return { lead: "Settings changed" };
}

function routineLine(data: Data): Line {
  const step = text(data.change === "firing" ? data.status : data.change).replaceAll("_", " ");
  const words = data.change === "parked" ? [data.message] : [data.name, data.message];
  return {
    lead: `Routine${data.change === "firing" ? ":" : ""} ${step}`,
    words: words.map(text).filter(Boolean).join(". "),
    tone: ["failed", "parked"].includes(step) ? "red" : undefined,
    isMinor: ["waiting", "checking", "running", "nothing to do"].includes(step),
  };
}

function costLine(data: Data): Line {
  const count = (name: string) => number(data[name]) ?? 0;
  const read = count("inputTokens") + count("cacheReadTokens") + count("cacheWriteTokens");
  const dollars = number(data.costUsd);
  const amount = dollars === undefined || data.accuracy === "unpriced" ? "No price" : formatUsd(dollars);
  const tokens = `${formatCount(read)} in · ${formatCount(count("outputTokens"))} out`;
  const figure = data.accuracy === "estimated" ? `${amount} est.` : amount;
  return {
    lead: data.subscription && data.accuracy !== "unpriced" ? `${figure} list-price value` : figure,
    words: [tokens, text(data.model).split("/").at(-1)].filter(Boolean).join(" · "),
    isMinor: true,
  };
}

const STEPS = new Map([
  ["baseline", "Check before the work"],
  ["verify", "Check"],
]);
const stepName = ({ spanKind }: Data) =>
  STEPS.get(text(spanKind)) ?? (sentenceCase(text(spanKind)) || "Step");

const DECISIONS: Record<string, Pick<Look, "label" | "tone">> = {
  allow: { label: "Allowed", tone: "grey" },
  ask: { label: "Held", tone: "amber" },
  deny: { label: "Denied", tone: "red" },
};

const LINES: Record<EventKind, (data: Data) => Line> = {
  tool_call: gatedCall,
  approval_requested: (data) => ({ lead: "Asked for approval", code: text(data.argsSummary), tone: "amber" }),
  approval_resolved: (data) => {
    const { label, tone } = lookOf(APPROVAL_STATUS, data.status);
    const lead = data.decision === "allow_always" ? "Allowed always" : label;
    return { lead, words: data.answer ? `“${text(data.answer)}” ` : "", code: text(data.argsSummary), tone };
  },
  grant: (data) => {
    const { label, tone } = lookOf(DECISIONS, data.decision);
    const code = `${text(data.connector)} ${text(data.tool)}`;
    return { lead: label, words: text(data.reason), code, tone, isMinor: data.decision === "allow" };
  },
  connector: (data) => ({
    lead: `${text(data.connector)} is ${text(data.state)}`,
    words: text(data.message) || plural(number(data.tools) ?? 0, "tool"),
    tone: data.state === "down" ? "red" : "green",
  }),
  circuit_break: (data) => ({
    lead: data.breaker === "emergency_stop" ? undefined : "Breaker tripped",
    words: text(data.message),
    tone: data.on === false ? "green" : "red",
  }),
  tool_result: (data) => ({
    lead: data.isError ? "Failed" : undefined,
    code: printed(data.output) || "No output",
    tone: data.isError ? "red" : undefined,
    isMinor: true,
  }),
  tool_output: (data) => ({ code: printed(data.output ?? data.text), isMinor: true }),
  error: (data) => ({
    lead: data.recovers ? "Will try again" : undefined,
    words: text(data.message) || anyFields(data),
    tone: data.recovers ? "amber" : "red",
  }),
  agent_message: (data) => ({ words: text(data.text) }),
  chat_message: (data) => ({ words: text(data.text) }),
  memory_changed: (data) => ({
    lead: `${sentenceCase(text(data.change))} a ${text(data.kind)} for ${text(data.for)}`,
    words: text(data.name),
  }),
  memory_recalled: ({ memoryIds }) => ({
    lead: "Recalled from memory",
    words: plural(Array.isArray(memoryIds) ? memoryIds.length : 0, "item"),
    isMinor: true,
  }),
  steered: (data) => ({
    lead: data.question ? "Answered" : "Steered",
    words: text(data.message),
    tone: "accent",
  }),
  execution_queued: () => ({ lead: "Queued", isMinor: true }),
  execution_started: (data) => ({ lead: "Started", words: text(data.model), tone: "green" }),
  execution_parked: (data) => {
    const { label, tone } = lookOf(RUN_WAIT, data.wait);
    return { lead: label, words: text(data.note), tone };
  },
  execution_resumed: () => ({ lead: "Resumed", tone: "green" }),
  execution_completed: (data) => {
    const { label, tone } = lookOf(RUN_STATUS, data.status);
    const dollars = number(data.costUsd);
    return { lead: label || "Ended", words: dollars ? formatUsd(dollars) : undefined, tone };
  },
  handed_off: (data) => ({
    lead: "Handed off",
    words: `${text(data.from)} → ${text(data.to)}. ${text(data.reason)}`,
    tone: "accent",
  }),
  program_message: ({ message }) => {
    const { type, subtype, method } = fields(message);
    const name = [method, type, subtype].map(text).filter(Boolean).join(" ");
    return { lead: "Other message", code: name || printed(message), isMinor: true };
  },
  context_compacted: (data) => ({ lead: "Summarised its context", words: text(data.summary) }),
  span_start: (data) => ({ lead: `${stepName(data)} began`, code: text(data.name), isMinor: true }),
  span_end: (data) => ({
    lead: `${stepName(data)} ${data.status === "error" ? "failed" : data.exit ? "passed" : "ended"}`,
    code: text(data.name),
    tone: data.status === "error" ? "red" : undefined,
  }),
  status_changed: (data) => {
    const to = lookOf(TASK_STATUS, data.to);
    return {
      lead: `${lookOf(TASK_STATUS, data.from).label} → ${to.label}`,
      words: text(data.reason),
      tone: to.tone,
    };
  },
  task_created: (data) => ({
    lead: data.parentTaskId ? "Created subtask" : "Created",
    words: text(data.title),
  }),
  task_updated: (data) => ({
    lead: data.landing === "dismissed" ? "Dismissed" : "Edited",
    words: text(data.title),
  }),
  dependency_changed: (data) => ({
    lead: data.bypassed ? "Goes on without" : data.added ? "Now depends on" : "No longer depends on",
    tone: data.bypassed ? "amber" : undefined,
    words: text(data.title),
  }),
  task_claimed: (data) => ({ lead: "Took on", words: text(data.title) }),
  note: (data) => ({ words: text(data.text) || text(data.message) || anyFields(data) }),
  comment_added: (data) => ({
    lead: data.path ? `Commented on ${text(data.path)}:${data.line}` : "Commented",
    words: text(data.body),
  }),
  comment_removed: (data) => ({ lead: "Deleted a draft on", code: `${text(data.path)}:${data.line}` }),
  verification: (data) => {
    const { label, tone } = lookOf(VERDICT, data.status);
    return { lead: label, words: text(data.summary), tone };
  },
  file_changed: (data) => ({ lead: "Changed", code: `${text(data.path)} +${data.added} −${data.removed}` }),
  worktree_removed: (data) => ({ lead: "Saved and removed the idle worktree of", words: text(data.title) }),
  branch_published: (data) => ({ lead: "Published", code: text(data.branch) }),
  branch_pushed: (data) => ({ lead: "Pushed to", code: text(data.url) }),
  merge_changed: (data) => ({
    lead: `Merge into ${text(data.into)}: ${text(data.status)}`,
    words: text(data.summary),
    tone: data.status === "refused" ? "red" : undefined,
  }),
  merged: (data) => ({
    lead: data.into ? "Merged into" : "Merged into its parent",
    code: text(data.into),
    tone: "purple",
  }),
  cost: costLine,
  budget: budgetLine,
  cap_hit: capLine,
  agent_changed: (data) => ({
    lead: data.archived ? "Archived agent" : "Saved agent",
    words: text(data.name),
  }),
  team_changed: (data) => ({ lead: data.archived ? "Archived team" : "Saved team", words: text(data.name) }),
  pipeline_changed: (data) => ({ lead: `Pipeline ${text(data.change)}`, words: text(data.name) }),
  routine: routineLine,
  alert: alertLine,
  plugin: (data) => ({
    lead: `Plugin ${text(data.name)} ${text(data.change)}`,
    words: text(data.message),
    tone: data.change === "started" ? undefined : "amber",
  }),
  plugin_event: (data) => ({ lead: text(data.type), words: anyFields(fields(data.data)) }),
  setting_changed: settingLine,
  person_changed: (data) => ({ words: text(data.message) }),
  retention: (data) => ({ words: text(data.message) }),
  node: (data) => ({
    lead: `Node ${text(data.status)}`,
    words: text(data.name),
    tone: data.status === "down" ? "red" : undefined,
  }),
};

export function lineOf({
  kind,
  data,
  compacted,
}: {
  kind: string;
  data: unknown;
  compacted?: boolean;
}): Line {
  if (compacted)
    return { lead: sentenceCase(kind), words: "Compaction has dropped its output", isMinor: true };
  const known: Record<string, (data: Data) => Line> = LINES;
  return known[kind]?.(fields(data)) ?? { lead: sentenceCase(kind), words: anyFields(fields(data)) };
}

/** A run's own span says nothing that its start and end do not. */
export function isRedundant({ kind, actor, data }: LogEvent): boolean {
  if (actor === "observed") return false;
  return kind === "span_start" ? data.spanKind === "run" : kind === "span_end" && !("exit" in data);
}
