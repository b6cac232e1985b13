//! Tugline's own copy of a repository, with one branch for each task.
//!
//! Nothing is ever pruned from it, since worktrees borrow its objects.

mod compare;
mod exchange;
mod fsck;
mod landing;
mod remote;

use std::{
    ffi::OsStr,
    fmt, fs,
    path::{Path, PathBuf},
};

use tugline_core::{Code, Error, OnPath, Result};

pub use self::compare::FileChange;
pub use self::landing::{MergePlan, Planned};
pub use self::remote::Remote;
use super::{
    Repository, Worktree,
    command::Git,
    files::{self, Lock, name_for},
    history::{Relation, names},
};
use crate::Launcher;

#[derive(Clone)]
pub struct Mirror {
    pub(super) git: Git,
    pub(super) source: PathBuf,
    /// Holds the git folder and our notes. Its lock covers making the mirror and importing into it.
    folder: PathBuf,
    worktrees: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    /// The tip of the branch that was merged into.
    Merged(String),
    Conflict(Vec<String>),
}

impl Mirror {
    pub(super) async fn open(
        launcher: &Launcher,
        source: PathBuf,
        folder: PathBuf,
        worktrees: PathBuf,
    ) -> Result<Self> {
        let mirror = Self { git: Git::isolated(launcher, &folder.join("git")), source, folder, worktrees };
        if !mirror.git.folder().exists() {
            mirror.create().await?;
        }
        Ok(mirror)
    }

    /// Builds it under another name, so that a mirror that exists is whole.
    async fn create(&self) -> Result<()> {
        let repository = self.repository().await?;
        let lock = self.lock().await?;
        let (draft, finished) = (self.folder.join("git.draft"), self.git.folder().to_owned());
        if finished.exists() {
            return Ok(());
        }
        files::remove(&draft)?;
        fs::create_dir_all(draft.join("info")).on("make", &draft)?;
        let git = Git::isolated(self.git.launcher(), &draft).variable("GIT_DEFAULT_REF_FORMAT", "files");
        let format = if repository.head().len() == 64 { "sha256" } else { "sha1" };
        // No key gives a name with a dot, so HEAD never points at a task's branch.
        let init = git.call("init --quiet --bare --template= --initial-branch=no.branch --object-format");
        init.args([format]).run().await?;
        lock.work(move || {
            files::write(&draft.join(compare::ALL_BINARY), b"* binary\n")?;
            ["HEAD", "config", "."].iter().try_for_each(|file| files::sync(&draft.join(file)))?;
            files::rename(&draft, &finished)
        })
        .await
    }

    async fn lock(&self) -> Result<Lock> {
        Lock::folder(&self.folder).await
    }

    pub(super) async fn repository(&self) -> Result<Repository> {
        let repository = Repository::open(self.git.launcher(), &self.source).await?;
        if repository.root() != self.source {
            return Err(Error::new(
                Code::NotARepository,
                format!("{} is not the root of a git checkout.", self.source.display()),
                "Put the repository back there, or choose another.",
            ));
        }
        Ok(repository)
    }

    /// The root of the user's checkout.
    pub fn source(&self) -> &Path {
        &self.source
    }

    pub(super) fn name(&self) -> &OsStr {
        self.folder.file_name().unwrap_or_default()
    }

    pub async fn tip(&self, key: &str) -> Result<Option<String>> {
        self.branch(key).tip().await
    }

    /// Opens the worktree for `key` as it is. Makes whatever is missing: the branch at `start`, and the folder
    /// from the branch, with the user's `copy_files` added.
    pub async fn worktree(&self, key: &str, start: &str, copy_files: &[String]) -> Result<Worktree> {
        Worktree::open(self.clone(), key, self.worktrees.join(name_for(key)), start, copy_files).await
    }

    pub fn has_worktree(&self, key: &str) -> bool {
        files::is_folder(&self.worktrees.join(name_for(key)))
    }

