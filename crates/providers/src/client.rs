//! Makes one model call under deadlines, and says what a failed one may have cost.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{Method, RequestBuilder, Response, Url, header::CONTENT_TYPE};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, Result, text::headline};

use crate::{
    Allowance, Bill, Called, Failure, Format, Model, Provider, Request,
    endpoint::is_loopback,
    http::{Deadlines, build, direct, read_up_to, root_cause},
    model::LOCAL_CONTEXT,
    refusal::Refusal,
    settle,
    stream::StreamReader,
    wire::{Broken, OnText, Outgoing, ollama::Description},
};

pub(crate) const LONGEST_ERROR_BODY: usize = 64 << 10;
const LONGEST_DOCUMENT: usize = 32 << 20;
const MOST_PAGES: usize = 100;
/// For answers that need no model to run.
const DOCUMENT_DEADLINE: Duration = Duration::from_secs(30);
/// How long to wait for the end of the body after the end of the reply, so that the connection can be reused.
const DRAIN_DEADLINE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Client {
    pub(crate) deadlines: Deadlines,
    /// For plain HTTP to a local server, which needs no certificates and must not go through a proxy.
    direct: reqwest::Client,
    /// Built on first use, since it reads the system's certificates.
    remote: Arc<OnceLock<Result<reqwest::Client>>>,
}

/// A failure, and whether the provider may have started on the request.
pub(crate) struct Unanswered {
    pub failure: Failure,
    pub owed: Owed,
}

pub(crate) enum Owed {
    Nothing,
    /// The provider ended the stream with an error, so it wrote no more than we have read.
    WhatWasSeen,
    Unknown,
}

impl Client {
    pub fn new() -> Result<Self> {
        Self::with_deadlines(Deadlines::default())
    }

    pub fn with_deadlines(deadlines: Deadlines) -> Result<Self> {
        Ok(Self { deadlines, direct: direct(deadlines)?, remote: Arc::default() })
    }

    /// Makes one attempt. `output_limit` is lowered if the model is known to refuse it, and never raised.
    pub async fn call(
        &self,
        model: &Model,
        request: &Request<'_>,
        allowance: impl Into<Allowance>,
        on_text: &mut (dyn FnMut(&str) + Send),
        cancel: &CancellationToken,
    ) -> Called {
        if cancel.run_until_cancelled(self.learn_context(model)).await.is_none() || cancel.is_cancelled() {
            return Called { bill: Bill::Free, result: Err(Failure::cancelled()) };
        }
        let Allowance { output_tokens, most_price } = allowance.into();
        let mut outgoing = Outgoing::new(model, request, output_tokens);
        outgoing.most_price = most_price;
        let mut reader = StreamReader::new(model.provider.format);
        let ending = cancel.run_until_cancelled(self.stream(&outgoing, &mut reader, on_text)).await;
        match ending.unwrap_or_else(|| Err(Unanswered::billed(Failure::cancelled()))) {
            Err(Unanswered { failure, owed }) if !reader.draft.ended => {
                let bill = match owed {
                    Owed::Nothing => Bill::Free,
                    Owed::WhatWasSeen => settle::seen_bill(&mut reader.draft, &outgoing),
                    Owed::Unknown => settle::cut_bill(reader.draft, model.provider.format),
                };
                Called { bill, result: Err(failure) }
            }
            _ => settle::finished(reader.draft, &outgoing),
        }
    }

