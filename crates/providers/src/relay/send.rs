//! Sends a relayed request, hands the response back as it comes, and reads the bill from it on the way.

use std::io;

use bytes::Bytes;
use reqwest::{
    StatusCode,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::json;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, Usage};

use super::Relayed;
use crate::{
    Allowance, Bill, Client, Failure,
    client::{LONGEST_ERROR_BODY, Owed, Unanswered, explain, interrupted, silent},
    conversation::Part,
    http::read_up_to,
    refusal::Refusal,
    settle::{self, GUESSED_BYTES_IN_TOKEN},
    stream::StreamReader,
    wire::Broken,
};

/// The program's own headers that the provider needs. The rest could name another account, or a dearer service.
const SENT_ON: [&str; 9] = [
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "user-agent",
    "originator",
    "session-id",
    "thread-id",
    "x-app",
    "x-claude-code-session-id",
];
const SENT_BACK: [&str; 5] =
    ["content-type", "retry-after", "retry-after-ms", "x-should-retry", "request-id"];

/// The response for the program. An error in its body means that the stream was cut.
pub struct Returned {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: mpsc::UnboundedReceiver<io::Result<Bytes>>,
}

pub struct Passed {
    pub bill: Bill,
    pub failure: Option<Failure>,
}

impl Returned {
    fn whole(status: StatusCode, headers: HeaderMap, text: String) -> Self {
        let (sender, body) = mpsc::unbounded_channel();
        sender.send(Ok(text.into())).expect("the receiver is here");
        Self { status, headers, body }
    }

    /// An error of our own, in a shape that every dialect's clients read.
    pub fn error(error: &Error) -> Self {
        let (status, kind) = match error.code {
            Code::NotFound => (StatusCode::NOT_FOUND, "not_found_error"),
            Code::Unauthorized => (StatusCode::UNAUTHORIZED, "authentication_error"),
            Code::ProviderError | Code::Timeout => (StatusCode::BAD_GATEWAY, "api_error"),
            // No program tries again after this one.
            _ => (StatusCode::BAD_REQUEST, "invalid_request_error"),
        };
        let body = json!({"type": "error", "error": {"type": kind, "message": error.to_string()}});
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        Self::whole(status, headers, body.to_string())
    }
}

impl Client {
    /// Reads the reply to its end even if the program has hung up, since only the end says what it cost.
    /// A free request has no allowance.
    pub async fn relay(
        &self,
        request: &Relayed<'_>,
        allowance: Option<Allowance>,
        program: oneshot::Sender<Returned>,
        on_progress: &(dyn Fn() + Sync),
        cancel: &CancellationToken,
    ) -> Passed {
        let (mut reader, mut program) = (request.dialect.reader(), Some(program));
        let passing = self.pass_on(request, allowance, &mut program, &mut reader, on_progress);
        let ending = cancel.run_until_cancelled(passing).await;
        let ending = ending.unwrap_or_else(|| Err(Unanswered::billed(Failure::cancelled())));
        if let (Some(program), Err(unanswered)) = (program, &ending) {
            drop(program.send(Returned::error(&unanswered.failure.error)));
        }
        let (owed, failure) = match ending {
            Err(Unanswered { failure, owed }) if !reader.draft.ended => (owed, Some(failure)),
            _ => (Owed::WhatWasSeen, None),
        };
        let format = request.model.provider.format;
        let bill = match owed {
            Owed::Nothing => Bill::Free,
            Owed::Unknown => settle::cut_bill(reader.draft, format),
            Owed::WhatWasSeen => settle::exact_bill(&mut reader.draft, format).unwrap_or_else(|| {
                let written = reader.draft.parts.iter().map(Part::size_in_bytes).sum();
                let [input_tokens, output_tokens] =
                    [request.sent.body.len(), written].map(|bytes| bytes as u64 / GUESSED_BYTES_IN_TOKEN);
                Bill::Unreported { guess: Usage { input_tokens, output_tokens, ..Usage::default() } }
            }),
        };
        Passed { bill, failure }
    }

    async fn pass_on(
        &self,
        request: &Relayed<'_>,
        allowance: Option<Allowance>,
        program: &mut Option<oneshot::Sender<Returned>>,
        reader: &mut StreamReader,
        on_progress: &(dyn Fn() + Sync),
    ) -> Result<(), Unanswered> {
        let (provider, silence) = (&request.model.provider, self.deadlines.silence);
        let silent = |_| Unanswered::billed(Failure::passing(silent(provider, silence)));
        let understand = |refusal: Refusal| refusal.explain(provider, Some(&request.model.name));
        let mut url = request.dialect.url(provider, request.path).map_err(Unanswered::free)?;
        url.set_query(request.query.filter(|query| ["beta=true", "alt=sse"].contains(query)));
        let mut headers = request.dialect.headers(provider).map_err(Unanswered::free)?;
        headers.extend(only(&request.sent.headers, &SENT_ON));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let pool = self.pool(provider, &url).map_err(Unanswered::free)?;
        let sending = pool.post(url).headers(headers).body(request.body(allowance)).send();
        let mut response =
            timeout(silence, sending).await.map_err(silent)?.map_err(|cause| interrupted(provider, cause))?;

        let (status, headers) = (response.status(), only(response.headers(), &SENT_BACK));
        let mut answer = |returned| program.take().map(|program| program.send(returned).is_ok());
        if !status.is_success() {
            let body = timeout(self.deadlines.connect, read_up_to(&mut response, LONGEST_ERROR_BODY)).await;
            let body = provider
                .without_key(&String::from_utf8_lossy(&body.ok().and_then(Result::ok).unwrap_or_default()));
            let failure = understand(Refusal::from_response(provider, status.as_u16(), &headers, &body));
            answer(Returned::whole(status, headers, body));
            return Err(Unanswered::free(failure));
        }
        let (pieces, body) = mpsc::unbounded_channel();
        answer(Returned { status, headers, body });
        // The program may understand a reply that we cannot, so it gets all of it either way.
        let mut read = Ok(());
        loop {
            let piece = timeout(silence, response.chunk()).await.map_err(silent);
            let piece = piece.and_then(|piece| piece.map_err(|cause| interrupted(provider, cause)));
            let Some(piece) =
                piece.inspect_err(|_| drop(pieces.send(Err(io::ErrorKind::UnexpectedEof.into()))))?
            else {
                break;
            };
            on_progress();
            drop(pieces.send(Ok(piece.clone())));
            read = match reader.feed(&piece, &mut |_| {}) {
                Err(Broken::TooLarge) => return Err(explain(Broken::TooLarge, provider, reader, understand)),
                fed => read.and(fed),
            };
        }
        read.and_then(|()| reader.finish(&mut |_| {}))
            .map_err(|broken| explain(broken, provider, reader, understand))
    }
}

fn only(headers: &HeaderMap, names: &[&'static str]) -> HeaderMap {
    let named = |name: &&'static str| {
        headers
            .get_all(*name)
            .iter()
            .map(|value| (HeaderName::from_static(name), value.clone()))
            .collect::<Vec<_>>()
    };
    names.iter().flat_map(named).collect()
}
