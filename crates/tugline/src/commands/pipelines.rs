//! Pipelines: their files, launching them, and seeing how far a launch is.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::signal::unix::Signal;
use tugline_core::{Code, Error, Result, Task, TaskStatus, Team, Usd, id_tail, text::headline};
use tugline_engine::{Launch, LaunchedStage, Mission, Pipeline, PipelineDefinition, StageState};

use super::{
    Context, absolute, money, read_toml, report,
    work::{catch_ctrl_c, note_left_out},
};
use crate::{
    cli::PageArguments,
    client::route,
    output::{cost, local_time, note},
};

const REASON_CHARS: usize = 200;

#[derive(Subcommand)]
pub enum Command {
    /// Launch a TOML file or a stored pipeline, and follow it. Ctrl-C stops it
    Run(RunArguments),
    /// Check a file, with its agents and their runtimes, and launch nothing
    Check(FileArguments),
    /// Store a file. It replaces the pipeline of the same name
    Add(FileArguments),
    /// Store a ready-made pipeline for a team
    Preset {
        /// parallel-analysis, plan-build-review or bug-triage
        id: String,
        /// The team whose agents get the stages
        #[arg(long, value_name = "NAME")]
        team: String,
    },
    /// Print a stored pipeline as TOML
    Show { pipeline: String },
    /// Remove a stored pipeline. Its launches stay
    Remove { pipeline: String },
    /// List the missions of one pipeline, or of all
    Launches {
        pipeline: Option<String>,
        #[command(flatten)]
        page: PageArguments,
    },
    /// Show the stages of a launch
    Status { task: String },
    /// Launch again from one stage, keeping the work before it
    Rerun {
        task: String,
        stage: String,
        #[command(flatten)]
        start: StartArguments,
    },
}

#[derive(Args)]
pub struct FileArguments {
    file: PathBuf,
    /// In place of the file's team
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
}

#[derive(Args)]
pub struct RunArguments {
    #[arg(value_name = "FILE|NAME")]
    pipeline: String,
    /// In place of the file's team
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// The repository [default: the team's, or else this folder's]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Work in a scratch folder, if the team has no repository
    #[arg(long, conflicts_with_all = ["repo", "include_dirty"])]
    no_repo: bool,
    /// A hard cap on the whole mission, in place of the pipeline's
    #[arg(long, value_name = "USD", value_parser = money::positive_dollars)]
    budget: Option<Usd>,
    /// Start from your uncommitted changes too
    #[arg(long)]
    include_dirty: bool,
    #[command(flatten)]
    start: StartArguments,
}

#[derive(Args)]
#[group(id = "launch")]
pub struct StartArguments {
    /// The value of a {{NAME}} in the prompts. Repeat it for each
    #[arg(long = "input", value_name = "NAME=TEXT", value_parser = input)]
    inputs: Vec<(String, String)>,
    /// Return at once, and leave it running
    #[arg(long)]
    detach: bool,
}

pub(super) fn input(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it as NAME=TEXT")
}

impl Context {
    pub(super) async fn list_pipelines(&mut self, page: PageArguments) -> Result<()> {
        let answer = self.client.get(page.apply(route(&["pipelines"]))).await?;
        let row = |Pipeline { id, definition, inputs, .. }| {
            [
                id_tail(&id, 8).to_owned(),
                definition.name,
                definition.stages.len().to_string(),
                inputs.join(", "),
            ]
        };
        let rows = answer.field::<Vec<Pipeline>>("pipelines")?.into_iter().map(row).collect();
        let if_empty = "There are no pipelines. Store one with `tugline pipeline add FILE` or `tugline pipeline preset`.";
        self.output.table(&answer.0, ["ID", "NAME", "STAGES", "INPUTS"], rows, if_empty);
        Ok(())
    }

