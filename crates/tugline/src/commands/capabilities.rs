//! Connectors, and grants of them and of skills.

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
};

use clap::{ArgGroup, Args, Subcommand};
use encoding_rs_io::DecodeReaderBytes;
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{
    Asking, CapabilityKind, Error, Grant, Result, connector::ConnectorState, limits, text::headline,
};
use tugline_engine::{AddedConnectors, Connector, ConnectorChange, Holdings};

use super::{Context, absolute, providers::read_secret};
use crate::{
    cli::PageArguments,
    client::{Answer, Need, route},
    output::{facts, note},
};

const ABOUT_CHARS: usize = 70;

#[derive(Subcommand)]
pub enum Command {
    /// List connectors: the MCP servers whose tools agents can be granted
    Connectors(PageArguments),
    /// Add, show or change a connector
    #[command(subcommand)]
    Connector(ConnectorCommand),
    /// Give a connector or a skill to an agent, a team or everyone
    Grant(GrantArguments),
    /// List grants
    Grants(PageArguments),
    /// End a grant
    Revoke {
        /// As `tugline grants` shows it
        id: String,
    },
    /// Show which connectors and skills each agent has
    Capabilities(PageArguments),
}

#[derive(Subcommand)]
pub enum ConnectorCommand {
    /// Add the servers of an `mcpServers` block, and start them. Nobody has them until they are granted
    Add {
        /// A JSON file [default: standard input]
        file: Option<PathBuf>,
        /// Replace connectors of the same name, and keep their grants
        #[arg(long)]
        replace: bool,
        #[arg(skip)]
        block: String,
    },
    /// Show a connector with its tools
    Show { name: String },
    /// Set one of its variables or headers from standard input. An empty value removes it
    Secret {
        name: String,
        key: String,
        #[arg(skip)]
        value: String,
    },
    /// Change a connector, which restarts it
    Edit {
        name: String,
        /// Whether it runs
        #[arg(long)]
        enabled: Option<bool>,
        /// false lets it do anything that you can
        #[arg(long)]
        sandbox: Option<bool>,
        /// All that the sandbox lets it write, besides its own folder
        #[arg(long, value_name = "PATH", num_args = 0..)]
        allow_write: Option<Vec<PathBuf>>,
        /// For one call
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u32>,
    },
    /// Start it afresh now
    Restart { name: String },
    /// Remove a connector, with its secrets and grants
    Remove { name: String },
}

#[derive(Args)]
#[command(group(ArgGroup::new("holder").required(true).args(["agent", "team", "everyone"])))]
pub struct GrantArguments {
    #[arg(value_parser = ["connector", "skill"])]
    kind: String,
    name: String,
    /// Give it to this agent
    #[arg(long)]
    agent: Option<String>,
    /// Give it to this team's members
    #[arg(long)]
    team: Option<String>,
    /// Give it to every agent
    #[arg(long)]
    everyone: bool,
    /// Only these of a connector's tools [default: all]
    #[arg(long, value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Which of a connector's calls need approval [default: writes]
    #[arg(long, value_parser = ["always", "writes", "never"])]
    ask: Option<String>,
}

impl Command {
    /// Secrets are never arguments, which other users could see in a list of processes.
    pub(super) fn with_input_read(mut self) -> Result<Self> {
        match &mut self {
            Self::Connector(ConnectorCommand::Add { file, block, .. }) => *block = read_block(file.as_ref())?,
            Self::Connector(ConnectorCommand::Secret { key, value, .. }) => {
                *value = read_secret(&format!("{key}: "))?
            }
            _ => {}
        }
        Ok(self)
    }

    /// Only a server starts connectors.
    pub(super) fn need(&self) -> Need {
        match self {
            Self::Connector(ConnectorCommand::Show { .. } | ConnectorCommand::Remove { .. }) => Need::Records,
            Self::Connector(_) => Need::Agents,
            _ => Need::Records,
        }
    }
}

