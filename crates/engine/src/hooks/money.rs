//! Counts attached sessions' spend towards budgets, and stops those sessions at a cap.
//!
//! Their model calls do not pass through us, so a cap acts at the next prompt or tool call after it is used up.

use tugline_core::{Accuracy, Billing, BudgetUnit, Result};
use tugline_runtimes::openclaw::OPENCLAW;
use tugline_store::{AttachedRuntime, Charge};

use super::session::Hooked;
use crate::{meter::unpriced, tx::Tx};

impl Tx<'_> {
    /// Whichever witness reports a charge first, it counts if its session is attached.
    pub fn record_reported_charges(&mut self, mut charges: Vec<Charge>) -> Result<()> {
        if charges.is_empty() {
            return Ok(());
        }
        let attached = self.attached_runtimes()?;
        for charge in &mut charges {
            let Some(trace_id) = self.attached_trace(charge, &attached)? else { continue };
            self.add_to_budgets(&charge.subject, &charge.spend, charge.ts)?;
            if let (Accuracy::Unpriced, Some(model)) = (charge.spend.cost_accuracy, &charge.model) {
                self.note_unpriced_model(trace_id, model)?;
            }
            charge.billing = Billing::Attached;
        }
        self.record_charges(charges)
    }

    fn attached_trace<'a>(
        &self,
        charge: &'a Charge,
        attached: &[AttachedRuntime],
    ) -> Result<Option<&'a str>> {
        let (Some(runtime), Some(trace_id)) = (&charge.subject.runtime, &charge.subject.trace_id) else {
            return Ok(None);
        };
        let is_covered =
            attached.iter().any(|hooks| hooks.runtime == *runtime && hooks.attached_at <= charge.ts);
        // One plugin covers all of a Gateway's sessions, and hears of each only at its first tool call.
        let counts = is_covered && (runtime == OPENCLAW || self.hooked_session(trace_id)?.is_some());
        Ok(counts.then_some(trace_id.as_str()))
    }

    /// Why the session may do nothing at all, if so.
    pub(super) fn standstill(&mut self, hooked: &Hooked) -> Result<Option<String>> {
        if self.is_halted()? {
            return Ok(Some("The emergency stop is on. `tugline halt --release` ends it.".into()));
        }
        let caps = self.current_caps(&hooked.subject)?;
        if caps.iter().any(|cap| cap.unit == BudgetUnit::Usd)
            && let Some(model) =
                self.hooked_session(hooked.trace_id())?.and_then(|session| session.unpriced_model)
            && self.price(&model)?.is_none()
        {
            return Ok(Some(unpriced(&model).to_string()));
        }
        let Some(cap) = caps.into_iter().find(|cap| cap.paused || cap.is_used_up()) else { return Ok(None) };
        Ok(Some(format!(
            "{} Raise it in Tugline, under Governance.",
            self.refuse(&hooked.subject, cap, None)?
        )))
    }
}
