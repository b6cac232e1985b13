//! A task's files: where the agent works, how the result is checked, and where it goes.

mod baseline;
mod commands;
mod delivery;
mod housekeeping;
mod judge;
mod place;
mod repositories;
mod review;
mod trail;

pub use delivery::Diff;
pub(crate) use delivery::{Branch, Delivery, accepted_key, no_repository};
pub(crate) use place::Place;
pub(crate) use repositories::root_of;