    /// Commits the files of the worktree for `key`, if it has one. It never makes one.
    pub async fn save_worktree(&self, key: &str, message: &str) -> Result<()> {
        let worktree = Worktree::at(self.clone(), key, &self.worktrees.join(name_for(key)));
        if !self.has_worktree(key) {
            return Ok(());
        }
        // One that was put away meanwhile was saved then.
        worktree
            .save(message)
            .await
            .map(drop)
            .or_else(|error| if self.has_worktree(key) { Err(error) } else { Ok(()) })
    }

    /// Points a branch that has no worktree at `commit`, so that exactly that commit can be merged or published.
    pub async fn pin(&self, key: &str, commit: &str) -> Result<()> {
        let branch = self.branch(key);
        branch.set(&branch.lock().await?, None, commit).await
    }

    /// Needs no checkout. A worktree of `into_key` catches up at its next save.
    pub async fn merge(&self, from_key: &str, into_key: &str, message: &str) -> Result<Merge> {
        let (from, into) = (self.branch(from_key), self.branch(into_key));
        let lock = into.lock().await?;
        let (ours, theirs) = tokio::try_join!(into.existing_tip(), from.existing_tip())?;
        let outcome = self.merge_commits(&ours, &theirs, message).await?;
        if let Merge::Merged(commit) = &outcome {
            into.set(&lock, Some(&ours), commit).await?;
        }
        Ok(outcome)
    }

    /// Moves no branch.
    pub async fn merge_commits(&self, ours: &str, theirs: &str, message: &str) -> Result<Merge> {
        if self.git.relation(ours, theirs).await? == Relation::Contained {
            return Ok(Merge::Merged(ours.to_owned()));
        }
        let merged = self.git.merge_trees(ours, theirs).await?;
        if !merged.conflicts.is_empty() {
            return Ok(Merge::Conflict(names(&merged.conflicts)));
        }
        self.git.commit(&merged.tree, &[ours, theirs], message).await.map(Merge::Merged)
    }

    /// Says whether the branch now contains the commit, which it does not if the two have diverged.
    pub async fn fast_forward(&self, key: &str, commit: &str) -> Result<bool> {
        let branch = self.branch(key);
        let lock = branch.lock().await?;
        let tip = branch.existing_tip().await?;
        match self.git.relation(&tip, commit).await? {
            Relation::Contained => Ok(true),
            Relation::Ahead => branch.set(&lock, Some(&tip), commit).await.map(|()| true),
            Relation::Diverged => Ok(false),
        }
    }

    pub(super) fn branch(&self, key: &str) -> Branch {
        let name = name_for(key);
        Branch {
            git: self.git.clone(),
            key: key.to_owned(),
            reference: format!("refs/heads/{name}"),
            notes: self.folder.join("branches").join(name),
        }
    }

    /// The caller holds the lock that covers `file`, so git's own lock on it was left by a crash.
    fn remove_stale_lock(git: &Git, file: impl AsRef<Path>) -> Result<()> {
        files::remove(&git.folder().join(file).with_added_extension("lock"))
    }
}

#[derive(Clone)]
pub(super) struct Branch {
    git: Git,
    key: String,
    reference: String,
    /// Our own files about its worktree. The lock on this folder covers them, the worktree and the ref.
    pub notes: PathBuf,
}

impl Branch {
    pub async fn lock(&self) -> Result<Lock> {
        Lock::folder(&self.notes).await
    }

    pub async fn tip(&self) -> Result<Option<String>> {
        self.git.call("rev-parse --verify --quiet").args([&self.reference]).optional_text().await
    }

    pub async fn existing_tip(&self) -> Result<String> {
        self.tip().await?.ok_or_else(|| {
            let message = format!("The task {} has no branch.", self.key);
            Error::new(Code::NotFound, message, "A task gets its branch when it first runs.")
        })
    }

    /// Fails if `expected` is given and the branch is somewhere else.
    pub async fn set(&self, _lock: &Lock, expected: Option<&str>, commit: &str) -> Result<()> {
        if expected == Some(commit) {
            return Ok(());
        }
        Mirror::remove_stale_lock(&self.git, &self.reference)?;
        self.git.call("update-ref").args([&self.reference, commit]).args(expected).run().await.map(drop)
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Mirror({})", self.folder.display())
    }
}
