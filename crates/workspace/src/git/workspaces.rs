//! The folder that holds every mirror, worktree and scratch folder.
//!
//! | Path | Holds | Agents may |
//! | --- | --- | --- |
//! | `mirrors/REPOSITORY/git` | The mirror | read `objects` |
//! | `mirrors/REPOSITORY/branches/KEY` | Our index and notes for a worktree | not use it |
//! | `worktrees/REPOSITORY/KEY` | A task's files and its private `.git` | write |
//! | `scratch/KEY` | The files of a task with no repository | write |
//! | `caches/REPOSITORY` | Packages that its tasks have downloaded | write |
//! | `own/FOLDER` | The `tmp` and `home` of the commands in one worktree or scratch folder, and its programs' own folders | write |

use std::{
    os::unix::ffi::OsStrExt,
    path::{self, Path, PathBuf},
    time::Duration,
};

use tugline_core::{Error, OnPath, Result};

use super::{
    Mirror, Worktree,
    files::{self, distinct_name, name_for},
};
use crate::{Launcher, Limits, Needs, Sandbox, process::strays, real_path, sandbox::OwnFolders};

const COPY_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Workspaces {
    launcher: Launcher,
    root: PathBuf,
}

impl Workspaces {
    pub fn new(launcher: Launcher, root: PathBuf) -> Self {
        Self { launcher, root: path::absolute(&root).unwrap_or(root) }
    }

    /// Makes the mirror if there is none. One that exists opens even if the repository has gone.
    pub async fn mirror(&self, repository_root: &Path) -> Result<Mirror> {
        let source = repository_root.canonicalize().unwrap_or_else(|_| repository_root.to_owned());
        let label = source.file_name().unwrap_or_default().to_string_lossy();
        let name = distinct_name(&label, source.as_os_str().as_bytes());
        let [folder, worktrees] = ["mirrors", "worktrees"].map(|kind| self.root.join(kind).join(&name));
        Mirror::open(&self.launcher, source, folder, worktrees).await
    }

    pub async fn scratch(&self, key: &str) -> Result<PathBuf> {
        let folder = self.scratch_path(key);
        tokio::fs::create_dir_all(&folder).await.on("make", &folder)?;
        Ok(folder)
    }

    /// Makes a scratch folder as a copy of another. Links are copied and not followed.
    pub async fn copy_scratch(&self, from_key: &str, to_key: &str) -> Result<()> {
        let (from, command) = (self.scratch(from_key).await?, format!("cp -RPp . ../{}", name_for(to_key)));
        let limits = Limits { timeout: COPY_TIMEOUT, keep_bytes: 1000 };
        let copied = self.launcher.shell(&command, &from, limits, &Default::default()).await?;
        match copied.exit.success() {
            true => Ok(()),
            false => {
                Err(Error::io(format!("copy {}", from.display()), &std::io::Error::other(copied.output)))
            }
        }
    }

    /// Where a scratch folder is, whether or not it has been made.
    pub fn scratch_path(&self, key: &str) -> PathBuf {
        self.root.join("scratch").join(name_for(key))
    }

    /// For commands in a worktree of `mirror`, or else in a scratch folder.
    pub async fn sandbox(&self, mut needs: Needs, mirror: Option<&Mirror>) -> Result<Sandbox> {
        let (launcher, folder) = (self.launcher.clone(), self.own_folder(&needs.folder));
        let cache =
            mirror.map_or(folder.join("cache"), |mirror| self.root.join("caches").join(mirror.name()));
        let own = OwnFolders { temporary: folder.join("tmp"), home: folder.join("home"), cache };
        needs.shown.extend(mirror.map(|mirror| mirror.git.folder().join("objects")));
        let repository = mirror.map(|mirror| mirror.source.clone());
        let planning = tokio::task::spawn_blocking(move || needs.plan(&launcher, own, repository));
        planning.await.map_err(Error::internal)?.on("make", &folder)
    }

    /// Where an agent program that works in `folder` keeps its settings and sessions. It goes with the worktree.
    pub fn program_folder(&self, folder: &Path, key: &str) -> PathBuf {
        self.own_folder(folder).join("programs").join(name_for(key))
    }

    /// Deletes a worktree, which the caller has saved, with the temporary files of its commands.
    pub async fn remove(&self, worktree: &Worktree) -> Result<()> {
        let own = self.own_folder(worktree.path());
        let removed =
            tokio::task::spawn_blocking(move || files::remove(&own)).await.map_err(Error::internal)?;
        worktree.remove().await.and(removed)
    }

    /// Every mirror on disk, with the folder of its worktrees. They do not know the user's repositories.
    async fn mirrors(&self) -> Result<Vec<(Mirror, PathBuf)>> {
        let mut found = Vec::new();
        for repository in files::folder_names(&self.root.join("mirrors"))? {
            let [folder, worktrees] =
                ["mirrors", "worktrees"].map(|kind| self.root.join(kind).join(&repository));
            if folder.join("git").exists() {
                let mirror = Mirror::open(&self.launcher, PathBuf::new(), folder, worktrees.clone()).await?;
                found.push((mirror, worktrees));
            }
        }
        Ok(found)
    }

    /// Every worktree on disk, with its key. They are fit only to be put away.
    pub async fn worktrees(&self) -> Result<Vec<(String, Worktree)>> {
        let mut found = Vec::new();
        for (mirror, worktrees) in self.mirrors().await? {
            for key in files::folder_names(&worktrees)?.into_iter().filter(|key| name_for(key) == *key) {
                let worktree = Worktree::at(mirror.clone(), &key, &worktrees.join(&key));
                found.push((key, worktree));
            }
        }
        Ok(found)
    }

    /// Deletes the worktrees that a crash left half made or half deleted.
    pub async fn clear_drafts(&self) -> Result<()> {
        for (mirror, worktrees) in self.mirrors().await? {
            for name in files::folder_names(&worktrees)? {
                let Some(key) = name.strip_suffix(".draft") else { continue };
                let draft = worktrees.join(&name);
                mirror.branch(key).lock().await?.work(move || files::remove(&draft)).await?;
            }
        }
        Ok(())
    }

    /// Each mirror's git folder, with the damage that `git fsck` finds in it.
    pub async fn check_mirrors(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let mut checked = Vec::new();
        for (mirror, _) in self.mirrors().await? {
            checked.push((mirror.git.folder().to_owned(), mirror.damage().await?));
        }
        Ok(checked)
    }

    /// The ids of the confined commands' processes that nothing supervises any more.
    pub async fn stray_processes(&self) -> Result<Vec<u32>> {
        let own_folders = real_path(&self.root.join("own"));
        tokio::task::spawn_blocking(move || strays(&own_folders)).await.map_err(Error::internal)
    }

    /// Commits a worktree's files and deletes its folder, if `is_idle` says so once nobody else can open it.
    /// Gives the commit, from which its branch can be checked out again.
    pub async fn put_away(
        &self,
        worktree: &Worktree,
        message: &str,
        keeps_sessions: bool,
        is_idle: impl Future<Output = Result<bool>>,
    ) -> Result<Option<String>> {
        worktree.put_away(message, (!keeps_sessions).then(|| self.own_folder(worktree.path())), is_idle).await
    }

    /// The name is short, since the path of a socket in a temporary folder has only about 100 bytes.
    fn own_folder(&self, folder: &Path) -> PathBuf {
        self.root.join("own").join(distinct_name("of", folder.as_os_str().as_bytes()))
    }
}
