//! A run whose provider keeps failing parks, and tries one call after each of a row of growing pauses.
//!
//! A pause is stored as a usage limit, so it ends, is skipped and gives way to a fallback as one does. But it holds
//! one run alone, since a provider may be failing on that run's request and no other.

use std::time::Duration;

use tugline_core::{Cause, Error, Outage, Result, Run, Wait, time::MINUTE_MS};
use tugline_providers::{Failure, Retry};
use tugline_store::{RunRecord, UsageLimit};

use super::quota::in_utc;
use crate::{backoff::backoff, lookup::Lookup, signals::Signal, tx::Tx};

const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_mins(15);
/// About ten hours in all.
const MOST_PAUSES: u32 = 50;
/// A try that is cut off is charged its whole output limit. This many take about two hours.
const MOST_CHARGED_TRIES: u32 = 12;

/// What the run's pause on a model is stored under.
pub(super) fn pause_subject(run: &Run, model: &str) -> String {
    format!("{} on {model}", run.id)
}

impl Tx<'_> {
    pub fn wait_out_outage(&mut self, run: RunRecord, failure: Failure) -> Result<()> {
        let Failure { error, retry, is_unreached, .. } = failure;
        let mut vitals = self.pace(&run.id)?.vitals;
        // The address is more likely wrong than the provider down, and whoever can mend it is still there.
        if is_unreached
            && vitals.outage.is_none()
            && is_just_asked_for(&run, self.now())
            && self.find_agent(&run.agent_id, None)?.fallbacks.is_empty()
        {
            return self.fail(run, error);
        }
        let outage =
            vitals.outage.get_or_insert(Outage { pauses: 0, charged_tries: 0, model_calls: run.model_calls });
        outage.charged_tries += u32::from(run.model_calls > outage.model_calls);
        outage.model_calls = run.model_calls;
        if outage.pauses >= MOST_PAUSES || outage.charged_tries >= MOST_CHARGED_TRIES {
            let message = format!("{} It was still failing after {} pauses.", error.message, outage.pauses);
            return self.fail(run, Error { message, ..error });
        }
        outage.pauses += 1;
        let asked = if let Retry::After(asked) = retry { asked.min(LONGEST_PAUSE) } else { Duration::ZERO };
        let pause = backoff(FIRST_PAUSE, LONGEST_PAUSE, outage.pauses).max(asked);
        self.save_vitals(&run.id, &vitals)?;

        let resets_at = self.now() + pause.as_millis() as i64;
        let note = format!("{} {} is tried again at {}.", error.message, run.model, in_utc(resets_at));
        self.log_error(&run, &error, true);
        let subject = pause_subject(&run, &run.model);
        self.save_usage_limit(&UsageLimit { subject, resets_at, note: note.clone() })?;
        self.signal(Signal::Deadline);
        self.release(run, Some((Wait::Quota, Some(note))))
    }
}

/// A person started it a moment ago, and no model has answered it yet.
fn is_just_asked_for(run: &Run, now: i64) -> bool {
    let is_a_persons = match run.cause {
        Cause::Request | Cause::Chat | Cause::Retry | Cause::FollowUp | Cause::Reassignment => true,
        Cause::Peer | Cause::Delegation | Cause::Pipeline | Cause::Routine | Cause::Critique => false,
    };
    is_a_persons && run.model_calls == 0 && now - run.created_at < 2 * MINUTE_MS
}
