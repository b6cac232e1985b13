//! One lease on one run: ready its folder, let the agent work, check the result, and let go.

use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tugline_core::{Actor, Code, Error, Result, Wait, id_tail};
use tugline_providers::{Model, ToolSpec};
use tugline_runtimes::{
    Entry, Halt, Program, Runtime, Session,
    openclaw::{Gateway, OPENCLAW},
};
use tugline_store::{Reader, RunRecord, TaskRecord};
use tugline_workspace::real_path;

use super::host::RunHost;
use crate::{
    Engine,
    lookup::Lookup,
    runtimes::{Known, account_named},
    signals::Control,
    teams::{instructions, team_tools},
    tx::Tx,
    work::Place,
};

const RETRY_WRITE_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Worker {
    pub engine: Engine,
    /// As it was when leased. Whatever can change is read again in each transaction.
    pub run: Arc<RunRecord>,
    pub control: Arc<Control>,
    shutdown: CancellationToken,
    /// Set just before an interruption that should leave the run parked.
    wait: Mutex<Option<(Wait, Option<String>)>>,
}

/// What follows the agent's last word.
pub(crate) enum Flow {
    /// It has mail: a red verdict, a conflict, a person's message, or subtasks to wait for.
    BackToAgent,
    Ended,
}

struct Start {
    task: Option<TaskRecord>,
    repo_path: Option<String>,
    model: Model,
    /// Absent for the native runtime.
    program: Option<Known>,
    account: Option<String>,
    gateway: Option<Gateway>,
    most_silence: Duration,
    instructions: String,
    team_tools: Arc<[ToolSpec]>,
    history: Vec<Entry>,
}

impl Worker {
    /// From here on the run can be signalled, and the first read of its row shows whatever came earlier.
    pub(super) fn register(
        engine: Engine,
        run: RunRecord,
        control: Arc<Control>,
        shutdown: CancellationToken,
    ) -> Self {
        // The worker of a lease that this node lost may still be running a command in the same folder.
        if let Some(earlier) = engine.signals.workers.lock().insert(run.id.clone(), control.clone()) {
            earlier.stop.cancel();
        }
        Self { engine, run: Arc::new(run), control, shutdown, wait: Mutex::default() }
    }

    pub(super) async fn work(self) {
        let mut place = None;
        let panicked = |_| Err(Error::internal("The run's worker panicked.").into());
        if let Err(halt) =
            AssertUnwindSafe(self.attempt(&mut place)).catch_unwind().await.unwrap_or_else(panicked)
        {
            // The files stay in the worktree either way, and the next save takes them. A held call must find
            // things as they were: after a save, an approved `git commit` would have nothing to commit.
            let is_held = matches!(*self.wait.lock(), Some((Wait::Approval, _)));
            let is_remote_down = matches!(&halt, Halt::Failed(error) if error.code == Code::GitRemote);
            if let Some(place) = place.as_ref().filter(|_| !is_held && !is_remote_down)
                && let Err(error) = self.secure_last_files(place).await
                && error.code != Code::LeaseLost
            {
                tracing::warn!("the files of run {} were not committed: {error}", self.run.id);
            }
            self.let_go(halt).await;
        }
        if let Some(place) = place.as_ref().filter(|_| self.run.is_critic() || self.run.is_answer())
            && let Err(error) = self.clear_own_view(place).await
        {
            tracing::warn!("the checkout of run {} stays: {error}", self.run.id);
        }
        // The run may already have a new worker.
        let workers = &mut self.engine.signals.workers.lock();
        if workers.get(&self.run.id).is_some_and(|control| Arc::ptr_eq(control, &self.control)) {
            workers.remove(&self.run.id);
        }
    }

    /// A command that was cut short may have left the first files in a scratch folder.
    async fn secure_last_files(&self, place: &Place) -> Result<()> {
        match place {
            Place::Scratch(_) => self.secure_files(place).await,
            Place::View(_) | Place::Checkout(_) => place.save().await.map(drop),
        }
    }

