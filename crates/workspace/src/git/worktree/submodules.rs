//! Fills a worktree's submodules from the user's own copies, with no network. Their files go through an index
//! of their own, so they never enter a commit.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use tugline_core::{OnPath, Result};

use super::{INDEX, Worktree, agent_repository::AgentRepository};
use crate::git::{
    command::{Git, path, path_list, records, text},
    files::{self, Lock, name_for},
    history::names,
};

/// The folder of our notes on them.
pub(super) const SUBMODULES: &str = "submodules";
const MISSING: &str = "missing";

/// The repository itself, or a submodule at any depth.
struct Module {
    /// From the worktree's root.
    path: PathBuf,
    commit: String,
    /// Where the user's git would keep it.
    git_folders: Vec<PathBuf>,
}

impl Worktree {
    /// The submodules that stay empty, because the user's repository has no copy with their commit.
    pub fn missing_submodules(&self) -> Result<Vec<String>> {
        let list = files::read(&self.note(SUBMODULES).join(MISSING))?.unwrap_or_default();
        Ok(names(&records(&list).map(path).collect::<Vec<_>>()))
    }

    /// Makes the submodules' tracked files in `folder` those that `commit` pins, whatever was done to them.
    pub(super) async fn fill_submodules(&self, lock: &Lock, folder: &Path, commit: &str) -> Result<()> {
        let notes = self.note(SUBMODULES);
        if !folder.join(".gitmodules").exists() && !notes.exists() {
            return Ok(());
        }
        let (modules, missing) = self.import_submodules(commit).await?;
        fs::create_dir_all(&notes).on("make", &notes)?;
        let with_index = |name: &Path| {
            files::remove(&name.with_added_extension("lock"))?;
            Ok(self.git.clone().with_files(folder).with_index(name))
        };

        let all: Git = with_index(&notes.join("all"))?;
        all.call("read-tree --empty").run().await?;
        for Module { path, commit, .. } in &modules {
            all.unstage(&[path]).await?;
            all.call("read-tree --prefix").args([path.join("").as_os_str(), commit.as_ref()]).run().await?;
        }
        // From the root, git replaces a link that the agent has put on the way, and never follows it.
        let tree = all.write_tree().await?;
        with_index(&notes.join(INDEX))?.call("read-tree --reset -u").args([tree]).run().await?;

        // With a `.git` of its own in each, `git submodule update` finds nothing left to do.
        for Module { path, commit, .. } in modules {
            let own_notes = notes.join(format!("of-{}", name_for(&path.to_string_lossy())));
            let is_inside = path.ancestors().all(|part| files::is_folder(&folder.join(part)));
            if !is_inside || AgentRepository::is_showing(&own_notes, &commit, &folder.join(&path)) {
                continue;
            }
            fs::create_dir_all(&own_notes).on("make", &own_notes)?;
            with_index(&own_notes.join(INDEX))?.read_tree(&commit).await?;
            let repository = AgentRepository {
                folder: folder.join(path),
                mirror: self.mirror.git.folder().to_owned(),
                notes: own_notes,
                commit,
                hidden: Vec::new(),
            };
            lock.work(move || repository.write()).await?;
        }
        lock.work(move || files::write(&notes.join(MISSING), &path_list(missing))).await
    }

    /// Those that the mirror now has, outermost first, and the paths of the others.
    async fn import_submodules(&self, commit: &str) -> Result<(Vec<Module>, Vec<PathBuf>)> {
        // Work goes on from the mirror alone if the user's repository has gone.
        let git_folders = self.mirror.repository().await.map(|found| found.git_folders()).unwrap_or_default();
        let mut modules = vec![Module { path: PathBuf::new(), commit: commit.into(), git_folders }];
        let (mut next, mut missing) = (0, Vec::new());
        while let Some(parent) = modules.get(next) {
            for module in self.submodules_of(parent).await? {
                match self.mirror.import_from_any(&module.git_folders, &module.commit).await? {
                    true => modules.push(module),
                    false => missing.push(module.path),
                }
            }
            next += 1;
        }
        Ok((modules.split_off(1), missing))
    }

    async fn submodules_of(&self, parent: &Module) -> Result<Vec<Module>> {
        let git = &self.mirror.git;
        let folders = git.call("ls-tree -r -d -z").args([&parent.commit]).run().await?;
        // This fails where there is no such file, or a broken one. The user's checkout can still be found.
        let listing = git.call("config -z --list --no-includes --blob");
        let listing = listing.args([format!("{}:.gitmodules", parent.commit)]).output().await?.stdout;
        let name_of = |wanted: &Path| {
            records(&listing).map(text).find_map(|record| {
                let (key, value) = record.split_once('\n')?;
                let name = Path::new(key.strip_prefix("submodule.")?.strip_suffix(".path")?);
                let stays_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
                (Path::new(value) == wanted && stays_inside).then(|| name.to_owned())
            })
        };
        let modules = records(&folders).filter_map(|record| {
            let record = record.strip_prefix(b"160000 commit ")?;
            let tab = record.iter().position(|&byte| byte == b'\t')?;
            let (commit, own_path) = (text(&record[..tab]), path(&record[tab + 1..]));
            let path = parent.path.join(&own_path);
            let mut git_folders = vec![self.mirror.source.join(&path).join(".git")];
            if let Some(name) = name_of(&own_path) {
                git_folders
                    .extend(parent.git_folders.iter().map(|folder| folder.join("modules").join(&name)));
            }
            Some(Module { path, commit, git_folders })
        });
        Ok(modules.collect())
    }
}
