//! The OpenClaw Gateway.

use clap::Subcommand;
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{Agent, Result};
use tugline_engine::{GatewayState, GatewayStatus};

use super::{Context, providers::read_secret};
use crate::{
    client::route,
    output::{facts, note},
};

#[derive(Subcommand)]
pub enum Command {
    /// Connect to a Gateway. Its token is read from standard input
    Connect {
        /// Its address [default: ws://127.0.0.1:18789]
        url: Option<String>,
        /// Do not log the work that Tugline did not start
        #[arg(long)]
        no_watch: bool,
        /// Never an argument, which other users could see in a list of processes.
        #[arg(skip)]
        token: String,
    },
    /// Make an agent that runs as one of the Gateway's
    Adopt {
        /// The Gateway's id for it
        id: String,
        /// Its name in Tugline [default: its own, from IDENTITY.md]
        #[arg(long)]
        name: Option<String>,
        /// The team that it joins
        #[arg(long)]
        team: Option<String>,
        /// Make it the team's leader
        #[arg(long, requires = "team")]
        leader: bool,
    },
    /// Show the change that Tugline's tools need in the Gateway's configuration
    Tools {
        /// Make the change
        #[arg(long)]
        agree: bool,
        /// Undo it
        #[arg(long, conflicts_with = "agree")]
        remove: bool,
    },
    /// Log the work that Tugline did not start, or stop doing so
    Watch {
        #[arg(value_parser = ["on", "off"])]
        state: String,
    },
    /// Forget the Gateway, and take Tugline's entry out of its configuration
    Disconnect,
}

impl Command {
    pub(super) fn with_token_read(mut self) -> Result<Self> {
        if let Self::Connect { token, .. } = &mut self {
            *token = read_secret("The Gateway's token: ")?;
        }
        Ok(self)
    }
}

impl Context {
    pub(super) async fn openclaw(&mut self, command: Option<Command>) -> Result<()> {
        let (method, body) = match command {
            None => (Method::GET, Value::Null),
            Some(Command::Connect { url, no_watch, token }) => {
                (Method::PUT, json!({"url": url, "token": token, "watch": no_watch.then_some(false)}))
            }
            Some(Command::Watch { state }) => (Method::PATCH, json!({"watch": state == "on"})),
            Some(Command::Tools { agree: false, remove: false }) => return self.show_tools_change().await,
            Some(Command::Tools { agree, .. }) => (Method::PATCH, json!({"tools": agree})),
            Some(Command::Adopt { id, name, team, leader }) => {
                let adoption = json!({"name": name, "teamId": team, "role": leader.then_some("leader")});
                let answer = self.client.post(route(&["openclaw", "agents", &id, "adopt"]), adoption).await?;
                let agent: Agent = answer.field("agent")?;
                self.output.data(&answer.0, || format!("{} runs as the Gateway's agent {id}.", agent.name));
                return Ok(());
            }
            Some(Command::Disconnect) => {
                let answer = self.client.call(Method::DELETE, route(&["openclaw"]), Value::Null).await?;
                answer.0["warning"].as_str().into_iter().for_each(note);
                self.output.data(&answer.0, || "Disconnected.".into());
                return Ok(());
            }
        };
        let answer = self.client.call(method, route(&["openclaw"]), body).await?;
        let status: GatewayStatus = answer.whole()?;
        self.failed = status.state == GatewayState::Down;
        self.output.data(&answer.0, || describe(status));
        Ok(())
    }

    async fn show_tools_change(&mut self) -> Result<()> {
        let status: GatewayStatus = self.client.get(route(&["openclaw"])).await?.whole()?;
        self.output.data(&status.tools_change, || format!("{:#}", status.tools_change));
        note(match status.tools {
            true => {
                "You have agreed to this in the Gateway's configuration. `tugline openclaw tools --remove` undoes it."
            }
            false => {
                "Nothing was changed. `tugline openclaw tools --agree` adds this to the Gateway's configuration, and \
                 keeps its address up to date. Only the sessions that Tugline starts turn it on."
            }
        });
        Ok(())
    }
}

fn describe(status: GatewayStatus) -> String {
    let state = match status.state {
        GatewayState::None => return "No Gateway is connected. Run `tugline openclaw connect`.".into(),
        GatewayState::Connected => "connected",
        GatewayState::Pairing => "waiting to be paired",
        GatewayState::Down => "out of reach, and tried again by itself",
    };
    let tools = match status.tools {
        true => "added to its configuration",
        false => "not added, so its agents cannot delegate. See `tugline openclaw tools`",
    };
    let mut rows = vec![
        ("Gateway", status.url),
        ("State", Some(state.to_owned())),
        ("Needs", status.problem.map(|problem| problem.to_string())),
        ("Version", status.version),
        ("Device", status.device_id),
        ("Watching", Some(if status.watch { "on" } else { "off" }.to_owned())),
        ("Tools", Some(tools.to_owned())),
    ];
    rows.extend(status.agents.into_iter().map(|agent| {
        let standing = agent.agent_name.map_or("not adopted".into(), |name| format!("adopted as {name}"));
        ("Agent", Some(format!("{}: {}, {standing}", agent.id, agent.name)))
    }));
    format!("{}\nWhat cannot be guaranteed:\n- {}", facts(&rows), status.limits.join("\n- "))
}
