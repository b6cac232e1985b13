//! How long to wait before a failed model call is tried again, and when to leave it to the engine.

use std::time::Duration;

use tugline_providers::{Failure, Retry};

const MOST_ATTEMPTS: u32 = 7;
/// Whoever has mistyped an address hears of it within seconds.
const MOST_ATTEMPTS_TO_CONNECT: u32 = 4;
const FIRST_DELAY: Duration = Duration::from_millis(500);
/// A provider that asks for more patience than this has a usage limit, which a run waits out parked.
pub const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// Failures in a row.
#[derive(Default)]
pub struct Retries {
    attempts: u32,
    waited: Duration,
}

impl Retries {
    /// The jitter keeps runs that failed together from all coming back together.
    pub fn delay(&mut self, failure: &Failure) -> Option<Duration> {
        let delay = match failure.retry {
            Retry::No => return None,
            Retry::Yes => (FIRST_DELAY * (1 << self.attempts)).mul_f64(0.5 + fastrand::f64() / 2.0),
            Retry::After(asked) => asked.saturating_add(Duration::from_millis(fastrand::u64(..100))),
        };
        (self.attempts, self.waited) = (self.attempts + 1, self.waited.saturating_add(delay));
        let most_attempts = if failure.is_unreached { MOST_ATTEMPTS_TO_CONNECT } else { MOST_ATTEMPTS };
        (self.attempts < most_attempts && self.waited <= LONGEST_WAIT).then_some(delay)
    }
}
