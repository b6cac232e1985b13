//! Spend over some days, split every way at once. Each split adds up to the same total.

use std::{cmp::Reverse, collections::HashMap};

use jiff::{Span, Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use tugline_core::{Accuracy, Billing, Error, Result, Spend, Usd};
use tugline_store::{Reader, SpendRow};
use utoipa::{IntoParams, ToSchema};

use super::{
    forecast::{Forecast, forecasts},
    share,
};
use crate::Engine;

const USUAL_DAYS: u32 = 30;
const MOST_DAYS: u32 = 3660;
const MOST_SLICES: usize = 50;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct SpendQuery {
    /// How many days, up to and including `until`. 30 by default, and at most 3,660.
    pub days: Option<u32>,
    /// As 2027-01-31. Today, by default.
    pub until: Option<String>,
    /// Where days turn, as Europe/Paris. The server's, by default.
    pub timezone: Option<String>,
    pub team_id: Option<String>,
    pub agent_id: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpendReport {
    pub total: Slice,
    /// The share of all that models read which came from their caches.
    pub cache_hit_rate: Option<f64>,
    pub exact_usd: Usd,
    pub estimated_usd: Usd,
    /// Of models with no price, which the dollars leave out.
    pub unpriced_tokens: u64,
    /// Tokens used under a subscription, at list price.
    pub subscription_usd: Usd,
    /// Reported by agents that run elsewhere.
    pub observed_usd: Usd,
    /// On tasks that are now blocked or cancelled, or whose mission is, or whose branch was dismissed.
    pub wasted_usd: Usd,
    /// Every day, the oldest first.
    pub by_day: Vec<Slice>,
    /// This and the rest: the dearest first. Past 50, the others are one slice with no id.
    pub by_agent: Vec<Slice>,
    pub by_team: Vec<Slice>,
    pub by_model: Vec<Slice>,
    pub by_runtime: Vec<Slice>,
    pub by_mission: Vec<Slice>,
    pub wasted_by_mission: Vec<Slice>,
    /// Whatever the days and filters.
    pub forecasts: Vec<Forecast>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Slice {
    /// That of an agent, a team or a mission that exists here, and so has a page.
    pub id: Option<String>,
    pub name: String,
    #[serde(flatten)]
    pub spend: Spend,
    pub model_calls: u64,
}

impl Slice {
    pub(super) fn add(&mut self, spend: &Spend, model_calls: u64) {
        self.spend.add(spend);
        self.model_calls += model_calls;
    }
}

#[derive(Clone, Copy)]
pub(super) enum Split {
    Agent,
    Team,
    Model,
    Runtime,
    Mission,
}

impl Split {
    pub const ALL: [Self; 5] = [Self::Agent, Self::Team, Self::Model, Self::Runtime, Self::Mission];

    pub fn label<'a>(self, row: &'a SpendRow) -> &'a str {
        match self {
            Self::Agent => &row.agent_id,
            Self::Team => &row.team_id,
            Self::Model => &row.model,
            Self::Runtime => &row.runtime,
            Self::Mission => &row.mission_id,
        }
    }

    /// Gives nothing for a label that names no record of ours.
    pub fn name(self, db: &Reader, label: &str) -> Result<Option<String>> {
        Ok(match self {
            Self::Agent => db.agent(label)?.map(|agent| agent.name),
            Self::Team => db.team(label)?.map(|team| team.name),
            Self::Mission => db.task(label)?.map(|task| task.task.title),
            Self::Model | Self::Runtime => None,
        })
    }

    fn slices(self, db: &Reader, sums: HashMap<String, Slice>) -> Result<Vec<Slice>> {
        let mut sums: Vec<_> = sums.into_iter().collect();
        sums.sort_by_cached_key(|(label, sum)| {
            (Reverse((sum.spend.cost_usd, sum.spend.usage.total())), label.clone())
        });
        let rest = sums.split_off(sums.len().min(MOST_SLICES));
        let named = |(label, sum): (String, Slice)| {
            Ok(match self.name(db, &label)? {
                Some(name) => Slice { id: Some(label), name, ..sum },
                None => Slice { name: if label.is_empty() { "None".into() } else { label }, ..sum },
            })
        };
        let mut slices = sums.into_iter().map(named).collect::<Result<Vec<_>>>()?;
        if !rest.is_empty() {
            let mut others = Slice { name: format!("{} others", rest.len()), ..Slice::default() };
            rest.iter().for_each(|(_, sum)| others.add(&sum.spend, sum.model_calls));
            slices.push(others);
        }
        Ok(slices)
    }
}

impl SpendQuery {
    /// Each day with its start, and then the day after the last.
    pub(super) fn days(&self) -> Result<Vec<(Date, i64)>> {
        let count = self.days.unwrap_or(USUAL_DAYS);
        if !(1..=MOST_DAYS).contains(&count) {
            return Err(Error::invalid(
                format!("A report cannot cover {count} days."),
                format!("Ask for 1 to {MOST_DAYS}."),
            ));
        }
        let zone = self.timezone.as_deref().map_or_else(|| Ok(TimeZone::system()), TimeZone::get);
        let zone =
            zone.map_err(|_| Error::invalid("That is not a time zone.", "Write it as in Europe/Paris."))?;
        let wrong_day = |_| Error::invalid("`until` is not a date.", "Write it as in 2027-01-31.");
        let today = || Ok(Timestamp::now().to_zoned_datetime(zone.clone()).date());
        let last: Date = self.until.as_deref().map_or_else(today, str::parse).map_err(wrong_day)?;
        let day = |offset: i64| {
            let day = last.checked_add(Span::new().days(offset))?;
            Ok((day, day.to_zoned_datetime(zone.clone())?.timestamp().as_millisecond()))
        };
        (1 - i64::from(count)..=1).map(day).collect::<Result<_, jiff::Error>>().map_err(wrong_day)
    }

    /// Visits the rows that match, each with the index of its day.
    pub(super) fn each(
        &self,
        db: &Reader,
        days: &[(Date, i64)],
        mut visit: impl FnMut(usize, SpendRow),
    ) -> Result<()> {
        let times = days[0].1..days[days.len() - 1].1;
        db.each_spend(times, self.team_id.as_deref(), self.agent_id.as_deref(), |row| {
            visit(days.partition_point(|(_, start)| *start <= row.ts) - 1, row);
        })
    }
}

impl Engine {
    pub async fn spend(&self, query: SpendQuery) -> Result<SpendReport> {
        let days = query.days()?;
        self.read(move |db, _| {
            let day = |(day, _): &(Date, i64)| Slice { name: day.to_string(), ..Slice::default() };
            let mut report = SpendReport {
                by_day: days[..days.len() - 1].iter().map(day).collect(),
                ..SpendReport::default()
            };
            let (mut splits, mut wasted): ([HashMap<String, Slice>; 5], _) =
                (Default::default(), HashMap::new());
            query.each(db, &days, |day, row| {
                report.count(day, &row);
                Split::ALL
                    .iter()
                    .zip(&mut splits)
                    .for_each(|(split, sums)| add_to(sums, split.label(&row), &row));
                if row.is_wasted {
                    add_to(&mut wasted, &row.mission_id, &row);
                }
            })?;
            let [agents, teams, models, runtimes, missions] = splits;
            let usage = report.total.spend.usage;
            Ok(SpendReport {
                cache_hit_rate: share(usage.cache_read_tokens, usage.prompt_tokens()),
                by_agent: Split::Agent.slices(db, agents)?,
                by_team: Split::Team.slices(db, teams)?,
                by_model: Split::Model.slices(db, models)?,
                by_runtime: Split::Runtime.slices(db, runtimes)?,
                by_mission: Split::Mission.slices(db, missions)?,
                wasted_by_mission: Split::Mission.slices(db, wasted)?,
                forecasts: forecasts(db)?,
                ..report
            })
        })
        .await
    }
}

fn add_to(sums: &mut HashMap<String, Slice>, label: &str, row: &SpendRow) {
    match sums.get_mut(label) {
        Some(sum) => sum.add(&row.spend, row.model_calls),
        None => sums.entry(label.to_owned()).or_default().add(&row.spend, row.model_calls),
    }
}

impl SpendReport {
    fn count(&mut self, day: usize, row: &SpendRow) {
        self.total.add(&row.spend, row.model_calls);
        self.by_day[day].add(&row.spend, row.model_calls);
        let parts = [
            (&mut self.exact_usd, row.spend.cost_accuracy == Accuracy::Exact),
            (&mut self.estimated_usd, row.spend.cost_accuracy == Accuracy::Estimated),
            (&mut self.subscription_usd, row.billing == Billing::Subscription),
            (&mut self.observed_usd, row.billing == Billing::Observed),
            (&mut self.wasted_usd, row.is_wasted),
        ];
        parts
            .into_iter()
            .filter(|(_, counts)| *counts)
            .for_each(|(part, _)| *part = *part + row.spend.cost_usd);
        if row.spend.cost_accuracy == Accuracy::Unpriced {
            self.unpriced_tokens += row.spend.usage.total();
        }
    }
}
