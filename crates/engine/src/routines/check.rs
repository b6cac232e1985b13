//! Runs a routine's check command, which spares the model a firing with nothing to do.

use std::collections::BTreeMap;

use tokio_util::sync::CancellationToken;
use tugline_core::{Actor, AgentId, Code, Error, Firing, FiringStatus, NodeStatus, RepoSettings, Result};
use tugline_store::CheckLease;
use tugline_workspace::{Exit, Finished, Launcher, Mirror, Worktree};

use super::{Stored, firings::Input};
use crate::{Engine, lookup::Lookup, tx::Tx, write_private_file};

const BODY_VARIABLE: &str = "TUGLINE_WEBHOOK_BODY";
const NOTHING_TO_DO: Exit = Exit::Code(1);
/// For git's part, on top of the time-outs of the set-up and the check.
const LEASE_MARGIN_MS: i64 = 10 * 60_000;

pub(super) struct Check {
    pub firing_id: String,
    /// Also names its folder, which it keeps from one check to the next.
    routine_id: String,
    command: String,
    /// Whose sandbox it gets.
    agent_id: AgentId,
    repo_path: Option<String>,
    webhook_body: Option<String>,
}

impl Tx<'_> {
    /// Takes the routine's pending check, unless it is running here or on another node. So one that a crash cut
    /// short is run again.
    pub(super) fn lease_check_of(&mut self, routine: &mut Stored) -> Result<Option<Check>> {
        let mut open = self.open_firings(&routine.record.id)?.into_iter();
        let Some(firing) = open.find(|firing| firing.status == FiringStatus::Checking) else {
            return Ok(None);
        };
        if self.engine.signals.checks.lock().contains_key(&firing.id)
            || self.is_check_for_another(routine, &firing)?
        {
            return Ok(None);
        }
        let longest = 2 * self.engine.config.command_timeout.as_millis() as i64 + LEASE_MARGIN_MS;
        self.lease_check(
            &firing.id,
            &CheckLease { node: self.engine.node.clone(), expires_at: self.now() + longest },
        )?;
        let check = self.attempt(|tx| {
            let team = routine.definition.team_id.as_ref().map(|team| tx.find_team(team)).transpose()?;
            Ok(Check {
                firing_id: firing.id.clone(),
                routine_id: routine.record.id.clone(),
                // An edit may have removed it since.
                command: routine.definition.check_command.clone().unwrap_or_default(),
                agent_id: tx.routine_agent(&routine.definition)?.id,
                repo_path: team.and_then(|team| team.repo_path),
                webhook_body: Input::of(tx, tx.engine, &firing.id)?.webhook_body,
            })
        })?;
        check.map(Some).or_else(|error| {
            self.conclude_firing(&mut routine.record, firing, FiringStatus::Failed, Some(error.to_string()))
                .map(|()| None)
        })
    }

    /// Another node runs it, or may have the repository that this one lacks. If none takes it, it fails here.
    fn is_check_for_another(&self, routine: &Stored, firing: &Firing) -> Result<bool> {
        let engine = self.engine;
        if let Some(lease) = self.check_lease(&firing.id)?.filter(|lease| lease.node != engine.node) {
            let is_up = self.node(&lease.node)?.is_some_and(|node| node.status == NodeStatus::Up);
            if is_up && lease.expires_at > self.now() {
                return Ok(true);
            }
        }
        let team = routine.definition.team_id.as_ref().and_then(|team| self.find_team(team).ok());
        Ok(self.has_nodes_besides(&engine.node)?
            && team.and_then(|team| team.repo_path).is_some_and(|path| !engine.has_repository(&path))
            && engine.routine_time() - firing.due_at < LEASE_MARGIN_MS)
    }

    fn record_check(&mut self, check: &Check, outcome: Result<Finished>) -> Result<()> {
        let is_ours = self.check_lease(&check.firing_id)?.is_some_and(|lease| lease.node == self.engine.node);
        let firing = self.firing(&check.firing_id)?.filter(|firing| firing.status == FiringStatus::Checking);
        let Some(mut firing) = firing.filter(|_| is_ours) else { return Ok(()) };
        let mut routine = Stored::find(self, self.engine, &check.routine_id)?.record;
        match outcome {
            Ok(Finished { exit: Exit::Code(0), output, .. }) => {
                Input { webhook_body: check.webhook_body.clone(), check_output: Some(output) }
                    .save(self, &firing.id)?;
                firing.status = FiringStatus::Waiting;
                self.move_firing(&routine, &firing)?;
            }
            Ok(Finished { exit: NOTHING_TO_DO, output, .. }) => {
                // A broken command often exits with 1 too, which what it printed would show.
                let note = Some(output.trim().to_owned()).filter(|output| !output.is_empty());
                self.conclude_firing(&mut routine, firing, FiringStatus::NothingToDo, note)?;
            }
            Ok(Finished { exit, output, .. }) => {
                let note = format!("The check failed ({exit}). {output}").trim_end().to_owned();
                self.conclude_firing(&mut routine, firing, FiringStatus::Failed, Some(note))?;
            }
            Err(error) => {
                self.conclude_firing(&mut routine, firing, FiringStatus::Failed, Some(error.to_string()))?
            }
        }
        // In the same step, so that a background server never looks idle in between.
        self.tend_routine(&check.routine_id).map(drop)
    }
}

