//! The one durable queue that every run goes through, and a run's life from there.

mod assign;
mod control;
mod handoff;
mod host;
mod life;
mod mail;
mod program_host;
mod queue;
mod steps;
mod waits;
mod worker;

pub use assign::StartRun;
pub(crate) use assign::{Assignment, Job, check_employable};
pub use handoff::Reassignment;
pub(crate) use life::Ending;
pub(crate) use waits::open_work;
pub(crate) use worker::{Flow, Worker};
