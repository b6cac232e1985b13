//! Counts the messages in a protobuf export without building them. Two bytes make one that takes hundreds.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use tugline_core::{Code, Error, Result, limits};

use super::Signal;

/// `prost` goes no deeper either.
const MOST_LEVELS: usize = 100;

/// The messages of `wire.rs`, as far as it matters which others they hold.
#[derive(Clone, Copy)]
enum Shape {
    Export(Signal),
    Resource(Signal),
    Scope(Signal),
    Item(Signal),
    SpanEvent,
    Pairs,
    Pair,
    Values,
    Value,
}

impl Shape {
    fn inside(self, tag: u32) -> Option<Self> {
        match (self, tag) {
            (Self::Export(signal), 1) => Some(Self::Resource(signal)),
            (Self::Resource(signal), 2) => Some(Self::Scope(signal)),
            (Self::Scope(signal), 2) => Some(Self::Item(signal)),
            (Self::Item(Signal::Traces), 11) => Some(Self::SpanEvent),
            (Self::Resource(_), 1) | (Self::Value, 6) => Some(Self::Pairs),
            (Self::Item(Signal::Traces), 9)
            | (Self::Item(Signal::Logs), 6)
            | (Self::SpanEvent, 3)
            | (Self::Pairs, 1) => Some(Self::Pair),
            (Self::Value, 5) => Some(Self::Values),
            (Self::Item(Signal::Logs), 5) | (Self::Pair, 2) | (Self::Values, 1) => Some(Self::Value),
            _ => None,
        }
    }
}

pub(super) fn check(signal: Signal, body: &[u8]) -> Result<usize> {
    let mut messages = 0;
    match count(Shape::Export(signal), body, 0, &mut messages) {
        Some(()) => Ok(messages),
        None if messages > limits::VALUES_IN_EXPORT => {
            let message = format!("The export holds more than {} values.", limits::VALUES_IN_EXPORT);
            Err(Error::new(Code::TooLarge, message, "Lower the sender's batch size."))
        }
        None => Err(super::receive::no_export("its protobuf is cut short, damaged or nested too deep")),
    }
}

/// Gives nothing if the bytes are no message, or once there are too many.
fn count(shape: Shape, mut bytes: &[u8], level: usize, messages: &mut usize) -> Option<()> {
    if level > MOST_LEVELS || *messages > limits::VALUES_IN_EXPORT {
        return None;
    }
    while !bytes.is_empty() {
        let (tag, kind) = decode_key(&mut bytes).ok()?;
        let Some(inner) = shape.inside(tag).filter(|_| kind == WireType::LengthDelimited) else {
            skip_field(kind, tag, &mut bytes, DecodeContext::default()).ok()?;
            continue;
        };
        let length = decode_varint(&mut bytes).ok()?.try_into().ok()?;
        *messages += 1;
        count(inner, bytes.split_off(..length)?, level + 1, messages)?;
    }
    Some(())
}