impl Engine {
    /// One that `stop` cuts short stays pending.
    pub(super) async fn see_check_through(&self, check: Check, stop: &CancellationToken) -> Result<()> {
        let outcome = self.run_check(&check, stop).await;
        if stop.is_cancelled() {
            return Ok(());
        }
        if outcome.as_ref().is_err_and(|error| error.code == Code::Disconnected) {
            return outcome.map(drop);
        }
        self.write(Actor::System, move |tx| tx.record_check(&check, outcome)).await
    }

    async fn run_check(&self, check: &Check, stop: &CancellationToken) -> Result<Finished> {
        let key = &check.routine_id;
        let checkout = match check.repo_path.clone() {
            Some(path) => {
                let mirror = self.mirror(&path).await?;
                let settings = self.read(move |db, _| db.repo_settings(&path)).await?;
                Some((self.checkout_of_head(&mirror, key, &settings).await?, settings))
            }
            None => None,
        };
        let folder = match &checkout {
            Some((worktree, _)) => worktree.path().to_owned(),
            None => self.workspaces.scratch(key).await?,
        };
        // A file, so that the body never meets the shell. It goes when this is dropped.
        let mailbox = self.workspaces.scratch(&format!("{key}-webhook")).await?;
        let body = tempfile::TempPath::try_from_path(mailbox.join("body"))
            .map_err(|cause| Error::io("make a file for the webhook's body", &cause))?;
        write_private_file(&body, check.webhook_body.as_deref().unwrap_or_default())?;

        let mirror = checkout.as_ref().map(|(worktree, _)| worktree.mirror());
        let sandbox = self.sandbox(check.agent_id.clone(), &folder, mirror, false, vec![mailbox]).await?;
        let variables = BTreeMap::from([(BODY_VARIABLE.to_owned(), body.display().to_string())]);
        let launcher = self.config.launcher.clone().confined(sandbox).setting(&variables);
        if let Some((worktree, settings)) = checkout.as_ref().filter(|(worktree, _)| !worktree.is_prepared())
        {
            self.set_up_check(&launcher, worktree, settings, stop).await?;
        }
        let turn = match mirror {
            Some(mirror) => stop.run_until_cancelled(self.verify_turn(mirror, async || Ok(()))).await,
            None => None,
        };
        let _turn = turn.transpose()?;
        launcher.shell(&check.command, &folder, self.command_limits(), stop).await
    }

    /// It is made and set up afresh only when the head or the set-up has changed, since a check may run every minute.
    async fn checkout_of_head(
        &self,
        mirror: &Mirror,
        key: &str,
        settings: &RepoSettings,
    ) -> Result<Worktree> {
        let head = mirror.import(&self.open_repository(&settings.repo_path).await?, false).await?;
        if mirror.has_worktree(key) {
            let old = mirror.worktree(key, &head, &[]).await?;
            if mirror.tip(key).await?.as_ref() != Some(&head)
                || old.lacks_set_up(settings.setup_command.as_deref())?
            {
                old.remove().await?;
            }
        }
        if !mirror.has_worktree(key) {
            mirror.pin(key, &head).await?;
        }
        let worktree = mirror.worktree(key, &head, &settings.copy_files).await?;
        worktree.reset_to(&head).await.map(|()| worktree)
    }

    async fn set_up_check(
        &self,
        launcher: &Launcher,
        worktree: &Worktree,
        settings: &RepoSettings,
        stop: &CancellationToken,
    ) -> Result<()> {
        if let Some(command) = &settings.setup_command {
            let Finished { exit, output, .. } =
                launcher.shell(command, worktree.path(), self.command_limits(), stop).await?;
            if !exit.success() {
                let message = format!("The set-up command `{command}` failed ({exit}):\n{}\n", output.trim());
                return Err(Error::new(
                    Code::SetupFailed,
                    message,
                    "Correct it with `tugline repo --setup COMMAND`.",
                ));
            }
        }
        worktree.mark_prepared(settings.setup_command.as_deref()).await
    }
}