    async fn attempt(&self, place: &mut Option<Place>) -> Result<(), Halt> {
        let Start {
            task,
            repo_path,
            model,
            program,
            account,
            gateway,
            most_silence,
            instructions,
            team_tools,
            mut history,
        } = self.load().await?;
        let place = place.insert(self.prepare(task, repo_path).await?);
        self.engine.write_attachments(self.run.conversation_id.clone()).await?;
        // A critic has the task's id, but takes no part in its work.
        if !self.run.is_critic() {
            self.send_handoff(place).await?;
            if let Flow::Ended = self.take_part_in_launch(place, &mut history).await? {
                return Ok(());
            }
        }
        self.recall(&model, &history).await?;
        let program = program.map(|known| self.program(known, account, gateway, place)).transpose()?;
        let host = RunHost::new(self, place, &model);
        loop {
            let session = Session {
                conversation_id: self.run.conversation_id.clone(),
                model: model.clone(),
                instructions: instructions.clone(),
                history,
                folder: place.folder().to_owned(),
                overflow_folder: self.engine.overflow_folder(&self.run.conversation_id),
                read_only: place.is_read_only(),
                sandbox: self.sandbox(place).await?,
                team_tools: self.with_connector_tools(&team_tools).await?,
                redactor: self.engine.store.redactor(),
            };
            let work = match &program {
                Some(program) => program.run(session, &host),
                None => self.engine.native.run(session, &host),
            };
            let report = host.watch(work, most_silence).await?;
            let flow = match self.run.is_critic() {
                true => self.finish_critique().await?,
                false => self.review(place, report).await?,
            };
            if let Flow::Ended = flow {
                return Ok(());
            }
            let run = self.run.clone();
            history = self.engine.read(move |db, engine| read_history(db, engine, &run)).await?;
        }
    }

    async fn load(&self) -> Result<Start, Halt> {
        let id = self.run.id.clone();
        let start = self.engine.read(move |db, engine| {
            let run = db.find_run(&id)?;
            let governance = &engine.in_force(db)?.governance;
            if run.interrupt.is_some() || governance.halted_at.is_some() {
                return Ok(None);
            }
            let task = run.task_id.as_ref().map(|id| db.find_task(id)).transpose()?;
            let repo_path = match (&task, &run.team_id) {
                (Some(task), _) => task.repo_path.clone(),
                (None, Some(team_id)) => db.find_team(team_id)?.repo_path,
                (None, None) => None,
            };
            let agent = db.find_agent(&run.agent_id, None)?;
            let program = engine.program(db, &run.runtime)?;
            let personal = program.as_ref().and_then(|known| known.changes.instructions.as_ref());
            let personal = personal.map(|text| format!("\n\nThe user's personal instructions:\n{text}"));
            Ok(Some(Start {
                account: account_named(db, run.provider())?.map(|account| account.name),
                gateway: (run.runtime == OPENCLAW).then(|| engine.gateway_for_run(db)).transpose()?,
                program,
                model: engine.model(db, &run.model)?,
                most_silence: Duration::from_secs(governance.caps.silence_seconds.get().into()),
                instructions: instructions(db, &run, &agent, repo_path.is_some())?
                    + &personal.unwrap_or_default(),
                team_tools: team_tools(db, &run, &agent)?,
                history: read_history(db, engine, &run)?,
                task,
                repo_path,
            }))
        });
        start.await?.ok_or(Halt::Interrupted)
    }

    fn program(
        &self,
        known: Known,
        account: Option<String>,
        gateway: Option<Gateway>,
        place: &Place,
    ) -> Result<Program> {
        let (engine, run) = (&self.engine, &self.run);
        let state = match &account {
            Some(name) => engine.account_folder(name),
            None => real_path(&engine.workspaces.program_folder(
                place.folder(),
                &format!("{}-{}", run.runtime, id_tail(&run.conversation_id, 8)),
            )),
        };
        Ok(Program {
            path: engine.installed(&known.profile)?,
            gateway,
            profile: known.profile,
            state,
            account,
            client: engine.client.clone(),
            launcher: engine.config.launcher.clone(),
            links: engine.links.clone(),
        })
    }

