//! Runs, which are also the queue, and their leases.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use tugline_core::{
    AgentId, Error, Fallback, Interrupt, Result, Run, RunId, RunStatus, TaskId, Vitals, Wait,
};

use super::{Page, charges::read_spend};
use crate::{
    Reader, Writer,
    asker::in_sight,
    sql::{Json, Row, Select},
};

/// A run with what only the engine needs to know of it.
#[derive(Clone, Debug)]
pub struct RunRecord {
    pub run: Run,
    pub conversation_id: String,
    /// The run that a person started, from which this one follows.
    pub chain_id: RunId,
    pub priority: i64,
    /// Red verdicts and conflicts that have gone back to the agent.
    pub fixes: u32,
    /// What the agent asked and has had no answer to.
    pub question: Option<String>,
    /// The agent has delegated or asked a teammate, and wants the results before its next model call.
    pub awaits_subtasks: bool,
    pub interrupt: Option<Interrupt>,
    /// Until the agent has been told of the work that it takes over.
    pub handoff: Option<Handoff>,
    /// What it started on, once a usage limit has moved it.
    pub first_choice: Option<Fallback>,
    pub lease_node: Option<String>,
    /// Grows with each lease, so that a worker from an earlier one can be told apart.
    pub lease_epoch: i64,
    pub lease_expires_at: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handoff {
    /// The run whose events tell what has been done.
    pub run_id: RunId,
    pub from: String,
    pub reason: String,
}

impl Deref for RunRecord {
    type Target = Run;
    fn deref(&self) -> &Run {
        &self.run
    }
}

/// What each step of a run is checked against.
#[derive(Debug, Default)]
pub struct Pace {
    pub interrupt: Option<Interrupt>,
    pub model_calls: u64,
    pub vitals: Vitals,
}

#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub task_id: Option<TaskId>,
    pub mission_id: Option<TaskId>,
    pub trace_id: Option<String>,
    pub agent_id: Option<AgentId>,
    pub room_id: Option<String>,
    pub status: Option<RunStatus>,
    pub wait: Option<Wait>,
    pub unended: bool,
}

const SELECT: &str = "SELECT r.id, r.status, r.agent_id, a.name, r.runtime, r.model, r.team_id, r.mission_id, \
    r.task_id, r.room_id, r.cause, r.cause_run_id, r.trace_id, r.wait, r.wait_note, r.error, r.model_calls, r.cost, \
    r.accuracy, r.input_tokens, r.cache_read_tokens, r.cache_write_tokens, r.output_tokens, r.created_at, \
    r.started_at, r.ended_at, r.conversation_id, r.chain_id, r.priority, r.fixes, r.question, r.awaits_subtasks, \
    r.interrupt, r.lease_node, r.lease_epoch, r.lease_expires_at, r.handoff, r.first_choice \
    FROM runs r JOIN agents a ON a.id = r.agent_id";

impl Reader {
    pub fn run(&self, id: &str) -> Result<Option<RunRecord>> {
        self.sql.one(&format!("{SELECT} WHERE r.id = $1"), &[&id], read_run)
    }

    pub fn has_a_team_worked(&self) -> Result<bool> {
        let select = "SELECT a.id FROM agents a WHERE a.team_id IS NOT NULL \
                      AND EXISTS (SELECT 1 FROM runs r WHERE r.agent_id = a.id) LIMIT 1";
        Ok(self.sql.one(select, &[], |_| Ok(()))?.is_some())
    }

    /// Up to two ids, which is enough to tell whether a short id is ambiguous.
    pub fn run_ids_ending(&self, short: &str) -> Result<Vec<RunId>> {
        self.sql.all("SELECT id FROM runs WHERE substr(id, 17) = $1 LIMIT 2", &[&short], |row| row.take())
    }

