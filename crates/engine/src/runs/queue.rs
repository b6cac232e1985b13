//! Leases queued runs to workers, up to the concurrency limit, and takes back the runs of dead ones.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use tugline_core::{Actor, Result, RunStatus, Wait};
use tugline_store::{Page, Reader, RunFilter, RunRecord, now};

use super::Worker;
use crate::{
    Engine,
    lookup::Lookup,
    nodes::Fit,
    runtimes::account_named,
    signals::{Control, Signal},
    tx::Tx,
};

impl Engine {
    /// Returns after `shutdown`, once every worker has let go.
    pub(crate) async fn work_queue(self, shutdown: CancellationToken) {
        let beat = self.config.node.beat();
        let mut workers = JoinSet::new();
        let mut next_upkeep = pin!(sleep(Duration::ZERO));
        let mut may_have_queued = true;
        loop {
            let free = self.config.max_concurrent_runs.saturating_sub(workers.len());
            let outcome = tokio::select! {
                biased;
                () = shutdown.cancelled() => break,
                () = &mut next_upkeep => {
                    may_have_queued = true;
                    let due = self.renew_and_keep_up(&shutdown).await;
                    let until_due = due.as_ref().ok().copied().flatten().map(|due| Duration::from_millis((due - now()).max(1) as u64));
                    // A sleep stands still while a laptop does, so the clock is looked at again at least this often.
                    next_upkeep.as_mut().reset(Instant::now() + until_due.unwrap_or(beat).min(beat));
                    due.map(drop)
                }
                () = self.signals.deadline_set.notified() => {
                    next_upkeep.as_mut().reset(Instant::now());
                    Ok(())
                }
                Some(_) = workers.join_next() => Ok(()),
                () = std::future::ready(()), if may_have_queued && free > 0 => {
                    let leased = self.lease_runs(free).await;
                    may_have_queued = leased.as_ref().is_ok_and(|runs| runs.len() == free);
                    leased.map(|runs| {
                        for run in runs {
                            let control = Arc::new(Control::new(shutdown.child_token(), run.lease_epoch));
                            workers.spawn(Worker::register(self.clone(), run, control, shutdown.clone()).work());
                        }
                    })
                }
                () = self.signals.queued.notified() => {
                    may_have_queued = true;
                    Ok(())
                }
            };
            if let Err(error) = outcome {
                tracing::error!("the queue is held up: {error}");
            }
        }
        while workers.join_next().await.is_some() {}
    }

    /// Whether no run, merge or check is running or queued. A parked run needs no server until a person acts, unless it
    /// waits for a budget's next period, or the end of a usage limit or an outage.
    pub async fn is_idle(&self) -> Result<bool> {
        self.read(|db, engine| {
            if engine.in_force(db)?.governance.halted_at.is_none()
                && (!db.next_merges(&engine.node)?.is_empty() || db.has_pending_checks()?)
            {
                return Ok(false);
            }
            let any = |status| {
                db.runs(&RunFilter { status: Some(status), ..RunFilter::default() }, &Page::first(1))
            };
            let waits_for = |wait| {
                let parked = RunFilter { wait: Some(wait), unended: true, ..RunFilter::default() };
                db.runs(&parked, &Page::first(1)).map(|runs| !runs.is_empty())
            };
            let will_renew = db.periodic_budgets()?.iter().any(|budget| budget.paused)
                && waits_for(Wait::Budget)?
                || waits_for(Wait::Quota)?;
            Ok(any(RunStatus::Queued)?.is_empty() && any(RunStatus::Running)?.is_empty() && !will_renew)
        })
        .await
    }

    async fn lease_runs(&self, most: usize) -> Result<Vec<RunRecord>> {
        if self.is_shared() && !self.survey_queue().await? {
            return Ok(Vec::new());
        }
        self.write(Actor::System, move |tx| {
            if tx.is_halted()? {
                return tx.park_queue().map(|()| Vec::new());
            }
            let expires_at = tx.now() + tx.engine.config.node.lease_ms();
            let mut leased = Vec::new();
            // A run that is passed over is parked, declined or on a full account, so the next look finds others.
            let mut has_passed_over = true;
            while std::mem::take(&mut has_passed_over) && leased.len() < most {
                for id in tx.queued_run_ids(&tx.engine.node, (most - leased.len()) as u32)? {
                    let mut run = tx.find_run(&id)?;
                    if !(tx.steer_clear_of_limits(&mut run)? && has_room_on_account(tx, &run)?) {
                        has_passed_over = true;
                        continue;
                    }
                    match tx.place(&mut run)? {
                        Fit::Yes => {
                            tx.lease(&mut run, expires_at)?;
                            leased.push(run);
                        }
                        Fit::No(_) => has_passed_over = true,
                        // It was queued after the survey, so its signal brings another.
                        Fit::Unknown => return Ok(leased),
                    }
                }
            }
            Ok(leased)
        })
        .await
    }

    async fn renew_and_keep_up(&self, shutdown: &CancellationToken) -> Result<Option<i64>> {
        let kept = self.write(Actor::System, |tx| {
            let standing = if tx.engine.is_shared() { tx.renew_membership()? } else { Ok(()) };
            match standing {
                Ok(()) => tx.upkeep().map(Ok),
                Err(reason) => Ok(Err(reason)),
            }
        });
        let due = kept.await?.inspect_err(|_| shutdown.cancel())?;
        if self.is_shared() {
            self.reconsider_declines().await?;
        }
        Ok(due)
    }
}

impl Tx<'_> {
    /// Does what falls due with time, and says when the next such thing will.
    ///
    /// A run of ours is alive exactly while it has a worker, whatever the clock says, so a laptop that
    /// slept loses nothing. Another node's is alive for as long as that node is up.
    pub(crate) fn upkeep(&mut self) -> Result<Option<i64>> {
        let engine = self.engine;
        self.expire_uploads()?;
        self.end_idle_retention()?;
        self.renew_leases(&engine.node, self.now() + engine.config.node.lease_ms())?;
        for id in self.recoverable_run_ids(&engine.node, self.now())? {
            if engine.signals.worker(&id).is_none() {
                self.release(self.find_run(&id)?, None)?;
            }
        }
        self.wake_runs_with_a_node()?;
        Ok([self.turn_periods()?, self.expire_approvals()?, self.expire_usage_limits()?]
            .into_iter()
            .flatten()
            .min())
    }

    pub(crate) fn release_runs_of(&mut self, node: &str) -> Result<()> {
        self.signal(Signal::Doubt);
        self.recoverable_run_ids(node, 0)?.iter().try_for_each(|id| self.release(self.find_run(id)?, None))
    }
}

fn has_room_on_account(db: &Reader, run: &RunRecord) -> Result<bool> {
    let Some(account) = account_named(db, run.provider())? else { return Ok(true) };
    Ok(db.runs_on_account(&account.name)? < account.max_runs)
}
