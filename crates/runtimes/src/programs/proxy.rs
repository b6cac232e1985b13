//! Takes a program's model calls through the meter, as the native agent's go.

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tugline_core::Code;
use tugline_providers::{Bill, Client, Counted, Failure, Model, Passed, Relayed, Returned, Sent};

use super::link::turn_is_over;
use crate::{Halt, ProgramHost};

pub(super) struct Proxy<'a> {
    pub client: &'a Client,
    /// Absent under a subscription, whose traffic is left alone.
    pub model: Option<&'a Model>,
    pub host: &'a dyn ProgramHost,
    pub counted: Mutex<Counted>,
    /// No call starts after this, though those in flight finish, so that their cost is known.
    pub closed: CancellationToken,
    /// Why the latest call of the run's own model failed. A program's account of that is less exact, or missing.
    pub failure: Mutex<Option<Failure>>,
}

impl Proxy<'_> {
    /// Halts where the run cannot go on, whatever the program would make of the refusal.
    pub async fn serve(&self, sent: Sent, program: oneshot::Sender<Returned>) -> Result<(), Halt> {
        let Self { client, host, .. } = *self;
        let refuse = |program: oneshot::Sender<Returned>, error| drop(program.send(Returned::error(&error)));
        let Some(of_run) = self.model.filter(|_| !self.closed.is_cancelled()) else {
            refuse(program, turn_is_over());
            return Ok(());
        };
        let read = Relayed::read(&sent, of_run)
            .and_then(|request| request.bound(&self.counted.lock()).map(|bound| (request, bound)));
        let (request, (bound, items)) = match read {
            Ok(read) => read,
            Err(error) => {
                if error.code != Code::NotFound {
                    *self.failure.lock() = Some(error.clone().into());
                }
                refuse(program, error);
                return Ok(());
            }
        };
        let on_progress = || host.note_sign_of_life();
        if request.is_free {
            client.relay(&request, None, program, &on_progress, &self.closed).await;
            return Ok(());
        }
        let ticket = match host.reserve(&request.model, bound).await {
            Ok(ticket) if self.closed.is_cancelled() || program.is_closed() => {
                return host.settle(ticket, Bill::Free, None).await;
            }
            Ok(ticket) => ticket,
            Err(halt) => {
                refuse(program, turn_is_over());
                return Err(halt);
            }
        };
        let Passed { bill, failure } =
            client.relay(&request, Some(ticket.allowance), program, &on_progress, host.stopped()).await;
        if let Bill::Exact { usage, .. } = &bill {
            self.counted.lock().remember(items, usage.prompt_tokens());
        }
        let failure = failure.filter(|failure| !failure.cancelled);
        let is_own_model = request.model.name == of_run.name;
        if is_own_model {
            self.failure.lock().clone_from(&failure);
        }
        host.settle(ticket, bill, None).await?;
        let Some(failure) = failure else { return Ok(()) };
        match Halt::from(failure) {
            Halt::Limited { error, .. } if !is_own_model && error.code == Code::RateLimited => {
                host.report(error).await
            }
            Halt::Outage(failure) if is_own_model => host.report_retry(failure).await,
            Halt::Outage(failure) => host.report(failure.error).await,
            // Some programs would try these again for minutes.
            Halt::Failed(error) if !is_own_model || error.code != Code::ProviderAuthentication => {
                host.report(error).await
            }
            halt => Err(halt),
        }
    }
}