    pub(super) async fn pipeline(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Run(arguments) => return self.run_pipeline(arguments).await,
            Command::Rerun { task, stage, start } => {
                let body = json!({"stageId": stage, "inputs": BTreeMap::from_iter(start.inputs)});
                let ctrl_c = catch_ctrl_c()?;
                let mission = self.client.post(route(&["launches", &task, "rerun"]), body).await?.whole()?;
                return self.see_launch_through(mission, start.detach, ctrl_c).await;
            }
            Command::Check(FileArguments { file, team }) => {
                let definition = self.read_file(&file, team, true).await?;
                let line =
                    format!("{} is ready to run, with {} stages.", definition.name, definition.stages.len());
                self.output.data(&json!({"definition": definition}), || line);
            }
            Command::Add(FileArguments { file, team }) => {
                let definition = self.read_file(&file, team, false).await?;
                let named = route(&["pipelines", &definition.name]);
                let answer = match self.client.call(Method::PUT, named, json!(definition)).await {
                    Err(error) if error.code == Code::NotFound => {
                        self.client.post(route(&["pipelines"]), json!(definition)).await?
                    }
                    replaced => replaced?,
                };
                self.output.data(&answer.0, || stored(&answer.0));
            }
            Command::Preset { id, team } => {
                let answer =
                    self.client.post(route(&["pipeline-presets", &id]), json!({"teamId": team})).await?;
                self.output.data(&answer.0, || stored(&answer.0));
            }
            Command::Show { pipeline } => {
                let answer = self.client.get(route(&["pipelines", &pipeline, "file"])).await?;
                self.output.exact(&answer.0, &answer.field::<String>("text")?);
            }
            Command::Remove { pipeline } => {
                let answer =
                    self.client.call(Method::DELETE, route(&["pipelines", &pipeline]), Value::Null).await?;
                self.output.data(&answer.0, || "Removed.".to_owned());
            }
            Command::Launches { pipeline, page } => {
                let answer =
                    self.client.get(page.apply(route(&["launches"]).with("pipelineId", pipeline))).await?;
                let row = |task: Task| {
                    let id = task.id.short().to_owned();
                    [id, local_time(task.created_at), report::status(&task), cost(&task.spend), task.title]
                };
                let rows = answer.field::<Vec<Task>>("tasks")?.into_iter().map(row).collect();
                let header = ["TASK", "LAUNCHED", "STATUS", "COST", "TITLE"];
                self.output.table(&answer.0, header, rows, "Nothing has been launched.");
            }
            Command::Status { task } => {
                let answer = self.client.get(route(&["launches", &task])).await?;
                let launch: Launch = answer.whole()?;
                let head = format!(
                    "{}  {}  {}",
                    launch.task.id.short(),
                    report::status(&launch.task),
                    launch.task.title
                );
                self.output.data(&answer.0, || {
                    format!("{head}\n\n{}\n{}", stages(&launch), launch.warnings.join("\n"))
                });
            }
        }
        Ok(())
    }

    async fn run_pipeline(&mut self, arguments: RunArguments) -> Result<()> {
        let (name, path) = (&arguments.pipeline, Path::new(&arguments.pipeline));
        let is_file = path.exists() && !path.is_dir() || name.ends_with(".toml");
        let (definition, id) = match (is_file, arguments.team) {
            (true, team) => (self.read_file(path, team, true).await?, None),
            (false, None) => {
                let pipeline: Pipeline =
                    self.client.get(route(&["pipelines", name])).await?.field("pipeline")?;
                (pipeline.definition, Some(pipeline.id))
            }
            (false, Some(_)) => {
                return Err(Error::invalid("A stored pipeline has its own team.", "Leave --team out."));
            }
        };
        let team_repo = match &definition.team_id {
            Some(team) => self.client.get(route(&["teams", team])).await?.field::<Team>("team")?.repo_path,
            None => None,
        };
        if arguments.no_repo && team_repo.is_some() {
            return Err(Error::invalid("The pipeline's team has a repository.", "Leave --no-repo out."));
        }
        let repo = arguments.repo.or((!arguments.no_repo && team_repo.is_none()).then(|| PathBuf::from(".")));
        let options = json!({
            "inputs": BTreeMap::from_iter(arguments.start.inputs),
            "repoPath": repo.as_deref().map(absolute).transpose()?,
            "budgetUsd": arguments.budget,
            "includeDirty": arguments.include_dirty,
        });
        let (launching, body) = match id {
            Some(id) => (route(&["pipelines", &id, "run"]), options),
            None => (route(&["launches"]), json!({"definition": definition, "options": options})),
        };
        let ctrl_c = catch_ctrl_c()?;
        let mission = self.client.post(launching, body).await?.whole()?;
        self.see_launch_through(mission, arguments.start.detach, ctrl_c).await
    }

    async fn see_launch_through(&mut self, mission: Mission, detach: bool, ctrl_c: Signal) -> Result<()> {
        let Mission { task, run, left_out } = mission;
        let place = task.repo_path.as_deref().unwrap_or("a scratch folder");
        note(&format!("Task {}: \"{}\" works from {place}", task.id.short(), task.title));
        note_left_out(&left_out);
        self.watch(&run, 0, detach, Some(ctrl_c)).await?;
        if !detach {
            let launch = self.client.get(route(&["launches", &task.id])).await?.whole()?;
            note(&format!("\n{}", stages(&launch)));
        }
        self.conclude(&task.id, !detach).await
    }

    async fn read_file(
        &mut self,
        path: &Path,
        team: Option<String>,
        ready: bool,
    ) -> Result<PipelineDefinition> {
        let text = read_toml(path)?;
        let name = path.file_stem().map(|stem| stem.to_string_lossy());
        let file = json!({"text": text, "name": name, "teamId": team, "ready": ready});
        let read = self.client.post(route(&["pipeline-files"]), file).await;
        read.map_err(|error| Error { message: format!("{}: {}", path.display(), error.message), ..error })?
            .field("definition")
    }

    /// Says whether the target was a stage that waits for a person, or a mission with one such stage.
    pub(super) async fn decide_stage(
        &mut self,
        target: &str,
        approved: bool,
        note: Option<&str>,
    ) -> Result<bool> {
        let launch: Launch = match self.client.get(route(&["launches", target])).await {
            Err(error) if error.code == Code::NotFound => return Ok(false),
            found => found?.whole()?,
        };
        let is_target = |task: &Task| *task.id == *target || task.id.short() == target;
        let mut asking = launch.stages.iter().filter(|stage| {
            stage.stage.approval
                && stage.state == StageState::NeedsYou
                && (is_target(&stage.task) || is_target(&launch.task))
        });
        let stage = match (asking.next(), asking.next()) {
            (Some(stage), None) => stage,
            (None, _) => return Ok(false),
            (Some(_), Some(_)) => {
                let hint = format!("Name one by its task, as `tugline pipeline status {target}` shows it.");
                return Err(Error::invalid("Several stages wait for approval.", hint));
            }
        };
        let decision = json!({"approved": approved, "note": note});
        let answer = self.client.post(route(&["board", &stage.task.id, "decide"]), decision).await?;
        let outcome = if approved { "approved" } else { "rejected" };
        self.output.data(&answer.0, || {
            format!(
                "{:?} is {outcome}. Watch the rest with `tugline follow {}`.",
                stage.stage.id,
                launch.task.id.short()
            )
        });
        Ok(true)
    }
}

