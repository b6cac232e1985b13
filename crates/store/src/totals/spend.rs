//! Charges summed by the quarter hour, and by all that a chart can be split by.

use std::{borrow::Cow, collections::BTreeMap, ops::Range, sync::LazyLock};

use tugline_core::{Billing, Result, Spend};

use super::{
    or_none,
    upsert::{Merge, upsert},
};
use crate::{
    Charge, Reader,
    asker::in_sight,
    sql::{Connection, Select},
    tables::charges::{SPEND as SPEND_COLUMNS, SUM_SPEND, read_spend, spend_params},
};

const QUARTER_HOUR_MS: i64 = 15 * 60_000;

static SPEND: LazyLock<String> = LazyLock::new(|| {
    upsert(
        "spend_totals",
        &[
            ("cost", Merge::Add),
            ("accuracy", Merge::Key),
            ("input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, model_calls", Merge::Add),
            ("ts, agent_id, team_id, task_id, runtime, model, billing", Merge::Key),
        ],
    )
});

/// An empty label stands for none.
pub struct SpendRow<'a> {
    pub ts: i64,
    pub agent_id: Cow<'a, str>,
    pub team_id: Cow<'a, str>,
    pub mission_id: Cow<'a, str>,
    pub runtime: Cow<'a, str>,
    pub model: Cow<'a, str>,
    pub billing: Billing,
    /// Its task or its mission is blocked or cancelled, or the mission's branch was dismissed.
    pub is_wasted: bool,
    pub spend: Spend,
    pub model_calls: u64,
}

/// The start of the one that holds `ts`.
pub fn quarter_hour(ts: i64) -> i64 {
    ts - ts.rem_euclid(QUARTER_HOUR_MS)
}

pub(super) fn add(sql: &Connection, charges: &[Charge]) -> Result<()> {
    let mut sums = BTreeMap::<_, (Spend, u64)>::new();
    for Charge { ts, billing, subject, model, spend, .. } in charges {
        let labels =
            [&subject.agent_id, &subject.team_id, &subject.task_id, &subject.runtime, model].map(or_none);
        let (sum, calls) = sums.entry((quarter_hour(*ts), labels, billing, spend.cost_accuracy)).or_default();
        sum.add(spend);
        *calls += 1;
    }
    for ((ts, [agent, team, task, runtime, model], billing, _), (spend, calls)) in &sums {
        sql.execute(&SPEND, &spend_params(spend, &[calls, ts, agent, team, task, runtime, model, billing]))?;
    }
    Ok(())
}

impl Reader {
    /// From the start of the quarter hour that holds `since`.
    pub fn spend_since(&self, since: i64, until: i64) -> Result<Spend> {
        let select = format!("SELECT {SUM_SPEND} FROM spend_totals WHERE ts >= $1 AND ts <= $2");
        Ok(self.sql.one(&select, &[&quarter_hour(since), &until], read_spend)?.unwrap_or_default())
    }

    /// What was spent after `after` and up to `through`, to the millisecond, and in how many model calls. Only the
    /// broken quarter hours at its ends are read charge by charge.
    pub fn spend_between(&self, after: i64, through: i64) -> Result<(Spend, u64)> {
        let (start, end) = (after.clamp(0, through) + 1, through + 1);
        let whole_from = quarter_hour(start + QUARTER_HOUR_MS - 1).min(end);
        let whole_to = quarter_hour(end).max(whole_from);
        let theirs = in_sight("team_id IN @");
        let select = format!(
            "SELECT {SUM_SPEND}, CAST(COALESCE(SUM(model_calls), 0) AS BIGINT) FROM ( \
             SELECT {SPEND_COLUMNS}, model_calls FROM spend_totals WHERE ts >= $1 AND ts < $2 {theirs} UNION ALL \
             SELECT {SPEND_COLUMNS}, 1 FROM charges WHERE ts >= $3 AND ts < $1 {theirs} UNION ALL \
             SELECT {SPEND_COLUMNS}, 1 FROM charges WHERE ts >= $2 AND ts < $4 {theirs}) AS parts"
        );
        let sums = self.sql.one(&select, &[&whole_from, &whole_to, &start, &end], |row| {
            Ok((read_spend(row)?, row.take()?))
        })?;
        Ok(sums.unwrap_or_default())
    }

    /// In order of time, for the quarter hours that start within `times`.
    pub fn each_spend(
        &self,
        times: Range<i64>,
        team_id: Option<&str>,
        agent_id: Option<&str>,
        mut visit: impl FnMut(SpendRow),
    ) -> Result<()> {
        Select::new(
            "SELECT s.ts, s.agent_id, s.team_id, COALESCE(t.mission_id, ''), s.runtime, s.model, s.billing, \
             CASE WHEN t.status IN ('blocked', 'cancelled') OR m.status IN ('blocked', 'cancelled') \
             OR m.landing = 'dismissed' THEN CAST(1 AS BIGINT) ELSE 0 END, \
             s.cost, s.accuracy, s.input_tokens, s.cache_read_tokens, \
             s.cache_write_tokens, s.output_tokens, s.model_calls FROM spend_totals s \
             LEFT JOIN tasks t ON t.id = s.task_id LEFT JOIN tasks m ON m.id = t.mission_id",
        )
        .text(&in_sight("s.team_id IN @"))
        .and("s.team_id = $", &team_id)
        .and("s.agent_id = $", &agent_id)
        .bind("AND s.ts >= $", &times.start)
        .bind("AND s.ts < $ ORDER BY s.ts", &times.end)
        .all(&self.sql, |row| {
            visit(SpendRow {
                ts: row.take()?,
                agent_id: row.take()?,
                team_id: row.take()?,
                mission_id: row.take()?,
                runtime: row.take()?,
                model: row.take()?,
                billing: row.take()?,
                is_wasted: row.take()?,
                spend: read_spend(row)?,
                model_calls: row.take()?,
            });
            Ok(())
        })
        .map(drop)
    }
}
