//! The main job: starting work, watching and steering it, and taking its result.

use std::{env, path::PathBuf};

use serde_json::{Value, json};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tugline_core::{Code, Error, Result, Run, RunStatus, TaskStatus, Team};
use tugline_engine::{Diff, Mission, TaskDetail};

use super::{Context, absolute, report};
use crate::{
    cli::{RunArguments, StartArguments},
    client::route,
    follow::follow,
    output::note,
};

const DIRTY_FILES_NAMED: usize = 3;

/// From this call on, Ctrl-C is kept for later and no longer ends the process.
pub(super) fn catch_ctrl_c() -> Result<Signal> {
    signal(SignalKind::interrupt()).map_err(|cause| Error::io("listen for Ctrl-C", &cause))
}

pub(super) fn note_left_out(left_out: &[String]) {
    if !left_out.is_empty() {
        let named = left_out[..left_out.len().min(DIRTY_FILES_NAMED)].join(", ");
        let more = if left_out.len() > DIRTY_FILES_NAMED { ", ..." } else { "" };
        note(&format!(
            "Your uncommitted changes ({named}{more}) are left out. To start from them, add --include-dirty."
        ));
    }
}

impl Context {
    pub(super) async fn run(&mut self, arguments: RunArguments) -> Result<()> {
        let team = match &arguments.team {
            Some(team) => Some(self.client.get(route(&["teams", team])).await?.field::<Team>("team")?),
            None => None,
        };
        let uses_this_folder =
            !arguments.no_repo && team.as_ref().is_none_or(|team| team.repo_path.is_none());
        let is_teams_choice = !uses_this_folder && arguments.repo.is_none();
        let repo = arguments.repo.or(uses_this_folder.then(|| PathBuf::from(".")));
        let mission = json!({
            "goal": arguments.goal,
            "repoPath": repo.as_deref().map(absolute).transpose()?,
            "teamId": team.map(|team| team.id),
            "runtime": arguments.start.runtime,
            "model": arguments.start.model,
            "verifyCommand": if arguments.no_verify { Some(String::new()) } else { arguments.verify },
            "expectsChanges": arguments.no_changes.then_some(false),
            "wantsReview": arguments.review,
            "budgetUsd": arguments.budget,
            "includeDirty": arguments.include_dirty,
            "approvesDelegations": arguments.approve_delegations,
        });
        let ctrl_c = catch_ctrl_c()?;
        let Mission { task, run, left_out } =
            self.client.post(route(&["missions"]), mission).await?.whole()?;

        let place = task.repo_path.as_deref().unwrap_or("a scratch folder");
        note(&format!(
            "Task {}: {} ({}, {}) works from {place}",
            task.id.short(),
            run.agent_name,
            run.runtime,
            run.model
        ));
        if is_teams_choice
            && task.repo_path.is_some()
            && env::current_dir().is_ok_and(|here| !here.starts_with(place))
        {
            note("That is the team's repository, not this folder. To name another, add --repo.");
        }
        note(&task.verify_command.map_or_else(
            || {
                "There is no verify command, so the result will be unverified. Give one with --verify."
                    .to_owned()
            },
            |command| format!("It is done when this passes: {command}"),
        ));
        note_left_out(&left_out);
        self.see_through(&run, 0, arguments.start.detach, Some(ctrl_c)).await
    }

    pub(super) async fn start(
        &mut self,
        task: &str,
        action: &str,
        agent: Option<String>,
        start: StartArguments,
    ) -> Result<()> {
        let (ctrl_c, after) = (catch_ctrl_c()?, self.newest_seq().await?);
        let body = json!({"agentId": agent, "runtime": start.runtime, "model": start.model});
        let run = self.client.post(route(&["board", task, action]), body).await?.field("run")?;
        self.see_through(&run, after, start.detach, Some(ctrl_c)).await
    }

