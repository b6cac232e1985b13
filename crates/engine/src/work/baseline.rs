//! Runs a mission's verify command on its starting commit, before any money is spent.

use tugline_core::{Code, Error};
use tugline_runtimes::Halt;
use tugline_workspace::{Exit, Worktree};

use super::Place;
use crate::runs::Worker;

/// What a shell gives for a program that it cannot find.
const NOT_FOUND: Exit = Exit::Code(127);

impl Worker {
    pub(super) async fn check_start(
        &self,
        command: &str,
        place: &Place,
        worktree: &Worktree,
    ) -> Result<(), Halt> {
        worktree.begin_trial().await?;
        let finished = self.command("baseline", command, place).await?;
        worktree.end_trial().await?;
        if finished.exit != NOT_FOUND {
            let passed = finished.exit.success();
            let recorded = self.write_on_task(move |tx, task| {
                task.passed_at_start = Some(passed);
                tx.save_task_progress(task)
            });
            return recorded.await;
        }
        // The agent can write a script or install a project's dependencies, but can put nothing on the PATH.
        let program = command.split_whitespace().next().unwrap_or_default();
        let is_named = |words: &&str| finished.output.contains(&format!(" {program}: {words}"));
        if !program.contains('/') && ["not found", "command not found"].iter().any(is_named) {
            return Err(Halt::Failed(Error::new(
                Code::SetupFailed,
                format!("The verify command `{command}` cannot run, since `{program}` was not found."),
                "Nothing was spent. Install that, or if the command is wrong, start a new mission with the right one.",
            )));
        }
        let text = "The verify command did not find a program. If it is mistyped, stop the mission. If it is a dependency, \
                    say how to install those with `tugline repo --setup COMMAND`.";
        Ok(self.note(text.to_owned()).await?)
    }
}
