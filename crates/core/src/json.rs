//! Looks over JSON from outside before it is parsed. A tree can take a hundred times the memory of its text.

use memchr::{memchr_iter, memchr2, memmem};
use serde::{Deserialize, de::Error as _};

use crate::{Code, Error, Result, limits};

/// `serde_json` parses the string under this key as JSON again, which would hide its values from the count.
pub(crate) const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// Refuses more than `most` values. Whether the text is valid is left to the parser.
pub fn check(what: &str, json: &[u8], most: usize) -> Result<()> {
    let may_have_key =
        || [&br#""$"#[..], br#""\u0024"#].iter().any(|start| memmem::find(json, start).is_some());
    if json.len() < most && !may_have_key() {
        return Ok(());
    }
    let (mut values, mut previous, mut at) = (1, 0, 0);
    while let Some(&byte) = json.get(at) {
        let start = at;
        at = if byte == b'"' { end_of_string(json, at + 1) } else { at + 1 };
        if byte.is_ascii_whitespace() {
            continue;
        }
        if previous == b'{' && is_reserved(&json[start..at]) {
            return Err(Error::invalid(format!("{what} has the reserved key {RESERVED_KEY}."), "Rename it."));
        }
        values += usize::from(b"[{,".contains(&previous) && !b"]}".contains(&byte));
        if values > most {
            let message = format!("{what} holds more than {most} JSON values.");
            return Err(Error::new(
                Code::TooLarge,
                message,
                "Send less at once, or put the bulk in a string.",
            ));
        }
        previous = byte;
    }
    Ok(())
}

/// No fewer than its objects and arrays.
pub fn most_containers(json: &[u8]) -> usize {
    b"{[".iter().map(|opening| memchr_iter(*opening, json).count()).sum()
}

pub fn is_within_limits(json: &[u8]) -> bool {
    check("It", json, limits::JSON_VALUES).is_ok()
}

/// For a caller whose other failures are the parser's.
pub fn admit(json: &str) -> serde_json::Result<&str> {
    let checked = check("it", json.as_bytes(), limits::JSON_VALUES);
    checked.map(|()| json).map_err(|error| serde_json::Error::custom(error.message.trim_end_matches('.')))
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    serde_json::from_str(admit(json)?)
}

/// Just past its closing quote.
fn end_of_string(json: &[u8], mut at: usize) -> usize {
    while let Some(offset) = json.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        at += offset + 1;
        if json[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    json.len()
}

fn is_reserved(quoted: &[u8]) -> bool {
    matches!(quoted, [b'"', b'$' | b'\\', ..])
        && serde_json::from_slice::<String>(quoted).is_ok_and(|key| key == RESERVED_KEY)
}
