//! The engine's side of the bargain with a runtime: every step passes the gate or the meter, and is saved.

use std::{
    collections::HashMap,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;
use tugline_core::{Actor, Breaker, Error, Interrupt, MaskedStream, Result, Wait};
use tugline_providers::{Bill, Bound, Failure, Letter, Model, ToolCall};
use tugline_runtimes::{Decision, Entry, Halt, Host, ProgramHost, Ticket, ToolOutput};
use tugline_store::Streamed;

use super::{Worker, open_work};
use crate::{
    engine::NATIVE,
    governance::Passage,
    meter::{Grant, Listing, Reserved},
    skills::LOAD_SKILL,
    teams::DELEGATE,
    tx::About,
    work::Place,
};

pub(super) struct RunHost<'a> {
    pub worker: &'a Worker,
    pub place: &'a Place,
    pub model: &'a Model,
    grants: Mutex<HashMap<String, (Grant, Model)>>,
    pub calls_begun: Mutex<HashMap<String, Instant>>,
    streamed: Mutex<MaskedStream>,
    pub last_sign_of_life: Mutex<Instant>,
    /// A letter may have said that a subtask's files are in the folder, and they are not yet.
    pub is_behind: AtomicBool,
}

enum Post {
    Letters(Vec<Letter>),
    Park(Wait, Option<String>),
    Interrupted,
}

impl<'a> RunHost<'a> {
    pub fn new(worker: &'a Worker, place: &'a Place, model: &'a Model) -> Self {
        Self {
            worker,
            place,
            model,
            grants: Mutex::default(),
            is_behind: AtomicBool::new(false),
            calls_begun: Mutex::default(),
            streamed: Mutex::default(),
            last_sign_of_life: Mutex::new(Instant::now()),
        }
    }

    /// Runs the agent, and ends its work if it stays silent. This clock stands still while a laptop sleeps.
    pub async fn watch<T>(
        &self,
        work: impl Future<Output = Result<T, Halt>>,
        most_silence: Duration,
    ) -> Result<T, Halt> {
        let mut work = pin!(work);
        self.note_sign_of_life();
        loop {
            let deadline = *self.last_sign_of_life.lock() + most_silence;
            if deadline <= Instant::now() {
                let error =
                    self.worker.write(Actor::System, |tx, run| tx.trip(run, Breaker::Silence)).await?;
                // It is left to wind up, so that its call is settled and its command ended.
                self.stopped().cancel();
                drop(work.await);
                return Err(error.into());
            }
            if let Ok(outcome) = timeout_at(deadline.into(), &mut work).await {
                return outcome;
            }
        }
    }

    /// Waits for a moment when no tool is running.
    async fn catch_up(&self) -> Result<()> {
        let is_quiet = self.calls_begun.lock().is_empty();
        if is_quiet && self.is_behind.swap(false, Ordering::SeqCst) {
            self.place.catch_up().await?;
        }
        Ok(())
    }

    pub async fn prepare_for(&self, letters: &[Letter]) -> Result<()> {
        if !letters.is_empty() {
            self.is_behind.store(true, Ordering::SeqCst);
            self.worker.engine.write_attachments(self.worker.run.conversation_id.clone()).await?;
        }
        Ok(())
    }

    pub fn finish_text(&self) {
        self.send_text(self.streamed.lock().finish(&self.worker.engine.store.redactor()));
    }

    /// Called as a tool call ends.
    fn duration_ms(&self, call: &ToolCall) -> Option<u64> {
        self.note_sign_of_life();
        self.calls_begun.lock().remove(&call.id).map(|begun| begun.elapsed().as_millis() as u64)
    }

    fn send_text(&self, text: String) {
        if !text.is_empty() {
            self.worker.engine.store.feed().stream(Streamed { subject: self.worker.run.run.subject(), text });
        }
    }
}