fn read_block(file: Option<&PathBuf>) -> Result<String> {
    let read = || {
        let source: Box<dyn Read> = match file {
            Some(path) => Box::new(File::open(path)?),
            None => Box::new(io::stdin()),
        };
        io::read_to_string(DecodeReaderBytes::new(source.take(limits::BODY_BYTES as u64 / 4)))
    };
    let name = file.map_or("standard input".into(), |path| path.display().to_string());
    read().map_err(|cause| match cause.kind() {
        io::ErrorKind::InvalidData => {
            Error::invalid(format!("{name} is not UTF-8 text."), "Save it as UTF-8.")
        }
        _ => Error::io(format!("read {name}"), &cause),
    })
}

impl Context {
    pub(super) async fn capabilities(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Connectors(page) => {
                let answer = self.client.get(page.apply(route(&["connectors"]))).await?;
                return self.print_connectors(&answer);
            }
            Command::Connector(command) => return self.connector(command).await,
            Command::Grant(GrantArguments { kind, name, agent, team, everyone, tools, ask }) => {
                let new = json!({
                    "kind": kind, "name": name, "agentId": agent, "teamId": team, "everyone": everyone,
                    "tools": tools, "ask": ask,
                });
                let answer = self.client.post(route(&["grants"]), new).await?;
                self.print_grants(&answer, vec![answer.field("grant")?]);
            }
            Command::Grants(page) => {
                let answer = self.client.get(page.apply(route(&["grants"]))).await?;
                self.print_grants(&answer, answer.field("grants")?);
            }
            Command::Revoke { id } => {
                let answer = self.client.call(Method::DELETE, route(&["grants", &id]), Value::Null).await?;
                self.output.data(&answer.0, || "The grant is revoked.".into());
            }
            Command::Capabilities(page) => {
                let answer = self.client.get(page.apply(route(&["capabilities"]))).await?;
                let row = |Holdings { agent_name, runtime, grants, .. }| {
                    let names = |kind| {
                        let of_kind = grants.iter().filter(|grant| grant.kind == kind);
                        Vec::from_iter(of_kind.map(|grant| grant.name.as_str())).join(", ")
                    };
                    [agent_name, runtime, names(CapabilityKind::Connector), names(CapabilityKind::Skill)]
                };
                let rows = answer.field::<Vec<Holdings>>("agents")?.into_iter().map(row).collect();
                self.output.table(
                    &answer.0,
                    ["AGENT", "RUNTIME", "CONNECTORS", "SKILLS"],
                    rows,
                    "No agents.",
                );
            }
        }
        Ok(())
    }

    async fn connector(&mut self, command: ConnectorCommand) -> Result<()> {
        let (name, change) = match command {
            ConnectorCommand::Add { block, replace, .. } => {
                let added =
                    self.client.post(route(&["connectors"]), json!({"block": block, "replace": replace}));
                let AddedConnectors { connectors, ignored } = added.await?.whole()?;
                if !ignored.is_empty() {
                    note(&format!(
                        "These settings mean nothing to Tugline, and are left out: {}",
                        ignored.join(", ")
                    ));
                }
                let mut started = Vec::new();
                for connector in connectors {
                    started.push(self.started_connector(&connector.name).await?.0["connector"].take());
                }
                return self.print_connectors(&Answer(json!({"connectors": started, "ignored": ignored})));
            }
            ConnectorCommand::Show { name } => {
                let answer = self.client.get(route(&["connectors", &name])).await?;
                return self.print_connector(&answer);
            }
            ConnectorCommand::Remove { name } => {
                let answer =
                    self.client.call(Method::DELETE, route(&["connectors", &name]), Value::Null).await?;
                self.output
                    .data(&answer.0, || "The connector is removed, with its secrets and grants.".into());
                return Ok(());
            }
            ConnectorCommand::Secret { name, key, value } => {
                (name, ConnectorChange { secrets: Some([(key, value)].into()), ..ConnectorChange::default() })
            }
            ConnectorCommand::Edit { name, enabled, sandbox, allow_write, timeout } => {
                let whole =
                    |paths: Vec<PathBuf>| paths.iter().map(|path| absolute(path)).collect::<Result<_>>();
                let write_paths = allow_write.map(whole).transpose()?;
                (
                    name,
                    ConnectorChange {
                        enabled,
                        secrets: None,
                        sandbox,
                        write_paths,
                        timeout_seconds: timeout,
                    },
                )
            }
            ConnectorCommand::Restart { name } => (name, ConnectorChange::default()),
        };
        self.client.call(Method::PATCH, route(&["connectors", &name]), json!(change)).await?;
        let answer = self.started_connector(&name).await?;
        self.print_connector(&answer)
    }

    async fn started_connector(&mut self, name: &str) -> Result<Answer> {
        let answer = self.client.get(route(&["connectors", name]).with("wait", Some(true))).await?;
        let state = answer.field::<Connector>("connector")?.state;
        self.failed |= ![ConnectorState::Ready, ConnectorState::Off].contains(&state);
        Ok(answer)
    }

    fn print_connectors(&self, answer: &Answer) -> Result<()> {
        let connectors: Vec<Connector> = answer.field("connectors")?;
        let row = |connector: &Connector| {
            let Connector { name, state, tools, target, .. } = connector;
            [name.clone(), state.to_string(), tools.len().to_string(), headline(target, ABOUT_CHARS)]
        };
        let (rows, if_empty) =
            (connectors.iter().map(row).collect(), "No connectors. Add one with `tugline connector add`.");
        self.output.table(&answer.0, ["CONNECTOR", "STATE", "TOOLS", "COMMAND OR URL"], rows, if_empty);
        for Connector { name, problem, .. } in &connectors {
            problem.iter().for_each(|problem| note(&format!("{name}: {problem}")));
        }
        Ok(())
    }

    fn print_connector(&self, answer: &Answer) -> Result<()> {
        let connector: Connector = answer.field("connector")?;
        let listed = |items: &[String], between| Some(items.join(between)).filter(|text| !text.is_empty());
        let tools = Vec::from_iter(connector.tools.iter().map(|tool| {
            format!("{} as {}{}", tool.name, tool.call_name, if tool.read_only { " (read-only)" } else { "" })
        }));
        self.output.data(&answer.0, || {
            facts(&[
                ("Name", Some(connector.name)),
                ("State", Some(connector.state.to_string())),
                ("Problem", connector.problem.map(|problem| problem.to_string())),
                ("Target", Some(connector.target)),
                ("Secrets", listed(&connector.secret_names, ", ")),
                ("Sandbox", connector.sandbox.map(|is_on| if is_on { "on" } else { "off" }.to_owned())),
                ("Writes", listed(&connector.write_paths, "\n")),
                ("Timeout", Some(format!("{} s", connector.timeout_seconds))),
                ("Tools", listed(&tools, "\n")),
            ])
        });
        Ok(())
    }

    fn print_grants(&self, answer: &Answer, grants: Vec<Grant>) {
        let row = |grant: Grant| {
            let holder = match (grant.holder_name, grant.team_id) {
                (Some(name), Some(_)) => format!("the team {name}"),
                (name, _) => name.unwrap_or("everyone".into()),
            };
            let asks = match grant.ask {
                Asking::Always => "every call asks",
                Asking::Writes => "writes ask",
                Asking::Never => "no call asks",
            };
            let tools = grant.tools.map_or("all tools".into(), |tools| tools.join(", "));
            let terms = (grant.kind == CapabilityKind::Connector).then(|| format!("{tools}; {asks}"));
            [grant.id, grant.kind.to_string(), grant.name, holder, terms.unwrap_or_default()]
        };
        let rows = grants.into_iter().map(row).collect();
        self.output.table(&answer.0, ["GRANT", "KIND", "NAME", "FOR", "TERMS"], rows, "No grants.");
    }
}
