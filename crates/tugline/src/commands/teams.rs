//! Teams, agents and repositories.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{Agent, Error, RepoSettings, Result, Team};
use tugline_workspace::real_path;

use super::{Context, absolute};
use crate::{cli::PageArguments, client::route, output::facts};

#[derive(Args)]
pub struct ListArguments {
    /// List the archived ones instead
    #[arg(long)]
    archived: bool,
    #[command(flatten)]
    page: PageArguments,
}

#[derive(Subcommand)]
pub enum TeamCommand {
    /// Show a team and its members
    Show { team: String },
    /// Print a team as one TOML file with no secrets, for `tugline apply`
    Export { team: String },
    /// Create a team
    Add {
        name: String,
        #[command(flatten)]
        fields: TeamFields,
    },
    /// Change or archive a team
    Edit {
        team: String,
        #[command(flatten)]
        fields: TeamFields,
        #[command(flatten)]
        edit: EditFields,
    },
}

#[derive(Args)]
pub struct TeamFields {
    /// An empty one means none
    #[arg(long, value_name = "DIR")]
    repo: Option<String>,
    /// The command that its missions must pass. An empty one means none
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// Given to every member on every run
    #[arg(long, value_name = "TEXT")]
    rules: Option<String>,
    /// Have each delegation wait for your approval
    #[arg(long)]
    approve_delegations: Option<bool>,
}

#[derive(Subcommand)]
pub enum AgentCommand {
    /// Create an agent
    Add {
        name: String,
        #[command(flatten)]
        fields: AgentFields,
    },
    /// Change or archive an agent
    Edit {
        agent: String,
        #[command(flatten)]
        fields: AgentFields,
        #[command(flatten)]
        edit: EditFields,
    },
}

#[derive(Args)]
pub struct AgentFields {
    /// The team that it belongs to
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Its part in the team
    #[arg(long, value_parser = ["leader", "specialist", "critic"])]
    role: Option<String>,
    /// As provider/model [default: that of whoever delegates to it, or the server's]
    #[arg(long)]
    model: Option<String>,
    /// What executes it, such as claude-code, codex or hermes [default: native]
    #[arg(long, value_name = "ID")]
    runtime: Option<String>,
    /// Where its work moves at a usage limit. Repeat it for a chain, or give an empty one for none
    #[arg(long = "fallback", value_name = "RUNTIME[:MODEL]")]
    fallbacks: Option<Vec<String>>,
    /// Given to it on every run
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,
    /// Whether its commands may use the network [default: true]
    #[arg(long)]
    network: Option<bool>,
}

#[derive(Args)]
pub struct EditFields {
    /// A new name
    #[arg(long)]
    name: Option<String>,
    /// true archives it, and false brings it back
    #[arg(long)]
    archived: Option<bool>,
}

#[derive(Args)]
pub struct RepoArguments {
    /// The repository
    #[arg(default_value = ".", value_name = "DIR")]
    repo: PathBuf,
    /// Run once in each fresh worktree, such as "npm ci". An empty one means none
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Files to copy into each worktree and never commit, such as .env. With none named, clears the list
    #[arg(long, value_name = "FILE", num_args = 0..)]
    copy: Option<Vec<String>>,
    /// Run its verify commands one at a time, for tests that need fixed ports
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    serial_verify: Option<bool>,
    /// Let its commands also read these files or folders
    #[arg(long, value_name = "PATH", num_args = 1..)]
    allow_read: Vec<PathBuf>,
    /// Let its commands also write these, or connect to these sockets
    #[arg(long, value_name = "PATH", num_args = 1..)]
    allow_write: Vec<PathBuf>,
    /// Take back what was allowed
    #[arg(long, value_name = "PATH", num_args = 1..)]
    revoke: Vec<PathBuf>,
}

impl RepoArguments {
    fn applied_to(self, mut settings: RepoSettings) -> Result<RepoSettings> {
        settings.setup_command = self.setup.or(settings.setup_command);
        settings.copy_files = self.copy.unwrap_or(settings.copy_files);
        settings.serial_verify = self.serial_verify.unwrap_or(settings.serial_verify);
        for path in &self.revoke {
            let (given, resolved) = (PathBuf::from(absolute(path)?), real_path(path));
            let lists = [&mut settings.read_paths, &mut settings.write_paths];
            let is_named = |granted: &mut String| [&given, &resolved].contains(&&PathBuf::from(&granted));
            if lists.map(|paths| paths.extract_if(.., is_named).count()) == [0, 0] {
                let message = format!("{} was not allowed.", given.display());
                return Err(Error::invalid(message, "`tugline repo` lists the paths that are."));
            }
        }
        for (paths, more) in
            [(&mut settings.read_paths, self.allow_read), (&mut settings.write_paths, self.allow_write)]
        {
            paths.extend(more.iter().map(|path| absolute(path)).collect::<Result<Vec<_>>>()?);
        }
        Ok(settings)
    }
}

impl Context {
    pub(super) async fn list_teams(&mut self, arguments: ListArguments) -> Result<()> {
        let answer = self
            .client
            .get(arguments.page.apply(route(&["teams"]).with("archived", Some(arguments.archived))))
            .await?;
        let row = |team: Team| {
            [
                team.id.short().to_owned(),
                team.name,
                team.repo_path.unwrap_or_default(),
                team.verify_command.unwrap_or_default(),
            ]
        };
        let rows = answer.field::<Vec<Team>>("teams")?.into_iter().map(row).collect();
        self.output.table(
            &answer.0,
            ["TEAM", "NAME", "REPOSITORY", "VERIFY"],
            rows,
            "No teams. Add one with `tugline team add NAME`.",
        );
        Ok(())
    }