    pub fn runs(&self, filter: &RunFilter, page: &Page) -> Result<Vec<RunRecord>> {
        let mut select = Select::new(SELECT);
        if filter.unended || filter.status.is_some_and(|status| !status.is_ended()) {
            select.text("AND r.ended_at IS NULL");
        }
        select
            .text(&in_sight("r.team_id IN @"))
            .and("r.task_id = $", &filter.task_id)
            .and("r.mission_id = $", &filter.mission_id)
            .and("r.trace_id = $", &filter.trace_id)
            .and("r.room_id = $", &filter.room_id)
            .and("r.agent_id = $", &filter.agent_id)
            .and("r.status = $", &filter.status)
            .and("r.wait = $", &filter.wait)
            .and("r.id < $", &page.cursor)
            .bind("ORDER BY r.id DESC LIMIT $", &page.limit)
            .all(&self.sql, read_run)
    }

    /// The newest run that worked on the task. Its critics' runs come later, and are no attempts.
    pub fn last_attempt(&self, task_id: &TaskId) -> Result<Option<RunRecord>> {
        let select =
            format!("{SELECT} WHERE r.task_id = $1 AND r.cause <> 'critique' ORDER BY r.id DESC LIMIT 1");
        self.sql.one(&select, &[task_id], read_run)
    }

    /// The queued runs that are next in turn. A chat turn waits while a stopped one still writes to its
    /// conversation, and any run while its account is full. Those that the node has declined are left out.
    pub fn queued_run_ids(&self, node: &str, limit: u32) -> Result<Vec<RunId>> {
        let select = "SELECT id FROM runs r WHERE ended_at IS NULL AND status = 'queued' \
                      AND (room_id IS NULL OR NOT EXISTS (SELECT id FROM runs WHERE ended_at IS NULL \
                           AND status = 'running' AND conversation_id = r.conversation_id)) \
                      AND provider NOT IN (SELECT name FROM accounts WHERE max_runs <= (SELECT COUNT(*) FROM runs \
                           WHERE ended_at IS NULL AND status = 'running' AND provider = name)) \
                      AND NOT EXISTS (SELECT 1 FROM declines WHERE run_id = r.id AND node = $2) \
                      ORDER BY priority DESC, id LIMIT $1";
        self.sql.all(select, &[&limit, &node], |row| row.take())
    }

    /// Running runs that the node holds, or whose lease has expired with no node up that could renew it.
    pub fn recoverable_run_ids(&self, node: &str, now: i64) -> Result<Vec<RunId>> {
        let select = "SELECT id FROM runs WHERE ended_at IS NULL AND status = 'running' \
                      AND (lease_node = $1 OR lease_expires_at < $2 \
                      AND lease_node NOT IN (SELECT id FROM nodes WHERE status = 'up'))";
        self.sql.all(select, &[&node, &now], |row| row.take())
    }

    pub fn runs_in_chain(&self, chain_id: &RunId) -> Result<i64> {
        Ok(self.sql.value("SELECT COUNT(*) FROM runs WHERE chain_id = $1", &[chain_id])?.unwrap_or(0))
    }

    pub fn questions_in_chain(&self, chain_id: &RunId) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM runs WHERE chain_id = $1 AND cause = 'peer'";
        Ok(self.sql.value(count, &[chain_id])?.unwrap_or(0))
    }

    /// The runs that are still to answer a question of this one.
    pub fn answering_run_ids(&self, asker_id: &RunId) -> Result<Vec<RunId>> {
        let select =
            "SELECT id FROM runs WHERE cause = 'peer' AND cause_run_id = $1 AND ended_at IS NULL ORDER BY id";
        self.sql.all(select, &[asker_id], |row| row.take())
    }

    pub fn pace(&self, id: &RunId) -> Result<Pace> {
        let pace =
            self.sql.one("SELECT interrupt, model_calls, vitals FROM runs WHERE id = $1", &[id], |row| {
                let (interrupt, model_calls, vitals) =
                    (row.take()?, row.take()?, row.take::<Option<Json<_>>>()?);
                Ok(Pace { interrupt, model_calls, vitals: vitals.map(|vitals| vitals.0).unwrap_or_default() })
            })?;
        Ok(pace.unwrap_or_default())
    }

    /// Whether the lease with this epoch is still the run's.
    pub fn holds_lease(&self, id: &RunId, epoch: i64) -> Result<bool> {
        let select = "SELECT lease_epoch FROM runs WHERE id = $1 AND lease_node IS NOT NULL";
        Ok(self.sql.value(select, &[id])? == Some(epoch))
    }
}

