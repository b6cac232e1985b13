//! The log.

use std::time::Duration;

use clap::{Args, Subcommand};
use jiff::civil::Date;
use serde_json::{Value, json};
use tugline_core::{Agent, Result};
use tugline_engine::AuditEntry;

use super::{Context, insight::hours_ago, retention::moment};
use crate::{
    cli::PageArguments,
    client::{Route, route},
    follow::Stream,
    output::local_time,
    progress::SeenEvent,
};

#[derive(Args)]
pub struct Arguments {
    /// Words that an event must all hold
    words: Vec<String>,
    /// Only this task's
    #[arg(long)]
    task: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this team's
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Only this run's
    #[arg(long)]
    run: Option<String>,
    /// Only this trace's
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    /// Only this tool's calls and results
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only so many hours back
    #[arg(long, conflicts_with = "follow")]
    hours: Option<u32>,
    /// From this time on, such as 2026-01-31 or "2026-01-31 18:00", local unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = moment, conflicts_with_all = ["follow", "hours"])]
    since: Option<i64>,
    /// Up to this time, or to the end of this day
    #[arg(long, value_name = "TIME", value_parser = end_of, conflicts_with = "follow")]
    until: Option<i64>,
    /// Such as tool_call,error
    #[arg(long)]
    kinds: Option<String>,
    /// Print new events as they come
    #[arg(long, short)]
    pub follow: bool,
    #[command(flatten)]
    page: PageArguments,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// List what bears on trust, newest first, with who did it
    List {
        /// Only this agent's
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// Only entries of this type
        #[arg(long = "type", value_parser = ["install", "approval", "tool_call", "budget", "cap_hit", "verification", "circuit_break", "retention"])]
        kind: Option<String>,
        /// Only so many hours back
        #[arg(long)]
        hours: Option<u32>,
        #[command(flatten)]
        page: PageArguments,
    },
    /// Check that no event has been altered or removed
    Verify {
        /// A head that an earlier check printed, to show that nothing up to it was rewritten or cut off
        #[arg(long, value_name = "SEQ:HASH")]
        head: Option<String>,
    },
}

/// A day alone is taken in whole, as by `tugline spend --until`.
fn end_of(text: &str) -> Result<i64, &'static str> {
    match Date::strptime("%F", text).and_then(Date::tomorrow) {
        Ok(next_day) => moment(&next_day.to_string()),
        Err(_) => moment(text),
    }
}

impl Context {
    pub(super) async fn events(&mut self, arguments: Arguments) -> Result<()> {
        let task = self.whole_id("board", "task", arguments.task.as_deref()).await?;
        let agent = self.whole_id("agents", "agent", arguments.agent.as_deref()).await?;
        let team = self.whole_id("teams", "team", arguments.team.as_deref()).await?;
        let run = self.whole_id("runs", "run", arguments.run.as_deref()).await?;
        let filter = |route: Route| {
            route
                .with("taskId", task.as_ref())
                .with("agentId", agent.as_ref())
                .with("teamId", team.as_ref())
                .with("runId", run.as_ref())
                .with("traceId", arguments.trace.as_ref())
                .with("tool", arguments.tool.as_ref())
                .with("kinds", arguments.kinds.as_ref())
                .with("q", Some(arguments.words.join(" ")))
        };
        let agents: Vec<Agent> =
            self.client.get(route(&["agents"]).with("limit", Some(5000))).await?.field("agents")?;
        let row = |event: &Value| {
            let event: SeenEvent = serde_json::from_value(event.clone()).ok()?;
            let agent_id = event.subject.agent_id.as_deref().unwrap_or_default();
            let name =
                agents.iter().find(|agent| *agent.id == *agent_id).map_or(agent_id, |agent| &agent.name);
            Some([
                event.seq.to_string(),
                local_time(event.ts),
                name.to_owned(),
                event.kind.to_string(),
                event.summary(),
            ])
        };

        if arguments.follow {
            let mut stream = Stream::after(None);
            while let Some(event) =
                stream.next(&mut self.client, || filter(route(&["obs", "stream"])), Duration::MAX).await?
            {
                self.output.data(&event, || row(&event).unwrap_or_default().join("  "));
            }
            return Ok(());
        }
        let listing = filter(route(&["obs", "events"]))
            .with("order", Some("desc"))
            .with("since", arguments.since.or(hours_ago(arguments.hours)))
            .with("until", arguments.until);
        let answer = self.client.get(arguments.page.apply(listing)).await?;
        let rows = answer.field::<Vec<Value>>("events")?.iter().rev().filter_map(row).collect();
        self.output.table(&answer.0, ["SEQ", "TIME", "AGENT", "KIND", "WHAT"], rows, "No events match.");
        Ok(())
    }

    pub(super) async fn audit(&mut self, command: AuditCommand) -> Result<()> {
        let (agent, kind, hours, page) = match command {
            AuditCommand::Verify { head } => return self.verify_chain(head).await,
            AuditCommand::List { agent, kind, hours, page } => (agent, kind, hours, page),
        };
        let listing = route(&["governance", "audit"])
            .with("agentId", self.whole_id("agents", "agent", agent.as_deref()).await?)
            .with("eventType", kind)
            .with("since", hours_ago(hours));
        let answer = self.client.get(page.apply(listing)).await?;
        let row = |entry: AuditEntry| {
            let kind = json!(entry.event_type).as_str().unwrap_or_default().to_owned();
            [
                local_time(entry.ts),
                kind,
                entry.person_name.unwrap_or_else(|| entry.actor.to_string()),
                entry.agent_name.unwrap_or_default(),
                entry.summary,
            ]
        };
        let rows = answer.field::<Vec<AuditEntry>>("audit")?.into_iter().map(row).collect();
        self.output.table(&answer.0, ["TIME", "TYPE", "BY", "AGENT", "WHAT"], rows, "Nothing matches.");
        Ok(())
    }
}
