//! The commands and their arguments.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use tugline_core::Usd;

use crate::{
    client::Route,
    commands::{
        critic, demo, eval, events, governance, import, insight, money, openclaw, pipelines, providers,
        retention, runtimes, tasks, teams,
    },
};

#[derive(Parser)]
#[command(name = "tugline", version, about)]
#[command(after_help = "To look around, run `tugline demo`. To set up a team, run `tugline` alone.")]
pub struct Cli {
    /// Print data as JSON
    #[arg(long, global = true)]
    pub json: bool,

    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Take a goal to a verified branch. Ctrl-C stops it
    Run(RunArguments),
    /// Show a task's changes as a patch
    Diff { task: String },
    #[command(flatten)]
    Landing(crate::commands::landing::Command),
    /// Watch a task until it ends or needs you. Ctrl-C leaves it running
    Follow { task: String },
    /// Send a message to a working agent, or answer its question
    #[command(visible_alias = "answer")]
    Steer {
        /// A task or a run
        target: String,
        message: String,
    },
    /// Stop a task or a run, with all that it delegated. Its files are kept
    Stop { target: String },
    /// Park a task or a run before its next model call
    Pause { target: String },
    /// Let a paused task or run go on
    Resume { target: String },
    /// Move a task that is under way to another agent, runtime or model, with its files and a handoff
    Reassign {
        task: String,
        agent: Option<String>,
        #[command(flatten)]
        start: StartArguments,
    },
    /// Try a task again, from the files that it has
    Retry {
        task: String,
        /// Another agent than the last
        #[arg(long)]
        agent: Option<String>,
        #[command(flatten)]
        start: StartArguments,
    },
    /// Show the calls that wait for your approval
    Approvals(PageArguments),
    /// Let a held call run, or approve a pipeline's stage
    Approve {
        /// An approval, or its task
        target: String,
        /// Also save the rule that `tugline approvals` shows for it
        #[arg(long)]
        always: bool,
    },
    /// Refuse a held call, or reject a pipeline's stage
    Deny {
        /// An approval, or its task
        target: String,
        /// What the agent is told
        reason: Option<String>,
    },
    /// The emergency stop: end every model call and command now, and start nothing
    Halt {
        /// Let work go on from where it was
        #[arg(long)]
        release: bool,
    },
    /// Talk to a team or an agent. Without a message, show the chat
    Chat(ChatArguments),
    /// List tasks
    Tasks(tasks::ListArguments),
    /// Show, add or change a task
    #[command(subcommand)]
    Task(tasks::Command),
    /// List pipelines
    Pipelines(PageArguments),
    /// Launch, check or store a pipeline, and see its stages
    #[command(subcommand)]
    Pipeline(pipelines::Command),
    /// List or search shared memory
    Memories(crate::commands::memory::ListArguments),
    /// Save, read, edit or delete a fact or a procedure
    #[command(subcommand)]
    Memory(crate::commands::memory::Command),
    /// List skills
    Skills(PageArguments),
    /// Install, read, update or remove a skill
    #[command(subcommand)]
    Skill(crate::commands::skills::Command),
    /// List routines
    Routines(PageArguments),
    /// Start work on a schedule or a webhook, and see how it went
    #[command(subcommand)]
    Routine(crate::commands::routines::Command),
    /// List runs
    Runs(tasks::RunsArguments),
    /// List, search or follow the log
    #[command(visible_alias = "search")]
    Events(events::Arguments),
    /// List, follow or export the tool calls of every runtime, or add a note
    Ledger(crate::commands::ledger::Arguments),
    /// Show what finished, failed, waits and was spent since you last looked
    Digest {
        /// So many hours back instead. This does not count as a look
        #[arg(long)]
        hours: Option<u32>,
    },
    /// List the open alerts, or their history
    Alerts(crate::commands::alerts::ListArguments),
    /// Acknowledge an alert, or change the rules and webhooks
    #[command(subcommand)]
    Alert(crate::commands::alerts::Command),
    #[command(flatten)]
    People(crate::commands::people::Command),
    /// Send commands to another machine's server from now on
    Login {
        /// An invitation or a sign-in link. With the server's address alone, your token is asked for
        link: String,
    },
    /// Send commands to this machine's home again
    Logout,
    /// List plugins
    Plugins,
    /// Add, show, stop or remove a plugin
    #[command(subcommand)]
    Plugin(crate::commands::plugins::Command),
    /// Show the whole installation at a glance
    Fleet,
    /// List the servers that share the database
    Nodes,
    /// Change a node
    #[command(subcommand)]
    Node(crate::commands::nodes::Command),
    /// List agents as working, waiting, stalled, zombie or idle
    Health(PageArguments),
    /// List errors with their repeats grouped, and what to do about them
    Errors {
        /// Such as RateLimited
        #[arg(long)]
        class: Option<String>,
        #[command(flatten)]
        page: PageArguments,
    },
    /// List traces. `events --trace` shows one
    Traces {
        /// Only those that have an error
        #[arg(long)]
        with_errors: bool,
        #[command(flatten)]
        page: PageArguments,
    },
    /// Show spend, or print it as CSV
    Spend(insight::SpendArguments),
    /// Read or check the audit log
    #[command(subcommand)]
    Audit(events::AuditCommand),
    /// Import Claude Code or Codex sessions, a ClawTrace ledger, or a Tugline export or archive
    Import {
        /// A folder or a file. Without it, both programs' usual folders
        path: Option<PathBuf>,
    },
    /// Follow your own Claude Code and Codex sessions as they happen, or show whether that is on
    Watch { switch: Option<import::Switch> },
    /// List the folders that imported and watched sessions worked in
    Projects(PageArguments),
    /// Move old events to files, and bring them back
    #[command(subcommand)]
    Archive(retention::ArchiveCommand),
    /// Drop the bulk of old events, such as tools' output, for good
    Compact(retention::OldArguments),
    #[command(flatten)]
    Data(crate::commands::data::Command),
    /// List teams
    Teams(teams::ListArguments),
    /// Show, add or change a team
    #[command(subcommand)]
    Team(teams::TeamCommand),
    /// Create a team from a TOML file, or make it match. It shows the difference first
    Apply(crate::commands::team_files::Arguments),
    /// List agents
    Agents(teams::ListArguments),
    /// Add or change an agent
    #[command(subcommand)]
    Agent(teams::AgentCommand),
    /// Govern the sessions of your own claude-code, codex or openclaw, or join your editor's agent to a team
    Attach(crate::commands::hooks::AttachArguments),
    /// List the attached programs, or the agents that are attached to a team
    Attached { team: Option<String> },
    /// Undo `attach`
    Detach(crate::commands::hooks::Target),
    /// Serve a team's tools over stdio, as the agent whose token is in TUGLINE_MCP_TOKEN
    Mcp,
    #[command(flatten)]
    Capabilities(crate::commands::capabilities::Command),
    /// List budgets
    Budgets(PageArguments),
    /// Set or remove a budget
    #[command(subcommand)]
    Budget(money::BudgetCommand),
    /// Show or set which changes are reviewed, and on which runtime and model
    Critic(critic::Arguments),
    /// List the gate's rules
    Rules,
    /// Add, try or remove a rule, or choose the preset
    #[command(subcommand)]
    Rule(governance::RuleCommand),
    /// Show or change the caps and breakers
    Caps {
        #[arg(value_name = "NAME=VALUE", value_parser = governance::assignment)]
        changes: Vec<(String, serde_json::Value)>,
    },
    /// List the prices that you have set
    Prices,
    /// Set or remove a model's price
    #[command(subcommand)]
    Price(money::PriceCommand),
    /// List model providers
    Providers,
    /// Store a provider's key or address
    #[command(subcommand)]
    Provider(providers::Command),
    /// List a provider's models
    Models { provider: String },
    /// List runtimes: whether each is installed and signed in
    Runtimes,
    /// Show a runtime, sign in to it, or name its program
    #[command(subcommand)]
    Runtime(runtimes::Command),
    /// Show the OpenClaw Gateway, connect to one, or adopt its agents
    Openclaw {
        #[command(subcommand)]
        command: Option<openclaw::Command>,
    },
    /// Show or set how a repository's worktrees are readied
    Repo(teams::RepoArguments),
    /// Check the database, disk, vault, git, sandbox, providers, runtimes, exporter and stored data
    Doctor,
    /// Test Tugline itself on throwaway boards, with a scripted model and no key
    Eval(eval::Arguments),
    /// Run the server
    Serve(ServeArguments),
    /// Keep the server running after you log out, under systemd or launchd
    #[command(subcommand)]
    Service(crate::commands::service::Command),
    /// Open the web app in your browser, signed in. This is what `tugline` alone does
    Open(ServeArguments),
    /// Watch a simulated team at work, on a throwaway home and with no key
    Demo(demo::Arguments),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages to a folder
    Manual {
        folder: PathBuf,
        /// Write the references of commands, routes and settings in Markdown instead
        #[arg(long)]
        markdown: bool,
    },
    /// Print the API's OpenAPI schema
    Openapi,
    /// Describe every setting
    Settings,
}

