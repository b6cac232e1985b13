//! Model calls with retries. Each attempt is reserved first and settled afterwards, however it ends.

use tugline_core::{Code, Error, Usage};
use tugline_providers::{Bill, Bound, Called, Client, Model, Reply, Request};

use super::go_on;
use crate::{Entry, Halt, Host, retries::Retries};

pub struct Metered<'a> {
    pub client: &'a Client,
    pub model: &'a Model,
    pub host: &'a dyn Host,
}

/// The entry that was stored and the usage that was reported, or the error of a prompt that did not fit.
pub type Answer = Result<(Entry, Option<Usage>), Error>;

impl Metered<'_> {
    /// The agent's own reply, which viewers see as it is written.
    pub async fn reply(&self, request: Request<'_>) -> Result<Answer, Halt> {
        self.call(request, u64::MAX, &mut |text| self.host.stream(text), &Entry::Assistant).await
    }

    pub async fn call(
        &self,
        request: Request<'_>,
        most_output_tokens: u64,
        on_text: &mut (dyn FnMut(&str) + Send),
        into_entry: &(dyn Fn(Reply) -> Entry + Sync),
    ) -> Result<Answer, Halt> {
        let Self { client, model, host } = *self;
        let mut retries = Retries::default();
        loop {
            go_on(host)?;
            let bound = request.bound(model);
            let output_tokens = bound.output_tokens.min(most_output_tokens);
            let ticket = host.reserve(model, Bound { output_tokens, ..bound }).await?;
            let Called { bill, result } =
                client.call(model, &request, ticket.allowance, on_text, host.stopped()).await;
            let usage = if let Bill::Exact { usage, .. } = bill { Some(usage) } else { None };
            let failure = match result.map(into_entry) {
                Ok(entry) => {
                    return host.settle(ticket, bill, Some(entry.clone())).await.map(|()| Ok((entry, usage)));
                }
                Err(failure) => failure,
            };
            let delay = retries.delay(&failure);
            // Left in the conversation, the images would fail every later turn as well.
            let last_resort = (delay.is_none() && failure.suspects_images).then_some(Entry::ImagesRefused);
            host.settle(ticket, bill, last_resort.clone()).await?;
            let delay = match (delay, last_resort) {
                _ if failure.cancelled => return Err(Halt::Interrupted),
                _ if failure.error.code == Code::ContextOverflow => return Ok(Err(failure.error)),
                (Some(delay), _) => delay,
                (None, Some(entry)) => return host.report(failure.error).await.map(|()| Ok((entry, None))),
                (None, None) => return Err(failure.into()),
            };
            match failure.suspects_images {
                // All its attempts are needed to get to the last resort.
                true => host.report(failure.error).await?,
                false => host.report_retry(failure).await?,
            }
            host.stopped().run_until_cancelled(tokio::time::sleep(delay)).await;
        }
    }
}