    pub(super) async fn list_agents(&mut self, arguments: ListArguments) -> Result<()> {
        let teams: Vec<Team> =
            self.client.get(route(&["teams"]).with("limit", Some(5000))).await?.field("teams")?;
        let answer = self
            .client
            .get(arguments.page.apply(route(&["agents"]).with("archived", Some(arguments.archived))))
            .await?;
        let row = |agent: Agent| {
            let team = teams.iter().find(|team| Some(&team.id) == agent.team_id.as_ref());
            [
                agent.id.short().to_owned(),
                agent.name,
                team.map(|team| team.name.clone()).unwrap_or_default(),
                if agent.observed { "observed".to_owned() } else { agent.role.to_string() },
                agent.runtime,
                agent.model.unwrap_or_default(),
            ]
        };
        let rows = answer.field::<Vec<Agent>>("agents")?.into_iter().map(row).collect();
        let header = ["AGENT", "NAME", "TEAM", "ROLE", "RUNTIME", "MODEL"];
        self.output.table(&answer.0, header, rows, "No agents. Add one with `tugline agent add NAME`.");
        Ok(())
    }

    pub(super) async fn team(&mut self, command: TeamCommand) -> Result<()> {
        let (reference, fields, edit) = match command {
            TeamCommand::Show { team } => return self.show_team(&team).await,
            TeamCommand::Export { team } => {
                let answer = self.client.get(route(&["teams", &team, "file"])).await?;
                return answer.field::<String>("text").map(|text| self.output.exact(&answer.0, &text));
            }
            TeamCommand::Add { name, fields } => (name, fields, None),
            TeamCommand::Edit { team, fields, edit } => (team, fields, Some(edit)),
        };
        let repo_path =
            fields.repo.map(|path| if path.is_empty() { Ok(path) } else { absolute(Path::new(&path)) });
        let body = json!({"repoPath": repo_path.transpose()?, "verifyCommand": fields.verify, "rules": fields.rules, "approvesDelegations": fields.approve_delegations});
        let saved = self.save("teams", body, &reference, edit).await?;
        self.show_team(saved["team"]["id"].as_str().unwrap_or_default()).await
    }

    async fn show_team(&mut self, team: &str) -> Result<()> {
        let answer = self.client.get(route(&["teams", team])).await?;
        let (team, agents): (Team, Vec<Agent>) = (answer.field("team")?, answer.field("agents")?);
        let members: Vec<_> = agents.iter().map(|agent| format!("{} ({})", agent.name, agent.role)).collect();
        self.output.data(&answer.0, || {
            facts(&[
                ("Team", Some(team.name + if team.archived { " (archived)" } else { "" })),
                ("Repo", team.repo_path),
                ("Verify", team.verify_command),
                ("Rules", Some(team.rules).filter(|rules| !rules.is_empty())),
                (
                    "Members",
                    Some(if members.is_empty() { "none yet".to_owned() } else { members.join("\n") }),
                ),
            ])
        });
        Ok(())
    }

    pub(super) async fn agent(&mut self, command: AgentCommand) -> Result<()> {
        let (reference, fields, edit) = match command {
            AgentCommand::Add { name, fields } => (name, fields, None),
            AgentCommand::Edit { agent, fields, edit } => (agent, fields, Some(edit)),
        };
        let AgentFields { team, role, model, runtime, fallbacks, instructions, network } = fields;
        let fallbacks = fallbacks
            .map(|all| Vec::from_iter(all.iter().filter_map(|text| super::runtimes::fallback(text))));
        let body = json!({"teamId": team, "role": role, "model": model, "runtime": runtime, "fallbacks": fallbacks, "instructions": instructions, "network": network});
        let saved = self.save("agents", body, &reference, edit).await?;
        self.output
            .data(&saved, || format!("Saved {}.", saved["agent"]["name"].as_str().unwrap_or_default()));
        Ok(())
    }

    /// Creates something called `reference`, or with `edit` changes the one that it names.
    async fn save(
        &mut self,
        collection: &str,
        mut body: Value,
        reference: &str,
        edit: Option<EditFields>,
    ) -> Result<Value> {
        let Some(EditFields { name, archived }) = edit else {
            body["name"] = reference.into();
            return Ok(self.client.post(route(&[collection]), body).await?.0);
        };
        body["name"] = name.into();
        body["archived"] = archived.into();
        Ok(self.client.call(Method::PATCH, route(&[collection, reference]), body).await?.0)
    }

    pub(super) async fn repo(&mut self, arguments: RepoArguments) -> Result<()> {
        let mut answer = self
            .client
            .get(route(&["repository"]).with("repoPath", Some(absolute(&arguments.repo)?)))
            .await?;
        let old: RepoSettings = answer.field("repository")?;
        let new = arguments.applied_to(old.clone())?;
        if new != old {
            answer = self.client.call(Method::PUT, route(&["repository"]), json!(new)).await?;
        }
        let settings: RepoSettings = answer.field("repository")?;
        let or_none = |text: String| Some(if text.is_empty() { "none".to_owned() } else { text });
        self.output.data(&answer.0, || {
            facts(&[
                ("Repo", Some(settings.repo_path)),
                ("Set-up", or_none(settings.setup_command.unwrap_or_default())),
                ("Copy", or_none(settings.copy_files.join("\n"))),
                ("Verify", Some(if settings.serial_verify { "one at a time" } else { "in parallel" }.into())),
                ("Read", or_none(settings.read_paths.join("\n"))),
                ("Write", or_none(settings.write_paths.join("\n"))),
            ])
        });
        Ok(())
    }
}
