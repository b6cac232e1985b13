-- One file serves both databases. `migrate.rs` fills in the words in braces.

CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
){KEYED};

CREATE TABLE events (
    seq {SEQUENCE} PRIMARY KEY,
    version BIGINT NOT NULL,
    ts BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    -- Places in `EventKind` and `Actor`, from 0. As words they would take a twentieth of the log.
    kind BIGINT NOT NULL,
    actor BIGINT NOT NULL,
    team_id TEXT,
    mission_id TEXT,
    task_id TEXT,
    agent_id TEXT,
    run_id TEXT,
    runtime TEXT,
    trace_id TEXT,
    span_id TEXT,
    parent_span_id TEXT,
    data TEXT NOT NULL,
    hash {BYTES} NOT NULL,
    -- Null while `data` is the original. Compaction puts the original's digest here.
    digest {BYTES}
);
CREATE INDEX events_by_kind ON events (kind{THEN_SEQ});
CREATE INDEX events_by_team ON events (team_id{THEN_SEQ}) WHERE team_id IS NOT NULL;
CREATE INDEX events_by_mission ON events (mission_id{THEN_SEQ}) WHERE mission_id IS NOT NULL;
CREATE INDEX events_by_task ON events (task_id{THEN_SEQ}) WHERE task_id IS NOT NULL;
CREATE INDEX events_by_agent ON events (agent_id{THEN_SEQ}) WHERE agent_id IS NOT NULL;
CREATE INDEX events_by_run ON events (run_id{THEN_SEQ}) WHERE run_id IS NOT NULL;
CREATE INDEX events_by_trace ON events (trace_id{THEN_SEQ}) WHERE trace_id IS NOT NULL;

{SEARCH_INDEX};

-- A range of the log that went to a file, with the hashes on which the chain enters and leaves it.
CREATE TABLE archives (
    first_seq BIGINT NOT NULL,
    last_seq BIGINT PRIMARY KEY,
    previous_hash {BYTES} NOT NULL,
    last_hash {BYTES} NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    file TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    state TEXT NOT NULL
);

-- Totals over all history, which move as events and charges commit. In a key, '' stands for none.

CREATE TABLE agent_activity (
    agent_id TEXT PRIMARY KEY,
    last_at BIGINT NOT NULL
){KEYED};

-- The latest start and end of each run that an outsider has reported, which may come in any order.
CREATE TABLE observed_runs (
    agent_id TEXT NOT NULL,
    exec_id TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    task_id TEXT,
    trace_id TEXT,
    PRIMARY KEY (agent_id, exec_id)
){KEYED};
CREATE INDEX observed_runs_open ON observed_runs (agent_id) WHERE started_at > ended_at;

CREATE TABLE traces (
    id TEXT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    agent_id TEXT,
    team_id TEXT,
    task_id TEXT,
    name TEXT,
    -- Of a session that was started elsewhere.
    label TEXT,
    session_key TEXT,
    channel TEXT,
    project TEXT,
    open_runs BIGINT NOT NULL,
    tool_calls BIGINT NOT NULL,
    tool_results BIGINT NOT NULL,
    tool_errors BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    accuracy BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    model_calls BIGINT NOT NULL
){KEYED};
CREATE INDEX traces_by_start ON traces (started_at, id);
CREATE INDEX traces_by_session ON traces (session_key) WHERE session_key IS NOT NULL;

-- Each tool call or note, by its event, with how the call ended.
CREATE TABLE ledger (
    seq {SEQUENCE} PRIMARY KEY,
    tool TEXT NOT NULL,
    channel TEXT,
    -- What its result will be known by, until that comes.
    open_key TEXT,
    end_seq BIGINT,
    ended_at BIGINT,
    result TEXT,
    duration_ms BIGINT
);
CREATE INDEX ledger_by_tool ON ledger (tool{THEN_SEQ});
CREATE INDEX ledger_by_channel ON ledger (channel{THEN_SEQ}) WHERE channel IS NOT NULL;
CREATE INDEX ledger_by_end ON ledger (end_seq) WHERE end_seq IS NOT NULL;
CREATE INDEX ledger_open ON ledger (open_key{THEN_SEQ}) WHERE open_key IS NOT NULL;

