//! Tasks.

use std::{borrow::Cow, ops::Deref};

use tugline_core::{
    AgentId, Result, RunId, Situation, Task, TaskId, TaskStatus, TeamId, Verdict, Wait, WaitingKind, raising,
};

use super::{Page, charges::read_spend};
use crate::{
    Payer, Reader, Writer,
    asker::in_sight,
    sql::{Json, Row, Select},
};

/// A task with what only the engine needs to know of it.
#[derive(Clone, Debug)]
pub struct TaskRecord {
    pub task: Task,
    pub blocked_reason: Option<String>,
    pub has_open_dependency: bool,
    /// Levels of subtasks and delegations above it.
    pub depth: i64,
    pub delegated_by_run_id: Option<RunId>,
    /// Set for every delegation, also by an agent that has no run.
    pub delegated_by_agent_id: Option<AgentId>,
    /// The commit that its branch was cut from.
    pub base_commit: Option<String>,
    pub passed_at_start: Option<bool>,
    /// The title and description as they were given, kept only where masking changed them.
    pub sealed_brief: Option<Vec<u8>>,
}

impl Deref for TaskRecord {
    type Target = Task;
    fn deref(&self) -> &Task {
        &self.task
    }
}

#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    pub team_id: Option<TeamId>,
    pub status: Option<TaskStatus>,
    pub parent_id: Option<TaskId>,
    pub delegated_by_run_id: Option<RunId>,
    /// Tasks that this one depends on.
    pub needed_by: Option<TaskId>,
    /// Whether anybody could claim it now.
    pub ready: Option<bool>,
    pub assignee_id: Option<AgentId>,
    /// Text that its title, description or short id holds. Only ASCII matches in any case.
    pub text: Option<String>,
    /// Only missions whose branch waits for the user.
    pub awaits_merge: bool,
}

const CARD: &str = "t.id, t.title, t.status, t.priority, t.team_id, t.assignee_id, a.name, t.parent_id, \
    t.mission_id, t.trace_id, t.repo_path, t.branch_ref, t.landing, t.verify_command, t.expects_changes, \
    t.wants_review, t.approves_delegations, t.verification, \
    t.active_run_id, t.cost, t.accuracy, t.input_tokens, t.cache_read_tokens, t.cache_write_tokens, \
    t.output_tokens, t.created_at, t.updated_at, t.blocked_reason, d.title, d.status, r.status, r.wait, r.wait_note, \
    c.wait, c.wait_note";

/// `d` is one dependency that is neither done nor bypassed, and `c` a critic that is itself held up.
const SOURCE: &str = "tasks t LEFT JOIN agents a ON a.id = t.assignee_id \
    LEFT JOIN runs r ON r.id = t.active_run_id \
    LEFT JOIN runs c ON c.task_id = CASE WHEN r.wait = 'critic' THEN t.id END \
                     AND c.cause_run_id = r.id AND c.wait IS NOT NULL \
    LEFT JOIN tasks d ON d.id = (SELECT n.id FROM dependencies x JOIN tasks n ON n.id = x.needs_id \
                                 WHERE x.task_id = t.id AND x.bypassed = 0 AND n.status <> 'done' \
                                 ORDER BY x.needs_id LIMIT 1)";

const READY: &str = "(t.status = 'todo' AND t.active_run_id IS NULL AND d.id IS NULL)";

impl Reader {
    pub fn task(&self, id: &str) -> Result<Option<TaskRecord>> {
        let select = format!(
            "SELECT {CARD}, t.description, t.verdict, t.report, t.blocked_reason, d.id, t.depth, \
             t.delegated_by_run_id, t.delegated_by_agent_id, t.base_commit, t.passed_at_start, t.sealed_brief \
             FROM {SOURCE} WHERE t.id = $1"
        );
        let mut found = self.sql.one(&select, &[&id], |row| {
            let card = read_card(row)?;
            let task = Task {
                description: row.take()?,
                verdict: row.take::<Option<Json<_>>>()?.map(|verdict| verdict.0),
                report: row.take()?,
                ..card
            };
            Ok(TaskRecord {
                task,
                blocked_reason: row.take()?,
                has_open_dependency: row.take::<Option<Cow<str>>>()?.is_some(),
                depth: row.take()?,
                delegated_by_run_id: row.take()?,
                delegated_by_agent_id: row.take()?,
                base_commit: row.take()?,
                passed_at_start: row.take()?,
                sealed_brief: row.take()?,
            })
        })?;
        found.iter_mut().try_for_each(|record| self.name_paused_cap(&mut record.task))?;
        Ok(found)
    }

