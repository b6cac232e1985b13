//! What a person can do to a run: steer, answer, pause, resume, stop, and wait for it.

use serde_json::json;
use tugline_core::{Actor, Error, EventKind, Interrupt, Result, Run, RunId, RunStatus, Wait, limits};
use tugline_store::{RunRecord, TaskFilter};

use super::Ending;
use crate::{
    Engine,
    board::what_would_move,
    critic::critics_of,
    lookup::{Lookup, everything},
    signals::Signal,
    tx::Tx,
};

impl Engine {
    pub async fn run(&self, run: String) -> Result<Run> {
        self.read(move |db, _| Ok(db.find_run(&run)?.run)).await
    }

    /// The agent reads the message before its next model call. It also answers the agent's question.
    pub async fn steer(&self, run: String, message: String) -> Result<Run> {
        self.control(run, move |tx, run| {
            let message = limits::required_text("The message", &message, limits::TEXT_BYTES)?;
            let data = json!({"execId": run.id, "message": message, "question": run.question});
            tx.log(EventKind::Steered, &run.run, data);
            // A later attempt starts a new conversation, and reads the comments.
            if let Some(task_id) = run.task_id.as_ref().filter(|_| !run.is_critic()) {
                let comment = run
                    .question
                    .as_ref()
                    .map_or(message.to_owned(), |question| format!("Asked: {question}\n\nAnswer: {message}"));
                tx.insert_comment(task_id, None, &comment)?;
            }
            tx.tell(run, message).map(drop)
        })
        .await
    }

    /// Ends the run at once, with all that it delegated. Its files are kept, and its task goes back to `todo`.
    pub async fn stop(&self, run: String) -> Result<Run> {
        let run = self.control(run, |tx, run| tx.stop(run)).await?;
        self.wait_for(run).await
    }

    /// Parks the run, and all that it delegated, before their next model calls.
    pub async fn pause(&self, run: String) -> Result<Run> {
        self.control(run, |tx, run| tx.pause(run)).await
    }

    pub async fn resume(&self, run: String) -> Result<Run> {
        self.control(run, |tx, run| {
            let task_id = run.task_id.clone();
            if tx.resume(run)? {
                return Ok(());
            }
            let task = task_id.map(|id| tx.find_task(&id)).transpose()?;
            let hint = task.and_then(|task| what_would_move(&task));
            let hint = hint.unwrap_or_else(|| "`tugline runs` shows what it waits for.".into());
            Err(Error::conflict("The run is not paused.", hint))
        })
        .await
    }

    /// Returns when the run has ended or parked.
    pub async fn wait_for(&self, mut run: Run) -> Result<Run> {
        while matches!(run.status, RunStatus::Queued | RunStatus::Running) {
            let mut rest = self.signals.watch(&run.id);
            run = self.run(run.id.0).await?;
            if matches!(run.status, RunStatus::Queued | RunStatus::Running) {
                // The signal is the dropping of its sender.
                let _ = rest.changed().await;
                run = self.run(run.id.0).await?;
            } else {
                self.signals.came_to_rest(&run.id);
            }
        }
        Ok(run)
    }

    async fn control(
        &self,
        run: String,
        act: impl FnOnce(&mut Tx, RunRecord) -> Result<()> + Send + 'static,
    ) -> Result<Run> {
        self.write(Actor::User, move |tx| {
            let run = tx.find_run(&run)?;
            if run.status.is_ended() || run.interrupt == Some(Interrupt::Stop) {
                let state = if run.status.is_ended() { run.status.as_str() } else { "been told to stop" };
                let hint = "Start another with `tugline retry TASK`, or send a new chat message.";
                return Err(Error::conflict(format!("The run has already {state}."), hint));
            }
            let id = run.id.clone();
            act(tx, run)?;
            Ok(tx.find_run(&id)?.run)
        })
        .await
    }
}

impl Tx<'_> {
    /// The run goes first, so that it is not woken to hear that its subtasks stopped.
    pub fn stop(&mut self, run: RunRecord) -> Result<()> {
        let below = self.runs_below(&run)?;
        match run.status {
            RunStatus::Running => self.interrupt(run, Some(Interrupt::Stop))?,
            RunStatus::Queued | RunStatus::Parked => self.end(run, Ending::Stopped)?,
            RunStatus::Succeeded | RunStatus::Failed | RunStatus::Stopped => {}
        }
        below.iter().try_for_each(|id| self.stop(self.find_run(id)?))
    }

    pub fn pause(&mut self, mut run: RunRecord) -> Result<()> {
        self.runs_below(&run)?.iter().try_for_each(|id| self.pause(self.find_run(id)?))?;
        match (run.status, run.interrupt) {
            (_, Some(_)) => Ok(()),
            (RunStatus::Running, None) => self.interrupt(run, Some(Interrupt::Pause)),
            (_, None) => self.park(&mut run, Wait::Resume, None),
        }
    }

    /// Says whether it or anything below it was paused.
    fn resume(&mut self, run: RunRecord) -> Result<bool> {
        let mut any = false;
        for id in self.runs_below(&run)? {
            any |= self.resume(self.find_run(&id)?)?;
        }
        match (run.interrupt, run.wait) {
            (Some(Interrupt::Pause), _) => self.interrupt(run, None).map(|()| true),
            (_, Some(Wait::Resume)) => self.wake(run).map(|()| true),
            (_, Some(Wait::Node)) => {
                self.delete_declines_of(&run.id)?;
                self.wake(run).map(|()| true)
            }
            (_, Some(Wait::Quota)) => self.try_now(&run).map(|()| true),
            _ => Ok(any),
        }
    }

    fn runs_below(&self, run: &RunRecord) -> Result<Vec<RunId>> {
        let below = match &run.task_id {
            Some(_) if run.is_critic() => return Ok(Vec::new()),
            Some(id) => TaskFilter { parent_id: Some(id.clone()), ..TaskFilter::default() },
            None => TaskFilter { delegated_by_run_id: Some(run.id.clone()), ..TaskFilter::default() },
        };
        let critics = critics_of(self, run)?.into_iter().map(|critic| critic.run.id);
        let delegated = self.tasks(&below, &everything())?.into_iter().filter_map(|task| task.active_run_id);
        Ok(delegated.chain(critics).chain(self.answering_run_ids(&run.id)?).collect())
    }

    /// Only the worker may end a running run, once its commands are dead and its files are saved.
    pub(super) fn interrupt(&mut self, mut run: RunRecord, interrupt: Option<Interrupt>) -> Result<()> {
        run.interrupt = interrupt;
        self.call_attention(&run);
        if interrupt == Some(Interrupt::Stop) {
            self.signal(Signal::Stop(run.id.clone()));
        }
        // A worker that waits for money obeys a pause there.
        self.signal(Signal::Money);
        self.save_run(&run)
    }
}