CREATE TABLE errors (
    seq {SEQUENCE} PRIMARY KEY,
    ts BIGINT NOT NULL,
    class TEXT NOT NULL,
    group_id BIGINT NOT NULL
);
CREATE INDEX errors_by_time ON errors (ts{THEN_SEQ});
CREATE INDEX errors_by_class ON errors (class, ts{THEN_SEQ});
CREATE INDEX errors_by_group ON errors (group_id, ts{THEN_SEQ});

-- Each with its latest error.
CREATE TABLE error_groups (
    id {SEQUENCE} PRIMARY KEY,
    class TEXT NOT NULL,
    count BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    ts BIGINT NOT NULL,
    code TEXT NOT NULL,
    message TEXT NOT NULL,
    observed BIGINT NOT NULL,
    agent_id TEXT,
    run_id TEXT,
    task_id TEXT,
    trace_id TEXT,
    runtime TEXT
);
CREATE INDEX error_groups_by_latest ON error_groups (ts, seq);

CREATE TABLE counters (
    name TEXT NOT NULL,
    runtime TEXT NOT NULL,
    label TEXT NOT NULL,
    value BIGINT NOT NULL,
    PRIMARY KEY (name, runtime, label)
){KEYED};

-- How tasks and verdicts came out, by the minute.
CREATE TABLE outcomes (
    minute BIGINT NOT NULL,
    name TEXT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (minute, name)
){KEYED};

-- By the quarter hour, on which a day starts in every time zone.
CREATE TABLE spend_totals (
    ts BIGINT NOT NULL,
    agent_id TEXT NOT NULL,
    team_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    runtime TEXT NOT NULL,
    model TEXT NOT NULL,
    billing TEXT NOT NULL,
    cost BIGINT NOT NULL,
    accuracy BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    model_calls BIGINT NOT NULL,
    PRIMARY KEY (ts, agent_id, team_id, task_id, runtime, model, billing, accuracy)
){KEYED};

CREATE TABLE teams (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    rules TEXT NOT NULL,
    repo_path TEXT,
    verify_command TEXT,
    approves_delegations BIGINT NOT NULL,
    archived BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    runtime TEXT NOT NULL,
    model TEXT,
    fallbacks TEXT NOT NULL,
    instructions TEXT NOT NULL,
    team_id TEXT,
    role TEXT NOT NULL,
    network BIGINT NOT NULL,
    observed BIGINT NOT NULL,
    archived BIGINT NOT NULL,
    cost BIGINT NOT NULL DEFAULT 0,
    accuracy BIGINT NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    cache_read_tokens BIGINT NOT NULL DEFAULT 0,
    cache_write_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL
);
CREATE INDEX agents_by_team ON agents (team_id);

CREATE TABLE repositories (
    path TEXT PRIMARY KEY,
    setup_command TEXT,
    copy_files TEXT NOT NULL,
    serial_verify BIGINT NOT NULL,
    read_paths TEXT NOT NULL,
    write_paths TEXT NOT NULL
);

CREATE TABLE providers (
    name TEXT PRIMARY KEY,
    format TEXT NOT NULL,
    base_url TEXT,
    local BIGINT NOT NULL,
    sealed_key {BYTES}
);

-- What the user has changed of a built-in runtime, or all of one of their own.
CREATE TABLE runtimes (
    id TEXT PRIMARY KEY,
    sealed {BYTES} NOT NULL
);

-- A program's own login. Its name stands where a provider's does in a model's name.
CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    runtime TEXT NOT NULL,
    max_runs BIGINT NOT NULL,
    signed_in BIGINT NOT NULL
);

