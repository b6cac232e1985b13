//! Why an unfinished task is not moving, and what would move it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Allotment, BudgetUnit, RunStatus, Scope, TaskId, TaskStatus, Wait, names::word_enum};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct WaitingOn {
    pub kind: WaitingKind,
    pub reason: String,
    pub action: String,
}

word_enum!(WaitingKind {
    Backlog,
    Assignee,
    Dependencies,
    Slot,
    Agent,
    Verification,
    Critic,
    Subtasks,
    /// A teammate's answer.
    Peer,
    Answer,
    Approval,
    Budget,
    /// The account has reached its usage limit.
    Quota,
    Resume,
    /// The emergency stop is on.
    Halt,
    /// No node that is up can take it.
    Node,
    OutsideWorker,
    Review,
    Retry,
    /// The run cannot save its progress. Only the node that runs it knows this.
    Storage,
});

impl WaitingKind {
    /// Whether the task stays put until somebody acts.
    pub fn needs_person(self) -> bool {
        !matches!(
            self,
            Self::Dependencies
                | Self::Slot
                | Self::Agent
                | Self::Verification
                | Self::Critic
                | Self::Subtasks
                | Self::Peer
                | Self::Quota
                | Self::OutsideWorker
        )
    }
}

/// The action for a task that `cap` has parked.
pub fn raising(cap: Option<&Allotment>, task_id: &TaskId) -> String {
    // The command does not take a firing's budget.
    let how = cap.filter(|cap| cap.scope != Scope::Firing).map_or("in the Inbox".into(), |cap| {
        let id = cap.scope_id.clone();
        let owner = if cap.scope == Scope::Mission { TaskId(id).short().to_owned() } else { id };
        let amount = if cap.unit == BudgetUnit::Usd { "USD" } else { "--tokens COUNT" };
        format!("with `tugline budget set {} {owner} {amount}`", cap.scope)
    });
    format!(
        "Raise it {how}. The run then goes on by itself, and `tugline follow {}` shows it.",
        task_id.short()
    )
}

/// All that the reason depends on.
pub struct Situation<'a> {
    pub id: &'a TaskId,
    pub status: TaskStatus,
    pub assignee_name: Option<&'a str>,
    pub was_worked_on: bool,
    pub blocked_reason: Option<&'a str>,
    /// The title and status of one dependency that is not done.
    pub open_dependency: Option<(&'a str, TaskStatus)>,
    pub run_status: Option<RunStatus>,
    pub wait: Option<Wait>,
    pub wait_note: Option<&'a str>,
}