#[async_trait]
impl Host for RunHost<'_> {
    fn stopped(&self) -> &CancellationToken {
        &self.worker.control.stop
    }

    async fn take_mail(&self) -> Result<Vec<Letter>, Halt> {
        if !self.worker.control.take_attention() {
            return Ok(Vec::new());
        }
        let post = self.worker.write_on_row(Actor::System, |tx, mut run| {
            if run.interrupt.is_some() {
                return Ok(Post::Interrupted);
            }
            if let Some(question) = run.question {
                return Ok(Post::Park(Wait::Answer, Some(question)));
            }
            if run.awaits_subtasks {
                if open_work(tx, &run)? > 0 {
                    return tx.awaited_help(&run).map(|(wait, note)| Post::Park(wait, note));
                }
                run.awaits_subtasks = false;
                tx.save_run(&run)?;
            }
            tx.deliver_mail(&run).map(Post::Letters)
        });
        match post.await? {
            Post::Letters(letters) => {
                self.prepare_for(&letters).await?;
                self.catch_up().await?;
                Ok(letters)
            }
            Post::Park(wait, note) => Err(self.worker.park(wait, note)),
            Post::Interrupted => Err(Halt::Interrupted),
        }
    }

    async fn reserve(&self, model: &Model, bound: Bound) -> Result<Ticket, Halt> {
        let listing = Listing::of(&self.worker.run, model, bound.prompt_tokens);
        loop {
            let freed = pin!(self.worker.engine.signals.money_freed.notified());
            let (listing, asked_at) = (listing.clone(), Instant::now());
            let reserved = self.worker.write(Actor::System, move |tx, run| match tx.may_call_model(run)? {
                Ok(()) => tx.reserve(run, bound, listing).map(Ok),
                Err(halt) => Ok(Err(halt)),
            });
            match reserved.await?? {
                Reserved::Granted(grant) => {
                    self.worker.confirm_lease(asked_at).await?;
                    let ticket = Ticket { id: grant.reservation.id.clone(), allowance: grant.allowance() };
                    self.grants.lock().insert(ticket.id.clone(), (grant, model.clone()));
                    return Ok(ticket);
                }
                Reserved::Refused(note) => return Err(self.worker.park(Wait::Budget, Some(note))),
                Reserved::Wait => {
                    self.stopped().run_until_cancelled(freed).await.ok_or(Halt::Interrupted)?;
                    self.note_sign_of_life();
                }
            }
        }
    }

    async fn settle(&self, ticket: Ticket, bill: Bill, produced: Option<Entry>) -> Result<(), Halt> {
        let is_native = self.worker.run.runtime == NATIVE;
        // A program's text trails the call that wrote it.
        if is_native {
            self.finish_text();
        }
        let granted = self.grants.lock().remove(&ticket.id);
        let (grant, model) = granted.ok_or_else(|| Error::internal("A call was settled twice."))?;
        let is_answered = produced.is_some() || !is_native && matches!(bill, Bill::Exact { .. });
        let priced = grant.price(&model, bill);
        if is_answered {
            self.note_sign_of_life();
        }
        let settled = self.worker.write(Actor::Agent, move |tx, run| {
            produced.iter().try_for_each(|entry| tx.save_produced(run, entry))?;
            // An estimate says how much a call might have used, not how fast the run is going.
            if let Some(priced) = priced.as_ref().filter(|_| is_answered) {
                tx.count_pace(run, &priced.spend.usage)?;
            }
            tx.settle(run, &grant.reservation, priced)
        });
        Ok(settled.await?)
    }

    async fn report(&self, error: Error) -> Result<(), Halt> {
        let logged = self.worker.write(Actor::System, move |tx, run| {
            tx.log_error(run, &error, true);
            Ok(())
        });
        Ok(logged.await?)
    }

    async fn report_retry(&self, failure: Failure) -> Result<(), Halt> {
        let logged = self.worker.write(Actor::System, move |tx, run| {
            if tx.pace(&run.id)?.vitals.outage.is_some() {
                return Ok(Err(failure.into()));
            }
            tx.log_error(run, &failure.error, true);
            Ok(Ok(()))
        });
        logged.await?
    }

    async fn gate(&self, calls: &[ToolCall]) -> Result<Decision, Halt> {
        self.catch_up().await?;
        let mut gated = Vec::new();
        for call in calls {
            gated.push(self.gate_call(call).await?);
        }
        let asked_at = Instant::now();
        let decision =
            match self.worker.write(Actor::Agent, move |tx, run| tx.gate_together(run, gated)).await? {
                Passage::Allow(_) => Decision::Allow,
                Passage::Deny(reason) => Decision::Deny(reason),
                Passage::Hold(summary) => return Err(self.worker.park(Wait::Approval, Some(summary))),
                Passage::Interrupted => return Err(Halt::Interrupted),
            };
        self.worker.confirm_lease(asked_at).await?;
        self.note_sign_of_life();
        self.calls_begun.lock().extend(calls.iter().map(|call| (call.id.clone(), Instant::now())));
        Ok(decision)
    }

    async fn finish_tool(&self, call: &ToolCall, output: ToolOutput) -> Result<ToolOutput, Halt> {
        let (duration_ms, call) = (self.duration_ms(call), call.clone());
        // Before the result, so that no step counts as done whose files would go with this node.
        if !matches!(&*call.name, "read_file" | "list_files" | "search") {
            self.worker.secure_files(self.place).await?;
        }
        self.worker.write(Actor::Agent, move |tx, run| tx.save_result(run, call, output, duration_ms)).await?
    }

    async fn team_tool(&self, call: &ToolCall) -> Result<ToolOutput, Halt> {
        // A subtask starts from its parent's branch, which must hold what the agent has done so far.
        if call.name == DELEGATE {
            self.place.save().await?;
        }
        if call.name == LOAD_SKILL {
            self.worker.unpack_skill(call).await?;
        }
        self.worker.control.call_attention();
        let (duration_ms, call) = (self.duration_ms(call), call.clone());
        let saved = self.worker.write_on_row(Actor::Agent, move |tx, run| {
            // A stop has already reached the subtasks, and would miss one made now.
            if run.interrupt == Some(Interrupt::Stop) {
                return Ok(Err(Halt::Interrupted));
            }
            let output = tx.team_tool(run.clone(), &call)?;
            tx.save_result(&run, call, output, duration_ms)
        });
        saved.await?
    }

    async fn call_connector(&self, call: &ToolCall) -> ToolOutput {
        self.worker.call_connector(call).await
    }

    fn stream(&self, text: &str) {
        self.note_sign_of_life();
        let store = &self.worker.engine.store;
        let mut streamed = self.streamed.lock();
        streamed.push(text);
        if store.feed().has_text_viewers() {
            self.send_text(streamed.take_ready(&store.redactor()));
        }
    }
}