-- An MCP server of the user's. How to reach it is sealed, and its tools are those that it last listed.
CREATE TABLE connectors (
    name TEXT PRIMARY KEY,
    -- New whenever the connector has to start afresh.
    revision TEXT NOT NULL,
    enabled BIGINT NOT NULL,
    sealed {BYTES} NOT NULL,
    tools TEXT NOT NULL
);

CREATE TABLE skills (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    description TEXT NOT NULL,
    source TEXT NOT NULL,
    source_commit TEXT,
    digest TEXT NOT NULL,
    installed_at BIGINT NOT NULL,
    files TEXT NOT NULL
);

CREATE TABLE skill_files (
    skill_id TEXT NOT NULL,
    path TEXT NOT NULL,
    sealed {BYTES} NOT NULL,
    PRIMARY KEY (skill_id, path)
);

-- Of a connector or a skill. '' stands for no agent or no team, and both for everyone.
CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    team_id TEXT NOT NULL,
    tools TEXT NOT NULL,
    ask TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (kind, agent_id, team_id, name)
);

CREATE TABLE usage_limits (
    subject TEXT PRIMARY KEY,
    resets_at BIGINT NOT NULL,
    note TEXT NOT NULL
);

CREATE TABLE prices (
    model TEXT PRIMARY KEY,
    input BIGINT NOT NULL,
    cache_read BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    output BIGINT NOT NULL
);

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    priority BIGINT NOT NULL,
    team_id TEXT,
    assignee_id TEXT,
    parent_id TEXT,
    mission_id TEXT NOT NULL,
    trace_id TEXT NOT NULL,
    repo_path TEXT,
    branch_ref TEXT,
    landing TEXT,
    verify_command TEXT,
    expects_changes BIGINT NOT NULL,
    wants_review BIGINT NOT NULL DEFAULT 0,
    approves_delegations BIGINT NOT NULL,
    verification TEXT,
    active_run_id TEXT,
    blocked_reason TEXT,
    cost BIGINT NOT NULL DEFAULT 0,
    accuracy BIGINT NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    cache_read_tokens BIGINT NOT NULL DEFAULT 0,
    cache_write_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    depth BIGINT NOT NULL,
    delegated_by_run_id TEXT,
    delegated_by_agent_id TEXT,
    base_commit TEXT,
    passed_at_start BIGINT,
    -- The long columns come last, so that a list never reads past them.
    description TEXT NOT NULL,
    sealed_brief {BYTES},
    verdict TEXT,
    report TEXT
);
CREATE INDEX tasks_by_team ON tasks (team_id, id) WHERE team_id IS NOT NULL;
CREATE INDEX tasks_by_status ON tasks (status, id);
CREATE INDEX tasks_in_turn ON tasks (status, priority DESC, id) WHERE status = 'todo' AND active_run_id IS NULL;
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_delegator ON tasks (delegated_by_run_id) WHERE delegated_by_run_id IS NOT NULL;
CREATE INDEX tasks_by_delegating_agent ON tasks (delegated_by_agent_id) WHERE delegated_by_agent_id IS NOT NULL;
CREATE INDEX tasks_to_merge ON tasks (id) WHERE branch_ref IS NOT NULL AND (landing IS NULL OR landing = 'refused');

CREATE TABLE dependencies (
    task_id TEXT NOT NULL,
    needs_id TEXT NOT NULL,
    -- The task went on without it, as a pipeline's stage may.
    bypassed BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (task_id, needs_id)
){KEYED};
CREATE INDEX dependencies_by_need ON dependencies (needs_id);

-- The latest review of each task: what the critic was asked, and what it has answered.
CREATE TABLE critiques (
    task_id TEXT PRIMARY KEY,
    sealed {BYTES} NOT NULL
);

CREATE TABLE pipelines (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    team_id TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    sealed {BYTES} NOT NULL
);

CREATE TABLE launches (
    mission_id TEXT PRIMARY KEY,
    pipeline_id TEXT,
    sealed {BYTES} NOT NULL
);
CREATE INDEX launches_by_pipeline ON launches (pipeline_id, mission_id);

