//! Brings a merge into the user's checkout. Whether that is safe is worked out before any file changes.

use std::{
    collections::{BTreeSet, HashSet},
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use tugline_core::{Error, OnPath, Result};

use super::{Repository, Settings, Status, status, target::reference_of};
use crate::git::{
    command::Git,
    files::{self, Lock},
    history::list,
    index::Entry,
};

impl Repository {
    /// Moves `target` from `head` to `commit` with its checkout, or changes nothing. Says no if it is elsewhere.
    /// An uncommitted file is replaced only if the merged history holds its exact contents, as it does when the
    /// mission began from uncommitted work.
    ///
    /// Hooks stay off: they often live among the tracked files, which an agent has just edited.
    pub(in crate::git) async fn advance(
        &self,
        target: &str,
        head: &str,
        commit: &str,
        note: &Path,
    ) -> Result<bool> {
        let lock = Lock::folder(&self.common_folder).await?;
        let (tip, checkout) = self.find_target(target).await?;
        if tip != head {
            // The last server's git may have finished the move while we waited for the lock.
            return Ok(tip == commit);
        }
        let git = checkout.as_ref().unwrap_or(self).committing(&self.settings().await?).under(lock);
        let mut updates = format!("update {} {commit} {head}\n", reference_of(target));
        if checkout.is_some() {
            updates += &format!("update ORIG_HEAD {head}\n");
            // A rehearsal, so that a locked ref is met before the files have changed.
            git.call("update-ref --stdin").input(format!("start\n{updates}prepare\nabort\n")).run().await?;
            check_out(&git, head, commit, note).await?;
        }
        git.call("update-ref --stdin -m").args(["tugline merge"]).input(updates).run().await.map(|_| true)
    }

    pub(in crate::git) fn committing(&self, settings: &Settings) -> Git {
        settings.with_an_identity(self.git.clone())
    }

    /// Has another repository make commits in the user's name.
    pub(in crate::git) async fn lend_identity(&self, settings: &Settings, mut other: Git) -> Result<Git> {
        let git = self.committing(settings);
        for (words, name, email) in [
            ("var GIT_AUTHOR_IDENT", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"),
            ("var GIT_COMMITTER_IDENT", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
        ] {
            if let [who, address, _] = git.call(words).text().await?.split(['<', '>']).collect::<Vec<_>>()[..]
            {
                other = other.variable(name, who.trim()).variable(email, address);
            }
        }
        Ok(other)
    }
}

/// Takes the index and files from `head` to `result`. After a crash, the files that were written count as
/// uncommitted work that the history holds, so a second try goes through. The file `note` exists while git
/// writes, so that one which a kill or a full disk cut short is not taken for the user's work either.
async fn check_out(git: &Git, head: &str, result: &str, note: &Path) -> Result<()> {
    let changes = git.call("diff-tree -r -z --no-renames").args([head, result]).changed_entries();
    let history = git.call("log -z --format= --raw --no-abbrev --no-renames --no-show-signature");
    let history = history.args([&format!("{head}..{result}"), "--"]).changed_entries();
    let (changes, history, status) = tokio::try_join!(changes, history, status(git))?;
    refuse_half_staged(&status, &changes)?;

    let held: HashSet<&Entry> = history.iter().chain(&changes).collect();
    // Going by the merge's paths rather than the status also finds ignored files that are in the way.
    let touched = held.iter().map(|entry| &entry.path);
    let touched: BTreeSet<_> =
        touched.filter(|path| status.contains_key(*path) || git.holds_file(path)).collect();
    let folder = tempfile::tempdir().on("make a folder in", &env::temp_dir())?;
    let trial = git.clone().with_index(&folder.path().join("index"));
    trial.read_tree(head).await?;
    trial.stage(&touched.into_iter().cloned().collect::<Vec<_>>()).await?;
    let local =
        trial.call("diff-index --cached -z --no-renames").args([head, "--"]).changed_entries().await?;
    let attempt = [git.folder().as_os_str().as_bytes(), head.as_bytes()].concat();
    let was_cut_short = files::read(note)?.as_ref() == Some(&attempt);
    let (mut replaceable, mut other) = (Vec::new(), Vec::new());
    for entry in local {
        let is_ours =
            held.contains(&entry) || was_cut_short && is_half_written(git, &entry, &changes).await?;
        if is_ours { &mut replaceable } else { &mut other }.push(entry);
    }

    let mut precious: BTreeSet<&PathBuf> =
        status.keys().chain(other.iter().map(|entry| &entry.path)).collect();
    for entry in &replaceable {
        precious.remove(&entry.path);
    }
    refuse_overwriting(precious, &changes)?;

    trial.read_tree(head).await?;
    trial.set_entries(&replaceable).await?;
    let from = trial.write_tree().await?;
    git.set_entries(&replaceable).await?;
    git.call("update-index --ignore-submodules -q --refresh").run().await?;
    files::write(note, &attempt)?;
    git.call("read-tree -m -u").args([&from, result]).run().await?;
    files::remove(note)
}

/// Git deletes a file and then writes it anew, so what it leaves is nothing, or the start of the new contents.
async fn is_half_written(git: &Git, found: &Entry, changes: &[Entry]) -> Result<bool> {
    let is_file = |entry: &Entry| entry.mode.starts_with("100");
    let contents = |entry: &Entry| git.call("cat-file blob").args([&entry.object]).run();
    Ok(match changes.iter().find(|change| change.path == found.path) {
        Some(_) if found.is_absent() => true,
        Some(wanted) if is_file(wanted) && is_file(found) => {
            contents(wanted).await?.starts_with(&contents(found).await?)
        }
        Some(_) | None => false,
    })
}

fn refuse_half_staged(status: &Status, changes: &[Entry]) -> Result<()> {
    let unresolved =
        status.iter().filter(|(_, letters)| matches!(*letters, [b'U', _] | [_, b'U'] | b"AA" | b"DD"));
    let unresolved: Vec<_> = unresolved.map(|(path, _)| path.clone()).collect();
    if !unresolved.is_empty() {
        return Err(Error::conflict(
            format!("Your checkout has unresolved conflicts in {}. Nothing was changed.", list(&unresolved)),
            "Resolve them, then merge again.",
        ));
    }
    let is_half_staged =
        |path: &PathBuf| matches!(status.get(path), Some([b'M' | b'A' | b'T', b'M' | b'D' | b'T']));
    let half_staged: Vec<_> = changes.iter().map(|entry| entry.path.clone()).filter(is_half_staged).collect();
    if !half_staged.is_empty() {
        return Err(Error::conflict(
            format!("Merging would lose the staged version of {}. Nothing was changed.", list(&half_staged)),
            "Commit that version, or replace it with the file's by `git add`, then merge again.",
        ));
    }
    Ok(())
}

fn refuse_overwriting(precious: BTreeSet<&PathBuf>, changes: &[Entry]) -> Result<()> {
    let files: HashSet<&Path> = changes.iter().map(|entry| entry.path.as_path()).collect();
    let written = changes.iter().filter(|entry| !entry.is_absent());
    let folders: HashSet<&Path> = written.flat_map(|entry| entry.path.ancestors()).collect();
    let in_the_way = precious.into_iter().filter(|path| {
        folders.contains(path.as_path()) || path.ancestors().any(|above| files.contains(above))
    });
    let in_the_way: Vec<PathBuf> = in_the_way.cloned().collect();
    if in_the_way.is_empty() {
        return Ok(());
    }
    Err(Error::conflict(
        format!(
            "Merging would overwrite your uncommitted work in {}. Nothing was changed.",
            list(&in_the_way)
        ),
        "Commit, stash or move those files, then merge again.",
    ))
}