    /// The names of a provider's models, sorted.
    pub async fn models(&self, provider: &Provider) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            data: Option<Vec<Entry>>,
            models: Option<Vec<Entry>>,
            has_more: Option<bool>,
        }
        #[derive(Deserialize)]
        struct Entry {
            id: Option<String>,
            name: Option<String>,
        }

        let (path, cursor) = match provider.format {
            Format::Anthropic => ("v1/models", "after_id"),
            Format::Ollama => ("api/tags", "after"),
            // Its plain list is public, and would pass any key as good.
            Format::OpenRouter if provider.base_url.contains("openrouter.ai/") => ("models/user", "after"),
            Format::Responses | Format::Chat | Format::OpenRouter => ("models", "after"),
        };
        let mut names: Vec<String> = Vec::new();
        for _ in 0..MOST_PAGES {
            let last = names.last().cloned();
            let request = self.request(provider, Method::GET, path)?.query(&[(cursor, &last)]);
            let page: Page = self.document(provider, request).await?;
            names.extend(
                page.data.or(page.models).into_iter().flatten().filter_map(|entry| entry.id.or(entry.name)),
            );
            if page.has_more != Some(true) || names.last() == last.as_ref() {
                names.sort_unstable();
                names.dedup();
                return Ok(names);
            }
        }
        Err(not_understood(provider, "a list of models that never ends"))
    }

    /// Asks Ollama once how long a model's context is. If that fails, the call itself will say why.
    async fn learn_context(&self, model: &Model) {
        let provider = &model.provider;
        if provider.format != Format::Ollama
            || model.context_tokens.or(model.learned().context_tokens).is_some()
        {
            return;
        }
        if let Ok(request) = self.request(provider, Method::POST, "api/show")
            && let request = request.json(&serde_json::json!({ "model": model.name }))
            && let Ok(description) = self.document::<Description>(provider, request).await
        {
            let length = description.context_length().unwrap_or(LOCAL_CONTEXT).min(LOCAL_CONTEXT);
            model.learn(|learned| learned.context_tokens = Some(length));
        }
    }

    async fn stream(
        &self,
        outgoing: &Outgoing<'_>,
        reader: &mut StreamReader,
        on_text: OnText<'_>,
    ) -> Result<(), Unanswered> {
        let provider = &outgoing.model.provider;
        let silence = self.deadlines.silence;
        let silent = |_| Unanswered::billed(Failure::passing(silent(provider, silence)));
        let request = self.request(provider, Method::POST, outgoing.path()).map_err(Unanswered::free)?;
        let request = request.header(CONTENT_TYPE, "application/json").body(outgoing.body());
        let sent = timeout(silence, request.send()).await.map_err(silent)?;
        let mut response = sent.map_err(|cause| interrupted(provider, cause))?;
        if !response.status().is_success() {
            let refusal = self.refusal(provider, response).await;
            return Err(Unanswered::free(refusal.of_call(outgoing)));
        }
        let is_web_page = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));

        let mut heard = Instant::now();
        while !reader.draft.ended {
            let chunk =
                timeout(silence.saturating_sub(heard.elapsed()), response.chunk()).await.map_err(silent)?;
            let frames = reader.frames;
            let read = match chunk.map_err(|cause| interrupted(provider, cause))? {
                Some(bytes) => reader.feed(&bytes, on_text),
                None => reader.finish(on_text),
            };
            match read {
                Err(_) if is_web_page && reader.frames == 0 => {
                    return Err(Unanswered::free(not_understood(provider, "a web page")));
                }
                Err(broken) => {
                    return Err(explain(broken, provider, reader, |refusal| refusal.of_call(outgoing)));
                }
                Ok(()) if reader.frames > frames => heard = Instant::now(),
                Ok(()) => {}
            }
        }
        let deadline = Instant::now() + DRAIN_DEADLINE;
        while Instant::now() < deadline
            && matches!(timeout_at(deadline, response.chunk()).await, Ok(Ok(Some(_))))
        {}
        Ok(())
    }

    async fn document<T: DeserializeOwned>(&self, provider: &Provider, request: RequestBuilder) -> Result<T> {
        let deadline = DOCUMENT_DEADLINE.min(self.deadlines.silence);
        let failed = |cause| interrupted(provider, cause).failure.error;
        let fetch = async {
            let mut response = request.send().await.map_err(failed)?;
            if !response.status().is_success() {
                return Err(self.refusal(provider, response).await.explain(provider, None).error);
            }
            let body = read_up_to(&mut response, LONGEST_DOCUMENT).await.map_err(failed)?;
            serde_json::from_slice(&body)
                .map_err(|_| not_understood(provider, "something other than the JSON expected"))
        };
        timeout(deadline, fetch).await.map_err(|_| silent(provider, deadline))?
    }

    /// The status alone explains a refusal whose body never comes.
    async fn refusal(&self, provider: &Provider, mut response: Response) -> Refusal {
        let body = timeout(self.deadlines.connect, read_up_to(&mut response, LONGEST_ERROR_BODY)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        Refusal::from_response(
            provider,
            response.status().as_u16(),
            response.headers(),
            &String::from_utf8_lossy(&body),
        )
    }

    fn request(&self, provider: &Provider, method: Method, path: &str) -> Result<RequestBuilder> {
        let url = provider.url(path)?;
        Ok(self.pool(provider, &url)?.request(method, url).headers(provider.headers()?))
    }

    pub(crate) fn pool(&self, provider: &Provider, url: &Url) -> Result<&reqwest::Client> {
        if url.scheme() == "http" && provider.local { Ok(&self.direct) } else { self.pool_for(url) }
    }

    /// Follows no redirect, and uses no proxy for this machine.
    pub fn pool_for(&self, url: &Url) -> Result<&reqwest::Client> {
        if url.scheme() == "http" && is_loopback(url) {
            return Ok(&self.direct);
        }
        self.remote
            .get_or_init(|| build(reqwest::Client::builder(), self.deadlines))
            .as_ref()
            .map_err(Error::clone)
    }
}

