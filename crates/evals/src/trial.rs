//! One attempt at one task, with a home, an engine, a model and a repository that nothing else shares.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, EventFilter, OnPath, Price, Result, ReviewPolicy, Usd};
use tugline_engine::{
    Config, Engine, EventPage, ExportSettings, Location, NewMission, NewRule, ProviderChange,
};
use tugline_policy::Rule;
use tugline_providers::Format;
use tugline_testkit::{ModelServer, Repo, Wire};
use tugline_workspace::Launcher;

use crate::{
    Alteration, Bench,
    outcome::{Grade, Outcome},
    project::Project,
    tasks::Task,
};

const PROVIDER: &str = "eval";
const MODEL: &str = "eval/scripted-large";
/// $3 in and $15 out, for a million tokens.
pub const PRICE: Price = Price {
    input: Usd(3_000_000_000),
    cache_read: Usd::ZERO,
    cache_write: Usd::ZERO,
    output: Usd(15_000_000_000),
};
const DEADLINE: Duration = Duration::from_secs(60);
const LOOK_AGAIN: Duration = Duration::from_millis(10);
const MOST_EVENTS: u32 = 5000;

pub struct Trial<'a> {
    pub bench: &'a Bench,
    pub task: &'static Task,
    pub folder: PathBuf,
    pub alteration: Option<Alteration>,
}

impl Trial<'_> {
    /// No step is dropped halfway, so when this returns, no process is still writing to the folder.
    pub async fn run(self, stopping: &CancellationToken) -> Result<Grade> {
        let Self { task, folder, .. } = &self;
        let home = folder.join("home");
        tokio::fs::create_dir_all(&home).await.on("make", &home)?;
        let launcher = self.launcher(&home);
        let (script, requests) = (task.script, AtomicUsize::new(0));
        let model =
            ModelServer::start(move |seen| script(seen, requests.fetch_add(1, Ordering::Relaxed))).await;
        let engine = self.open_engine(home, launcher.clone(), &model).await?;
        let project = match task.has_repository {
            true => Some(Project::create(folder.join("project"), launcher).await?),
            false => None,
        };
        let mut mission = NewMission {
            goal: task.goal.into(),
            team_id: task.team.map(Into::into),
            repo_path: project.as_ref().map(|project| project.root.display().to_string()),
            verify_command: project.as_ref().map(|_| Repo::TEST.into()),
            budget_usd: task.budget,
            ..NewMission::default()
        };
        if let Some(alter) = self.alteration {
            mission = alter(engine.clone(), mission).await?;
        }
        let id = engine.start_mission(mission).await?.task.id;
        work_until_idle(&engine, stopping).await?;

        let detail = engine.task_detail(id.0).await?;
        let page = EventPage { limit: MOST_EVENTS, ..EventPage::default() };
        let outcome = Outcome {
            repository: match project {
                Some(project) => Some(project.inspect(detail.task.branch_ref.as_deref()).await?),
                None => None,
            },
            events: engine.store().events(EventFilter::default(), page).await?.0,
            detail,
            model,
        };
        Ok((task.grade)(&outcome).and_then(|()| outcome.is_in_order()))
    }

    /// Commands get the throwaway home as theirs, so they read none of the user's settings.
    fn launcher(&self, home: &Path) -> Launcher {
        let folders = ["HOME", "TMPDIR"].map(|name| (name.into(), home.into()));
        let search_path = self.bench.search_path.clone().map(|path| ("PATH".into(), path));
        Launcher::new(self.bench.supervisor.clone(), folders.into_iter().chain(search_path))
    }

    async fn open_engine(&self, home: PathBuf, launcher: Launcher, model: &ModelServer) -> Result<Engine> {
        let config = Config {
            database: Location::Sqlite(home.join("tugline.db")),
            // Only agent programs call back, and none is run.
            url: String::new(),
            public_url: None,
            vault_key: None,
            provider_variables: HashMap::new(),
            secrets: Vec::new(),
            default_model: Some(MODEL.into()),
            context_tokens: None,
            max_concurrent_runs: 4,
            ledger: Default::default(),
            max_fixes: 1,
            review: ReviewPolicy::Auto,
            worktree_idle: None,
            command_timeout: DEADLINE,
            sandbox: self.bench.sandbox,
            workspace_roots: Vec::new(),
            program_homes: Vec::new(),
            compact_threshold: None,
            export: ExportSettings::default(),
            clock: Default::default(),
            node: Default::default(),
            home,
            launcher,
        };
        let engine = Engine::open(config).await?;
        let provider = ProviderChange {
            base_url: Some(model.base_url(Wire::Anthropic)),
            format: Some(Format::Anthropic),
            ..ProviderChange::default()
        };
        engine.set_provider(PROVIDER.into(), provider).await?;
        engine.set_price(MODEL, Some(PRICE)).await?;
        for (effect, command) in self.task.rules {
            let rule = Rule { command: Some((*command).into()), ..Rule::new(*effect) };
            engine.add_rule(NewRule { rule, position: None }).await?;
        }
        Ok(engine)
    }
}

/// Runs the queue until every run has ended or parked.
async fn work_until_idle(engine: &Engine, stopping: &CancellationToken) -> Result<()> {
    let shutdown = stopping.child_token();
    let idle = async {
        while !engine.is_idle().await? {
            sleep(LOOK_AGAIN).await;
        }
        Ok(())
    };
    let watching = async {
        let rested = shutdown.run_until_cancelled(timeout(DEADLINE, idle)).await.and_then(Result::ok);
        shutdown.cancel();
        rested.unwrap_or_else(|| {
            let message = format!("The mission was still running after {} seconds.", DEADLINE.as_secs());
            Err(Error::new(Code::Timeout, message, "Try again when this machine is less busy."))
        })
    };
    tokio::join!(engine.work(shutdown.clone()), watching).1
}