#[derive(Args)]
pub struct RunArguments {
    /// What you want done, in your own words
    pub goal: String,
    /// The repository [default: the team's, or else this folder's]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// Work in a scratch folder
    #[arg(long, conflicts_with_all = ["repo", "include_dirty"])]
    pub no_repo: bool,
    /// Give the goal to this team's leader, not to one agent alone
    #[arg(long, value_name = "NAME", conflicts_with = "runtime")]
    pub team: Option<String>,
    /// The command that must pass [default: the team's, or one suggested by the repository's files]
    #[arg(long, value_name = "CMD")]
    pub verify: Option<String>,
    /// Run no verify command. The result is marked unverified
    #[arg(long, conflicts_with = "verify")]
    pub no_verify: bool,
    /// The goal is a question or a review, so no file need change
    #[arg(long)]
    pub no_changes: bool,
    /// Have the critic review the change, however small
    #[arg(long)]
    pub review: bool,
    /// A hard cap on what the whole mission may cost
    #[arg(long, value_name = "USD", value_parser = money::positive_dollars)]
    pub budget: Option<Usd>,
    /// Have each delegation wait for your approval
    #[arg(long)]
    pub approve_delegations: bool,
    /// Start from your uncommitted changes too
    #[arg(long)]
    pub include_dirty: bool,
    #[command(flatten)]
    pub start: StartArguments,
}

