//! The tools that agents use on the board and with each other. Each is written once, for every runtime, and
//! takes its caller's identity from a run or a token, never from an argument.

use serde::Deserialize;
use serde_json::{Value, json};
use tugline_core::{
    AgentId, AgentToken, Author, Code, Error, EventKind, Result, Subject, TaskId, TaskStatus, TeamId, limits,
    text::{clip_middle, headline},
};
use tugline_providers::ToolCall;
use tugline_runtimes::ToolOutput;
use tugline_store::{Page, RunRecord, TaskFilter, TaskRecord};

use super::delegation::Delegation;
use crate::{
    board::{Draft, NewTask},
    critic::Submission,
    lookup::Lookup,
    memory::Note,
    skills::Loading,
    tx::{About, Tx},
};

const LISTED_TASKS: u32 = 50;
const LISTED_COMMENTS: u32 = 20;
const LISTED_MESSAGES: u32 = 30;
const MESSAGE_BYTES: usize = 4000;
const ABOUT_CHARS: usize = 120;

/// Who calls a tool.
#[derive(Clone)]
pub(crate) struct Teammate {
    pub agent_id: AgentId,
    pub name: String,
    pub team_id: Option<TeamId>,
    /// What the events of its call are about.
    pub subject: Subject,
    /// An attached agent has none.
    pub run: Option<RunRecord>,
}

impl Teammate {
    pub fn attached(token: AgentToken, subject: Subject) -> Self {
        Self { agent_id: token.agent_id, name: token.name, team_id: Some(token.team_id), subject, run: None }
    }

    pub fn task_id(&self) -> Option<&TaskId> {
        self.run.as_ref()?.task_id.as_ref()
    }
}