impl Situation<'_> {
    pub fn waiting_on(&self) -> Option<WaitingOn> {
        let kind = self.kind()?;
        let (id, agent) = (self.id.short(), self.assignee_name.unwrap_or("The agent"));
        let note = self.wait_note.unwrap_or_default();
        let follow = || format!("Nothing to do. Watch it with `tugline follow {id}`.");
        let (reason, action) = match kind {
            WaitingKind::Backlog => {
                ("It is in the backlog.".into(), format!("Make it ready with `tugline task move {id} todo`."))
            }
            WaitingKind::Assignee if self.was_worked_on => (
                "Work on it was stopped, and nobody is assigned.".into(),
                format!("Go on with `tugline retry {id}`, or give it to another with `tugline task start {id} AGENT`."),
            ),
            WaitingKind::Assignee => {
                ("Nobody is assigned.".into(), format!("Start it with `tugline task start {id} AGENT`."))
            }
            WaitingKind::Dependencies => {
                let (title, status) = self.open_dependency?;
                (
                    format!("It depends on \"{title}\", which is {status}."),
                    format!("Finish that task, or drop it with `tugline task depend {id} --remove TASK`."),
                )
            }
            WaitingKind::Slot => (
                "It is queued for a free slot.".into(),
                "Wait, or raise the max_concurrent_runs setting or its account's limit. Runs start only while a \
                 server is up."
                    .into(),
            ),
            WaitingKind::Agent => (format!("{agent} is working on it."), follow()),
            WaitingKind::Verification => ("Its work is being checked.".into(), follow()),
            WaitingKind::Critic | WaitingKind::Peer => (note.to_owned(), follow()),
            WaitingKind::Subtasks => (
                format!("{agent} is waiting for its subtasks."),
                format!("See what they wait for with `tugline task show {id}`."),
            ),
            WaitingKind::Answer => {
                (format!("{agent} asks: {note}"), format!("Reply with `tugline answer {id} TEXT`."))
            }
            WaitingKind::Approval => (
                format!("{agent} needs your approval: {note}"),
                format!("Decide with `tugline approve {id}` or `tugline deny {id} REASON`."),
            ),
            WaitingKind::Halt => {
                ("The emergency stop is on.".into(), "Let work go on with `tugline halt --release`.".into())
            }
            WaitingKind::Node => (
                note.to_owned(),
                "It goes on by itself once a node can. `tugline nodes` lists them, and \
                 `tugline node remove NAME` gives up on one that has gone for good."
                    .into(),
            ),
            WaitingKind::Budget => (note.to_owned(), raising(None, self.id)),
            WaitingKind::Quota => (
                note.to_owned(),
                format!(
                    "It goes on by itself then. Or give it to another agent with `tugline reassign {id} AGENT`, \
                     or try now with `tugline resume {id}`."
                ),
            ),
            WaitingKind::Resume | WaitingKind::Storage => (
                self.wait_note.unwrap_or("It is paused.").to_owned(),
                format!("Go on with `tugline resume {id}`."),
            ),
            WaitingKind::OutsideWorker => (
                format!("{} claimed it and works outside Tugline.", self.assignee_name.unwrap_or("Somebody")),
                format!("Wait for them, or release it with `tugline task move {id} todo`."),
            ),
            WaitingKind::Review => {
                ("It waits for review.".into(), format!("Accept it with `tugline task move {id} done`."))
            }
            WaitingKind::Retry => (
                self.blocked_reason.unwrap_or("A person marked it as blocked.").to_owned(),
                format!("When that is dealt with, try again with `tugline retry {id}`."),
            ),
        };
        Some(WaitingOn { kind, reason, action })
    }

    fn kind(&self) -> Option<WaitingKind> {
        Some(match (self.status, self.run_status, self.wait) {
            (TaskStatus::Done | TaskStatus::Cancelled, ..) => return None,
            (TaskStatus::Backlog, ..) => WaitingKind::Backlog,
            (TaskStatus::Blocked, ..) => WaitingKind::Retry,
            (_, Some(RunStatus::Parked), Some(Wait::Subtasks)) => WaitingKind::Subtasks,
            (_, Some(RunStatus::Parked), Some(Wait::Peer)) => WaitingKind::Peer,
            (_, Some(RunStatus::Parked), Some(Wait::Critic)) => WaitingKind::Critic,
            (_, Some(RunStatus::Parked), Some(Wait::Answer)) => WaitingKind::Answer,
            (_, Some(RunStatus::Parked), Some(Wait::Approval)) => WaitingKind::Approval,
            (_, Some(RunStatus::Parked), Some(Wait::Halt)) => WaitingKind::Halt,
            (_, Some(RunStatus::Parked), Some(Wait::Node)) => WaitingKind::Node,
            (_, Some(RunStatus::Parked), Some(Wait::Budget)) => WaitingKind::Budget,
            (_, Some(RunStatus::Parked), Some(Wait::Quota)) => WaitingKind::Quota,
            (_, Some(RunStatus::Parked), Some(Wait::Resume)) => WaitingKind::Resume,
            (TaskStatus::Todo, ..) if self.open_dependency.is_some() => WaitingKind::Dependencies,
            (_, Some(RunStatus::Queued | RunStatus::Parked), _) => WaitingKind::Slot,
            (TaskStatus::InReview, Some(_), _) => WaitingKind::Verification,
            (_, Some(_), _) => WaitingKind::Agent,
            (TaskStatus::Todo, None, _) => WaitingKind::Assignee,
            (TaskStatus::InProgress, None, _) => WaitingKind::OutsideWorker,
            (TaskStatus::InReview, None, _) => WaitingKind::Review,
        })
    }
}