    /// Up to two ids, which is enough to tell whether a short id is ambiguous.
    pub fn task_ids_ending(&self, short: &str) -> Result<Vec<TaskId>> {
        self.sql.all("SELECT id FROM tasks WHERE substr(id, 17) = $1 LIMIT 2", &[&short], |row| row.take())
    }

    pub fn tasks(&self, filter: &TaskFilter, page: &Page) -> Result<Vec<Task>> {
        let literal = |text: &String| text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let holds = self.sql.choose("LIKE $ ESCAPE '!'", "ILIKE $ ESCAPE '!'");
        let pattern = filter.text.as_ref().map(|text| format!("%{}%", literal(text)));
        let mut select = Select::new(&format!("SELECT {CARD} FROM {SOURCE}"));
        select
            .and("t.parent_id = $", &filter.parent_id)
            .and("t.delegated_by_run_id = $", &filter.delegated_by_run_id)
            .and("t.team_id = $", &filter.team_id)
            .text(&in_sight("t.team_id IN @"))
            .and("t.assignee_id = $", &filter.assignee_id)
            .and(&format!("(t.title {holds} OR t.description {holds} OR substr(t.id, 17) {holds})"), &pattern)
            .and("t.status = $", &filter.status)
            .and("t.id IN (SELECT needs_id FROM dependencies WHERE task_id = $)", &filter.needed_by);
        if filter.awaits_merge {
            select.text("AND t.branch_ref IS NOT NULL AND (t.landing IS NULL OR t.landing = 'refused') AND t.status || '' = 'done'");
        }
        // Whoever asks for ready tasks wants the one that is next in turn.
        let (after, order) = match filter.ready {
            Some(true) => (
                "(-t.priority, t.id) > (SELECT -priority, id FROM tasks WHERE id = $)",
                "ORDER BY t.priority DESC, t.id LIMIT $",
            ),
            Some(false) | None => ("t.id < $", "ORDER BY t.id DESC LIMIT $"),
        };
        if let Some(ready) = filter.ready {
            select.text(if ready { "AND" } else { "AND NOT" }).text(READY);
        }
        let mut tasks = select.and(after, &page.cursor).bind(order, &page.limit).all(&self.sql, read_card)?;
        tasks.iter_mut().try_for_each(|task| self.name_paused_cap(task))?;
        Ok(tasks)
    }

    /// Few tasks wait for a budget, so this is no part of the cards' query.
    fn name_paused_cap(&self, task: &mut Task) -> Result<()> {
        let Some(waiting) = task.waiting_on.as_mut().filter(|waiting| waiting.kind == WaitingKind::Budget)
        else {
            return Ok(());
        };
        let budgets = self.budgets_of(Payer {
            run_id: task.active_run_id.as_deref(),
            agent_id: task.assignee_agent_id.as_deref(),
            mission_id: Some(&task.mission_id),
            team_id: task.team_id.as_deref(),
            trace_id: Some(&task.trace_id),
        })?;
        waiting.action = raising(budgets.iter().find(|budget| budget.paused), &task.id);
        Ok(())
    }

    pub fn open_subtasks(&self, parent_id: &TaskId) -> Result<u64> {
        self.count_open("parent_id", parent_id)
    }

    pub fn open_delegations(&self, run_id: &RunId) -> Result<u64> {
        self.count_open("delegated_by_run_id", run_id)
    }

    pub fn open_delegations_of_agent(&self, agent_id: &AgentId) -> Result<u64> {
        self.count_open("delegated_by_agent_id", agent_id)
    }

    /// A task that is blocked, or was delegated and then stopped, has been reported and holds nobody up.
    fn count_open(&self, column: &str, id: &str) -> Result<u64> {
        // The concatenation keeps SQLite off the status index, which would scan the whole board.
        let count = format!(
            "SELECT COUNT(*) FROM tasks WHERE {column} = $1 AND (active_run_id IS NOT NULL \
             OR status || '' IN ('in_progress', 'in_review') \
             OR (status || '' = 'todo' AND delegated_by_agent_id IS NULL))"
        );
        Ok(self.sql.value(&count, &[&id])?.unwrap_or(0))
    }
}