#[derive(Args)]
pub struct StartArguments {
    /// What executes the agent, such as claude-code, codex or hermes [default: the agent's own]
    #[arg(long, value_name = "ID")]
    pub runtime: Option<String>,
    /// As provider/model, such as anthropic/claude-sonnet-4-5 or ollama/qwen3
    #[arg(long)]
    pub model: Option<String>,
    /// Return at once, and leave it running
    #[arg(long)]
    pub detach: bool,
}

#[derive(Args)]
pub struct ChatArguments {
    /// `@Name` picks who answers, and `/reset` starts afresh
    pub message: Option<String>,
    /// Talk in this team's chat
    #[arg(long, value_name = "NAME", required_unless_present = "agent", conflicts_with = "agent")]
    pub team: Option<String>,
    /// Talk to this agent alone
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Send an image or another file with the message. Repeat it for up to 10
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<std::path::PathBuf>,
    #[command(flatten)]
    pub page: PageArguments,
}

#[derive(Args, Default)]
pub struct ServeArguments {
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long)]
    pub host: Option<String>,
    /// The port to listen on. 0 picks a free one [default: 19790]
    #[arg(long)]
    pub port: Option<u16>,
    #[arg(long, hide = true)]
    pub background: bool,
}

#[derive(Args)]
pub struct PageArguments {
    /// The most rows to list
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=5000))]
    pub limit: u32,
    /// Go on from where an earlier list ended
    #[arg(long)]
    pub cursor: Option<String>,
}

impl PageArguments {
    pub fn apply(&self, route: Route) -> Route {
        route.with("limit", Some(self.limit)).with("cursor", self.cursor.as_ref())
    }
}
