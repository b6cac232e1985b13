//! The board: what is to be done, by whom, and how far it is.

mod brief;
mod create;
mod detail;
mod edit;
mod links;
mod mission;
mod moves;

pub(crate) use brief::{Brief, brief_of, verify_command_of};
pub use create::NewTask;
pub(crate) use create::{Draft, optional_command};
pub use detail::TaskDetail;
pub use edit::TaskChange;
pub use mission::{Mission, NewMission};
pub(crate) use moves::{not_free, what_would_move};
