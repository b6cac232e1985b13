//! Reaches a verdict on a task's files, from what changed, the verify command's exit code and the critic.

use std::path::Path;

use tugline_core::{OnPath, Result, Verdict, Verification};
use tugline_runtimes::Halt;
use tugline_store::TaskRecord;
use tugline_workspace::{FileChange, Saved};

use super::{Place, place::Checkout};
use crate::{board::verify_command_of, runs::Worker};

const NO_CHANGES: &str = "The task should change files, and none has changed.";

pub(super) struct Findings {
    pub verdict: Verdict,
    pub changes: Vec<FileChange>,
}

impl Findings {
    pub fn unverified() -> Self {
        Self { verdict: unverified(), changes: Vec::new() }
    }

    pub fn is_red(&self) -> bool {
        self.verdict.status == Verification::Failed
    }
}

impl Worker {
    pub(super) async fn judge(
        &self,
        place: &Place,
        task: &TaskRecord,
        saved: Option<Saved>,
    ) -> Result<Findings, Halt> {
        if let (Place::Checkout(checkout), Some(saved), Some(base)) = (place, saved, &task.base_commit) {
            if let Some(verdict) = self.hear_critic(task, &saved.commit).await? {
                return Ok(Findings {
                    verdict,
                    changes: checkout.mirror.changes(base, &saved.commit).await?,
                });
            }
            let mut found = self.judge_commit(place, checkout, task, base, saved).await?;
            if !found.is_red() {
                found.verdict =
                    self.ask_critic(&checkout.mirror, task, base, &found.changes, found.verdict).await?;
            }
            return Ok(found);
        }
        let verdict = match verify_command_of(&self.engine, task)? {
            _ if task.expects_changes && !has_files(place.folder())? => red(NO_CHANGES),
            Some(command) => self.verify(task, &command, place).await?,
            None => unverified(),
        };
        Ok(Findings { verdict, changes: Vec::new() })
    }

    async fn judge_commit(
        &self,
        place: &Place,
        checkout: &Checkout,
        task: &TaskRecord,
        base: &str,
        mut saved: Saved,
    ) -> Result<Findings, Halt> {
        let Checkout { mirror, worktree, .. } = checkout;
        let mut changes = mirror.changes(base, &saved.commit).await?;
        let verdict = match verify_command_of(&self.engine, task)? {
            _ if !saved.conflicts.is_empty() => red(&conflict_summary(&saved.conflicts)),
            _ if task.expects_changes && changes.is_empty() => red(NO_CHANGES),
            // Such a mission was spared its team's command, so it must not become a way around it.
            None if !task.expects_changes && task.is_mission() && !changes.is_empty() => {
                red(&format!("The task should change no files, but it changes {}.", changes[0].path))
            }
            None => unverified(),
            Some(command) => {
                worktree.begin_trial().await?;
                let mut verdict = self.verify(task, &command, place).await?;
                // What passed is then not what was committed, so the new files have to pass in their turn.
                if verdict.status == Verification::Passed
                    && let Some(edited) =
                        worktree.end_trial_keeping_edits("Keep the verify command's edits").await?
                {
                    (changes, saved) = (mirror.changes(base, &edited.commit).await?, edited);
                    checkout.share().await?;
                    worktree.begin_trial().await?;
                    verdict = self.verify(task, &command, place).await?;
                }
                worktree.end_trial().await?;
                verdict
            }
        };
        Ok(Findings {
            verdict: Verdict { commit: Some(saved.commit), files_changed: changes.len() as u64, ..verdict },
            changes,
        })
    }

    async fn verify(&self, task: &TaskRecord, command: &str, place: &Place) -> Result<Verdict, Halt> {
        let finished = self.command("verify", command, place).await?;
        let (status, outcome) = match finished.exit.success() {
            true => (Verification::Passed, "passed".to_owned()),
            false => (Verification::Failed, format!("failed ({})", finished.exit)),
        };
        let before = match task.passed_at_start {
            None => "",
            Some(passed) if passed == finished.exit.success() => ", as it did before the work",
            Some(true) => ", and had passed before the work",
            Some(false) => ", and had failed before the work",
        };
        Ok(Verdict {
            status,
            summary: format!("`{command}` {outcome}{before}."),
            output: Some(finished.output),
            passed_at_start: task.passed_at_start,
            ..Verdict::default()
        })
    }
}

fn unverified() -> Verdict {
    Verdict { summary: "Unverified: the task has no verify command.".into(), ..Verdict::default() }
}

fn red(summary: &str) -> Verdict {
    Verdict { status: Verification::Failed, summary: summary.to_owned(), ..Verdict::default() }
}

pub(super) fn conflict_summary(files: &[String]) -> String {
    format!("Other work has been merged in, and conflict markers are left in: {}.", files.join(", "))
}

pub(super) fn has_files(folder: &Path) -> Result<bool> {
    let mut entries = folder.read_dir().on("list", folder)?;
    Ok(entries.next().is_some())
}
