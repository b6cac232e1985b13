//! Keeps a long-lived child going: starts it, and starts it again after a growing pause whenever it fails.
//!
//! What is said to the child, and what counts as a failure, is the business of whoever implements [`Kept`].

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, Result, text::headline};
use tugline_workspace::Child;

use crate::{Engine, backoff::backoff};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A child that lasted this long was not failing at the start, so its pauses begin anew.
const STEADY_AFTER: Duration = Duration::from_secs(60);
const LAST_WORDS_CHARS: usize = 300;

#[async_trait]
pub(crate) trait Kept: Send {
    /// One life: starts the child through the launcher and serves it. It returns `Ok` once `stop` is
    /// cancelled or the child is no longer wanted. An error starts it again.
    async fn live(&mut self, stop: &CancellationToken) -> Result<()>;

    /// Called before each pause, to log the failure.
    async fn failed(&mut self, failure: Failure);
}

pub(crate) struct Failure {
    pub error: Error,
    /// How many lives in a row have failed, this one included.
    pub in_a_row: u32,
    /// How long until the next start.
    pub pause: Duration,
}

/// Returns once a life ends well, or `stop` is cancelled.
pub(crate) async fn keep(kept: &mut impl Kept, stop: &CancellationToken) {
    let mut in_a_row = 0;
    while !stop.is_cancelled() {
        let started = Instant::now();
        let Err(error) = kept.live(stop).await else { return };
        if stop.is_cancelled() {
            return;
        }
        in_a_row = if started.elapsed() < STEADY_AFTER { in_a_row + 1 } else { 1 };
        let pause = backoff(FIRST_PAUSE, LONGEST_PAUSE, in_a_row);
        kept.failed(Failure { error, in_a_row, pause }).await;
        stop.run_until_cancelled(sleep(pause)).await;
    }
}

impl Engine {
    /// Ends a child that has closed its output, and says how it went, with the last line of its standard error.
    pub(crate) async fn cause_of_death(&self, child: Child) -> Error {
        let finished = match child.end().await {
            Ok(finished) => finished,
            Err(error) => return error,
        };
        let errors = self.store.redactor().mask(&finished.output).into_owned();
        // Node ends a crash with its stack and its version, which say nothing.
        let thrown = errors.lines().rfind(|line| line.contains("Error: "));
        let last_words = thrown.or_else(|| errors.lines().rfind(|line| !line.trim().is_empty()));
        let said = last_words.map(|line| format!(": {}", headline(line, LAST_WORDS_CHARS)));
        let message = format!("It ended ({}){}", finished.exit, said.as_deref().unwrap_or("."));
        Error::new(Code::ProgramFailed, message, "Run its command by hand to see why.")
    }
}
