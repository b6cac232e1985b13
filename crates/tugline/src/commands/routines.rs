//! Routines: setting them up, firing them, and their history.

use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use jiff::{Timestamp, tz::TimeZone};
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{CatchUp, Firing, Overlap, Result, Usd, id_tail, text::headline, time_zone};
use tugline_engine::{LikelyCost, Routine, RoutineDefinition, SchedulePreview};

use super::{Context, money, pipelines::input};
use crate::{
    cli::PageArguments,
    client::{Answer, route},
    output::{cost, facts, local_time, note},
};

const NOTE_CHARS: usize = 100;
pub(super) const NO_SERVER: &str = "Routines fire only while a server runs. Start one with `tugline serve`.";

#[derive(Subcommand)]
pub enum Command {
    /// Create a routine that starts a task, a team message or a pipeline
    Add {
        name: String,
        /// Five cron fields such as "0 9 * * MON-FRI", once@ and an ISO time, or webhook
        schedule: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change a routine
    Edit {
        routine: String,
        /// A new name
        #[arg(long)]
        name: Option<String>,
        /// A new schedule
        #[arg(long)]
        schedule: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Show a routine, with its next times and likely cost
    Show { routine: String },
    /// List a routine's firings
    History {
        routine: String,
        #[command(flatten)]
        page: PageArguments,
    },
    /// Fire a routine now
    Run { routine: String },
    /// Start nothing more until it is resumed
    Pause { routine: String },
    /// Let a paused or parked routine go on, from now
    Resume { routine: String },
    /// Remove a routine and its history, and stop its work. Its tasks stay
    Remove { routine: String },
    /// Print the secret that its webhook's deliveries are signed with
    Secret {
        routine: String,
        /// Replace it first
        #[arg(long)]
        renew: bool,
    },
    /// Show a schedule in words, with its next times
    Preview {
        schedule: String,
        /// Such as Europe/Paris [default: the server's]
        #[arg(long, value_name = "ZONE")]
        timezone: Option<String>,
        /// How many times to show
        #[arg(long, default_value_t = 5)]
        count: u32,
    },
}

#[derive(Args)]
pub struct Fields {
    /// The team that does the work
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Start a mission with this goal
    #[arg(long, value_name = "GOAL", group = "work")]
    task: Option<String>,
    /// Say this in the team's chat
    #[arg(long, value_name = "TEXT", group = "work")]
    message: Option<String>,
    /// Launch this stored pipeline
    #[arg(long, value_name = "NAME", group = "work")]
    pipeline: Option<String>,
    /// One of the pipeline's inputs. Repeat it for each
    #[arg(long = "input", value_name = "NAME=TEXT", value_parser = input)]
    inputs: Vec<(String, String)>,
    /// Who gets the task or the message [default: the leader]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Such as Europe/Paris [default: the server's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Runs first: exit 0 starts the work, and 1 means that there is none. An empty one means no check
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// The command that the task must pass [default: the team's]
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// Whether the task must change files, or must change none [default: true in a repository]
    #[arg(long, value_name = "BOOL")]
    expects_changes: Option<bool>,
    /// A hard cap on each firing [default: 2]
    #[arg(long, value_name = "USD", value_parser = money::positive_dollars)]
    budget: Option<Usd>,
    /// Put no cap on its firings
    #[arg(long, conflicts_with = "budget")]
    no_budget: bool,
    /// For times that passed while no server ran [default: once]
    #[arg(long, value_name = "once|skip|all")]
    catch_up: Option<CatchUp>,
    /// While the firing before is at work [default: skip, or queue for a webhook]
    #[arg(long, value_name = "skip|queue|allow")]
    overlap: Option<Overlap>,
}

impl Fields {
    fn applied_to(self, mut old: RoutineDefinition) -> RoutineDefinition {
        // Another kind of work replaces the old one, with what only that took.
        if self.message.is_some() || self.pipeline.is_some() {
            (old.task, old.verify_command, old.expects_changes) = (None, None, None);
        }
        if self.task.is_some() || self.message.is_some() || self.pipeline.is_some() {
            (old.message, old.pipeline_id, old.inputs) = (None, None, BTreeMap::new());
        }
        old.agent_id.take_if(|_| self.pipeline.is_some());
        old.inputs.extend(self.inputs);
        RoutineDefinition {
            team_id: self.team.or(old.team_id),
            timezone: self.timezone.or(old.timezone),
            task: self.task.or(old.task),
            message: self.message.or(old.message),
            pipeline_id: self.pipeline.or(old.pipeline_id),
            agent_id: self.agent.or(old.agent_id),
            verify_command: self.verify.or(old.verify_command),
            expects_changes: self.expects_changes.or(old.expects_changes),
            check_command: self.check.or(old.check_command),
            budget_usd: self.budget.or(old.budget_usd).filter(|_| !self.no_budget),
            catch_up: self.catch_up.or(old.catch_up),
            overlap: self.overlap.or(old.overlap),
            ..old
        }
    }
}

impl Context {
    pub(super) async fn list_routines(&mut self, page: PageArguments) -> Result<()> {
        let answer = self.client.get(page.apply(route(&["routines"]))).await?;
        let row = |routine: Routine| {
            [
                id_tail(&routine.id, 8).to_owned(),
                routine.definition.name,
                routine.state.to_string(),
                routine.next_times.first().copied().map(local_time).unwrap_or_default(),
                routine.last_firing.map(|firing| firing.status.to_string()).unwrap_or_default(),
                routine.in_words,
            ]
        };
        let rows = answer.field::<Vec<Routine>>("routines")?.into_iter().map(row).collect();
        let if_empty = "There are no routines. Add one with `tugline routine add NAME SCHEDULE --task GOAL`.";
        self.output.table(&answer.0, ["ID", "NAME", "STATE", "NEXT", "LAST", "SCHEDULE"], rows, if_empty);
        Ok(())
    }

    pub(super) async fn routine(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Add { name, schedule, fields } => {
                let budget_usd = RoutineDefinition::usual_budget();
                let new =
                    fields.applied_to(RoutineDefinition { name, schedule, budget_usd, ..Default::default() });
                let answer = self.client.post(route(&["routines"]), json!(new)).await?;
                self.show_routine(&answer).await?;
            }
            Command::Edit { routine, name, schedule, fields } => {
                let mut old: Routine =
                    self.client.get(route(&["routines", &routine])).await?.field("routine")?;
                // A schedule's usual policy would drop a webhook's deliveries.
                let is_webhook = |schedule: &String| schedule.trim().eq_ignore_ascii_case("webhook");
                if old.webhook_path.is_none() && schedule.as_ref().is_some_and(is_webhook) {
                    old.definition.overlap = None;
                }
                let mut new = fields.applied_to(old.definition);
                (new.name, new.schedule) = (name.unwrap_or(new.name), schedule.unwrap_or(new.schedule));
                let answer = self.client.call(Method::PUT, route(&["routines", &old.id]), json!(new)).await?;
                self.show_routine(&answer).await?;
            }
            Command::Show { routine } => {
                let answer = self.client.get(route(&["routines", &routine])).await?;
                self.show_routine(&answer).await?;
            }
            Command::Pause { routine } => {
                let answer = self.client.post(route(&["routines", &routine, "pause"]), Value::Null).await?;
                self.output.data(&answer.0, || "Paused.".to_owned());
            }
            Command::Resume { routine } => {
                let answer = self.client.post(route(&["routines", &routine, "resume"]), Value::Null).await?;
                self.show_routine(&answer).await?;
            }
            Command::History { routine, page } => {
                let answer = self.client.get(page.apply(route(&["routines", &routine, "firings"]))).await?;
                let row = |firing: Firing| {
                    [
                        local_time(firing.due_at),
                        firing.trigger.to_string(),
                        firing.status.to_string(),
                        firing.task_id.map(|id| id.short().to_owned()).unwrap_or_default(),
                        cost(&firing.spend),
                        headline(&firing.note.unwrap_or_default(), NOTE_CHARS),
                    ]
                };
                let rows = answer.field::<Vec<Firing>>("firings")?.into_iter().map(row).collect();
                let header = ["DUE", "BY", "STATUS", "TASK", "COST", "NOTE"];
                self.output.table(&answer.0, header, rows, "It has not fired yet.");
            }
            Command::Run { routine } => {
                let answer = self.client.post(route(&["routines", &routine, "run"]), Value::Null).await?;
                let firing: Firing = answer.field("firing")?;
                self.failed = firing.ended_at.is_some();
                self.output.data(&answer.0, || match (firing.note, firing.task_id) {
                    (Some(why), _) => format!("The firing is {}. {why}", firing.status),
                    (None, Some(task)) => {
                        format!("Started. Watch it with `tugline follow {}`.", task.short())
                    }
                    (None, None) => {
                        format!("The firing is {}. See `tugline routine history {routine:?}`.", firing.status)
                    }
                });
            }
            Command::Remove { routine } => {
                let answer =
                    self.client.call(Method::DELETE, route(&["routines", &routine]), Value::Null).await?;
                self.output.data(&answer.0, || "Removed.".to_owned());
            }
            Command::Secret { routine, renew } => {
                let method = if renew { Method::POST } else { Method::GET };
                let answer =
                    self.client.call(method, route(&["routines", &routine, "secret"]), Value::Null).await?;
                let secret: String = answer.field("secret")?;
                self.output.data(&answer.0, || secret);
            }
            Command::Preview { schedule, timezone, count } => {
                let query = json!({"cronSpec": schedule, "timezone": timezone, "count": count});
                let answer = self.client.post(route(&["schedules", "preview"]), query).await?;
                let SchedulePreview { times, in_words } = answer.whole()?;
                self.output.data(&answer.0, || {
                    facts(&[("Schedule", Some(in_words)), ("Next", lines_of(&times, timezone.as_deref()))])
                });
            }
        }
        Ok(())
    }

    async fn show_routine(&mut self, answer: &Answer) -> Result<()> {
        let Routine { definition, state, note: why, in_words, webhook_path, next_times, likely_cost, .. } =
            answer.field("routine")?;
        let site = if webhook_path.is_some() { self.client.public_url().await? } else { None };
        let site = site.unwrap_or_default();
        let policies = definition.catch_up.zip(definition.overlap);
        let rows = [
            ("Routine", Some(format!("{} ({state})", definition.name))),
            ("Problem", why),
            ("Schedule", Some(in_words)),
            ("Next", lines_of(&next_times, definition.timezone.as_deref())),
            (
                "Webhook",
                webhook_path.map(|path| format!("POST {site}{path}, signed with `tugline routine secret`")),
            ),
            ("Check", definition.check_command),
            ("Task", definition.task),
            ("Message", definition.message),
            ("Pipeline", definition.pipeline_id.map(|id| id_tail(&id, 8).to_owned())),
            (
                "Policies",
                policies.map(|(catch_up, overlap)| format!("catch-up {catch_up}, overlap {overlap}")),
            ),
            ("Budget", definition.budget_usd.map(|limit| format!("{limit} for each firing"))),
            ("Cost", cost_in_words(&likely_cost)),
        ];
        self.output.data(&answer.0, || facts(&rows));
        if self.client.is_direct() {
            note(NO_SERVER);
        }
        Ok(())
    }
}

/// By the clock of the schedule's own zone.
fn lines_of(times: &[i64], timezone: Option<&str>) -> Option<String> {
    let zone = timezone.and_then(|name| time_zone(name).ok()).unwrap_or_else(TimeZone::system);
    let times = times.iter().filter_map(|time| Timestamp::from_millisecond(*time).ok());
    let lines =
        times.map(|time| time.to_zoned_datetime(zone.clone()).strftime("%a %Y-%m-%d %H:%M %Z").to_string());
    Some(Vec::from_iter(lines).join("\n")).filter(|lines| !lines.is_empty())
}

fn cost_in_words(likely: &LikelyCost) -> Option<String> {
    let parts = [
        likely.firing_usd.map(|each| format!("about {each} a firing")),
        likely.month_usd.map(|month| format!("about ${:.2} a month", month.dollars())),
        likely.most_month_usd.map(|most| format!("at most {most} in the next 30 days")),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join(", ")).filter(|words| !words.is_empty())
}
