//! What a runtime asks of the engine while it works. Each call returns once its effect is on disk.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error};
use tugline_providers::{Allowance, Bill, Bound, Failure, Letter, Model, Retry, ToolCall};

use crate::{Entry, ToolOutput, Used, openclaw::transcript::Billed, retries::LONGEST_WAIT};

const LONGEST_LIMIT: Duration = Duration::from_hours(31 * 24);

/// Why a runtime must return before the agent has finished.
#[derive(Clone, Debug)]
pub enum Halt {
    /// The host stopped or parked the run, and knows which.
    Interrupted,
    /// The provider or the account takes no more calls for now. The time is in epoch milliseconds.
    Limited {
        error: Error,
        resets_at: Option<i64>,
    },
    /// The provider keeps failing, in a way that passes.
    Outage(Failure),
    Failed(Error),
}

/// For a failure that the runtime will not try again itself.
impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        match (failure.error.code, failure.retry) {
            (Code::ProviderQuota, _) => Self::Limited { error: failure.error, resets_at: None },
            (Code::RateLimited, Retry::After(wait)) if wait > LONGEST_WAIT => {
                let reset = SystemTime::now() + wait.min(LONGEST_LIMIT);
                let resets_at = reset.duration_since(UNIX_EPOCH).ok().map(|time| time.as_millis() as i64);
                Self::Limited { error: failure.error, resets_at }
            }
            (Code::ProviderError | Code::RateLimited | Code::Timeout, Retry::Yes | Retry::After(_)) => {
                Self::Outage(failure)
            }
            _ => Self::Failed(failure.error),
        }
    }
}

/// One open reservation.
pub struct Ticket {
    pub id: String,
    pub allowance: Allowance,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub enum Decision {
    Allow,
    /// The reason is for the agent to read.
    Deny(String),
}

#[async_trait]
pub trait Host: Send + Sync {
    /// Fires when the run must end at once, even in the middle of a model call or a command.
    fn stopped(&self) -> &CancellationToken;

    /// Takes the messages that wait for the agent, each already saved as an [`Entry::User`]. Called before
    /// every model call, once all tool calls have results. Halts if the run should park here.
    async fn take_mail(&self) -> Result<Vec<Letter>, Halt>;

    /// Reserves the worst case of one model call, and gives the limits to send with it.
    async fn reserve(&self, model: &Model, bound: Bound) -> Result<Ticket, Halt>;

    /// Settles a reservation and saves what the call produced, in one transaction.
    async fn settle(&self, ticket: Ticket, bill: Bill, produced: Option<Entry>) -> Result<(), Halt>;

    /// Logs an error that the runtime is about to recover from.
    async fn report(&self, error: Error) -> Result<(), Halt>;

    /// The same for a model call that is about to be tried again. Halts if the run has already parked for this
    /// outage, since one call is then enough to tell that it lasts, and each may be charged.
    async fn report_retry(&self, failure: Failure) -> Result<(), Halt>;

    /// Decides calls that run together or not at all, and logs them. Allowed ones are saved as [`Entry::ToolStarted`].
    async fn gate(&self, calls: &[ToolCall]) -> Result<Decision, Halt>;

    /// Saves an [`Entry::ToolResult`], and gives the output as the model may read it.
    async fn finish_tool(&self, call: &ToolCall, output: ToolOutput) -> Result<ToolOutput, Halt>;

    /// Runs one of the session's team tools. Its effect and its [`Entry::ToolResult`] commit together, so a
    /// call that has no result had no effect and may be run again.
    async fn team_tool(&self, call: &ToolCall) -> Result<ToolOutput, Halt>;

    /// Sends a call that has passed the gate to its connector, once. A stop cuts it short. Nothing is saved.
    async fn call_connector(&self, call: &ToolCall) -> ToolOutput;

    /// Passes a piece of the reply to whoever is watching. It is not stored.
    fn stream(&self, text: &str);
}

/// What an agent program needs besides, since it runs its own loop and we only watch and answer.
#[async_trait]
pub trait ProgramHost: Host {
    /// Returns when mail may have come.
    async fn mail_comes(&self);

    /// Takes the waiting messages in the middle of a turn, where the run cannot park.
    async fn take_steering(&self) -> Result<Vec<Letter>, Halt>;

    async fn save(&self, entry: Entry) -> Result<(), Halt>;

    /// Logs a call that the program runs without asking, and halts if the gate would have stopped it.
    async fn observe(&self, call: &ToolCall) -> Result<(), Halt>;

    /// What the person said to calls that were held, or nothing if they have yet to say.
    async fn answer_to(&self, calls: &[ToolCall]) -> Result<Option<Decision>, Halt>;

    /// Charges what the program reports, if anything, and halts if it may make no more calls.
    async fn record(&self, used: Option<Used>) -> Result<(), Halt>;

    /// The same for a call that a Gateway has priced, and may have reported before.
    async fn record_billed(&self, billed: Option<Billed>) -> Result<(), Halt>;

    /// Logs a call that the program itself would not run.
    async fn note_refusal(&self, call: &ToolCall, reason: String) -> Result<(), Halt>;

    async fn note_compaction(&self) -> Result<(), Halt>;

    /// Logs a message of the program's that means nothing to us.
    async fn keep_unknown(&self, message: Value) -> Result<(), Halt>;

    /// Keeps the breaker for silence from tripping.
    fn note_sign_of_life(&self);
}
