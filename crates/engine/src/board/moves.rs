//! Changes of status. Every caller's go through [`Tx::move_task`], which applies the table and the verdict.

use serde_json::json;
use tugline_core::{Actor, Agent, Error, EventKind, Result, Task, TaskStatus};
use tugline_store::TaskRecord;

use crate::{Engine, lookup::Lookup, tx::Tx};

impl Engine {
    /// Gives the task to a worker outside Tugline. Of several callers, one wins.
    pub async fn claim_task(&self, task: String, agent: String) -> Result<Task> {
        self.write(Actor::User, move |tx| {
            let mut task = tx.find_task(&task)?;
            let agent = tx.find_agent(&agent, task.team_id.as_ref())?;
            if task.status != TaskStatus::Todo || task.active_run_id.is_some() {
                return Err(not_free(&task));
            }
            tx.claim(&mut task, &agent)?;
            Ok(tx.find_task(&task.id)?.task)
        })
        .await
    }
}

pub(crate) fn not_free(task: &Task) -> Error {
    let holder = task.assignee_name.as_ref().map(|name| format!(", with {name}")).unwrap_or_default();
    Error::conflict(
        format!("\"{}\" is {}{holder}, so it cannot be taken.", task.title, task.status),
        what_would_move(task).unwrap_or_else(|| {
            format!(
                "Take a task that is ready, or see this one with `tugline task show {}`.",
                task.id.short()
            )
        }),
    )
}

/// For someone who has tried the wrong command on a run that waits for them.
pub(crate) fn what_would_move(task: &Task) -> Option<String> {
    let waiting = task.waiting_on.as_ref().filter(|waiting| waiting.kind.needs_person());
    waiting
        .filter(|_| task.active_run_id.is_some())
        .map(|waiting| format!("{} {}", waiting.reason, waiting.action))
}

impl Tx<'_> {
    pub fn claim(&mut self, task: &mut TaskRecord, agent: &Agent) -> Result<()> {
        task.task.assignee_agent_id = Some(agent.id.clone());
        let data = json!({"assigneeAgentId": agent.id, "assigneeName": agent.name, "title": task.title});
        self.log(EventKind::TaskClaimed, &task.task, data);
        self.move_task(task, TaskStatus::InProgress)
    }

    /// Saves the task with its new status, and sees to what follows from that for other tasks.
    pub fn move_task(&mut self, task: &mut TaskRecord, to: TaskStatus) -> Result<()> {
        task.check_move(to)?;
        if to == TaskStatus::InProgress && task.status == TaskStatus::Todo && task.has_open_dependency {
            let waiting = task.waiting_on.as_ref().map(|waiting| waiting.reason.as_str());
            return Err(Error::conflict(
                format!("\"{}\" is not ready. {}", task.title, waiting.unwrap_or_default()),
                "Finish what it depends on first.",
            ));
        }
        if to != TaskStatus::Blocked {
            task.blocked_reason = None;
        }
        let data = json!({"from": task.status, "to": to, "title": task.title, "reason": task.blocked_reason});
        self.log(EventKind::StatusChanged, &task.task, data);
        task.task.status = to;
        if matches!(to, TaskStatus::Todo | TaskStatus::Backlog) {
            task.task.assignee_agent_id = None;
        }
        self.save_task_progress(task)?;
        if to.is_finished() {
            self.cancel_leftover_subtasks(task)?;
        }
        if to == TaskStatus::Done {
            self.dependants(&task.id)?.iter().try_for_each(|dependant| self.wake_run_of(dependant))?;
        }
        Ok(())
    }

    /// A person's move. It stops the task's run, and whoever waits for the task is told.
    pub fn move_by_hand(&mut self, task: &mut TaskRecord, to: TaskStatus) -> Result<()> {
        self.move_task(task, to)?;
        match &task.active_run_id {
            Some(run_id) => self.stop(self.find_run(run_id)?),
            None => self.report_up(task),
        }
    }

    /// Their work could only land on a branch that has already had its verdict.
    fn cancel_leftover_subtasks(&mut self, parent: &TaskRecord) -> Result<()> {
        for id in self.subtask_ids(&parent.id)? {
            let mut subtask = self.find_task(&id)?;
            if !subtask.status.is_finished() {
                self.move_by_hand(&mut subtask, TaskStatus::Cancelled)?;
            }
        }
        Ok(())
    }
}
