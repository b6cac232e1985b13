//! What agents did, what it cost and what went wrong, from the totals that the store keeps.

mod digest;
mod fleet;
mod forecast;
mod health;
mod metrics;
mod spend;
mod spend_csv;

pub use digest::Digest;
pub use fleet::Fleet;
pub use health::{AgentHealth, ErrorClassTotal, HealthReport};
pub use spend::{Slice, SpendQuery, SpendReport};

use tugline_core::time::DAY_MS;

/// Absent where there is nothing to take a share of.
fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