CREATE TABLE launch_stages (
    mission_id TEXT NOT NULL,
    stage_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    briefed_run_id TEXT,
    PRIMARY KEY (mission_id, stage_id)
){KEYED};

CREATE TABLE routines (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    team_id TEXT,
    pipeline_id TEXT,
    state TEXT NOT NULL,
    next_at BIGINT,
    failures BIGINT NOT NULL,
    note TEXT,
    created_at BIGINT NOT NULL,
    sealed {BYTES} NOT NULL
);
CREATE INDEX routines_by_time ON routines (next_at) WHERE next_at IS NOT NULL;

CREATE TABLE firings (
    id TEXT PRIMARY KEY,
    routine_id TEXT NOT NULL,
    -- The time or the delivery that it stands for, which can have no other.
    once_key TEXT NOT NULL,
    cause TEXT NOT NULL,
    status TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    ended_at BIGINT,
    task_id TEXT,
    run_id TEXT,
    trace_id TEXT,
    check_node TEXT,
    check_expires_at BIGINT,
    note TEXT,
    sealed {BYTES},
    UNIQUE (routine_id, once_key)
);
CREATE INDEX firings_by_routine ON firings (routine_id, id);
CREATE INDEX firings_open ON firings (routine_id, id) WHERE ended_at IS NULL;
CREATE INDEX firings_by_trace ON firings (trace_id) WHERE trace_id IS NOT NULL;

CREATE TABLE comments (
    id TEXT PRIMARY KEY,
    task_id TEXT NOT NULL,
    agent_id TEXT,
    person_name TEXT,
    created_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX comments_by_task ON comments (task_id, id);

CREATE TABLE line_comments (
    id TEXT PRIMARY KEY,
    task_id TEXT NOT NULL,
    path TEXT NOT NULL,
    side TEXT NOT NULL,
    line BIGINT NOT NULL,
    run_id TEXT,
    person_name TEXT,
    created_at BIGINT NOT NULL,
    quote TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX line_comments_by_task ON line_comments (task_id, id);

CREATE TABLE merges (
    id TEXT PRIMARY KEY,
    task_id TEXT NOT NULL,
    repo_path TEXT NOT NULL,
    branch TEXT NOT NULL,
    node TEXT NOT NULL,
    status TEXT NOT NULL,
    head TEXT,
    result TEXT,
    already_merged BIGINT NOT NULL DEFAULT 0,
    needs_work BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    ended_at BIGINT,
    summary TEXT,
    error TEXT,
    output TEXT
);
CREATE INDEX merges_by_task ON merges (task_id, id);
CREATE INDEX merges_by_end ON merges (ended_at);

CREATE TABLE pull_requests (
    task_id TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    pushed TEXT NOT NULL
);

-- The servers that share a PostgreSQL database. This and the next four tables stay empty on SQLite.
CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    url TEXT NOT NULL,
    version TEXT NOT NULL,
    runtimes TEXT NOT NULL,
    slots BIGINT NOT NULL,
    session TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    steady_since BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
){KEYED};

-- What is on one node at a time: a task's or a chat's folder, an account, or a duty.
CREATE TABLE holdings (
    name TEXT PRIMARY KEY,
    node TEXT NOT NULL,
    has_only_copy BIGINT NOT NULL
){KEYED};

-- Why a node will not take a run.
CREATE TABLE declines (
    run_id TEXT NOT NULL,
    node TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (run_id, node)
){KEYED};

-- The branches that travel through a git remote.
CREATE TABLE shared_branches (
    name TEXT PRIMARY KEY,
    tip TEXT NOT NULL
){KEYED};

-- Each writer's last commit, for when the answer to it is lost.
CREATE TABLE receipts (
    writer TEXT PRIMARY KEY,
    number BIGINT NOT NULL,
    made_at BIGINT NOT NULL
){KEYED};

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    status TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    runtime TEXT NOT NULL,
    model TEXT NOT NULL,
    -- The model's name up to its first slash.
    provider TEXT NOT NULL,
    team_id TEXT,
    mission_id TEXT,
    task_id TEXT,
    room_id TEXT,
    cause TEXT NOT NULL,
    cause_run_id TEXT,
    trace_id TEXT NOT NULL,
    wait TEXT,
    wait_note TEXT,
    error TEXT,
    model_calls BIGINT NOT NULL DEFAULT 0,
    cost BIGINT NOT NULL DEFAULT 0,
    accuracy BIGINT NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    cache_read_tokens BIGINT NOT NULL DEFAULT 0,
    cache_write_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    ended_at BIGINT,
    conversation_id TEXT NOT NULL,
    chain_id TEXT NOT NULL,
    priority BIGINT NOT NULL,
    fixes BIGINT NOT NULL DEFAULT 0,
    question TEXT,
    awaits_subtasks BIGINT NOT NULL DEFAULT 0,
    interrupt TEXT,
    vitals TEXT,
    handoff TEXT,
    first_choice TEXT,
    lease_node TEXT,
    lease_epoch BIGINT NOT NULL DEFAULT 0,
    lease_expires_at BIGINT
);
CREATE INDEX runs_unended ON runs (status, priority DESC, id) WHERE ended_at IS NULL;
CREATE INDEX runs_by_task ON runs (task_id, id) WHERE task_id IS NOT NULL;
CREATE INDEX runs_by_room ON runs (room_id, id) WHERE room_id IS NOT NULL;
CREATE INDEX runs_by_agent ON runs (agent_id, id);
CREATE INDEX runs_by_chain ON runs (chain_id);
CREATE INDEX runs_answering ON runs (cause_run_id, id) WHERE cause = 'peer' AND ended_at IS NULL;