    pub(super) async fn follow(&mut self, task: &str) -> Result<()> {
        let detail: TaskDetail = self.client.get(route(&["board", task])).await?.whole()?;
        match detail.runs.iter().rfind(|run| !run.is_critic()) {
            Some(run) => self.see_through(run, 0, false, None).await,
            None => self.conclude(task, true).await,
        }
    }

    pub(super) async fn newest_seq(&mut self) -> Result<i64> {
        let newest = route(&["obs", "events"]).with("order", Some("desc")).with("limit", Some(1));
        Ok(self.client.get(newest).await?.0["events"][0]["seq"].as_i64().unwrap_or(0))
    }

    pub(super) async fn see_through(
        &mut self,
        run: &Run,
        after: i64,
        detach: bool,
        ctrl_c: Option<Signal>,
    ) -> Result<()> {
        self.watch(run, after, detach, ctrl_c).await?;
        self.conclude(run.task_id.as_deref().unwrap_or_default(), !detach).await
    }

    pub(super) async fn watch(
        &mut self,
        run: &Run,
        after: i64,
        detach: bool,
        mut ctrl_c: Option<Signal>,
    ) -> Result<()> {
        if !detach {
            tokio::select! {
                followed = follow(&mut self.client, run, after, |_| {}) => followed?,
                Some(()) = async { ctrl_c.as_mut()?.recv().await } => {
                    note("Stopping. The files are kept.");
                    match self.client.post(route(&["runs", &run.id, "stop"]), Value::Null).await {
                        // It ended by itself just then.
                        Err(error) if error.code == Code::Conflict => {}
                        stopped => drop(stopped?),
                    }
                    follow(&mut self.client, run, i64::MAX, |_| {}).await?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn conclude(&mut self, task: &str, must_be_done: bool) -> Result<()> {
        let answer = self.client.get(route(&["board", task])).await?;
        let detail: TaskDetail = answer.whole()?;
        self.failed = must_be_done && detail.task.status != TaskStatus::Done;
        let summary = report::outcome(&detail);
        if self.output.json && self.failed {
            note(summary.trim_end());
        }
        self.output.data(&json!({"task": answer.0["task"]}), || format!("\n{summary}"));
        Ok(())
    }

    pub(super) async fn control(
        &mut self,
        target: &str,
        action: &str,
        message: Option<String>,
    ) -> Result<()> {
        let run_id = match self.client.get(route(&["board", target])).await {
            Err(error) if error.code == Code::NotFound => {
                match self.whole_id("runs", "run", Some(target)).await {
                    Err(missing) if missing.code == Code::NotFound => return Err(error),
                    found => found?.unwrap_or_default(),
                }
            }
            found => {
                let task = found?.whole::<TaskDetail>()?.task;
                let message =
                    format!("\"{}\" is {}, and no agent is working on it.", task.title, task.status);
                let hint = task
                    .waiting_on
                    .map_or("Start new work with `tugline run`.".to_owned(), |waiting| waiting.action);
                task.active_run_id.ok_or_else(|| Error::conflict(message, hint))?.0
            }
        };
        let body = message.map_or(Value::Null, |message| json!({"message": message}));
        let answer = self.client.post(route(&["runs", &run_id, action]), body).await?;
        let run: Run = answer.field("run")?;
        self.output.data(&answer.0, || match (action, run.status) {
            ("steer", _) => format!("{} will read it at its next step.", run.agent_name),
            ("pause", RunStatus::Running) => {
                format!("{} will pause before its next model call.", run.agent_name)
            }
            (_, status) => format!("{}'s run is {status}.", run.agent_name),
        });
        Ok(())
    }

    pub(super) async fn diff(&mut self, task: &str) -> Result<()> {
        let answer = self.client.get(route(&["board", task, "diff"])).await?;
        let diff: Diff = answer.whole()?;
        if diff.files.is_empty() {
            note("The task has changed no files.");
        }
        self.output.exact(&answer.0, &diff.patch);
        Ok(())
    }
}
