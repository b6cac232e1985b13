//! The user's own repository. Only merging, publishing and pushing a branch ever write to it.

mod merge;
mod pull_request;
mod settings;
mod target;
mod verify_command;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use tugline_core::{Code, Error, OnPath, Result};

pub use self::pull_request::Proposal;
pub(super) use self::settings::Settings;
use super::{
    command::{Git, path, records, text},
    history::names,
};
use crate::{Exit, Launcher};

#[derive(Clone)]
pub struct Repository {
    git: Git,
    /// This checkout's own, which differs from `common_folder` in a linked worktree.
    git_folder: PathBuf,
    pub(super) common_folder: PathBuf,
    head: String,
    left_out: Vec<PathBuf>,
}

/// The two letters that `git status --short` gives a path: for the index, then for the file.
pub(super) type Status = BTreeMap<PathBuf, [u8; 2]>;

impl Repository {
    /// `folder` may be anywhere inside the checkout.
    pub async fn open(launcher: &Launcher, folder: &Path) -> Result<Self> {
        let shown = folder.display();
        if !folder.is_dir() {
            return Err(Error::new(
                Code::NotFound,
                format!("There is no folder at {shown}."),
                "Give the path of a git checkout on the machine where Tugline runs.",
            ));
        }
        let words = "rev-parse --path-format=absolute --show-toplevel --git-dir --git-common-dir \
                     --verify --quiet HEAD^{commit}";
        let output = Git::as_user(launcher, folder).call(words).output().await?;
        let lines: Vec<&[u8]> = output.stdout.trim_ascii_end().split(|&byte| byte == b'\n').collect();
        match (output.exit, &lines[..]) {
            (Exit::Code(0), [root, git_folder, common_folder, head]) => Ok(Self {
                git: Git::as_user(launcher, &path(root).canonicalize().on("open", folder)?),
                git_folder: path(git_folder),
                common_folder: path(common_folder),
                head: text(head),
                left_out: Vec::new(),
            }),
            (Exit::Code(0), _) => Err(Error::invalid(
                format!("The path of the repository at {shown} holds a line break."),
                "Rename the folder.",
            )),
            (Exit::Code(1), _) => Err(Error::new(
                Code::NoCommit,
                format!("The repository at {shown} has no commit yet."),
                "Make one there: `git add -A && git commit --allow-empty -m 'First commit'`.",
            )),
            _ if ["not a git repository", "in a work tree"]
                .iter()
                .any(|said| output.stderr.contains(said)) =>
            {
                Err(Error::new(
                    Code::NotARepository,
                    format!("{shown} is not inside a git checkout."),
                    "Choose another folder, or run `git init` there and make a first commit.",
                ))
            }
            _ => Err(output.error()),
        }
    }

    pub fn root(&self) -> &Path {
        self.git.folder()
    }

    /// The commit that was checked out when the repository was opened.
    pub fn head(&self) -> &str {
        &self.head
    }

    /// Stops these files from counting as uncommitted work, so that an import cannot commit them. Give it
    /// the files that worktrees get copies of.
    #[must_use]
    pub fn leaving_out(mut self, files: &[String]) -> Self {
        self.left_out.extend(files.iter().map(|file| self.git.folder().join(file)));
        self
    }

    /// The staged, unstaged and untracked paths, in order.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        Ok(names(self.unfiltered_status(&self.settings().await?).await?.keys()))
    }

    pub fn suggest_verify_command(&self) -> Option<String> {
        verify_command::suggest(self.root())
    }

    pub(super) fn git_folders(&self) -> Vec<PathBuf> {
        vec![self.git_folder.clone(), self.common_folder.clone()]
    }

    pub(super) async fn settings(&self) -> Result<Settings> {
        Settings::read(&self.git).await
    }

    pub(super) async fn unfiltered_status(&self, settings: &Settings) -> Result<Status> {
        let mut status = status(&settings.without_filters(self.git.clone())).await?;
        for file in &self.left_out {
            for file in [Some(file), file.canonicalize().ok().as_ref()].into_iter().flatten() {
                status.remove(file.strip_prefix(self.root()).unwrap_or(file));
            }
        }
        Ok(status)
    }
}

async fn status(git: &Git) -> Result<Status> {
    let words = "status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=dirty";
    let output = git.call(words).run().await?;
    let entries = records(&output).filter_map(|record| match record {
        [staged, unstaged, b' ', name @ ..] => Some((path(name), [*staged, *unstaged])),
        _ => None,
    });
    Ok(entries.collect())
}

impl fmt::Debug for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Repository({} at {})", self.root().display(), self.head)
    }
}
