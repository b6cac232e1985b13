//! Takes signed deliveries, in the form of the Standard Webhooks specification or in GitHub's.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use ring::hmac;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tugline_core::{Actor, Code, Error, FiringStatus, Result, RoutineState, Trigger, limits, time::HOUR_MS};
use tugline_store::Reader;
use utoipa::ToSchema;

use super::{
    Stored,
    firings::{Input, full_queue},
};
use crate::{Engine, random_hex};

const SECRET_PREFIX: &str = "whsec_";
const TOLERANCE_SECONDS: u64 = 5 * 60;

/// A delivery's headers.
pub enum Signature {
    Standard { id: String, timestamp: String, signatures: String },
    GitHub(String),
    Missing,
}

/// Holds nothing but ids, since the sender has no token.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delivered {
    pub firing_id: String,
    /// It had come before, and nothing was started now.
    pub duplicate: bool,
}

/// Hexadecimal digits are valid base64, as the specification wants, and make a shape that masking knows.
pub(super) fn new_secret() -> Result<String> {
    Ok(format!("{SECRET_PREFIX}{}", random_hex()?))
}

/// The same for a routine that does not exist, so that nobody learns which do.
fn unsigned() -> Error {
    Error::new(
        Code::Unauthorized,
        "The delivery is not signed with this webhook's secret.",
        "Send webhook-id, webhook-timestamp and webhook-signature, or X-Hub-Signature-256.",
    )
}

fn check_rate(db: &Reader, routine_id: &str, now: i64) -> Result<()> {
    let most = limits::DELIVERIES_IN_HOUR;
    match db.delivery_time(routine_id, most - 1)?.map(|oldest| oldest + HOUR_MS - now) {
        Some(wait @ 1..=HOUR_MS) => Err(Error::new(
            Code::TooManyRequests,
            format!("The routine has taken {most} deliveries within an hour."),
            format!("Send this again in {} s.", wait / 1000 + 1),
        )),
        _ => Ok(()),
    }
}

impl Signature {
    /// Gives what the delivery is known by if it comes again.
    fn verify(&self, secret: &str, body: &[u8], now: i64) -> Result<String> {
        let holds = |key: &[u8], signed: &[u8], tag: Option<Vec<u8>>| {
            tag.is_some_and(|tag| hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, key), signed, &tag).is_ok())
        };
        let known_by = match self {
            Self::Standard { id, timestamp, signatures } => {
                let key = BASE64_STANDARD.decode(&secret[SECRET_PREFIX.len()..]).map_err(Error::internal)?;
                let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", body].concat();
                // There are several only while the sender changes its secret.
                let mut tags =
                    signatures.split(' ').filter_map(|signature| signature.strip_prefix("v1,")).take(4);
                if id.is_empty() || !tags.any(|tag| holds(&key, &signed, BASE64_STANDARD.decode(tag).ok())) {
                    return Err(unsigned());
                }
                if !timestamp.parse::<i64>().is_ok_and(|sent| sent.abs_diff(now / 1000) <= TOLERANCE_SECONDS)
                {
                    let message =
                        "The delivery's timestamp is more than five minutes from the server's clock.";
                    return Err(Error::new(
                        Code::Unauthorized,
                        message,
                        "Sign it again, with the time in seconds.",
                    ));
                }
                id.as_bytes()
            }
            // GitHub signs neither its delivery's id nor a time, so only the body can tell a replay.
            Self::GitHub(signature) => {
                let tag = signature.strip_prefix("sha256=").and_then(|tag| hex::decode(tag).ok());
                holds(secret.as_bytes(), body, tag).then_some(body).ok_or_else(unsigned)?
            }
            Self::Missing => return Err(unsigned()),
        };
        Ok(format!("webhook:{}", hex::encode(Sha256::digest(known_by))))
    }
}

impl Engine {
    /// Returns once the delivery is on disk.
    pub async fn deliver_webhook(
        &self,
        id: String,
        signature: Signature,
        body: Vec<u8>,
    ) -> Result<Delivered> {
        limits::check_size("The delivery", body.len(), limits::WEBHOOK_BYTES)?;
        // Checked on a reader, so that strangers cannot hold up the writer.
        let verified = self.read(move |db, engine| {
            let routine = Stored::open(engine, db.routine(&id)?.ok_or_else(unsigned)?)?;
            let key = signature.verify(&routine.secret, &body, engine.routine_time())?;
            Ok((id, key, String::from_utf8_lossy(&body).into_owned()))
        });
        let (id, key, body) = verified.await?;
        self.write(Actor::System, move |tx| {
            if let Some(earlier) = tx.firing_by_key(&id, &key)? {
                return Ok(Delivered { firing_id: earlier.id, duplicate: true });
            }
            let routine = tx.tend_routine(&id)?;
            if !routine.definition.parsed_schedule()?.is_webhook() {
                return Err(Error::conflict(
                    "The routine runs on a schedule.",
                    "Set its schedule to webhook.",
                ));
            }
            if routine.record.state != RoutineState::Active {
                let message = format!("The routine is {}.", routine.record.state);
                return Err(Error::conflict(message, "Send this again once it is resumed."));
            }
            if let Some(message) = full_queue(&tx.open_firings(&id)?) {
                return Err(Error::conflict(message, "Send this again later."));
            }
            check_rate(tx, &id, tx.engine.routine_time())?;
            let overlap = tx.turned_away(&routine, Trigger::Webhook)?;
            let firing = tx.add_firing(&routine.record, Trigger::Webhook, tx.engine.routine_time(), &key)?;
            let delivered = Delivered { firing_id: firing.id.clone(), duplicate: false };
            if overlap.is_some() {
                return tx
                    .end_firing(&routine.record, firing, FiringStatus::Skipped, overlap)
                    .map(|()| delivered);
            }
            Input { webhook_body: Some(body), check_output: None }.save(tx, &firing.id)?;
            tx.tend_routine(&id).map(|_| delivered)
        })
        .await
    }

    pub async fn webhook_secret(&self, routine: String) -> Result<String> {
        self.read(move |db, engine| Ok(Stored::find(db, engine, &routine)?.secret)).await
    }

    /// The old secret stops working at once.
    pub async fn renew_webhook_secret(&self, routine: String) -> Result<String> {
        self.write(Actor::User, move |tx| {
            let mut routine = Stored { secret: new_secret()?, ..Stored::find(tx, tx.engine, &routine)? };
            routine.seal(tx.engine)?;
            tx.log_routine(&routine.record, "secret_renewed", json!({}));
            tx.save_routine(&routine.record).map(|()| routine.secret)
        })
        .await
    }
}
