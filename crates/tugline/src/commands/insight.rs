//! What agents did, what it cost and what went wrong.

use clap::{Args, ValueEnum};
use jiff::{Timestamp, tz::TimeZone};
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{Error, Result, Task, id_tail, text::headline};
use tugline_engine::{
    AgentHealth, Digest, ErrorClassTotal, ErrorGroup, Fleet, Slice, SpendReport, TraceSummary,
};

use super::Context;
use crate::{
    cli::PageArguments,
    client::route,
    output::{cost, facts, local_time, note},
};

const CELL_CHARS: usize = 70;

#[derive(Args)]
pub struct SpendArguments {
    /// What to split it by
    #[arg(long, value_enum, default_value_t = By::Day)]
    by: By,
    /// How many days, up to and including the last
    #[arg(long, default_value_t = 7)]
    days: u32,
    /// The last day, as 2027-01-31 [default: today]
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Only this team's
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Print every row, for a spreadsheet
    #[arg(long, conflicts_with = "by")]
    csv: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Day,
    Agent,
    Team,
    Model,
    Runtime,
    Mission,
}

pub(super) fn hours_ago(hours: Option<u32>) -> Option<i64> {
    hours.map(|hours| Timestamp::now().as_millisecond() - i64::from(hours) * 3_600_000)
}

fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.0}%", share * 100.0))
}

impl Context {
    pub(super) async fn fleet(&mut self) -> Result<()> {
        let answer = self.client.get(route(&["fleet", "summary"])).await?;
        let Fleet {
            total_agents,
            runtimes,
            tasks24h: tasks,
            verification24h: verdicts,
            spend24h,
            budgets,
            ..
        } = answer.whole()?;
        let in_use = runtimes.iter().filter(|tile| tile.healthy + tile.degraded + tile.down > 0);
        let tiles = in_use.map(|tile| {
            format!("{}: {} healthy, {} degraded, {} down", tile.name, tile.healthy, tile.degraded, tile.down)
        });
        let rate = percent(tasks.pass_rate);
        let lines = [
            ("Agents", format!("{total_agents}\n{}", tiles.collect::<Vec<_>>().join("\n"))),
            (
                "Tasks",
                format!(
                    "{rate} in 24 hours: {} done, {} blocked, {} cancelled. {} active now",
                    tasks.done, tasks.blocked, tasks.cancelled, tasks.active
                ),
            ),
            (
                "Verdicts",
                format!(
                    "{} in 24 hours: {} passed, {} with debt, {} not reviewed, {} failed",
                    percent(verdicts.pass_rate),
                    verdicts.passed,
                    verdicts.completed_with_debt,
                    verdicts.not_reviewed,
                    verdicts.failed
                ),
            ),
            ("Spend", format!("{} in 24 hours", cost(&spend24h))),
            ("Budgets", format!("{}, of which {} paused", budgets.total, budgets.paused)),
        ];
        self.output.data(&answer.0, || facts(&lines.map(|(label, text)| (label, Some(text)))));
        Ok(())
    }

    pub(super) async fn health(&mut self, page: PageArguments) -> Result<()> {
        let answer = self.client.get(page.apply(route(&["obs", "health"]))).await?;
        let row = |agent: AgentHealth| {
            let run = agent.runs.first();
            let wait = run.and_then(|run| run.wait).map(|wait| format!(" for {wait}")).unwrap_or_default();
            let task = run.and_then(|run| run.task_title.as_ref().or(run.task_id.as_ref()));
            [
                agent.name,
                format!("{}{wait}", agent.status),
                task.map(|task| headline(task, CELL_CHARS)).unwrap_or_default(),
                agent.last_active_at.map(local_time).unwrap_or_default(),
                cost(&agent.spend),
            ]
        };
        let rows = answer.field::<Vec<AgentHealth>>("agents")?.into_iter().map(row).collect();
        self.output.table(&answer.0, ["AGENT", "STATUS", "TASK", "LAST ACTIVE", "COST"], rows, "No agents.");
        Ok(())
    }

    pub(super) async fn errors(&mut self, class: Option<String>, page: PageArguments) -> Result<()> {
        let answer = self
            .client
            .get(page.apply(route(&["obs", "errors", "groups"]).with("errorClass", class)))
            .await?;
        let groups: Vec<ErrorGroup> = answer.field("groups")?;
        let row = |ErrorGroup { count, latest, .. }: &ErrorGroup| {
            [
                local_time(latest.ts),
                latest.problem.error_class.to_string(),
                count.to_string(),
                latest.agent_name.clone().unwrap_or_default(),
                id_tail(latest.run_id.as_deref().unwrap_or_default(), 8).to_owned(),
                headline(&latest.problem.message, CELL_CHARS),
            ]
        };
        self.output.table(
            &answer.0,
            ["LATEST", "CLASS", "TIMES", "AGENT", "RUN", "MESSAGE"],
            groups.iter().map(row).collect(),
            "No errors.",
        );
        for ErrorClassTotal { error_class, advice, .. } in answer.field::<Vec<_>>("classes")? {
            if !self.output.json && groups.iter().any(|group| group.latest.problem.error_class == error_class)
            {
                note(&format!("{error_class}: {advice}"));
            }
        }
        Ok(())
    }

