//! Whether what a run waits for is still to come. It only reads, so System Health asks it too.

use tugline_core::{ApprovalStatus, Result, Wait};
use tugline_store::{Page, Reader, RunRecord};

use crate::{Engine, critic::critics_of, lookup::Lookup, meter::hard_caps, runtimes::hold_on};

impl Engine {
    pub(crate) fn is_still_to_come(&self, db: &Reader, run: &RunRecord, wait: Wait) -> Result<bool> {
        let pending = Some(ApprovalStatus::Pending);
        Ok(match (wait, &run.task_id) {
            (Wait::Subtasks | Wait::Peer, _) => run.awaits_subtasks && open_work(db, run)? > 0,
            (Wait::Critic, _) => !critics_of(db, run)?.is_empty(),
            (Wait::Answer, _) => run.question.is_some(),
            (Wait::Budget, _) => hard_caps(db, run)?.iter().any(|cap| cap.paused),
            (Wait::Approval, _) => !db.approvals(pending, Some(&run.id), &Page::first(1))?.is_empty(),
            (Wait::Quota, _) => hold_on(db, run, &run.model)?.is_some(),
            (Wait::Halt, _) => self.in_force(db)?.governance.halted_at.is_some(),
            (Wait::Node, _) => db.is_stranded(&run.id)?,
            (Wait::Dependencies, Some(task_id)) => db.find_task(task_id)?.has_open_dependency,
            (Wait::Dependencies, None) => false,
            (Wait::Resume, _) => true,
        })
    }
}

/// How many tasks and questions must settle before the run may end.
pub(crate) fn open_work(db: &Reader, run: &RunRecord) -> Result<u64> {
    let tasks = run.task_id.as_ref().map_or_else(|| db.open_delegations(&run.id), |id| db.open_subtasks(id));
    Ok(tasks? + db.answering_run_ids(&run.id)?.len() as u64)
}
