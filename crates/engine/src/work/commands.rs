//! What all of the user's commands share, whether a run or the merge queue starts them.

use serde_json::json;
use tugline_core::{Actor, EventKind, Result};
use tugline_runtimes::Halt;
use tugline_workspace::{Limits, Mirror, Turn, Worktree};

use super::Place;
use crate::{Engine, runs::Worker};

const COMMAND_OUTPUT_BYTES: usize = 12_000;

impl Engine {
    pub(crate) fn command_limits(&self) -> Limits {
        Limits { timeout: self.config.command_timeout, keep_bytes: COMMAND_OUTPUT_BYTES }
    }

    /// Waits, if the repository runs its verify commands one at a time. The command's time-out starts afterwards.
    pub(crate) async fn verify_turn(
        &self,
        mirror: &Mirror,
        before_waiting: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<Option<Turn>> {
        let path = mirror.source().display().to_string();
        if !self.read(move |db, _| db.repo_settings(&path)).await?.serial_verify {
            return Ok(None);
        }
        if self.turns.is_taken(mirror) {
            before_waiting().await?;
        }
        self.turns.take(mirror).await.map(Some)
    }
}

impl Worker {
    pub(super) async fn verify_turn(&self, place: &Place) -> Result<Option<Turn>, Halt> {
        let Some(mirror) = place.mirror() else { return Ok(None) };
        let text = "Its verify command waits for another, since this repository runs them one at a time.";
        let turn = self.engine.verify_turn(mirror, || self.note(text.to_owned()));
        Ok(self.control.stop.run_until_cancelled(turn).await.ok_or(Halt::Interrupted)??)
    }

    pub(super) async fn note_missing_submodules(&self, worktree: &Worktree) -> Result<()> {
        let missing = worktree.missing_submodules()?;
        if missing.is_empty() {
            return Ok(());
        }
        let text = format!(
            "These submodules are empty, since your checkout lacks them: {}. Get them there with \
             `git submodule update --init --recursive`.",
            missing.join(", ")
        );
        self.note(text).await
    }

    pub(super) async fn note(&self, text: String) -> Result<()> {
        self.write(Actor::System, move |tx, run| {
            tx.log(EventKind::Note, &run.run, json!({"text": text}));
            Ok(())
        })
        .await
    }
}
