//! What each command does. Nearly all are clients of the API.

pub mod alerts;
mod attach;
mod browser;
pub mod capabilities;
mod chat;
pub mod critic;
pub mod data;
pub mod demo;
mod doctor;
pub mod eval;
pub mod events;
pub mod governance;
pub mod hooks;
pub mod import;
pub mod insight;
pub mod landing;
pub mod ledger;
mod manual;
mod mcp;
pub mod memory;
pub mod money;
pub mod nodes;
pub mod openclaw;
pub mod people;
pub mod pipelines;
pub mod plugins;
pub mod providers;
mod report;
pub mod retention;
pub mod routines;
pub mod runtimes;
pub mod service;
pub mod skills;
pub mod tasks;
pub mod team_files;
pub mod teams;
mod work;

use std::{
    path::{self, Path},
    process::ExitCode,
};

use tugline_core::{ApprovalDecision, Error, OnPath, Result};

use crate::{
    cli::{Command, ServeArguments},
    client::{Client, Need, route},
    home::Home,
    output::Output,
    serve::serve,
    settings,
};

/// What every command works with.
pub struct Context {
    client: Client,
    output: Output,
    /// Set by a command that has printed its data, but did not get what the user wanted.
    failed: bool,
}

pub async fn dispatch(command: Option<Command>, output: Output) -> Result<ExitCode> {
    let command = match command.unwrap_or(Command::Open(ServeArguments::default())) {
        Command::Serve(arguments) => {
            return serve(&Home::open()?, arguments, output, async |_| Ok(()))
                .await
                .map(|()| ExitCode::SUCCESS);
        }
        Command::Open(arguments) => {
            return browser::open(Home::open()?, arguments, output).await.map(|()| ExitCode::SUCCESS);
        }
        Command::Demo(arguments) => return demo::run(arguments, output).await.map(|()| ExitCode::SUCCESS),
        Command::Attach(arguments) if arguments.target.name.is_none() => {
            return hooks::attach(arguments, output).await.map(|()| ExitCode::SUCCESS);
        }
        Command::Detach(target) if target.name.is_none() => {
            return hooks::detach(target, output).await.map(|()| ExitCode::SUCCESS);
        }
        Command::Apply(arguments) => {
            return team_files::apply(arguments, output).await.map(|()| ExitCode::SUCCESS);
        }
        Command::Login { link } => return people::login(&link, output).await.map(|()| ExitCode::SUCCESS),
        Command::Logout => return people::logout(output).await.map(|()| ExitCode::SUCCESS),
        Command::Service(command) => return service::run(command, output).await,
        Command::Completions { shell } => {
            manual::print_completions(shell);
            return Ok(ExitCode::SUCCESS);
        }
        Command::Manual { folder, markdown } => {
            return manual::write_pages(&folder, markdown).map(|()| ExitCode::SUCCESS);
        }
        Command::Data(command) => return data::run(command, output).await.map(|()| ExitCode::SUCCESS),
        Command::Doctor => return doctor::run(output).await,
        Command::Mcp => return mcp::relay().await.map(|()| ExitCode::SUCCESS),
        Command::Openapi => {
            Output { json: false }
                .data(&serde_json::Value::Null, || format!("{:#}", tugline_server::schema()));
            return Ok(ExitCode::SUCCESS);
        }
        Command::Settings => {
            Output { json: false }.data(&serde_json::Value::Null, settings::reference);
            return Ok(ExitCode::SUCCESS);
        }
        // The user may take a while to find their key, and must not hold the home's lock meanwhile.
        Command::Provider(command) => Command::Provider(command.with_key_read()?),
        Command::Alert(command) => Command::Alert(command.with_url_read()?),
        Command::Openclaw { command } => {
            Command::Openclaw { command: command.map(openclaw::Command::with_token_read).transpose()? }
        }
        Command::Capabilities(command) => Command::Capabilities(command.with_input_read()?),
        command => command,
    };
    let client = Client::reach(Home::open()?, need(&command)).await?;
    let mut context = Context { client, output, failed: false };
    let outcome = context.perform(command).await;
    outcome.and(context.client.close().await)?;
    Ok(if context.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn need(command: &Command) -> Need {
    match command {
        Command::Run(_)
        | Command::Follow { .. }
        | Command::Retry { .. }
        | Command::Reassign { .. }
        | Command::Pipeline(pipelines::Command::Run(_) | pipelines::Command::Rerun { .. })
        | Command::Routine(routines::Command::Run { .. })
        // A login takes a while, and must not hold the home's lock meanwhile.
        | Command::Runtime(runtimes::Command::Login { .. })
        // The change names the server's address.
        | Command::Openclaw { command: Some(openclaw::Command::Tools { .. }) }
        | Command::Task(tasks::Command::Start { .. }) => Need::Agents,
        Command::Landing(command) => command.need(),
        Command::Capabilities(command) => command.need(),
        Command::Chat(chat) if chat.message.is_some() || !chat.attach.is_empty() => Need::Agents,
        Command::Ledger(ledger) if ledger.follow => Need::Agents,
        Command::Events(events) if events.follow => Need::Agents,
        Command::Steer { .. } | Command::Stop { .. } | Command::Resume { .. } | Command::Budget(_) => {
            Need::Change
        }
        Command::Task(
            tasks::Command::Move { .. } | tasks::Command::Override { .. } | tasks::Command::Depend { .. },
        ) => Need::Change,
        Command::Agent(teams::AgentCommand::Edit { .. }) => Need::Change,
        Command::Approve { .. } | Command::Deny { .. } | Command::Halt { release: true } => Need::Change,
        _ => Need::Records,
    }
}

impl Context {
    async fn perform(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Run(arguments) => self.run(arguments).await,
            Command::Diff { task } => self.diff(&task).await,
            Command::Landing(command) => self.landing(command).await,
            Command::Capabilities(command) => self.capabilities(command).await,
            Command::Follow { task } => self.follow(&task).await,
            Command::Steer { target, message } => self.control(&target, "steer", Some(message)).await,
            Command::Stop { target } => self.control(&target, "stop", None).await,
            Command::Pause { target } => self.control(&target, "pause", None).await,
            Command::Resume { target } => self.control(&target, "resume", None).await,
            Command::Retry { task, agent, start } => self.start(&task, "run", agent, start).await,
            Command::Reassign { task, agent, start } => self.start(&task, "reassign", agent, start).await,
            Command::Chat(arguments) => self.chat(arguments).await,
            Command::Tasks(arguments) => self.list_tasks(arguments).await,
            Command::Task(command) => self.task(command).await,
            Command::Pipelines(page) => self.list_pipelines(page).await,
            Command::Pipeline(command) => self.pipeline(command).await,
            Command::Memories(arguments) => self.list_memories(arguments).await,
            Command::Memory(command) => self.memory(command).await,
            Command::Skills(page) => self.list_skills(page).await,
            Command::Skill(command) => self.skill(command).await,
            Command::Routines(page) => self.list_routines(page).await,
            Command::Routine(command) => self.routine(command).await,
            Command::Runs(arguments) => self.list_runs(arguments).await,
            Command::Events(arguments) => self.events(arguments).await,
            Command::Ledger(arguments) => self.ledger(arguments).await,
            Command::Alerts(arguments) => self.list_alerts(arguments).await,
            Command::Alert(command) => self.alert(command).await,
            Command::People(command) => self.people(command).await,
            Command::Plugins => self.list_plugins().await,
            Command::Plugin(command) => self.plugin(command).await,
            Command::Fleet => self.fleet().await,
            Command::Nodes => self.list_nodes().await,
            Command::Node(command) => self.node(command).await,
            Command::Health(page) => self.health(page).await,
            Command::Errors { class, page } => self.errors(class, page).await,
            Command::Traces { with_errors, page } => self.traces(with_errors, page).await,
            Command::Spend(arguments) => self.spend(arguments).await,
            Command::Digest { hours } => self.digest(hours).await,
            Command::Audit(command) => self.audit(command).await,
            Command::Import { path } => self.import(path).await,
            Command::Watch { switch } => self.watch_sessions(switch).await,
            Command::Projects(page) => self.projects(page).await,
            Command::Archive(command) => self.archive(command).await,
            Command::Compact(old) => self.compact(old).await,
            Command::Approvals(page) => self.list_approvals(page).await,
            Command::Approve { target, always: false } => {
                self.resolve(&target, ApprovalDecision::AllowOnce, None).await
            }
            Command::Approve { target, always: true } => {
                self.resolve(&target, ApprovalDecision::AllowAlways, None).await
            }
            Command::Deny { target, reason } => self.resolve(&target, ApprovalDecision::Deny, reason).await,
            Command::Halt { release } => self.halt(release).await,
            Command::Critic(arguments) => self.critic(arguments).await,
            Command::Rules => self.rule(None).await,
            Command::Rule(command) => self.rule(Some(command)).await,
            Command::Caps { changes } => self.caps(changes).await,
            Command::Teams(arguments) => self.list_teams(arguments).await,
            Command::Team(command) => self.team(command).await,
            Command::Agents(arguments) => self.list_agents(arguments).await,
            Command::Agent(command) => self.agent(command).await,
            Command::Attach(hooks::AttachArguments { target, .. }) => {
                self.attach(&target.target, &target.name.unwrap_or_default()).await
            }
            Command::Attached { team: Some(team) } => self.list_attached(&team).await,
            Command::Attached { team: None } => self.list_attached_runtimes().await,
            Command::Detach(target) => self.detach(&target.target, &target.name.unwrap_or_default()).await,
            Command::Budgets(page) => self.list_budgets(page).await,
            Command::Budget(command) => self.budget(command).await,
            Command::Prices => self.list_prices().await,
            Command::Price(command) => self.price(command).await,
            Command::Providers => self.list_providers().await,
            Command::Provider(command) => self.provider(command).await,
            Command::Models { provider } => self.list_models(&provider).await,
            Command::Runtimes => self.list_runtimes().await,
            Command::Runtime(command) => self.runtime(command).await,
            Command::Openclaw { command } => self.openclaw(command).await,
            Command::Repo(arguments) => self.repo(arguments).await,
            Command::Eval(arguments) => self.eval(arguments).await,
            Command::Serve(_)
            | Command::Open(_)
            | Command::Demo(_)
            | Command::Apply(_)
            | Command::Login { .. }
            | Command::Logout
            | Command::Service(_)
            | Command::Completions { .. }
            | Command::Manual { .. }
            | Command::Data(_)
            | Command::Doctor
            | Command::Mcp
            | Command::Openapi
            | Command::Settings => Err(Error::internal("This command needs no client.")),
        }
    }

    /// Filters take whole ids, while people type names and short ids. `collection` is where to look one up.
    async fn whole_id(
        &mut self,
        collection: &str,
        field: &str,
        reference: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(reference) = reference else { return Ok(None) };
        Ok(self.client.get(route(&[collection, reference])).await?.0[field]["id"].as_str().map(str::to_owned))
    }
}

fn read_toml(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::InvalidData => Error::invalid(
            format!("{} is not UTF-8, which TOML must be.", path.display()),
            "Save it as UTF-8.",
        ),
        _ => Error::io(format!("read {}", path.display()), &cause),
    })
}

/// The server has another working folder than this command.
pub fn absolute(path: &Path) -> Result<String> {
    let whole = path::absolute(path).on("find", path)?;
    whole.into_os_string().into_string().map_err(|_| {
        Error::invalid(format!("The path {} is not valid UTF-8.", path.display()), "Rename the folder.")
    })
}