CREATE TABLE conversation_entries (
    conversation_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    sealed {BYTES} NOT NULL,
    PRIMARY KEY (conversation_id, position)
);

CREATE TABLE mail (
    run_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    sealed {BYTES} NOT NULL,
    PRIMARY KEY (run_id, position)
);

CREATE TABLE chat_messages (
    id TEXT PRIMARY KEY,
    room_id TEXT NOT NULL,
    author TEXT NOT NULL,
    agent_id TEXT,
    run_id TEXT,
    person_name TEXT,
    created_at BIGINT NOT NULL,
    attachments TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX chat_messages_by_room ON chat_messages (room_id, id);

CREATE TABLE memories (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    scope TEXT NOT NULL,
    -- An agent or a team, or '' for everyone.
    owner_id TEXT NOT NULL,
    -- A digest of a procedure's name, or of a fact.
    identity TEXT NOT NULL,
    name TEXT,
    version BIGINT NOT NULL,
    -- In terms.
    length BIGINT NOT NULL,
    UNIQUE (owner_id, identity)
){KEYED};
CREATE INDEX memories_by_owner ON memories (owner_id, id, length);

CREATE TABLE memory_versions (
    memory_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    agent_id TEXT,
    run_id TEXT,
    saved_at BIGINT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (memory_id, version)
);

-- How often the latest version of each entry holds each term.
CREATE TABLE memory_terms (
    term TEXT NOT NULL,
    owner_id TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (term, owner_id, memory_id)
){KEYED};
CREATE INDEX memory_terms_by_memory ON memory_terms (memory_id);

CREATE TABLE attachments (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    is_image BIGINT NOT NULL,
    uploader_id TEXT,
    unsent_since BIGINT
);
CREATE INDEX attachments_unsent ON attachments (unsent_since) WHERE unsent_since IS NOT NULL;

-- Apart from the rest, since SQLite writes a whole row again to change one column.
CREATE TABLE attachment_contents (
    id TEXT PRIMARY KEY,
    sealed_preview {BYTES} NOT NULL,
    sealed {BYTES} NOT NULL
);

-- The attachments that the agent of one conversation may read, each with the message that brought it.
CREATE TABLE shared_attachments (
    conversation_id TEXT NOT NULL,
    attachment_id TEXT NOT NULL,
    message_id TEXT NOT NULL,
    PRIMARY KEY (conversation_id, attachment_id)
){KEYED};
CREATE INDEX shared_attachments_by_file ON shared_attachments (attachment_id);

-- What one agent remembers of one chat.
CREATE TABLE chat_threads (
    room_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    seen_message_id TEXT NOT NULL,
    PRIMARY KEY (room_id, agent_id)
){KEYED};

CREATE TABLE charges (
    id TEXT PRIMARY KEY,
    ts BIGINT NOT NULL,
    billing TEXT NOT NULL,
    run_id TEXT,
    task_id TEXT,
    mission_id TEXT,
    agent_id TEXT,
    team_id TEXT,
    runtime TEXT,
    trace_id TEXT,
    model TEXT,
    response_id TEXT,
    cost BIGINT NOT NULL,
    accuracy BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL
){KEYED};
CREATE INDEX charges_by_time ON charges (ts);
CREATE INDEX charges_by_mission ON charges (mission_id) WHERE mission_id IS NOT NULL;

-- What has come in by OTLP. A span's id is its trace's and its own, and a log record's is a digest.
CREATE TABLE sightings (
    id TEXT PRIMARY KEY,
    parent_id TEXT,
    has_arrived BIGINT NOT NULL,
    is_charged BIGINT NOT NULL,
    is_charged_below BIGINT NOT NULL
){KEYED};

-- What a reported event is known by, with how often each witness has reported it, as a JSON array.
CREATE TABLE marks (
    id TEXT PRIMARY KEY,
    stored BIGINT NOT NULL,
    by_witness TEXT NOT NULL
){KEYED};

-- How far each node has read each transcript.
CREATE TABLE transcripts (
    node TEXT NOT NULL,
    path TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    lines BIGINT NOT NULL,
    tail_digest TEXT NOT NULL,
    tail_bytes BIGINT NOT NULL,
    open_at BIGINT,
    state TEXT NOT NULL,
    PRIMARY KEY (node, path)
);
CREATE INDEX transcripts_open ON transcripts (open_at) WHERE open_at IS NOT NULL;

CREATE TABLE reservations (
    id TEXT PRIMARY KEY,
    made_at BIGINT NOT NULL,
    run_id TEXT NOT NULL,
    mission_id TEXT,
    agent_id TEXT NOT NULL,
    team_id TEXT,
    trace_id TEXT,
    cost BIGINT NOT NULL,
    accuracy BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL
){KEYED};

CREATE TABLE budgets (
    scope TEXT NOT NULL,
    scope_id TEXT NOT NULL,
    mode TEXT NOT NULL,
    unit TEXT NOT NULL,
    limit_amount BIGINT NOT NULL,
    grace BIGINT NOT NULL,
    period TEXT NOT NULL,
    timezone TEXT NOT NULL,
    resets_at BIGINT,
    spent BIGINT NOT NULL,
    spent_tokens BIGINT NOT NULL,
    paused BIGINT NOT NULL,
    PRIMARY KEY (scope, scope_id)
){KEYED};
CREATE INDEX budgets_by_reset ON budgets (resets_at) WHERE resets_at IS NOT NULL;

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    status TEXT NOT NULL,
    -- It has a run, or else the subject of an attached session.
    run_id TEXT,
    session TEXT,
    -- A digest of the call's id, tool and arguments. Null once the call has run, so that it cannot run again.
    call_digest TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    resolved_at BIGINT,
    resolved_by TEXT,
    answer TEXT,
    request TEXT NOT NULL
);
CREATE INDEX approvals_by_run ON approvals (run_id);
CREATE INDEX approvals_by_status ON approvals (status, id);
CREATE INDEX approvals_of_sessions ON approvals (call_digest) WHERE session IS NOT NULL;