fn stored(answer: &Value) -> String {
    let name = &answer["pipeline"]["name"];
    format!("Stored. Launch it with `tugline pipeline run {name}`.")
}

fn stages(launch: &Launch) -> String {
    let width = launch.stages.iter().map(|stage| stage.stage.id.chars().count()).max().unwrap_or(0);
    let line = |LaunchedStage { stage, state, task, run, kept, .. }: &LaunchedStage| {
        let id = task.id.short();
        let detail = match (state, run) {
            _ if *kept => "Kept from an earlier launch.".to_owned(),
            (StageState::NeedsYou, None) if task.status == TaskStatus::InReview => {
                let question = headline(task.description.as_deref().unwrap_or_default(), REASON_CHARS);
                format!("{question} Decide with `tugline approve {id}` or `tugline deny {id} REASON`.")
            }
            (StageState::Waiting | StageState::Skipped, _) | (_, None) => String::new(),
            (_, Some(run)) => {
                let waiting = task.waiting_on.as_ref().filter(|_| *state == StageState::NeedsYou);
                let why =
                    waiting.map(|waiting| &waiting.reason).or(run.error.as_ref().map(|error| &error.message));
                let why = headline(why.map_or("", String::as_str), REASON_CHARS);
                format!("{}, {}  {why}", run.agent_name, cost(&task.spend))
            }
        };
        format!("{id}  {:width$}  {:12}  {detail}", stage.id, state.in_words()).trim_end().to_owned() + "\n"
    };
    launch.stages.iter().map(line).collect()
}
