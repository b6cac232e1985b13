//! The run queue and a run's life: the board, teams, delegation, the gate, the meter and verification.
//!
//! Every change is one transaction on the store, made through [`tx::Tx`], so a state and its event commit
//! together. The engine knows nothing of HTTP and speaks no SQL.

mod alerts;
mod attachments;
mod background;
mod backoff;
mod board;
mod callers;
mod connectors;
mod critic;
pub mod data;
mod doctor;
mod engine;
mod gateway;
mod governance;
mod grants;
mod hooks;
mod import;
mod ingest;
mod insight;
mod keeper;
mod landing;
mod ledger;
mod lookup;
mod memory;
mod meter;
mod models;
mod nodes;
mod otel;
mod people;
mod pipelines;
mod plugins;
mod preferences;
mod prices;
mod providers;
mod retention;
mod routines;
mod runs;
mod runtimes;
mod sandbox;
mod secrets;
mod seen;
mod signals;
mod skills;
mod team_file;
mod teams;
mod toml_file;
mod tx;
mod vault;
mod views;
mod work;

pub use alerts::{AlertRuleInfo, AlertRuleOrigin, AlertWebhook, AlertWebhookChange};
pub use board::{Mission, NewMission, NewTask, TaskChange, TaskDetail};
pub use callers::Caller;
pub use connectors::{AddedConnectors, Connector, ConnectorChange, NewConnectors};
pub use critic::{CriticChange, CriticSettings};
pub use doctor::{CheckStatus, SystemCheck, SystemHealth, SystemPart, Unopened};
pub use engine::{Config, Engine};
pub use gateway::{Adoption, GatewayAgent, GatewayChange, GatewayState, GatewayStatus, NewGateway};
pub use governance::{
    Approval, AuditEntry, AuditType, Governance, GovernanceChange, Grace, NewBudget, NewRule, Resolution,
    RuleTrial,
};
pub use grants::{Holdings, NewGrant};
pub use hooks::{HookAnswer, NewHooks};
pub use import::{ImportProblem, ImportProgress, Imported, ProgramHome, Watch, without_half_characters};
pub use ingest::ReportedEvent;
pub use insight::{
    AgentHealth, Digest, ErrorClassTotal, Fleet, HealthReport, Slice, SpendQuery, SpendReport,
};
pub use landing::{FollowUp, NewLineComment, NewPullRequest, TaskReview};
pub use ledger::{LedgerChoices, LedgerFollower, LedgerSettings, NewNote};
pub use memory::NewMemory;
pub use nodes::NodeSettings;
pub use otel::{Encoding, ExportSettings, ExporterStatus, Signal};
pub use people::{Credential, Invitation, Invited, NewPerson, NewPersonToken, PersonChange, Redeemed};
pub use pipelines::{
    Launch, LaunchOptions, LaunchedStage, Pipeline, PipelineDefinition, PipelineFile, PipelinePreset,
    PipelineText, Rerun, Stage, StageDecision, StageState, presets,
};
pub use plugins::{NewPlugin, Plugin, PluginEventType};
pub use preferences::{PreferenceChange, Preferences};
pub use prices::ModelPrice;
pub use providers::{ProviderChange, ProviderInfo};
pub use retention::{
    Archive, ArchiveCheck, Archived, ChainCheck, Compacted, OldEvents, Restoration, Restored, Retention,
};
pub use routines::{
    Clock, Delivered, LikelyCost, Routine, RoutineDefinition, SchedulePreview, ScheduleQuery, Signature,
};
pub use runs::{Reassignment, StartRun};
pub use runtimes::{
    Account, AccountChange, Guarantee, LoginCommand, Metering, NewAccount, RuntimeChange, RuntimeInfo,
};
pub use sandbox::SandboxStatus;
pub use seen::Witness;
pub use skills::InstalledSkills;
pub use team_file::{TeamDifference, TeamText};
pub use teams::{AgentChange, NewAgent, NewTeam, Room, TeamChange, Template, templates};
pub use tugline_providers::{BUILT_IN, Returned, Sent, ToolCall};
pub use tugline_runtimes::{ATTACHABLE, CLAUDE_CODE, CODEX, Decision, HookReport, Link};
pub use tugline_store::{
    AlertFilter, AttachedRuntime, ErrorFilter, ErrorGroup, EventPage, GrantFilter, GraphTask, Item,
    LedgerFilter, Location, LoggedError, MemoryFilter, MergeFilter, Order, Page, Project, RunFilter,
    Subscription, TaskEdge, TaskFilter, TraceFilter, TraceMetrics, TraceSummary, asker, on_behalf_of,
};
pub use vault::{random_hex, read_or_create, write_private_file};
pub use views::{Canvas, Folder, InboxItem, Position, TraceSpans};
pub use work::Diff;