-- The user's own rules, and their versions of those that came with Tugline or a plugin.
CREATE TABLE alert_rules (
    id TEXT PRIMARY KEY,
    rule TEXT NOT NULL,
    since_seq BIGINT NOT NULL
);

-- How often a rule that counts has matched in each run.
CREATE TABLE alert_tallies (
    rule_id TEXT NOT NULL,
    run_key TEXT NOT NULL,
    count BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (rule_id, run_key)
){KEYED};
CREATE INDEX alert_tallies_by_time ON alert_tallies (last_at);

CREATE TABLE alerts (
    id TEXT PRIMARY KEY,
    rule_id TEXT NOT NULL,
    group_key TEXT NOT NULL,
    status TEXT NOT NULL,
    severity TEXT NOT NULL,
    task_id TEXT,
    run_id TEXT,
    count BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    closed_at BIGINT,
    notified_at BIGINT,
    path TEXT NOT NULL,
    title TEXT NOT NULL,
    about TEXT NOT NULL,
    message TEXT NOT NULL
);
CREATE UNIQUE INDEX alerts_open_by_group ON alerts (rule_id, group_key) WHERE closed_at IS NULL;
CREATE INDEX alerts_open ON alerts (id) WHERE closed_at IS NULL;

CREATE TABLE alert_webhooks (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    format TEXT NOT NULL,
    least_severity TEXT NOT NULL,
    sealed_url {BYTES} NOT NULL,
    due_at BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    last_success_at BIGINT,
    last_error TEXT
);

