//! A tiny repository with two bugs, and what git itself says of it afterwards.

use std::{path::PathBuf, time::Duration};

use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, OnPath, Result};
use tugline_testkit::Repo;
use tugline_workspace::{Finished, Launcher, Limits};

const LIMITS: Limits = Limits { timeout: Duration::from_secs(60), keep_bytes: 2000 };
const FIRST_COMMIT: &str = "git init --quiet --template= --initial-branch=main; git add --all; \
    git -c user.name=Eval -c user.email=eval@localhost commit --quiet --message=Start";
const CHECKOUT: &str = "git rev-parse HEAD; git status --porcelain --branch";

pub struct Project {
    pub root: PathBuf,
    launcher: Launcher,
    checkout_at_start: String,
}

pub struct Repository {
    /// The same commit is checked out, and no file has changed.
    pub is_untouched: bool,
    /// All but `main`.
    pub branches: Vec<String>,
    /// Whether the tests pass in a fresh clone of the mission's branch, if it has one.
    pub branch_passes: Option<bool>,
}

impl Project {
    pub async fn create(root: PathBuf, launcher: Launcher) -> Result<Self> {
        let written = std::fs::create_dir(&root).and_then(|()| {
            Repo::FILES.iter().try_for_each(|(name, text)| std::fs::write(root.join(name), text))
        });
        written.on("write", &root)?;
        let project = Self { root, launcher, checkout_at_start: String::new() };
        Ok(Self { checkout_at_start: project.git(&format!("{FIRST_COMMIT}; {CHECKOUT}")).await?, ..project })
    }

    pub async fn inspect(&self, branch: Option<&str>) -> Result<Repository> {
        let mut branch_passes = None;
        if let Some(branch) = branch {
            self.git(&format!("git clone --quiet --template= --branch '{branch}' . ../delivered")).await?;
            branch_passes =
                Some(self.shell(&format!("cd ../delivered; {}", Repo::TEST)).await?.exit.success());
        }
        let branches = self.git("git branch --format='%(refname:short)'").await?;
        Ok(Repository {
            is_untouched: self.git(CHECKOUT).await? == self.checkout_at_start,
            branches: branches.lines().filter(|name| *name != "main").map(Into::into).collect(),
            branch_passes,
        })
    }

    async fn git(&self, script: &str) -> Result<String> {
        let Finished { exit, output, .. } = self.shell(script).await?;
        if exit.success() {
            return Ok(output);
        }
        let message = format!("Git failed in the task's repository ({exit}): {}", output.trim());
        Err(Error::new(Code::GitFailed, message, "`tugline doctor` checks git and the disk."))
    }

    async fn shell(&self, script: &str) -> Result<Finished> {
        let script = format!("set -e; export GIT_CONFIG_NOSYSTEM=1; {script}");
        self.launcher.shell(&script, &self.root, LIMITS, &CancellationToken::new()).await
    }
}
