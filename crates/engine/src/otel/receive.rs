//! Takes in one OTLP export. Unlike a batch of events, it is stored without the items that are wrong.

use std::{borrow::Cow, io::Read};

use flate2::read::MultiGzDecoder;
use prost::Message;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Semaphore;
use tugline_core::{Actor, Code, Error, EventKind, Redactor, Result, json, limits, text::headline};
use tugline_store::{Sighting, now};

use super::{
    census, from_logs, from_spans,
    incoming::{Incoming, Place, resource_attributes},
    masking::{mask_logs, mask_spans},
    outgoing::INSTANCE,
    prices::Prices,
    sightings::{self, Arrival, Fate, Tree},
    wire::{Accepted, Logs, Outline, PartialSuccess, Refusal, Traces},
};
use crate::{
    Engine, ReportedEvent,
    ingest::Checked,
    seen::{Seen, Witness},
    tx::Tx,
};

const MESSAGE_CHARS: usize = 500;

static TURNS: Semaphore = Semaphore::const_new(limits::EXPORTS_AT_ONCE);

#[derive(Clone, Copy)]
pub enum Signal {
    Traces,
    Logs,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Protobuf,
    Json,
}

/// A span or a log record, ready for the writer.
struct Item {
    sighting: Sighting,
    tree: Option<Tree>,
    events: Vec<Checked>,
    charge: Option<Checked>,
    /// Shows a model call whose usage is charged on another span.
    uncharged: Option<Checked>,
}

#[derive(Default)]
struct Export {
    items: Vec<Item>,
    rejected: PartialSuccess,
}

impl Engine {
    /// Returns once the export is on disk, with the body of the protocol's answer.
    pub async fn receive_otlp(
        &self,
        signal: Signal,
        encoding: Encoding,
        is_gzipped: bool,
        body: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Vec<u8>> {
        let (prices, engine) = (self.read(Prices::read).await?, self.clone());
        let turn = TURNS.acquire().await.map_err(Error::internal)?;
        let prepared = tokio::task::spawn_blocking(move || {
            let body = if is_gzipped { Cow::Owned(inflate(body.as_ref())?) } else { body.as_ref().into() };
            // A large one keeps its turn until it is stored. Small ones must wait together, to share a flush.
            let turn = (body.len() > limits::LARGE_BODY_BYTES).then_some(turn);
            engine.read_otlp(signal, encoding, &body, &prices).map(|export| (export, turn))
        });
        let (Export { items, rejected }, _turn) = prepared.await.map_err(Error::internal)??;
        if !items.is_empty() {
            self.write(Actor::Observed, |tx| tx.store_new(items)).await?;
        }
        Ok(encoding.acceptance(signal, rejected))
    }

    fn read_otlp(&self, signal: Signal, encoding: Encoding, body: &[u8], prices: &Prices) -> Result<Export> {
        let (redactor, now, mut export) = (self.store.redactor(), now(), Export::default());
        let mut add = |incoming: Result<Incoming>| match incoming
            .and_then(|incoming| Item::check(incoming, signal, prices, &redactor, now))
        {
            Ok(item) if item.events.is_empty() && item.charge.is_none() => {}
            Ok(item) => export.items.push(item),
            Err(error) => {
                export.rejected.rejected += 1;
                export.rejected.error_message = error.to_string();
            }
        };
        let most_items = match encoding {
            Encoding::Protobuf => census::check(signal, body)?,
            Encoding::Json => {
                json::check("The export", body, limits::VALUES_IN_EXPORT)?;
                json::most_containers(body)
            }
        };
        if most_items > limits::ITEMS_IN_EXPORT {
            check_count(&encoding.decode(body)?)?;
        }
        match signal {
            Signal::Traces => {
                for resource in &mut encoding.decode::<Traces>(body)?.resource_spans {
                    mask_spans(resource, &redactor);
                    let is_echo =
                        resource_attributes(&resource.resource).text(&[INSTANCE]) == Some(&self.node);
                    from_spans::read(resource).for_each(|span| add(if is_echo { Err(echo()) } else { span }));
                }
            }
            Signal::Logs => {
                for resource in &mut encoding.decode::<Logs>(body)?.resource_logs {
                    mask_logs(resource, &redactor);
                    from_logs::read(resource, now).map(Ok).for_each(&mut add);
                }
            }
        }
        Ok(export)
    }
}

/// Storing them would count each of our runs twice.
fn echo() -> Error {
    Error::invalid("These spans are this server's own.", "Do not export Tugline's spans back to it.")
}

pub(super) fn no_export(cause: &str) -> Error {
    let message = format!("The request's body is not an OTLP export: {}.", headline(cause, MESSAGE_CHARS));
    Error::invalid(message, "Check its Content-Type, and that spans go to /v1/traces and logs to /v1/logs.")
}

fn check_count(outline: &Outline) -> Result<()> {
    let items: usize =
        outline.resources.iter().flat_map(|it| &it.scopes).map(|scope| scope.items.len()).sum();
    if items > limits::ITEMS_IN_EXPORT {
        let message = format!("The export has {items} items, and the limit is {}.", limits::ITEMS_IN_EXPORT);
        return Err(Error::new(Code::TooLarge, message, "Lower the sender's batch size."));
    }
    Ok(())
}

fn inflate(body: &[u8]) -> Result<Vec<u8>> {
    let mut inflated = Vec::new();
    MultiGzDecoder::new(body).take(limits::BODY_BYTES as u64 + 1).read_to_end(&mut inflated).map_err(
        |cause| {
            Error::invalid(format!("The request's body is not gzip: {cause}."), "Check its Content-Encoding.")
        },
    )?;
    if inflated.len() > limits::BODY_BYTES {
        let message = format!("The request's body inflates past the limit of {} bytes.", limits::BODY_BYTES);
        return Err(Error::new(Code::TooLarge, message, "Lower the sender's batch size."));
    }
    Ok(inflated)
}

impl Encoding {
    fn decode<T: Message + Default + DeserializeOwned>(self, body: &[u8]) -> Result<T> {
        let decoded = match self {
            Self::Protobuf => T::decode(body).map_err(|cause| cause.to_string()),
            Self::Json => serde_json::from_slice(body).map_err(|cause| cause.to_string()),
        };
        decoded.map_err(|cause| no_export(&cause))
    }

