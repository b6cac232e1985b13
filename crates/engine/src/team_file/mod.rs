//! A team as one TOML file, with its agents, rules, pipelines, routines and budgets.

mod apply;
mod export;
mod format;
mod parts;
mod secrets;

pub use apply::{TeamDifference, TeamText};
pub(crate) use format::TeamFile;
