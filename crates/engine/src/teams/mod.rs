//! Agents, teams, their chats, and the tools with which agents work together.

mod agents;
mod chat;
mod delegation;
mod peers;
mod prompts;
mod roster;
mod specs;
mod templates;
mod tokens;
mod tools;

pub use agents::{AgentChange, NewAgent};
pub use chat::Room;
pub(crate) use prompts::{instructions, task_brief};
pub(crate) use roster::blank_team;
pub use roster::{NewTeam, TeamChange};
pub(crate) use specs::{DELEGATE, ROUTE, attached_tools, gateway_tools, spec, team_tools};
pub use templates::{Template, templates};
pub(crate) use tokens::ATTACHED_RUNTIME;
pub(crate) use tools::Teammate;
