//! Runs verify commands on a merged result, in a fresh checkout, before the user's branch gets it.

use tugline_core::{Code, Error, MergeStatus, RepoSettings, Result, Verification};
use tugline_store::{Page, RunFilter, TaskRecord};
use tugline_workspace::{Exit, Finished, Launcher, Mirror, Worktree};

use super::queue::{Merging, Setback};
use crate::{board::verify_command_of, lookup::Lookup};

/// A repository checks one merge at a time, so what a crash leaves under this key goes at its next check.
const CHECKOUT_KEY: &str = "merge-check";
const MOST_OTHER_COMMANDS: u32 = 20;

struct Failure {
    command: String,
    finished: Finished,
    is_set_up: bool,
}

impl Merging {
    /// Says how the result passed. Besides the task's own command, it must pass those of the tasks that were
    /// merged since it was created, unless the branch fails them without it too.
    pub async fn check(
        &mut self,
        task: &TaskRecord,
        mirror: &Mirror,
        head: &str,
        commit: &str,
        has_same_files: bool,
    ) -> Result<String, Setback> {
        let own = verify_command_of(&self.engine, task)?;
        let is_overridden = task.verification == Some(Verification::Overridden);
        let mut commands = Vec::from_iter(own.clone().filter(|_| !is_overridden && !has_same_files));
        commands
            .extend(self.others_commands().await?.into_iter().filter(|other| Some(other) != own.as_ref()));
        if commands.is_empty() {
            return Ok(match own {
                None => "Unverified: the task has no verify command.".to_owned(),
                Some(_) if is_overridden => "Unverified: its verdict was overridden.".to_owned(),
                Some(own) => format!("The result has exactly the files on which `{own}` passed."),
            });
        }

        self.merge.summary = Some(format!("Running {} on the merged result.", quoted(&commands)));
        self.record(MergeStatus::Checking).await?;
        let mut failures = self.failures(task, mirror, commit, &commands).await?;
        let mut excused = Vec::new();
        if failures.first().is_some_and(|first| !first.is_set_up && Some(&first.command) != own.as_ref()) {
            let failed: Vec<_> = failures.iter().map(|failure| failure.command.clone()).collect();
            excused
                .extend(self.failures(task, mirror, head, &failed).await?.into_iter().map(|old| old.command));
            failures.retain(|failure| !excused.contains(&failure.command));
        }
        if let Some(failure) = failures.into_iter().next() {
            return Err(self.refuse(failure));
        }
        commands.retain(|command| !excused.contains(command));
        let parts = [
            (commands, "passed on the merged result.".to_owned()),
            (excused, format!("failed, but also on {} without this work.", self.merge.branch)),
        ];
        let parts = parts.iter().filter(|(commands, _)| !commands.is_empty());
        Ok(parts.map(|(commands, how)| format!("{} {how}", quoted(commands))).collect::<Vec<_>>().join(" "))
    }

    async fn others_commands(&self) -> Result<Vec<String>> {
        let merge = self.merge.clone();
        let commands = self.engine.read(move |db, engine| {
            let ids = db.merged_since(&merge, MOST_OTHER_COMMANDS)?;
            ids.iter()
                .filter_map(|id| {
                    db.find_task(id).and_then(|task| verify_command_of(engine, &task)).transpose()
                })
                .collect()
        });
        commands.await
    }

    fn refuse(&mut self, Failure { command, finished, is_set_up }: Failure) -> Setback {
        let (code, what) = match is_set_up {
            true => (Code::SetupFailed, "The set-up command "),
            false => (Code::NotVerified, ""),
        };
        let message = format!(
            "{what}`{command}` failed ({}) on the work merged with {}. Nothing was changed.",
            finished.exit, self.merge.branch
        );
        self.merge.output = Some(finished.output);
        self.needs_work(Error::new(
            code,
            message,
            "If a fresh checkout lacks dependencies, give it `tugline repo --setup COMMAND`.",
        ))
    }

    /// In the order of `commands`.
    async fn failures(
        &self,
        task: &TaskRecord,
        mirror: &Mirror,
        commit: &str,
        commands: &[String],
    ) -> Result<Vec<Failure>, Setback> {
        let (workspaces, path, id) = (&self.engine.workspaces, self.merge.repo_path.clone(), task.id.clone());
        let (settings, agent_id) = self
            .engine
            .read(move |db, _| {
                let runs =
                    db.runs(&RunFilter { mission_id: Some(id), ..RunFilter::default() }, &Page::first(1))?;
                Ok((db.repo_settings(&path)?, runs.first().map(|run| run.agent_id.clone())))
            })
            .await?;
        // The code is the agent's, so it gets the agent's sandbox.
        let agent_id = task
            .assignee_agent_id
            .clone()
            .or(agent_id)
            .ok_or_else(|| Error::internal("No agent made this work."))?;
        if mirror.has_worktree(CHECKOUT_KEY) {
            workspaces.remove(&mirror.worktree(CHECKOUT_KEY, commit, &[]).await?).await?;
        }
        mirror.pin(CHECKOUT_KEY, commit).await?;
        let worktree = mirror.worktree(CHECKOUT_KEY, commit, &settings.copy_files).await?;
        let failures = async {
            let sandbox =
                self.engine.sandbox(agent_id, worktree.path(), Some(mirror), false, Vec::new()).await?;
            self.run_all(
                &self.engine.config.launcher.clone().confined(sandbox),
                &worktree,
                settings,
                commands,
            )
            .await
        };
        let failures = failures.await;
        if let Err(error) = workspaces.remove(&worktree).await {
            tracing::warn!("the checkout of a merge's check stays: {error}");
        }
        failures
    }

    async fn run_all(
        &self,
        launcher: &Launcher,
        worktree: &Worktree,
        settings: RepoSettings,
        commands: &[String],
    ) -> Result<Vec<Failure>, Setback> {
        let run = async |command: &String, is_set_up| {
            let finished =
                launcher.shell(command, worktree.path(), self.engine.command_limits(), &self.stop).await?;
            match finished.exit {
                Exit::Cancelled => Err(Setback::Interrupted),
                exit => {
                    Ok((!exit.success()).then(|| Failure { command: command.clone(), finished, is_set_up }))
                }
            }
        };
        if let Some(command) = &settings.setup_command
            && let Some(failure) = run(command, true).await?
        {
            return Ok(vec![failure]);
        }
        worktree.mark_prepared(settings.setup_command.as_deref()).await?;
        let mut failures = Vec::new();
        for command in commands {
            // Each command sees the commit's files, whatever the one before did to them.
            worktree.discard_changes().await?;
            let turn = self.engine.verify_turn(worktree.mirror(), async || Ok(()));
            let _turn = self.stop.run_until_cancelled(turn).await.ok_or(Setback::Interrupted)??;
            failures.extend(run(command, false).await?);
        }
        Ok(failures)
    }
}

fn quoted(commands: &[String]) -> String {
    commands.iter().map(|command| format!("`{command}`")).collect::<Vec<_>>().join(" and ")
}