-- What each webhook has yet to take.
CREATE TABLE alert_deliveries (
    webhook_id TEXT NOT NULL,
    alert_id TEXT NOT NULL,
    PRIMARY KEY (webhook_id, alert_id)
){KEYED};

CREATE TABLE plugins (
    name TEXT PRIMARY KEY,
    node TEXT NOT NULL,
    folder TEXT NOT NULL,
    revision TEXT NOT NULL,
    status TEXT NOT NULL,
    last_error TEXT,
    restarts BIGINT NOT NULL,
    added_seq BIGINT NOT NULL,
    through_seq BIGINT NOT NULL,
    minute_at BIGINT NOT NULL,
    emitted BIGINT NOT NULL,
    day_at BIGINT NOT NULL,
    day_bytes BIGINT NOT NULL,
    manifest TEXT NOT NULL,
    sealed_state {BYTES}
);

-- A program of the user's whose hooks report to us, with the digest of their token.
CREATE TABLE attached_runtimes (
    node TEXT NOT NULL,
    runtime TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    folder TEXT NOT NULL,
    blocks BIGINT NOT NULL,
    attached_at BIGINT NOT NULL,
    last_heard_at BIGINT,
    PRIMARY KEY (node, runtime)
){KEYED};

CREATE TABLE hooked_sessions (
    trace_id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    unpriced_model TEXT
){KEYED};

-- How an agent that runs outside Tugline proves who it is.
CREATE TABLE agent_tokens (
    agent_id TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    last_used_at BIGINT
){KEYED};

-- Everyone but the owner of the home's own token, who needs no account.
CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    -- A JSON array, or null for all teams.
    team_ids TEXT,
    created_at BIGINT NOT NULL,
    joined_at BIGINT
);

-- Here and below, '' stands for the home's owner.
CREATE TABLE person_tokens (
    id TEXT PRIMARY KEY,
    person_id TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    is_session BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    last_used_at BIGINT
);
CREATE INDEX person_tokens_by_person ON person_tokens (person_id, id);

-- What invitations and sign-in links hold. Each works once.
CREATE TABLE sign_in_codes (
    digest TEXT PRIMARY KEY,
    person_id TEXT NOT NULL,
    -- Who made it. Null if that was with the home's own token.
    issuer_id TEXT,
    expires_at BIGINT NOT NULL
){KEYED};
