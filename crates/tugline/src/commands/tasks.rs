//! The board.

use std::path::PathBuf;

use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{Result, Run, Task, TaskStatus, text::headline};
use tugline_engine::TaskDetail;

use super::{Context, absolute, report};
use crate::{
    cli::{PageArguments, StartArguments},
    client::route,
    output::{cost, local_time},
};

const CELL_CHARS: usize = 60;

#[derive(Args)]
pub struct ListArguments {
    /// Only this team's
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Only those with this status
    #[arg(long, value_parser = statuses())]
    status: Option<TaskStatus>,
    /// Only those that could start now, highest priority first
    #[arg(long)]
    ready: bool,
    #[command(flatten)]
    page: PageArguments,
}

#[derive(Args)]
pub struct RunsArguments {
    /// Only this task's
    #[arg(long)]
    task: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only those that have not ended
    #[arg(long)]
    active: bool,
    #[command(flatten)]
    page: PageArguments,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show a task with its verdict, subtasks, runs and comments
    Show { task: String },
    /// Put a task on the board without starting it
    Add(AddArguments),
    /// Give a task to an agent
    Start {
        task: String,
        /// Who does it [default: the team's leader]
        agent: Option<String>,
        #[command(flatten)]
        start: StartArguments,
    },
    /// Change a task's text or priority, or flag it for review
    Edit {
        task: String,
        /// A new title
        #[arg(long)]
        title: Option<String>,
        /// A new description
        #[arg(long)]
        description: Option<String>,
        /// Higher runs first
        #[arg(long, allow_negative_numbers = true)]
        priority: Option<i32>,
        /// Whether the critic reviews its change, however small
        #[arg(long, num_args = 0..=1, default_missing_value = "true")]
        review: Option<bool>,
    },
    /// Move a task to another status. That stops its run
    Move {
        task: String,
        #[arg(value_parser = statuses())]
        status: TaskStatus,
    },
    /// Call a task done without a green verdict. The reason is logged
    Override { task: String, reason: String },
    /// Comment on a task. Its next run reads the comments
    Comment { task: String, text: String },
    /// Make a task wait for another
    Depend {
        task: String,
        needed: String,
        /// Stop waiting for it instead
        #[arg(long)]
        remove: bool,
    },
}

#[derive(Args)]
pub struct AddArguments {
    title: String,
    /// What to do, in more words than the title
    #[arg(long)]
    description: Option<String>,
    /// The team whose board it goes on
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Make it a subtask of this one
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// The repository [default: the parent's or the team's, or else none]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// The command that must pass. An empty one means none
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// No file need change
    #[arg(long)]
    no_changes: bool,
    /// Have the critic review its change, however small
    #[arg(long)]
    review: bool,
    /// Higher runs first
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Put it in the backlog, and not in todo
    #[arg(long)]
    backlog: bool,
    /// A task that must be done first
    #[arg(long, value_name = "TASK")]
    after: Vec<String>,
}

fn statuses() -> impl TypedValueParser<Value = TaskStatus> {
    PossibleValuesParser::new(TaskStatus::ALL.iter().map(|status| status.as_str()))
        .try_map(|word| word.parse())
}

impl Context {
    pub(super) async fn list_tasks(&mut self, arguments: ListArguments) -> Result<()> {
        let listing = route(&["board"])
            .with("teamId", self.whole_id("teams", "team", arguments.team.as_deref()).await?)
            .with("status", arguments.status)
            .with("ready", arguments.ready.then_some(true));
        let answer = self.client.get(arguments.page.apply(listing)).await?;
        let row = |task: Task| {
            [
                task.id.short().to_owned(),
                report::status(&task),
                headline(&task.title, CELL_CHARS),
                task.assignee_name.unwrap_or_default(),
                cost(&task.spend),
                task.waiting_on.map(|waiting| headline(&waiting.reason, CELL_CHARS)).unwrap_or_default(),
            ]
        };
        let rows = answer.field::<Vec<Task>>("tasks")?.into_iter().map(row).collect();
        let header = ["TASK", "STATUS", "TITLE", "ASSIGNEE", "COST", "WHY"];
        self.output.table(&answer.0, header, rows, "No tasks. Start one with `tugline run GOAL`.");
        Ok(())
    }

    pub(super) async fn list_runs(&mut self, arguments: RunsArguments) -> Result<()> {
        let listing = route(&["runs"])
            .with("taskId", self.whole_id("board", "task", arguments.task.as_deref()).await?)
            .with("agentId", self.whole_id("agents", "agent", arguments.agent.as_deref()).await?)
            .with("active", arguments.active.then_some(true));
        let answer = self.client.get(arguments.page.apply(listing)).await?;
        let row = |run: Run| {
            [
                run.id.short().to_owned(),
                local_time(run.created_at),
                run.wait.map_or(run.status.to_string(), |wait| format!("waits for {wait}")),
                run.task_id.as_ref().map_or("chat", |id| id.short()).to_owned(),
                run.agent_name,
                run.model,
                cost(&run.spend),
            ]
        };
        let rows = answer.field::<Vec<Run>>("runs")?.into_iter().map(row).collect();
        self.output.table(
            &answer.0,
            ["RUN", "CREATED", "STATUS", "TASK", "AGENT", "MODEL", "COST"],
            rows,
            "No runs.",
        );
        Ok(())
    }

    pub(super) async fn task(&mut self, command: Command) -> Result<()> {
        let (task, change) = match command {
            Command::Start { task, agent, start } => return self.start(&task, "run", agent, start).await,
            Command::Add(arguments) => return self.add_task(arguments).await,
            Command::Show { task } => (task, None),
            Command::Edit { task, title, description, priority, review } => (
                task,
                Some(
                    json!({"title": title, "description": description, "priority": priority, "wantsReview": review}),
                ),
            ),
            Command::Move { task, status } => (task, Some(json!({"status": status}))),
            Command::Override { task, reason } => {
                (task, Some(json!({"status": "done", "overrideReason": reason})))
            }
            Command::Comment { task, text } => {
                self.client.post(route(&["board", &task, "comments"]), json!({"body": text})).await?;
                (task, None)
            }
            Command::Depend { task, needed, remove } => {
                let method = if remove { Method::DELETE } else { Method::PUT };
                self.client
                    .call(method, route(&["board", &task, "dependencies", &needed]), Value::Null)
                    .await?;
                (task, None)
            }
        };
        let method = if change.is_some() { Method::PATCH } else { Method::GET };
        let answer = self.client.call(method, route(&["board", &task]), change.unwrap_or_default()).await?;
        let detail: TaskDetail = answer.whole()?;
        self.output.data(&answer.0, || report::whole(&detail));
        Ok(())
    }

    async fn add_task(&mut self, arguments: AddArguments) -> Result<()> {
        let new = json!({
            "title": arguments.title,
            "description": arguments.description,
            "status": arguments.backlog.then_some(TaskStatus::Backlog),
            "priority": arguments.priority,
            "teamId": arguments.team,
            "parentTaskId": arguments.parent,
            "repoPath": arguments.repo.as_deref().map(absolute).transpose()?,
            "verifyCommand": arguments.verify,
            "expectsChanges": arguments.no_changes.then_some(false),
            "wantsReview": arguments.review,
            "dependsOn": arguments.after,
        });
        let answer = self.client.post(route(&["board"]), new).await?;
        let task: Task = answer.field("task")?;
        self.output.data(&answer.0, || task.id.short().to_owned());
        Ok(())
    }
}
