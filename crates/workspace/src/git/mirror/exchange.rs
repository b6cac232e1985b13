//! Carries commits between the user's repository and the mirror.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{sleep, timeout};
use tugline_core::{Code, Error, Result};

use super::Mirror;
use crate::{
    Exit, Repository,
    git::{
        command::Git,
        files::{self, Lock},
        repository::Settings,
    },
};

/// Git holds a ref's lock for moments, so one that lasts this long was left by a crash.
const STALE_LOCK_AGE: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

impl Mirror {
    /// Copies the repository's HEAD in, and returns it. With `include_dirty`, returns a commit on top of it
    /// that holds the uncommitted work, if there is any. Only reads the repository.
    pub async fn import(&self, repository: &Repository, include_dirty: bool) -> Result<String> {
        let settings = repository.settings().await?;
        let lock = self.lock().await?;
        self.copy_ignore_rules(&lock, repository, &settings).await?;
        self.copy_history(&lock, &repository.common_folder, repository.head()).await?;
        if include_dirty {
            self.commit_uncommitted(repository, &settings).await
        } else {
            Ok(repository.head().into())
        }
    }

    async fn copy_ignore_rules(
        &self,
        lock: &Lock,
        repository: &Repository,
        settings: &Settings,
    ) -> Result<()> {
        // Later rules win, so this is git's own order.
        let sources =
            [settings.global_ignore_file.clone(), Some(repository.common_folder.join("info/exclude"))];
        let target = self.git.folder().join("info/exclude");
        lock.work(move || {
            let mut rules = Vec::new();
            for source in sources.into_iter().flatten().filter(|source| source.is_file()) {
                rules.extend(files::read(&source)?.unwrap_or_default());
                rules.push(b'\n');
            }
            if files::read(&target)?.as_ref() == Some(&rules) {
                Ok(())
            } else {
                files::write(&target, &rules)
            }
        })
        .await
    }

    /// Says whether the mirror has the commit, after looking for it in each of `sources`.
    pub(in crate::git) async fn import_from_any(&self, sources: &[PathBuf], commit: &str) -> Result<bool> {
        let lock = self.lock().await?;
        for source in sources.iter().filter(|source| source.exists()) {
            match self.copy_history(&lock, source, commit).await {
                Err(error) if error.code == Code::GitFailed => {}
                copied => return copied.map(|()| true),
            }
        }
        Ok(self.has_imported(commit))
    }

    /// Gives the user's repository the commit, under no name.
    pub(in crate::git) async fn hand_over(&self, repository: &Repository, commit: &str) -> Result<()> {
        let user = Git::isolated(self.git.launcher(), &repository.common_folder);
        user.fetch(&[], self.git.folder(), commit).await?.success().map(drop)
    }

    fn has_imported(&self, commit: &str) -> bool {
        self.git.folder().join(import_reference(commit)).exists()
    }

    pub(super) async fn copy_history(&self, _lock: &Lock, source: &Path, commit: &str) -> Result<()> {
        if self.has_imported(commit) {
            return Ok(());
        }
        let reference = import_reference(commit);
        Self::remove_stale_lock(&self.git, &reference)?;
        Self::remove_stale_lock(&self.git, "shallow")?;
        let refspec = format!("{commit}:{reference}");
        let mut output = self.git.fetch(&["--update-shallow"], source, &refspec).await?;
        // A partial clone lacks the old versions of its files, but has those that are checked out.
        if !output.exit.success() && is_partial_clone(source) {
            output = self.git.fetch(&["--depth=1"], source, &refspec).await?;
        }
        output.success().map(drop)
    }

