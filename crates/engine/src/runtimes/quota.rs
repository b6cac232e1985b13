//! A usage limit holds every run on its account until the reset, unless the agent has a fallback to move to.

use jiff::Timestamp;
use serde_json::json;
use tugline_core::{Code, Error, EventKind, Fallback, Result, Run, Wait, provider_of, time::HOUR_MS};
use tugline_store::{Handoff, Reader, RunRecord, UsageLimit};

use super::{Choice, Wish, account_named, outage::pause_subject};
use crate::{lookup::Lookup, signals::Signal, tx::Tx};

/// How long to hold off where no reset time is given. A try that comes too early is refused at no cost.
const UNKNOWN_RESET_MS: i64 = HOUR_MS;
/// A reset time that has passed by our clock must not make a tight loop.
const LEAST_WAIT_MS: i64 = 5_000;

/// `name` is that of a model, or of a whole provider or account.
pub(super) fn usage_limit_of(db: &Reader, name: &str) -> Result<Option<UsageLimit>> {
    longest_of(db, &[name, provider_of(name)])
}

/// What keeps a run off a model: a usage limit, or its own pause in an outage.
pub(crate) fn hold_on(db: &Reader, run: &Run, model: &str) -> Result<Option<UsageLimit>> {
    longest_of(db, &[model, provider_of(model), &pause_subject(run, model)])
}

fn longest_of(db: &Reader, subjects: &[&str]) -> Result<Option<UsageLimit>> {
    let limits = db.usage_limits()?.into_iter().filter(|limit| subjects.contains(&&*limit.subject));
    Ok(limits.max_by_key(|limit| limit.resets_at))
}

pub(super) fn in_utc(time: i64) -> String {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX).strftime("%Y-%m-%d %H:%M UTC").to_string()
}

impl Tx<'_> {
    /// A key that is out of credit has no reset to wait for, so without a fallback its run fails.
    pub fn reach_usage_limit(&mut self, run: RunRecord, error: Error, resets_at: Option<i64>) -> Result<()> {
        let will_reset = resets_at.is_some() || account_named(self, run.provider())?.is_some();
        if !will_reset && self.find_agent(&run.agent_id, None)?.fallbacks.is_empty() {
            return self.fail(run, error);
        }
        // Providers limit the rate of each model apart.
        let subject = if error.code == Code::RateLimited { &run.model } else { run.provider() }.to_owned();
        let until = resets_at.unwrap_or(self.now() + UNKNOWN_RESET_MS).max(self.now() + LEAST_WAIT_MS);
        let when = if resets_at.is_some() { "resets" } else { "is tried again" };
        let note = format!("{} {subject} {when} at {}.", error.message, in_utc(until));
        self.log_error(&run, &error, true);
        let data = json!({"cap": "quota", "provider": run.provider(), "resetsAt": until, "message": note});
        self.log(EventKind::CapHit, &run.run, data);
        self.save_usage_limit(&UsageLimit { subject, resets_at: until, note: note.clone() })?;
        self.signal(Signal::Deadline);
        self.release(run, Some((Wait::Quota, Some(note))))
    }

    /// Puts a run that is about to start on the first of its choices that is not limited, which may be back on
    /// the one that it began with, or else parks it. Says whether it can start.
    pub fn steer_clear_of_limits(&mut self, run: &mut RunRecord) -> Result<bool> {
        let limit = hold_on(self, run, &run.model)?;
        if limit.is_none() && run.first_choice.is_none() {
            return Ok(true);
        }
        let open = self
            .first_open_choice(run)?
            .filter(|open| (&open.runtime, &open.model) != (&run.runtime, &run.model));
        let (Choice { runtime, model }, reason) = match (open, limit) {
            (Some(open), Some(limit)) => (open, limit.note),
            (Some(open), None) => (open, "An earlier choice is open again.".into()),
            (None, Some(limit)) => return self.park(run, Wait::Quota, Some(limit.note)).map(|()| false),
            (None, None) => return Ok(true),
        };
        let (from, to) = (format!("{} ({})", run.runtime, run.model), format!("{runtime} ({model})"));
        if run.model_calls > 0 && run.task_id.is_some() {
            run.handoff = Some(Handoff {
                run_id: run.id.clone(),
                from: from.clone(),
                reason: "A usage limit or an outage moved it.".into(),
            });
        }
        let left = Fallback {
            runtime: std::mem::replace(&mut run.run.runtime, runtime),
            model: Some(std::mem::replace(&mut run.run.model, model)),
        };
        run.first_choice.get_or_insert(left);
        let data =
            json!({"execId": run.id, "agentName": run.agent_name, "from": from, "to": to, "reason": reason});
        self.log(EventKind::HandedOff, &run.run, data);
        self.save_run(run).map(|()| true)
    }

    pub fn first_open_choice(&self, run: &RunRecord) -> Result<Option<Choice>> {
        let agent = self.find_agent(&run.agent_id, None)?;
        for Fallback { runtime, model } in run.first_choice.iter().chain(&agent.fallbacks) {
            if let Ok(choice) =
                self.engine.choose(self, Wish { runtime, model: model.as_deref(), ..Wish::of(&agent) })
                && hold_on(self, run, &choice.model)?.is_none()
            {
                return Ok(Some(choice));
            }
        }
        Ok(None)
    }

    pub fn try_now(&mut self, run: &Run) -> Result<()> {
        self.delete_usage_limit(&pause_subject(run, &run.model))?;
        self.lift_usage_limit(&run.model)
    }

    pub fn lift_usage_limit(&mut self, name: &str) -> Result<()> {
        [name, provider_of(name)].iter().try_for_each(|subject| self.delete_usage_limit(subject))?;
        self.wake_those_waiting_for(Wait::Quota)
    }

    /// Says when the next one ends.
    pub fn expire_usage_limits(&mut self) -> Result<Option<i64>> {
        let (due, later): (Vec<_>, Vec<_>) =
            self.usage_limits()?.into_iter().partition(|limit| limit.resets_at <= self.now());
        due.iter().try_for_each(|limit| self.delete_usage_limit(&limit.subject))?;
        if !due.is_empty() {
            self.wake_those_waiting_for(Wait::Quota)?;
        }
        Ok(later.iter().map(|limit| limit.resets_at).min())
    }
}
