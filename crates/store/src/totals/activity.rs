//! When each agent last did something, and which runs are open.

use std::{collections::BTreeMap, sync::LazyLock};

use tugline_core::{Actor, EventKind, OpenRun, Result, Spend};

use super::{
    Logged,
    facts::Step,
    upsert::{Merge, upsert},
};
use crate::{
    Page, Reader,
    asker::in_sight,
    sql::{Connection, Select, ToCell},
    tables::charges::{SPEND, read_spend},
};

static ACTIVITY: LazyLock<String> =
    LazyLock::new(|| upsert("agent_activity", &[("agent_id", Merge::Key), ("last_at", Merge::Most)]));
static OBSERVED_RUN: LazyLock<String> = LazyLock::new(|| {
    let columns = [
        ("agent_id, exec_id", Merge::Key),
        ("started_at, ended_at", Merge::Most),
        ("task_id, trace_id", Merge::Last),
    ];
    upsert("observed_runs", &columns)
});

pub struct AgentActivity {
    pub id: String,
    pub name: String,
    pub runtime: String,
    pub team_id: Option<String>,
    pub observed: bool,
    pub last_at: Option<i64>,
    pub spend: Spend,
}

pub(super) fn add(sql: &Connection, events: &[Logged]) -> Result<()> {
    let mut latest = BTreeMap::new();
    for (event, facts) in events.iter().filter(|(event, _)| event.actor != Actor::User) {
        let (Some(agent_id), subject) = (&event.subject.agent_id, &event.subject) else { continue };
        if !matches!(facts.step, Step::None) {
            // A clock that runs ahead must not keep a dead agent looking busy.
            let last_at = latest.entry(agent_id).or_default();
            *last_at = event.ts.min(event.recorded_at).max(*last_at);
        }
        let (exec_id, started_at, ended_at) = match &facts.step {
            _ if event.actor != Actor::Observed => continue,
            Step::RunOpens { exec_id, .. } => (exec_id, event.ts.min(event.recorded_at), 0),
            Step::RunEnds { exec_id, .. } => (exec_id, 0, event.ts.min(event.recorded_at)),
            _ => continue,
        };
        let exec_id = subject.trace_id.as_ref().filter(|_| exec_id.is_empty()).unwrap_or(exec_id);
        sql.execute(
            &OBSERVED_RUN,
            &[agent_id, exec_id, &started_at, &ended_at, &subject.task_id, &subject.trace_id],
        )?;
    }
    latest.iter().try_for_each(|(agent_id, last_at): (_, &i64)| {
        sql.execute(&ACTIVITY, &[agent_id as &dyn ToCell, last_at]).map(drop)
    })
}

impl Reader {
    /// Of the agents that are not archived.
    pub fn agent_activity(&self, team_id: &Option<String>, page: &Page) -> Result<Vec<AgentActivity>> {
        let select = format!(
            "SELECT id, name, runtime, team_id, observed, last_at, {SPEND} FROM agents LEFT JOIN agent_activity ON agent_id = id"
        );
        Select::new(&select)
            .text("AND archived = 0")
            .and("team_id = $", team_id)
            .text(&in_sight("team_id IN @"))
            .and("id > $", &page.cursor)
            .bind("ORDER BY id LIMIT $", &page.limit)
            .all(&self.sql, |row| {
                Ok(AgentActivity {
                    id: row.take()?,
                    name: row.take()?,
                    runtime: row.take()?,
                    team_id: row.take()?,
                    observed: row.take()?,
                    last_at: row.take()?,
                    spend: read_spend(row)?,
                })
            })
    }

    /// Our own run is as quiet as its own events, which those of a plugin are not. An outsider's events name no run,
    /// so its agent's stand in.
    pub fn each_open_run(&self, mut visit: impl FnMut(OpenRun)) -> Result<()> {
        let (user, of_plugin) = (Actor::User as i64, EventKind::PluginEvent as i64);
        let own = format!(
            "SELECT r.id, r.agent_id, r.task_id, t.title, r.trace_id, CASE WHEN r.status = 'running' THEN \
             (SELECT ts FROM events WHERE run_id = r.id AND actor <> {user} AND kind <> {of_plugin} \
             ORDER BY seq DESC LIMIT 1) END, r.wait \
             FROM runs r LEFT JOIN tasks t ON t.id = r.task_id WHERE r.ended_at IS NULL"
        );
        let observed = "SELECT o.exec_id, o.agent_id, o.task_id, t.title, o.trace_id, a.last_at, CAST(NULL AS TEXT) \
                        FROM observed_runs o LEFT JOIN agent_activity a ON a.agent_id = o.agent_id \
                        LEFT JOIN tasks t ON t.id = o.task_id WHERE o.started_at > o.ended_at";
        let of_agents =
            "o.agent_id IN (SELECT id FROM agents WHERE team_id IN @) AND (t.id IS NULL OR t.team_id IN @)";
        for (select, theirs, observed) in [(&*own, "r.team_id IN @", false), (observed, of_agents, true)] {
            self.sql.all(&format!("{select} {}", in_sight(theirs)), &[], |row| {
                visit(OpenRun {
                    exec_id: row.take()?,
                    agent_id: row.take()?,
                    task_id: row.take()?,
                    task_title: row.take()?,
                    trace_id: row.take()?,
                    quiet_since: row.take()?,
                    wait: row.take()?,
                    observed,
                });
                Ok(())
            })?;
        }
        Ok(())
    }
}
