//! Carries commits between the mirrors of several machines, through a remote of the user's repository.

use std::{path::Path, time::Duration};

use tokio::time::{sleep, timeout};
use tugline_core::{Code, Error, Result};

use super::Mirror;
use crate::{
    Exit, Launcher,
    git::{
        command::{CREDENTIALS, Call, Git, Output, text},
        files::Lock,
    },
};

/// The address goes to git as configuration under this name, since it may hold a password.
const ALIAS: &str = "tugline-nodes";
const TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// A large transfer is as quiet as a remote that hangs. What tells them apart is a small question on the side.
const FIRST_QUESTION_AFTER: Duration = Duration::from_secs(5);
const QUESTION_INTERVAL: Duration = Duration::from_secs(30);
const ANSWER_DEADLINE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Remote {
    name: String,
    mirror: Mirror,
    /// Works on the mirror, with the user's credentials.
    git: Git,
}

impl Remote {
    pub async fn exists(launcher: &Launcher, repository_root: &Path, name: &str) -> Result<bool> {
        Ok(address(launcher, repository_root, name).await?.is_some())
    }

    /// Only a reference that has one writer may be forced.
    pub async fn push(&self, commit: &str, reference: &str, forces: bool) -> Result<()> {
        let refspec = format!("{}{commit}:{reference}", if forces { "+" } else { "" });
        let push = self.git.call("push --quiet --no-verify --no-follow-tags --recurse-submodules=no --");
        let output = self.finish(push.args([ALIAS, &refspec])).await?;
        if output.exit.success() { Ok(()) } else { Err(self.failure(output.stderr.trim())) }
    }

    /// Gives the mirror the commit, by fetching the references that start with each prefix if it lacks it.
    pub async fn obtain(&self, commit: &str, prefixes: &[String]) -> Result<()> {
        if self.mirror.has_commit(commit).await? {
            return Ok(());
        }
        let _lock = Lock::folder(&self.mirror.folder.join("fetching")).await?;
        let words = "fetch --quiet --no-tags --no-prune --no-write-fetch-head --no-write-commit-graph \
                     --no-auto-gc --no-recurse-submodules --update-shallow --";
        let refspecs = prefixes.iter().map(|prefix| format!("+{prefix}*:{prefix}*"));
        let output = self.finish(self.git.call(words).args([ALIAS]).args(refspecs)).await?;
        // A reference that could not be updated does not matter, if the objects came.
        match (self.mirror.has_commit(commit).await?, output.exit.success()) {
            (true, _) => Ok(()),
            (false, true) => Err(self.failure(&format!("it lacks the commit {commit}"))),
            (false, false) => Err(self.failure(output.stderr.trim())),
        }
    }

    async fn finish(&self, call: Call<'_>) -> Result<Output> {
        tokio::select! {
            output = call.output() => output,
            _ = timeout(TIMEOUT, self.falls_silent()) => Err(self.failure("it did not answer in time")),
        }
    }

    /// A refusal is an answer too.
    async fn falls_silent(&self) {
        sleep(FIRST_QUESTION_AFTER).await;
        let question = || self.git.call("ls-remote --heads --").args([ALIAS]).output();
        while timeout(ANSWER_DEADLINE, question()).await.is_ok() {
            sleep(QUESTION_INTERVAL).await;
        }
    }

    fn failure(&self, cause: &str) -> Error {
        let (name, root) = (&self.name, self.mirror.source.display());
        let cause = cause.trim_end_matches('.');
        Error::new(
            Code::GitRemote,
            format!("The task's files cannot travel through the remote `{name}` of {root}: {cause}."),
            format!("Check that it is the same on every node, and that `git push {name}` needs no prompt."),
        )
    }
}

impl Mirror {
    pub async fn remote(&self, name: &str) -> Result<Option<Remote>> {
        let launcher = self.git.launcher();
        let Some(address) = address(launcher, &self.source, name).await? else { return Ok(None) };
        let launcher = launcher.clone().with_variables(&Vec::from_iter(CREDENTIALS.split_whitespace()));
        // It runs in the user's checkout, from which a relative address is read.
        let git = Git::as_user(&launcher, &self.source)
            .variable("GIT_DIR", self.git.folder())
            .config(format!("remote.{ALIAS}.url"), address)
            .for_remotes();
        Ok(Some(Remote { name: name.to_owned(), mirror: self.clone(), git }))
    }

    /// With all its history and files, which a fetch that was cut short may not have brought.
    pub async fn has_commit(&self, commit: &str) -> Result<bool> {
        let walk = self.git.call("rev-list --objects --quiet").args([commit, "--not", "--all", "--"]);
        Ok(walk.output().await?.exit.success())
    }
}

async fn address(launcher: &Launcher, root: &Path, name: &str) -> Result<Option<String>> {
    let output = Git::as_user(launcher, root).call("remote get-url --").args([name]).output().await?;
    if output.exit == Exit::Code(2) { Ok(None) } else { Ok(Some(text(&output.success()?))) }
}