impl Writer {
    pub fn insert_task(&self, new: &TaskRecord) -> Result<()> {
        self.sql.execute(
            "INSERT INTO tasks (id, title, description, sealed_brief, status, priority, team_id, parent_id, \
             mission_id, repo_path, verify_command, expects_changes, depth, delegated_by_run_id, base_commit, \
             created_at, updated_at, trace_id, approves_delegations, delegated_by_agent_id) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $16, $17, $18, $19)",
            &[
                &new.id,
                &self.mask(&new.title),
                &self.mask(new.description.as_deref().unwrap_or_default()),
                &new.sealed_brief,
                &new.status,
                &new.priority,
                &new.team_id,
                &new.parent_task_id,
                &new.mission_id,
                &new.repo_path,
                &self.mask_some(new.verify_command.as_deref()),
                &new.expects_changes,
                &new.depth,
                &new.delegated_by_run_id,
                &new.base_commit,
                &self.now(),
                &new.trace_id,
                &new.approves_delegations,
                &new.delegated_by_agent_id,
            ],
        )?;
        Ok(())
    }

    /// Saves what a person may edit. There is no way to change the verify command.
    pub fn save_task_brief(&self, task: &TaskRecord) -> Result<()> {
        self.sql.execute(
            "UPDATE tasks SET title = $2, description = $3, sealed_brief = $4, priority = $5, updated_at = $6 \
             WHERE id = $1",
            &[
                &task.id,
                &self.mask(&task.title),
                &self.mask(task.description.as_deref().unwrap_or_default()),
                &task.sealed_brief,
                &task.priority,
                &self.now(),
            ],
        )?;
        Ok(())
    }

    /// Saves where the task stands.
    pub fn save_task_progress(&self, task: &TaskRecord) -> Result<()> {
        let verdict = task.verdict.as_ref().map(|verdict| {
            let output = self.mask_some(verdict.output.as_deref()).map(Cow::into_owned);
            Json(Verdict { output, summary: self.mask(&verdict.summary).into_owned(), ..verdict.clone() })
        });
        self.sql.execute(
            "UPDATE tasks SET status = $2, assignee_id = $3, active_run_id = $4, blocked_reason = $5, \
             branch_ref = $6, base_commit = $7, passed_at_start = $8, verification = $9, verdict = $10, \
             report = $11, updated_at = $12, landing = $13 WHERE id = $1",
            &[
                &task.id,
                &task.status,
                &task.assignee_agent_id,
                &task.active_run_id,
                &self.mask_some(task.blocked_reason.as_deref()),
                &task.branch_ref,
                &task.base_commit,
                &task.passed_at_start,
                &task.verification,
                &verdict,
                &self.mask_some(task.report.as_deref()),
                &self.now(),
                &task.landing,
            ],
        )?;
        Ok(())
    }
}

fn read_card(row: &mut Row) -> Result<Task> {
    let mut task = Task {
        id: row.take()?,
        title: row.take()?,
        status: row.take()?,
        priority: row.take()?,
        team_id: row.take()?,
        assignee_agent_id: row.take()?,
        assignee_name: row.take()?,
        parent_task_id: row.take()?,
        mission_id: row.take()?,
        trace_id: row.take()?,
        repo_path: row.take()?,
        branch_ref: row.take()?,
        landing: row.take()?,
        verify_command: row.take()?,
        expects_changes: row.take()?,
        wants_review: row.take()?,
        approves_delegations: row.take()?,
        verification: row.take()?,
        active_run_id: row.take()?,
        spend: read_spend(row)?,
        created_at: row.take()?,
        updated_at: row.take()?,
        description: None,
        verdict: None,
        report: None,
        waiting_on: None,
    };
    let blocked_reason: Option<Cow<str>> = row.take()?;
    let (needed_title, needed_status): (Option<Cow<str>>, _) = (row.take()?, row.take()?);
    let (run_status, wait, wait_note): (_, _, Option<Cow<str>>) = (row.take()?, row.take()?, row.take()?);
    let (critics_wait, critics_note): (Option<Wait>, _) = (row.take()?, row.take()?);
    let (assignee_name, wait, wait_note) = match critics_wait {
        Some(_) => (Some("The critic"), critics_wait, critics_note),
        None => (task.assignee_name.as_deref(), wait, wait_note),
    };
    let situation = Situation {
        id: &task.id,
        status: task.status,
        assignee_name,
        was_worked_on: task.spend.usage.total() > 0,
        blocked_reason: blocked_reason.as_deref(),
        open_dependency: needed_title.as_deref().zip(needed_status),
        run_status,
        wait,
        wait_note: wait_note.as_deref(),
    };
    task.waiting_on = situation.waiting_on();
    Ok(task)
}