impl Unanswered {
    pub(crate) fn free(failure: impl Into<Failure>) -> Self {
        Self { failure: failure.into(), owed: Owed::Nothing }
    }

    pub(crate) fn billed(failure: Failure) -> Self {
        Self { failure, owed: Owed::Unknown }
    }
}

pub(crate) fn explain(
    broken: Broken,
    provider: &Provider,
    reader: &StreamReader,
    understand: impl FnOnce(Refusal) -> Failure,
) -> Unanswered {
    let name = &provider.name;
    match broken {
        Broken::Reported(json) => {
            let failure = understand(Refusal::from_body(provider, &json));
            // Some providers open a stream first, and only then refuse the request.
            let is_refusal =
                !matches!(failure.error.code, Code::ProviderError | Code::Timeout | Code::Refused);
            let has_started = !reader.draft.parts.is_empty() || reader.draft.usage.is_some();
            let is_billed = has_started || reader.frames > 0 && !is_refusal;
            Unanswered { owed: if is_billed { Owed::WhatWasSeen } else { Owed::Nothing }, failure }
        }
        Broken::Unreadable(what) => {
            let message = format!("The reply from {name} {}.", headline(&provider.without_key(&what), 300));
            let hint = "Try again. If it lasts, check the provider's address and wire format.";
            Unanswered::billed(Failure::passing(Error::new(Code::ProviderError, message, hint)))
        }
        Broken::TooLarge => Unanswered::billed(not_understood(provider, "more than any model writes").into()),
    }
}

pub(crate) fn interrupted(provider: &Provider, cause: reqwest::Error) -> Unanswered {
    let code = if cause.is_timeout() { Code::Timeout } else { Code::ProviderError };
    let (name, reason) = (&provider.name, root_cause(&cause));
    if cause.is_connect() {
        // The origin leaves out any password in the address.
        let origin = cause.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let hint = format!("Check that it is running and within reach. {}", provider.address_hint());
        let message = format!("Could not reach {name} at {origin}: {reason}.");
        return Unanswered::free(Failure {
            is_unreached: true,
            ..Failure::passing(Error::new(code, message, hint))
        });
    }
    let message = format!("The connection to {name} broke: {reason}.");
    Unanswered::billed(Failure::passing(Error::new(
        code,
        message,
        "Try again, and check the network if it lasts.",
    )))
}

pub(crate) fn silent(provider: &Provider, waited: Duration) -> Error {
    let message = format!("{} sent nothing for {waited:?}.", provider.name);
    Error::new(Code::Timeout, message, "Try again, and check the provider's status if it lasts.")
}

fn not_understood(provider: &Provider, what: &str) -> Error {
    let hint =
        format!("Check that it speaks the {} format there. {}", provider.format, provider.address_hint());
    Error::new(Code::ProviderError, format!("{} sent {what}.", provider.name), hint)
}
