//! Where each standing budget is heading, at the pace of the last seven days.

use serde::{Deserialize, Serialize};
use tugline_core::{Allotment, Billing, Budget, BudgetUnit, Result, Scope, Usd};
use tugline_store::{Reader, now, quarter_hour};
use utoipa::ToSchema;

use super::DAY_MS;
use crate::{governance::named, lookup::everything};

const WINDOW_MS: i64 = 7 * DAY_MS;
/// Further off than this, a date would only look exact.
const HORIZON_DAYS: f64 = 3650.0;

/// The amounts are in the budget's unit: dollars, or tokens.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub budget: Budget,
    /// Since its first charge in the last seven days, taken as at least one day.
    pub per_day: f64,
    /// What will be spent when its period ends, if no cap stops it. Absent for a lifetime budget.
    pub projected: Option<f64>,
    /// When it will reach its limit, if that is within its period.
    pub reaches_limit_at: Option<i64>,
}

pub(super) fn forecasts(db: &Reader) -> Result<Vec<Forecast>> {
    let (now, mut budgets) = (now(), db.budgets(&everything())?);
    budgets.retain(|budget| matches!(budget.scope, Scope::Tenant | Scope::Team | Scope::Agent));
    let mut recent = vec![(0, now - DAY_MS); budgets.len()];
    if !budgets.is_empty() {
        db.each_spend(quarter_hour(now - WINDOW_MS)..now, None, None, |row| {
            for (budget, (amount, since)) in budgets.iter().zip(&mut recent) {
                let is_owner = budget.scope == Scope::Tenant
                    || [&row.team_id, &row.agent_id].contains(&&budget.scope_id.as_str().into());
                if is_owner && row.billing != Billing::Observed {
                    (*amount, *since) = (*amount + budget.count(&row.spend), row.ts.min(*since));
                }
            }
        })?;
    }
    let forecast = |(mut budget, (amount, since)): (Allotment, (i64, i64))| {
        budget.turn(now)?;
        let in_unit =
            |amount: i64| if budget.unit == BudgetUnit::Usd { Usd(amount).dollars() } else { amount as f64 };
        let days = |milliseconds: i64| milliseconds as f64 / DAY_MS as f64;
        let per_day = in_unit(amount) / days(now - since);
        let days_left = in_unit((budget.ceiling() - budget.spent()).max(0)) / per_day;
        let reaches_limit_at = match budget.is_used_up() {
            true => Some(now),
            false => (days_left < HORIZON_DAYS).then(|| now + (days_left * DAY_MS as f64) as i64),
        };
        Ok(Forecast {
            per_day,
            projected: budget.resets_at.map(|end| in_unit(budget.spent()) + per_day * days(end - now)),
            reaches_limit_at: reaches_limit_at.filter(|time| budget.resets_at.is_none_or(|end| *time < end)),
            budget: named(db, budget)?,
        })
    };
    budgets.into_iter().zip(recent).map(forecast).collect()
}