    fn acceptance(self, signal: Signal, partly: PartialSuccess) -> Vec<u8> {
        let count = if let Signal::Traces = signal { "rejectedSpans" } else { "rejectedLogRecords" };
        match (self, Some(partly).filter(|partly| partly.rejected > 0)) {
            (Self::Protobuf, partial_success) => Accepted { partial_success }.encode_to_vec(),
            (Self::Json, None) => b"{}".into(),
            (Self::Json, Some(PartialSuccess { rejected, error_message })) => {
                json!({"partialSuccess": {count: rejected.to_string(), "errorMessage": error_message}})
                    .to_string()
                    .into()
            }
        }
    }

    /// The body of the protocol's answer to an export that failed.
    pub fn refusal(self, error: &Error) -> Vec<u8> {
        match self {
            Self::Protobuf => Refusal { message: error.to_string() }.encode_to_vec(),
            Self::Json => json!({"message": error.to_string()}).to_string().into(),
        }
    }
}

impl Item {
    fn check(
        incoming: Incoming,
        signal: Signal,
        prices: &Prices,
        redactor: &Redactor,
        now: i64,
    ) -> Result<Self> {
        let Incoming { sighting, tree, place, events, call } = incoming;
        let witness = if let Signal::Traces = signal { Witness::Span } else { Witness::Log };
        let response_ids = call.as_ref().map_or(&[][..], |call| call.response_id.as_slice());
        let seen = Seen { response_ids, other_trace: place.session_trace.as_deref(), ..witness.into() };
        let check = |event: ReportedEvent| {
            // A call that is known only by its span's id has no other witness.
            match event.data.get("toolCallId").is_some_and(|id| id.as_str() == event.span_id.as_deref()) {
                true => Checked::new(event, redactor, now),
                false => Checked::seen(event, seen, redactor, now),
            }
        };
        let events = events.into_iter().map(check).collect::<Result<_>>()?;
        let Some(call) = &call else {
            return Ok(Self { sighting, tree, events, charge: None, uncharged: None });
        };
        let charge = match call.span_name {
            Some(_) => prices.cost_event(&place, call),
            // The span itself is a run or a tool call, so its usage goes below it.
            None => {
                let parent_span_id = place.span_id.clone().or(place.parent_span_id.clone());
                prices.cost_event(&Place { span_id: None, parent_span_id, ..place.clone() }, call)
            }
        };
        let uncharged = call.span_name.as_deref().map(|name| {
            let fields =
                [("name", name.into()), ("status", "ok".into()), ("durationMs", call.duration_ms.into())];
            check(place.event(EventKind::SpanEnd, call.ended_at, fields))
        });
        Ok(Self { sighting, tree, events, charge: Some(check(charge)?), uncharged: uncharged.transpose()? })
    }
}

impl Tx<'_> {
    fn store_new(&mut self, items: Vec<Item>) -> Result<()> {
        let arrived = Vec::from_iter(items.iter().map(|item| Arrival {
            sighting: &item.sighting,
            tree: item.tree.as_ref(),
            has_usage: item.charge.is_some(),
        }));
        let fates = sightings::record(self, &arrived)?;
        let mut events = Vec::new();
        for (item, fate) in items.into_iter().zip(fates).filter(|(_, fate)| *fate != Fate::Repeated) {
            events.extend(match item.charge.filter(|_| fate == Fate::Charged) {
                Some(charge) => Some(charge.or_else(item.uncharged)),
                None => item.uncharged,
            });
            events.extend(item.events);
        }
        // A span is sent after those below it, but a feed should read in the order that things happened.
        events
            .sort_by_key(|checked| (checked.event().ts, checked.event().kind != EventKind::ExecutionStarted));
        self.store_reported(events)
    }
}