impl From<RunRecord> for Teammate {
    fn from(run: RunRecord) -> Self {
        Self {
            agent_id: run.agent_id.clone(),
            name: run.agent_name.clone(),
            team_id: run.team_id.clone(),
            subject: run.run.subject(),
            run: Some(run),
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
enum Call {
    AskUser { question: String },
    Delegate(Delegation),
    Route(Delegation),
    SubmitReview(Submission),
    ListTasks { status: Option<TaskStatus> },
    ReadTask { id: String },
    CommentTask { id: String, body: String },
    CreateTask { title: String, description: Option<String> },
    PostMessage { text: String },
    AskPeer { teammate: String, question: String },
    Remember(Note),
    SearchMemory { query: String },
    LoadSkill(Loading),
    ReadTeam {},
    ReadChat {},
}

fn parse(call: &ToolCall) -> Result<Call> {
    let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    serde_json::from_str::<Value>(text)
        .and_then(|arguments| serde_json::from_value(json!({"name": call.name, "arguments": arguments})))
        .map_err(|cause| {
            Error::invalid(format!("The arguments are wrong: {cause}."), "Correct them and call again.")
        })
}

impl Tx<'_> {
    /// A mistake of the agent's comes back as an error result, with nothing changed.
    pub fn team_tool(&mut self, caller: impl Into<Teammate>, call: &ToolCall) -> Result<ToolOutput> {
        let caller = caller.into();
        let subject = caller.subject.clone();
        let outcome = self.attempt(|tx| tx.perform(caller, parse(call)?))?;
        Ok(outcome.map_or_else(
            |error| {
                if error.code == Code::LimitReached {
                    let cap = match &*call.name {
                        "ask_peer" => "questions",
                        "remember" => "memory",
                        _ => "delegation",
                    };
                    self.log(EventKind::CapHit, subject, json!({"cap": cap, "message": error.message}));
                }
                ToolOutput::error(error.to_string())
            },
            ToolOutput::ok,
        ))
    }

    fn perform(&mut self, caller: Teammate, call: Call) -> Result<String> {
        match call {
            Call::AskUser { question } => {
                let mut run =
                    caller.run.ok_or_else(|| Error::internal("Only a run can wait for an answer."))?;
                let question = limits::required_text("The question", &question, limits::TEXT_BYTES)?;
                if let Some(room_id) = &run.room_id {
                    self.post_from(&run, room_id, Author::Agent, question)?;
                }
                let questions: Vec<_> = run.question.as_deref().into_iter().chain([question]).collect();
                run.question = Some(questions.join("\n"));
                self.save_run(&run).map(|()| "Asked. The user's answer follows.".into())
            }
            Call::Delegate(delegation) => self.delegate(caller, delegation),
            Call::Route(delegation) => self.route(caller, delegation),
            Call::SubmitReview(submission) => self.submit_review(caller.run, submission),
            Call::ListTasks { status } => {
                let filter = TaskFilter { team_id: caller.team_id, status, ..TaskFilter::default() };
                let tasks = self.tasks(&filter, &Page::first(LISTED_TASKS))?;
                let cards = tasks.iter().map(|task| {
                    json!({"id": task.id.short(), "title": task.title, "status": task.status, "assignee": task.assignee_name})
                });
                Ok(Value::from_iter(cards).to_string())
            }
            Call::ReadTask { id } => {
                let task = self.teams_task(&caller, &id)?;
                let comments = self.comments(&task.id, &Page::first(LISTED_COMMENTS))?;
                let comments = comments
                    .iter()
                    .rev()
                    .map(|comment| json!({"by": comment.author_name, "body": comment.body}));
                let facts = json!({
                    "title": task.title,
                    "description": task.description,
                    "status": task.status,
                    "assignee": task.assignee_name,
                    "waitingOn": task.waiting_on.as_ref().map(|waiting| &waiting.reason),
                    "verdict": task.verdict,
                    "branch": task.branch_ref,
                    "report": task.report,
                    "comments": Value::from_iter(comments),
                });
                Ok(facts.to_string())
            }
            Call::CommentTask { id, body } => {
                let task = self.teams_task(&caller, &id)?;
                self.comment(&task, Some((&caller.agent_id, &caller.name)), &body).map(|_| "Added.".into())
            }
            Call::CreateTask { title, description } => {
                let team_id = caller.team_id.as_deref().map(str::to_owned);
                let new = NewTask {
                    title,
                    description,
                    team_id,
                    status: Some(TaskStatus::Backlog),
                    ..NewTask::default()
                };
                Ok(format!(
                    "Task {} is in the backlog.",
                    self.create_task(Draft { new, ..Draft::default() })?.id.short()
                ))
            }
            Call::PostMessage { text } => {
                let text = limits::required_text("The message", &text, limits::TEXT_BYTES)?;
                self.post_as(&caller, text).map(|()| "Posted.".into())
            }
            Call::AskPeer { teammate, question } => self.ask_peer(caller, &teammate, &question),
            Call::Remember(note) => self.remember(&caller, note),
            Call::SearchMemory { query } => self.search_memory(&caller, &query),
            Call::LoadSkill(loading) => self.load_skill(&caller, loading),
            Call::ReadTeam {} => {
                let team = self.find_team(caller.team_id.as_deref().unwrap_or_default())?;
                let members = self.members(Some(&team.id))?.into_iter().map(|member| {
                    json!({"name": member.name, "role": member.role, "about": headline(&member.instructions, ABOUT_CHARS)})
                });
                let facts = json!({
                    "you": caller.name,
                    "team": team.name,
                    "rules": team.rules,
                    "repository": team.repo_path,
                    "verifyCommand": team.verify_command,
                    "members": Value::from_iter(members),
                });
                Ok(facts.to_string())
            }
            Call::ReadChat {} => {
                let room_id = caller.team_id.as_deref().unwrap_or(&caller.agent_id);
                let messages = self.chat_messages(room_id, &Page::first(LISTED_MESSAGES))?;
                let lines = messages.iter().rev().map(|message| {
                    json!({"from": message.author, "name": message.agent_name, "text": clip_middle(&message.text, MESSAGE_BYTES)})
                });
                Ok(Value::from_iter(lines).to_string())
            }
        }
    }

    /// Another team's task is as good as absent.
    fn teams_task(&self, caller: &Teammate, id: &str) -> Result<TaskRecord> {
        match self.find_task(id) {
            Ok(task) if task.team_id == caller.team_id => Ok(task),
            Err(error) if error.is_storage_failure() => Err(error),
            Ok(_) | Err(_) => {
                Err(Error::new(Code::NotFound, "Your team has no such task.", "list_tasks shows their ids."))
            }
        }
    }
}
