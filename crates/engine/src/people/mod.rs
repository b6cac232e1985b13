//! People: their accounts, their tokens, and the limits on what they may name.

mod accounts;
pub(crate) mod rights;
mod sign_in;
mod tokens;

pub use accounts::{Invited, NewPerson, PersonChange};
use serde_json::json;
pub use sign_in::{Credential, Invitation, Redeemed};
pub use tokens::NewPersonToken;
use tugline_core::{EventKind, Subject, time::DAY_MS};

use crate::tx::Tx;

/// The empty id stands for the home's owner.
fn own_id() -> String {
    tugline_store::asker().map(|person| person.id.clone()).unwrap_or_default()
}

impl Tx<'_> {
    /// Open streams check their tokens again on this event, so every change of access must log it.
    fn log_access_change(&mut self, change: &str, person_id: Option<&str>, message: String) {
        let data = json!({"change": change, "personId": person_id, "message": message});
        self.log(EventKind::PersonChanged, Subject::default(), data);
    }
}
