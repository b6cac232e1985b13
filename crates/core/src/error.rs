//! The one error type that crosses crates and reaches users: what failed, then what to try.

use std::{fmt, io, path::Path};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Error {
    #[serde(rename = "error")]
    pub code: Code,
    pub message: String,
    /// The next step for whoever reads the message.
    pub hint: String,
}

/// What kind of thing went wrong. Callers decide by this and never by the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidInput,
    TooLarge,
    /// The sender is past a rate of ours. `RateLimited` is for a provider's.
    TooManyRequests,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    IllegalTransition,
    DependencyCycle,
    NotVerified,
    LimitReached,
    /// A breaker stopped a run that was getting nowhere.
    CircuitBreak,
    NotARepository,
    NoCommit,
    GitFailed,
    /// The git remote through which nodes share branches failed.
    GitRemote,
    SetupFailed,
    MissingKey,
    UnknownModel,
    UnpricedModel,
    ProviderAuthentication,
    ProviderQuota,
    RateLimited,
    ProviderError,
    ContextOverflow,
    OutputLimit,
    Refused,
    Timeout,
    /// A program or file that the job needs is missing or out of reach.
    Environment,
    /// An agent program crashed, or failed for a reason of its own.
    ProgramFailed,
    DiskFull,
    Database,
    /// The connection to the database was lost, as when it restarts.
    Disconnected,
    Vault,
    /// Another worker has taken the run over, so this one may no longer write for it.
    LeaseLost,
    Internal,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message, hint)
    }

    pub fn conflict(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::Conflict, message, hint)
    }

    /// Whether the fault is in what we store to, and not in what was asked.
    pub fn is_storage_failure(&self) -> bool {
        matches!(self.code, Code::DiskFull | Code::Database | Code::Disconnected)
    }

    /// A broken promise of our own.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(Code::Internal, cause.to_string(), "This is a bug in Tugline. Please report it.")
    }

    /// `action` completes the sentence "Could not ...".
    pub fn disk_full(action: impl fmt::Display) -> Self {
        Self::new(
            Code::DiskFull,
            format!("Could not {action}: the disk is full."),
            "Free some space. Everything saved so far is intact.",
        )
    }

    /// `action` completes the sentence "Could not ...".
    pub fn io(action: impl fmt::Display, cause: &io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                Self::disk_full(action)
            }
            _ => Self::new(
                Code::Environment,
                format!("Could not {action}: {cause}."),
                "Check that it exists and that this user may use it.",
            ),
        }
    }
}

/// Names the file in the failure of something done to it.
pub trait OnPath<T> {
    /// `verb` and the path complete the sentence "Could not ...".
    fn on(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> OnPath<T> for io::Result<T> {
    fn on(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(format_args!("{verb} {}", path.display()), &cause))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.message, self.hint)
    }
}

impl std::error::Error for Error {}
