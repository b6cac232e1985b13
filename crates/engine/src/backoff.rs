//! How long to wait between tries.

use std::time::Duration;

/// The pause after so many failures. It doubles with each, and varies so that retries do not come together.
pub(crate) fn backoff(first: Duration, longest: Duration, failures: u32) -> Duration {
    let doubled = first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
    doubled.min(longest).mul_f64(0.75 + fastrand::f64() / 4.0)
}
