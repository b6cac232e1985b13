//! How a call ended, and what it may have cost.

use std::time::Duration;

use tugline_core::{Code, Error, Usage, Usd};

use crate::Reply;

/// A failed call can cost money too, so the bill stands apart from the result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Called {
    pub bill: Bill,
    pub result: Result<Reply, Failure>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bill {
    /// The provider refused the request or was never reached.
    Free,
    Exact {
        usage: Usage,
        response_id: Option<String>,
        reported_cost: Option<Usd>,
    },
    /// The call was cut, cancelled or timed out. `prompt` has the input counts if they came before that,
    /// and no output. Whatever is unknown may have cost up to its bound.
    Partial {
        prompt: Option<Usage>,
        response_id: Option<String>,
    },
    /// The provider ended the call, well or with an error, and gave no usage. The guess is made from byte counts, and errs high.
    Unreported {
        guess: Usage,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub error: Error,
    pub retry: Retry,
    /// The caller's own token ended the call, so there is nothing to report.
    pub cancelled: bool,
    /// The request held images, and may be accepted without them.
    pub suspects_images: bool,
    /// No connection could be made, which a wrong address causes as well as an outage.
    pub is_unreached: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    No,
    Yes,
    After(Duration),
}

impl Failure {
    pub(crate) fn passing(error: Error) -> Self {
        Self { retry: Retry::Yes, ..error.into() }
    }

    pub(crate) fn cancelled() -> Self {
        let error =
            Error::new(Code::ProviderError, "The model call was cancelled.", "Run it again to go on.");
        Self { cancelled: true, ..error.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, retry: Retry::No, cancelled: false, suspects_images: false, is_unreached: false }
    }
}