    /// Keeps trying while the store fails, because until this is written the run seems to be running.
    async fn let_go(&self, halt: Halt) {
        let mut wait = self.wait.lock().take();
        let halt = match halt {
            Halt::Failed(error) if error.code == Code::LeaseLost => return,
            // As after a crash, it goes on from its last saved step.
            Halt::Failed(error) if error.code == Code::Disconnected => Halt::Interrupted,
            // Nothing is wrong with the work, so the run keeps its conversation until a person has made room,
            // given a price or a key, or mended the remote.
            Halt::Failed(error) if error.code == Code::GitRemote && self.shutdown.is_cancelled() => {
                Halt::Interrupted
            }
            Halt::Failed(error)
                if error.is_storage_failure()
                    || matches!(error.code, Code::UnpricedModel | Code::GitRemote)
                    || error.code == Code::MissingKey && self.run.model_calls > 0 =>
            {
                wait = Some((Wait::Resume, Some(error.to_string())));
                Halt::Interrupted
            }
            other => other,
        };
        loop {
            let (halt, wait) = (halt.clone(), wait.clone());
            let written = self.write_on_row(Actor::System, move |tx, run| match halt {
                Halt::Interrupted => tx.release(run, wait),
                Halt::Limited { error, resets_at } => tx.reach_usage_limit(run, error, resets_at),
                Halt::Outage(failure) => tx.wait_out_outage(run, failure),
                Halt::Failed(error) => tx.fail(run, error),
            });
            match written.await {
                Err(error) if error.is_storage_failure() && !self.shutdown.is_cancelled() => {
                    *self.control.stuck_on.lock() = Some(error);
                    sleep(RETRY_WRITE_AFTER).await;
                }
                Err(error) if error.code == Code::LeaseLost => return,
                Err(error) => return tracing::error!("run {} could not be let go: {error}", self.run.id),
                Ok(()) => return,
            }
        }
    }

    /// Interrupts the run so that it parks.
    pub(crate) fn park(&self, wait: Wait, note: Option<String>) -> Halt {
        *self.wait.lock() = Some((wait, note));
        Halt::Interrupted
    }

    /// A write for the run. It is refused if the lease has passed to another worker.
    pub async fn write<T: Send + 'static>(
        &self,
        actor: Actor,
        change: impl FnOnce(&mut Tx, &RunRecord) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.engine.write_for(self.run.clone(), actor, change).await
    }

    /// A node that was frozen while it got leave to spend or to act may have lost the run since.
    pub async fn confirm_lease(&self, asked_at: Instant) -> Result<()> {
        let is_stale = self.engine.is_shared() && asked_at.elapsed() > self.engine.config.node.beat();
        if is_stale { self.engine.check_lease(self.run.clone()).await } else { Ok(()) }
    }

    /// The same, given the run's row as it is now.
    pub async fn write_on_row<T: Send + 'static>(
        &self,
        actor: Actor,
        change: impl FnOnce(&mut Tx, RunRecord) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write(actor, |tx, run| change(tx, tx.find_run(&run.id)?)).await
    }
}

impl Engine {
    pub(crate) async fn write_for<T: Send + 'static>(
        &self,
        run: Arc<RunRecord>,
        actor: Actor,
        change: impl FnOnce(&mut Tx, &RunRecord) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write(actor, move |tx| check_lease(tx, &run).and_then(|()| change(tx, &run))).await
    }

    pub(crate) async fn check_lease(&self, run: Arc<RunRecord>) -> Result<()> {
        self.read(move |db, _| check_lease(db, &run)).await
    }
}

fn check_lease(db: &Reader, run: &RunRecord) -> Result<()> {
    match db.holds_lease(&run.id, run.lease_epoch)? {
        true => Ok(()),
        false => Err(Error::new(Code::LeaseLost, "The run has passed to another worker.", "Nothing to do.")),
    }
}

fn read_history(db: &Reader, engine: &Engine, run: &RunRecord) -> Result<Vec<Entry>> {
    let id = &run.conversation_id;
    db.conversation(id)?.iter().map(|sealed| engine.vault.unseal(id, sealed)).collect()
}