impl Writer {
    pub fn insert_run(&self, new: &RunRecord) -> Result<()> {
        self.sql.execute(
            "INSERT INTO runs (id, status, agent_id, runtime, model, team_id, mission_id, task_id, room_id, cause, \
             cause_run_id, trace_id, created_at, conversation_id, chain_id, priority, provider) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)",
            &[
                &new.id,
                &new.status,
                &new.agent_id,
                &new.runtime,
                &new.model,
                &new.team_id,
                &new.mission_id,
                &new.task_id,
                &new.room_id,
                &new.cause,
                &new.cause_run_id,
                &new.trace_id,
                &new.created_at,
                &new.conversation_id,
                &new.chain_id,
                &new.priority,
                &new.provider(),
            ],
        )?;
        Ok(())
    }

    /// Saves all that changes in a run's life but its totals, which only charges move.
    pub fn save_run(&self, run: &RunRecord) -> Result<()> {
        let error = run
            .error
            .as_ref()
            .map(|error| Json(Error::new(error.code, self.mask(&error.message), self.mask(&error.hint))));
        self.sql.execute(
            "UPDATE runs SET status = $2, wait = $3, wait_note = $4, error = $5, started_at = $6, ended_at = $7, \
             fixes = $8, question = $9, awaits_subtasks = $10, interrupt = $11, lease_node = $12, \
             lease_epoch = $13, lease_expires_at = $14, handoff = $15, runtime = $16, model = $17, provider = $18, \
             first_choice = $19 WHERE id = $1",
            &[
                &run.id,
                &run.status,
                &run.wait,
                &self.mask_some(run.wait_note.as_deref()),
                &error,
                &run.started_at,
                &run.ended_at,
                &run.fixes,
                &self.mask_some(run.question.as_deref()),
                &run.awaits_subtasks,
                &run.interrupt,
                &run.lease_node,
                &run.lease_epoch,
                &run.lease_expires_at,
                &run.handoff.as_ref().map(Json),
                &run.runtime,
                &run.model,
                &run.provider(),
                &run.first_choice.as_ref().map(Json),
            ],
        )?;
        Ok(())
    }

    pub fn save_vitals(&self, id: &RunId, vitals: &Vitals) -> Result<()> {
        self.sql.execute("UPDATE runs SET vitals = $2 WHERE id = $1", &[id, &Json(vitals)]).map(drop)
    }

    pub fn renew_leases(&self, node: &str, until: i64) -> Result<()> {
        let update = "UPDATE runs SET lease_expires_at = $2 \
                      WHERE ended_at IS NULL AND status = 'running' AND lease_node = $1";
        self.sql.execute(update, &[&node, &until]).map(drop)
    }
}

fn read_run(row: &mut Row) -> Result<RunRecord> {
    Ok(RunRecord {
        run: Run {
            id: row.take()?,
            status: row.take()?,
            agent_id: row.take()?,
            agent_name: row.take()?,
            runtime: row.take()?,
            model: row.take()?,
            team_id: row.take()?,
            mission_id: row.take()?,
            task_id: row.take()?,
            room_id: row.take()?,
            cause: row.take()?,
            cause_run_id: row.take()?,
            trace_id: row.take()?,
            wait: row.take()?,
            wait_note: row.take()?,
            error: row.take::<Option<Json<_>>>()?.map(|error| error.0),
            model_calls: row.take()?,
            spend: read_spend(row)?,
            created_at: row.take()?,
            started_at: row.take()?,
            ended_at: row.take()?,
        },
        conversation_id: row.take()?,
        chain_id: row.take()?,
        priority: row.take()?,
        fixes: row.take()?,
        question: row.take()?,
        awaits_subtasks: row.take()?,
        interrupt: row.take()?,
        lease_node: row.take()?,
        lease_epoch: row.take()?,
        lease_expires_at: row.take()?,
        handoff: row.take::<Option<Json<_>>>()?.map(|handoff| handoff.0),
        first_choice: row.take::<Option<Json<_>>>()?.map(|choice| choice.0),
    })
}
