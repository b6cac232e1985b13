//! The runtimes that agents can have, their accounts, and which of them takes a run.

mod accounts;
mod catalog;
mod choice;
mod outage;
mod quota;
mod status;

pub(crate) use accounts::account_named;
pub use accounts::{Account, AccountChange, LoginCommand, NewAccount};
pub(crate) use catalog::Known;
pub use catalog::RuntimeChange;
pub(crate) use choice::{Choice, Wish};
pub use choice::{Guarantee, Metering};
pub(crate) use quota::hold_on;
pub use status::RuntimeInfo;
pub(crate) use status::Versions;
