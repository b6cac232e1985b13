//! Entries of the log, and how to select them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{TeamId, names::word_enum, person::is_among};

pub const EVENT_VERSION: i64 = 1;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// The position in the log. Only archiving leaves gaps.
    pub seq: i64,
    pub version: i64,
    /// When it happened, by the word of whoever reported it.
    pub ts: i64,
    pub recorded_at: i64,
    pub kind: EventKind,
    pub actor: Actor,
    #[serde(flatten)]
    pub subject: Subject,
    #[schema(value_type = HashMap<String, serde_json::Value>)]
    pub data: Box<RawValue>,
    /// Present once compaction has dropped the bulk of `data`, such as a tool's `output`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub compacted: bool,
}

/// What an event is about. These are labels: an outside reporter may use ids that we have never seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub team_id: Option<String>,
    pub mission_id: Option<String>,
    pub task_id: Option<String>,
    pub agent_id: Option<String>,
    pub run_id: Option<String>,
    pub runtime: Option<String>,
    pub trace_id: Option<String>,
    pub span_id: Option<String>,
    pub parent_span_id: Option<String>,
}

// Actors and kinds are stored by their place, so a new one goes last.
word_enum!(Actor {
    User,
    Agent,
    System,
    /// Whoever sent the event to the ingest route.
    Observed,
});

word_enum!(EventKind {
    TaskCreated,
    TaskUpdated,
    TaskClaimed,
    StatusChanged,
    CommentAdded,
    CommentRemoved,
    DependencyChanged,
    ExecutionQueued,
    ExecutionStarted,
    ExecutionParked,
    ExecutionResumed,
    ExecutionCompleted,
    /// A run moved to another runtime or model, or its task to another agent.
    HandedOff,
    SpanStart,
    SpanEnd,
    ToolCall,
    ToolResult,
    ToolOutput,
    AgentMessage,
    ContextCompacted,
    /// A message from an agent program that Tugline does not know.
    ProgramMessage,
    Cost,
    Error,
    Note,
    Steered,
    FileChanged,
    Verification,
    /// An idle task's files were committed, and its folder deleted.
    WorktreeRemoved,
    BranchPublished,
    /// A branch went to a remote, for a pull request.
    BranchPushed,
    /// A merge in the queue took a step, or ended unmade.
    MergeChanged,
    Merged,
    ChatMessage,
    /// An entry of shared memory was saved, changed or deleted.
    MemoryChanged,
    /// Entries went into a run's prompt.
    MemoryRecalled,
    Budget,
    CapHit,
    CircuitBreak,
    ApprovalRequested,
    ApprovalResolved,
    /// A call to a connector was allowed, denied or held for approval.
    Grant,
    /// A connector's health changed.
    Connector,
    AgentChanged,
    TeamChanged,
    /// A pipeline was created, changed, removed or launched.
    PipelineChanged,
    /// A routine was changed, paused or parked, or one of its firings took a step.
    Routine,
    /// An alert was raised, repeated or closed, or a webhook was sent some.
    Alert,
    /// A plugin started, failed or was slowed down.
    Plugin,
    /// What a plugin emitted, with its own `type` and `data`.
    PluginEvent,
    SettingChanged,
    /// Someone was invited, changed, removed or signed in, or a token was made or revoked.
    PersonChanged,
    /// Part of the log was archived, restored or compacted, or a backup was restored.
    Retention,
    /// A node came up, stopped, was found to be down, or was removed. A lone one logs none.
    Node,
});

impl EventKind {
    /// Outsiders may report what their agents did, but never the board's history.
    pub fn can_be_ingested(self) -> bool {
        matches!(
            self,
            Self::ExecutionStarted
                | Self::ExecutionCompleted
                | Self::SpanStart
                | Self::SpanEnd
                | Self::ToolCall
                | Self::ToolResult
                | Self::ToolOutput
                | Self::Cost
                | Self::Error
                | Self::Note
        )
    }
}

/// An event matches when it meets every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    /// It belongs to one of these.
    pub among_teams: Option<Vec<TeamId>>,
    pub team_id: Option<String>,
    pub mission_id: Option<String>,
    pub task_id: Option<String>,
    pub agent_id: Option<String>,
    pub run_id: Option<String>,
    pub trace_id: Option<String>,
    pub kinds: Vec<EventKind>,
    /// From [`crate::search::words`]. The event's data must hold them all.
    pub words: Vec<String>,
    pub since: Option<i64>,
    /// The first time that is left out.
    pub until: Option<i64>,
}

impl EventFilter {
    pub fn matches(&self, event: &Event) -> bool {
        self.covers(&event.subject)
            && (self.kinds.is_empty() || self.kinds.contains(&event.kind))
            && self.since.is_none_or(|since| event.ts >= since)
            && self.until.is_none_or(|until| event.ts < until)
            && (self.words.is_empty() || {
                let held = crate::search::words_of_event(event.kind, event.data.get());
                self.words.iter().all(|wanted| held.split(' ').any(|word| word == wanted))
            })
    }

    pub fn covers(&self, subject: &Subject) -> bool {
        let labels = [
            (&self.team_id, &subject.team_id),
            (&self.mission_id, &subject.mission_id),
            (&self.task_id, &subject.task_id),
            (&self.agent_id, &subject.agent_id),
            (&self.run_id, &subject.run_id),
            (&self.trace_id, &subject.trace_id),
        ];
        labels.iter().all(|(wanted, actual)| wanted.is_none() || wanted == actual)
            && self.among_teams.as_deref().is_none_or(|teams| is_among(teams, subject.team_id.as_deref()))
    }
}
