//! How the team's tools are described to a model, and which of them each kind of caller is offered.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tugline_core::{Agent, Result, Role, Run, TaskStatus};
use tugline_providers::ToolSpec;
use tugline_runtimes::openclaw::offered_tools;
use tugline_store::Reader;

use super::peers::ask_peer;
use crate::{
    connectors::all_connector_tools,
    critic::critic_tools,
    memory::memory_tools,
    skills::{granted_skills, load_skill_tool},
};

pub(crate) const DELEGATE: &str = "delegate";
pub(crate) const ROUTE: &str = "route";

pub(crate) fn spec(name: &str, description: &str, required: &[&str], properties: Value) -> ToolSpec {
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec { name: name.into(), description: description.into(), parameters }
}

fn ask_user() -> ToolSpec {
    spec(
        "ask_user",
        "Ask the user, and wait for the answer. Only when no sensible assumption will do: they may be away.",
        &["question"],
        json!({"question": {"type": "string"}}),
    )
}

fn route() -> ToolSpec {
    spec(
        ROUTE,
        "Pass a request to the team that it belongs to. You then wait, at no cost, and are told the result.",
        &["team", "task"],
        json!({
            "team": {"type": "string"},
            "task": {"type": "string", "description": "A short title line, then the whole request"},
            "expects_changes": {"type": "boolean", "description": "false for a question"},
        }),
    )
}

/// Only a run can wait, and only a subtask has a command of its own.
fn delegate(has_run: bool) -> ToolSpec {
    let described = |kind, description| json!({"type": kind, "description": description});
    let mut properties = json!({
        "assignee": described("string", "The teammate's name"),
        "task": described("string", "A short title line, then all they need: they see none of this conversation"),
        "expects_changes": described("boolean", "false for research that changes no file"),
    });
    let description = if has_run {
        properties["verify"] =
            described("string", "A shell command that passes when this subtask alone is right");
        properties["wait"] = described("boolean", "false to keep working meanwhile");
        "Give a task to a teammate. Calls in one reply run in parallel. You then wait, at no cost, and are told each result."
    } else {
        "Give a task to a teammate, who works from the repository's last commit and delivers a branch. \
         This returns at once: read_task shows how it ends."
    };
    spec(DELEGATE, description, &["assignee", "task"], properties)
}

fn board_and_chat() -> [ToolSpec; 5] {
    let text = json!({"type": "string"});
    [
        spec(
            "list_tasks",
            "List the newest tasks on your team's board.",
            &[],
            json!({"status": {"type": "string", "enum": TaskStatus::ALL}}),
        ),
        spec("read_task", "Read a task with its report and comments.", &["id"], json!({"id": text})),
        spec("comment_task", "Comment on a task.", &["id", "body"], json!({"id": text, "body": text})),
        spec(
            "create_task",
            "Put later work in the backlog. Nobody starts it.",
            &["title"],
            json!({"title": text, "description": text}),
        ),
        spec(
            "post_message",
            "Post a note in the team's chat. It wakes nobody.",
            &["text"],
            json!({"text": text}),
        ),
    ]
}

static MEMBER_TOOLS: LazyLock<Arc<[ToolSpec]>> = LazyLock::new(|| {
    [&[ask_user(), delegate(true)][..], &board_and_chat(), &[ask_peer(true)], &memory_tools()].concat().into()
});

/// A question is no way to start work or to reach the user: whoever asked can do those, under its own limits.
static ANSWERING_TOOLS: LazyLock<Arc<[ToolSpec]>> = LazyLock::new(|| {
    MEMBER_TOOLS.iter().filter(|tool| !["ask_user", DELEGATE].contains(&&*tool.name)).cloned().collect()
});

/// A run is told of its team and its chat in its prompt. An attached agent has to ask.
static ATTACHED_TOOLS: LazyLock<Arc<[ToolSpec]>> = LazyLock::new(|| {
    let read_team =
        spec("read_team", "Read who is in your Tugline team, with its rules and repository.", &[], json!({}));
    let read_chat = spec("read_chat", "Read the newest messages in the team's chat.", &[], json!({}));
    [read_team, delegate(false)]
        .into_iter()
        .chain(board_and_chat())
        .chain([read_chat, ask_peer(false)])
        .chain(memory_tools())
        .collect()
});

pub(crate) fn attached_tools() -> Arc<[ToolSpec]> {
    ATTACHED_TOOLS.clone()
}

/// A Gateway has one list for all its sessions.
pub(crate) fn gateway_tools(db: &Reader) -> Result<Arc<[ToolSpec]>> {
    let connectors = all_connector_tools(db)?;
    let all = [&MEMBER_TOOLS[..], &[route(), load_skill_tool()], &critic_tools(), &connectors].concat();
    Ok(offered_tools(&all))
}

pub(crate) fn team_tools(db: &Reader, run: &Run, agent: &Agent) -> Result<Arc<[ToolSpec]>> {
    let tools = match (&run.team_id, agent.role) {
        _ if run.is_critic() => critic_tools(),
        _ if run.is_answer() => ANSWERING_TOOLS.clone(),
        (Some(_), _) => MEMBER_TOOLS.clone(),
        (None, Role::Coordinator) if run.room_id.is_some() => {
            [[ask_user(), route()], memory_tools()].concat().into()
        }
        (None, _) => [ask_user()].into_iter().chain(memory_tools()).collect(),
    };
    let has_skills = !granted_skills(db, run)?.is_empty();
    Ok(if has_skills { [&tools[..], &[load_skill_tool()]].concat().into() } else { tools })
}