    /// Reads the files through our own git folder and index, so that no object lands in the user's.
    async fn commit_uncommitted(&self, repository: &Repository, settings: &Settings) -> Result<String> {
        let (head, status) = (repository.head(), repository.unfiltered_status(settings).await?);
        if status.is_empty() {
            return Ok(head.into());
        }
        let index = self.folder.join("import-index");
        Self::remove_stale_lock(&self.git, &index)?;
        let git =
            settings.reading_files_alike(self.git.clone()).with_files(repository.root()).with_index(&index);
        let (mut removed, mut changed) = (Vec::new(), Vec::new());
        for (path, letters) in status {
            // After `git rm --cached`, the file is still there but is no longer wanted.
            if letters[0] == b'D' {
                removed.push(path);
            } else if !repository.root().join(&path).join(".git").exists() {
                changed.push(path);
            }
        }
        git.read_tree(head).await?;
        git.unstage(&removed).await?;
        git.stage(&changed).await?;
        let (tree, head_tree) = tokio::try_join!(git.write_tree(), git.tree_of(head))?;
        if tree == head_tree {
            return Ok(head.into());
        }
        let commit = git.commit(&tree, &[head], "Include uncommitted changes").await?;
        let reference = import_reference(&commit);
        Self::remove_stale_lock(&self.git, &reference)?;
        git.call("update-ref").args([&reference, &commit]).run().await?;
        Ok(commit)
    }

    /// Creates or fast-forwards `branch_name` in the user's repository, and changes nothing else there.
    pub async fn publish(&self, key: &str, branch_name: &str) -> Result<()> {
        let (branch, target) = (self.branch(key), format!("refs/heads/{branch_name}"));
        let valid = !branch_name.starts_with('-') && !branch_name.contains('\0') && branch_name != "HEAD";
        if !valid || self.git.call("check-ref-format").args([&target]).optional_text().await?.is_none() {
            return Err(Error::invalid(
                format!("`{branch_name}` cannot be the name of a branch."),
                "Use letters, digits, dashes and slashes.",
            ));
        }
        let repository = self.repository().await?;
        let _lock = branch.lock().await?;
        let tip = branch.existing_tip().await?;
        let user = Git::isolated(self.git.launcher(), &repository.common_folder);
        match user.find_branch(branch_name).await? {
            Some((commit, _)) if commit == tip => return Ok(()),
            Some((_, Some(checkout))) => {
                let checkout = checkout.display();
                return Err(Error::conflict(
                    format!("The branch {branch_name} is checked out in {checkout}, so it was not updated."),
                    "Switch to another branch there, then try again.",
                ));
            }
            Some(_) | None => {}
        }
        outwait_lock(&repository.common_folder.join(format!("{target}.lock"))).await?;
        let output =
            user.fetch(&["--verbose"], self.git.folder(), &format!("{}:{target}", branch.reference)).await?;
        if output.exit == Exit::Code(1) && output.stderr.contains("(non-fast-forward)") {
            return Err(Error::conflict(
                format!(
                    "The branch {branch_name} has commits that Tugline did not make, so it was not updated."
                ),
                format!(
                    "Keep them under another name with `git branch -m {branch_name} NEW-NAME`, then try again."
                ),
            ));
        }
        // Git only warns when it leaves a ref out for want of history.
        if output.exit.success() && output.stderr.contains("shallow roots are not allowed") {
            return Err(Error::conflict(
                format!("Your repository no longer has the commit that {branch_name} began from."),
                "Take the changes as a patch instead.",
            ));
        }
        output.success().map(drop)
    }
}

/// For the lock of a branch of ours in the user's repository. It is watched, since its age depends on the clock.
async fn outwait_lock(lock: &Path) -> Result<()> {
    let released = async {
        while lock.exists() {
            sleep(LOOK_AGAIN).await;
        }
    };
    timeout(STALE_LOCK_AGE, released).await.or_else(|_| files::remove(lock))
}

fn import_reference(commit: &str) -> String {
    format!("refs/imports/{commit}")
}

pub(super) fn is_partial_clone(git_folder: &Path) -> bool {
    let mut packs = fs::read_dir(git_folder.join("objects/pack")).into_iter().flatten().flatten();
    packs.any(|file| file.path().extension().is_some_and(|extension| extension == "promisor"))
}