    pub(super) async fn traces(&mut self, with_errors: bool, page: PageArguments) -> Result<()> {
        let answer = self
            .client
            .get(page.apply(route(&["obs", "traces"]).with("withErrors", Some(with_errors))))
            .await?;
        let row = |TraceSummary { trace_id, name, metrics, open, .. }: TraceSummary| {
            [
                trace_id,
                headline(&name.unwrap_or_default(), CELL_CHARS / 2),
                local_time(metrics.started_at),
                if open { "open".into() } else { format!("{:.1} s", metrics.duration_ms as f64 / 1000.0) },
                metrics.tool_calls.to_string(),
                metrics.errors.to_string(),
                cost(&metrics.spend),
            ]
        };
        let rows = answer.field::<Vec<TraceSummary>>("traces")?.into_iter().map(row).collect();
        self.output.table(
            &answer.0,
            ["TRACE", "NAME", "STARTED", "TOOK", "TOOLS", "ERRORS", "COST"],
            rows,
            "No traces.",
        );
        Ok(())
    }

    pub(super) async fn spend(&mut self, arguments: SpendArguments) -> Result<()> {
        let asked = route(if arguments.csv { &["spend", "export"] } else { &["spend"] })
            .with("days", Some(arguments.days))
            .with("until", arguments.until)
            .with("timezone", TimeZone::system().iana_name())
            .with("teamId", self.whole_id("teams", "team", arguments.team.as_deref()).await?)
            .with("agentId", self.whole_id("agents", "agent", arguments.agent.as_deref()).await?);
        if arguments.csv {
            let file = self
                .client
                .send(Method::GET, &asked, &Value::Null)
                .await?
                .bytes()
                .await
                .map_err(Error::internal)?;
            let file = String::from_utf8_lossy(&file);
            self.output.exact(&json!({"csv": file}), &file);
            return Ok(());
        }
        let answer = self.client.get(asked).await?;
        let report: SpendReport = answer.whole()?;
        let slices = match arguments.by {
            By::Day => &report.by_day,
            By::Agent => &report.by_agent,
            By::Team => &report.by_team,
            By::Model => &report.by_model,
            By::Runtime => &report.by_runtime,
            By::Mission => &report.by_mission,
        };
        let row = |Slice { name, spend, model_calls, .. }: &Slice| {
            [
                headline(name, CELL_CHARS),
                model_calls.to_string(),
                spend.usage.total().to_string(),
                cost(spend),
            ]
        };
        let total = Slice { name: "Total".into(), ..report.total.clone() };
        self.output.table(
            &answer.0,
            ["", "CALLS", "TOKENS", "COST"],
            slices.iter().chain([&total]).map(row).collect(),
            "",
        );
        if !self.output.json {
            note(&format!(
                "Cache hits: {}. Spent on work that produced nothing: {}.",
                percent(report.cache_hit_rate),
                report.wasted_usd
            ));
            for (time, budget) in report
                .forecasts
                .iter()
                .filter_map(|forecast| Some((forecast.reaches_limit_at?, &forecast.budget)))
            {
                let owner = budget.owner_name.as_deref().unwrap_or("the installation");
                note(&format!(
                    "At this pace, the budget of {owner}, {}, is used up by {}.",
                    budget.standing(),
                    local_time(time)
                ));
            }
        }
        Ok(())
    }

    pub(super) async fn digest(&mut self, hours: Option<u32>) -> Result<()> {
        let answer = self.client.get(route(&["digest"]).with("since", hours_ago(hours))).await?;
        let Digest { since, until, finished, failed, waiting, spend, model_calls } = answer.whole()?;
        let line = |task: &Task| {
            let reason = task
                .waiting_on
                .as_ref()
                .map(|waiting| format!(". {}", headline(&waiting.reason, CELL_CHARS)));
            format!(
                "\n{} {}{}",
                task.id.short(),
                headline(&task.title, CELL_CHARS),
                reason.unwrap_or_default()
            )
        };
        let list = |count: u64, tasks: &[Task]| {
            Some(format!("{count}{}", tasks.iter().map(line).collect::<String>()))
        };
        let waits = waiting.iter().map(|item| {
            let what = (item.approval.as_ref().map(|approval| &approval.request.args_summary))
                .or(item.task.as_ref().map(|task| &task.title))
                .or(item.run.as_ref().map(|run| &run.agent_name));
            format!(
                "\n{}: {}",
                json!(item.kind).as_str().unwrap_or_default(),
                headline(what.map_or("", String::as_str), CELL_CHARS)
            )
        });
        let lines = [
            ("Since", Some(local_time(since))),
            ("Finished", list(finished.count, &finished.tasks)),
            ("Failed", list(failed.count, &failed.tasks)),
            ("Waiting", Some(format!("{}{}", waiting.len(), waits.collect::<String>()))),
            ("Spent", Some(format!("{} in {model_calls} model calls", cost(&spend)))),
        ];
        self.output.data(&answer.0, || facts(&lines));
        if hours.is_none() {
            self.client.post(route(&["digest", "seen"]), json!({"until": until})).await?;
        }
        Ok(())
    }
}
