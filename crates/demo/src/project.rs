//! The generated git repository that the team works on.

use std::{
    fs::{self, File},
    io::ErrorKind,
    num::NonZeroU32,
    path::PathBuf,
    time::Duration,
};

use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, OnPath, Result};
use tugline_workspace::{Launcher, Limits};

use crate::book::{BOOK, Scenario, line};

const LINT_SECONDS: u32 = 2;
const LIMITS: Limits = Limits { timeout: Duration::from_secs(60), keep_bytes: 2000 };
/// Git's own upkeep would go on in the background, and the system's settings may ask for a signing key.
const CREATE: &str = "git init --quiet --template= --initial-branch=main
    git config user.name 'Harbor Goods'; git config user.email team@harbor.example
    git config gc.auto 0; git config maintenance.auto false
    git config commit.gpgsign false; git config core.hooksPath /dev/null
    git add --all; git commit --quiet --message 'Open the shop'";
const COMMIT_REVERT: &str = "git add --all; git diff --cached --quiet || git commit --quiet --message 'Revert a change for another try'";

pub struct Project {
    pub root: PathBuf,
    launcher: Launcher,
}

impl Project {
    pub async fn create(root: PathBuf, launcher: Launcher, speed: NonZeroU32) -> Result<Self> {
        let project = Self { root, launcher };
        let pause = (LINT_SECONDS / speed).to_string();
        let planted = BOOK.scenarios.iter().flatten().flat_map(|scenario| &scenario.files);
        for (path, content) in BOOK.project.iter().chain(planted) {
            project.set(path, Some(&line(content, &[("pause", &pause)])))?;
        }
        project.run(CREATE).await.map(|()| project)
    }

    /// Takes back whatever was merged from the scenario's last time, so that it has real work to do again.
    pub async fn revert(&self, scenario: &Scenario) -> Result<()> {
        // The engine holds the same lock while it merges for the user.
        let git_folder = self.root.join(".git");
        let locking = move || File::open(git_folder).and_then(|folder| folder.lock().map(|()| folder));
        let locked = tokio::task::spawn_blocking(locking).await.map_err(Error::internal)?;
        let _lock = locked.map_err(|cause| Error::io("lock the demo's project", &cause))?;
        for path in scenario.written_paths() {
            self.set(path, scenario.files.get(path))?;
        }
        self.run(COMMIT_REVERT).await
    }

    /// Without content, removes the file.
    fn set(&self, path: &str, content: Option<&String>) -> Result<()> {
        let file = self.root.join(path);
        let outcome = match content {
            Some(content) => fs::create_dir_all(file.parent().unwrap_or(&self.root))
                .and_then(|()| fs::write(&file, content)),
            None => fs::remove_file(&file)
                .or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) }),
        };
        outcome.on("write", &file)
    }

    async fn run(&self, script: &str) -> Result<()> {
        let script = format!("set -e; {script}");
        let finished = self.launcher.shell(&script, &self.root, LIMITS, &CancellationToken::new()).await?;
        if finished.exit.success() {
            return Ok(());
        }
        Err(Error::new(
            Code::Environment,
            format!(
                "The demo's project could not be written ({}): {}",
                finished.exit,
                finished.output.trim()
            ),
            "Check that git is installed and on PATH, and that the temporary folder has room.",
        ))
    }
}
