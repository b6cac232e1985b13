//! A task's own checkout. The server reads and writes its files through the mirror and an index of its own,
//! and never runs git on the `.git` inside, which is the agent's.

mod agent_repository;
mod copies;
mod draft;
mod session;
mod snapshot;
mod submodules;
mod unsaved;

use std::{
    fmt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use tugline_core::{OnPath, Result};

use self::session::Session;
pub use self::unsaved::Unsaved;
use super::{
    Mirror,
    command::{Git, path, path_list, records},
    files,
    history::Relation,
    mirror::Branch,
};

#[derive(Clone)]
pub struct Worktree {
    mirror: Mirror,
    branch: Branch,
    /// Runs in the agent's folder, with the mirror as its git folder.
    git: Git,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    pub commit: String,
    /// The files that still hold our conflict markers. A conflict that leaves none, as in a binary file or
    /// one that a side deleted, is listed only by the call that met it.
    pub conflicts: Vec<String>,
}

impl Worktree {
    pub(super) async fn open(
        mirror: Mirror,
        key: &str,
        folder: PathBuf,
        start: &str,
        copy_files: &[String],
    ) -> Result<Self> {
        let worktree = Self::at(mirror, key, &folder);
        Session::open_or_create(&worktree, start, copy_files).await?;
        Ok(worktree)
    }

    pub(super) fn at(mirror: Mirror, key: &str, folder: &Path) -> Self {
        let branch = mirror.branch(key);
        let git = mirror.git.clone().with_files(folder).with_index(&branch.notes.join(INDEX));
        Self { mirror, branch, git }
    }

    /// When its files were last checked out, or saved with a change.
    pub fn changed_at(&self) -> Result<SystemTime> {
        let state = self.note(STATE);
        state.metadata().and_then(|file| file.modified()).on("read", &state)
    }

    pub fn path(&self) -> &Path {
        self.git.folder()
    }

    pub fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    /// Whether [`Self::mark_prepared`] was called since the folder was made.
    pub fn is_prepared(&self) -> bool {
        self.note(PREPARED).exists()
    }

    /// Whether it was prepared, but not with this command.
    pub fn lacks_set_up(&self, command: Option<&str>) -> Result<bool> {
        let Some(command) = command.filter(|_| self.is_prepared()) else { return Ok(false) };
        Ok(files::read(&self.note(SET_UP_COMMAND))?.is_none_or(|last| last != command.as_bytes()))
    }

    /// Records that set-up has run. The untracked files that exist now never enter a commit.
    pub async fn mark_prepared(&self, command: Option<&str>) -> Result<()> {
        let mut session = Session::open(self).await?;
        session.kept = snapshot::set_up_output(&self.git).await?;
        let (file, list) = (self.note(PREPARED), path_list(&session.kept));
        let (command_file, command) = (self.note(SET_UP_COMMAND), command.unwrap_or_default().to_owned());
        let record =
            move || files::write(&command_file, command.as_bytes()).and_then(|()| files::write(&file, &list));
        session.lock.work(record).await?;
        session.show_agent().await
    }

    /// Commits the files if they changed, and takes in whatever was merged into the branch meanwhile.
    pub async fn save(&self, message: &str) -> Result<Saved> {
        let mut session = Session::open(self).await?;
        session.save(message).await?;
        session.finish().await
    }

    /// Saves only if something was merged into the branch. A save resets the agent's own `.git` to the new
    /// commit, which should not happen to it for nothing.
    pub async fn catch_up(&self, message: &str) -> Result<()> {
        let is_behind = Session::open(self).await?.is_behind().await?;
        if is_behind { self.save(message).await.map(drop) } else { Ok(()) }
    }

    /// Merges `commit` in if the branch lacks it. Conflicts are committed with their markers, and given.
    pub async fn take_in(&self, commit: &str, message: &str) -> Result<Vec<String>> {
        if self.mirror.git.relation(&self.branch.existing_tip().await?, commit).await? == Relation::Contained
        {
            return Ok(Vec::new());
        }
        Ok(self.bring_in(commit, message).await?.conflicts)
    }

    /// Saves, then merges a commit in. Conflicts are committed with their markers.
    pub async fn bring_in(&self, theirs: &str, message: &str) -> Result<Saved> {
        let mut session = Session::open(self).await?;
        let tip = session.save(message).await?;
        session.merge(&tip, theirs, message).await?;
        session.finish().await
    }

    /// Goes back to the last save. Ignored, copied and set-up files stay.
    pub async fn discard_changes(&self) -> Result<()> {
        let session = Session::open(self).await?;
        session.restore_files().await?;
        session.show_agent().await
    }

    /// Call this on saved files before running a command that is not the agent's. Whatever is in the folder at
    /// the next operation is then discarded, after a crash too.
    pub async fn begin_trial(&self) -> Result<()> {
        Session::open(self).await?.begin_trial().await
    }

    pub async fn end_trial(&self) -> Result<()> {
        Session::open(self).await?.show_agent().await
    }

    /// Ends a trial. If its command changed tracked files, as a formatter does, they are saved.
    pub async fn end_trial_keeping_edits(&self, message: &str) -> Result<Option<Saved>> {
        match Session::end_trial_keeping_edits(self, message).await? {
            true => self.save(message).await.map(Some),
            false => Ok(None),
        }
    }

    /// Deletes the folder, which the caller has saved. The branch stays, and can be checked out again.
    pub async fn remove(&self) -> Result<()> {
        Session::open(self).await?.remove().await
    }

    /// Saves, deletes the folder with `own_folder`, and gives the commit. `is_idle` is awaited under the lock, so
    /// whoever starts to use the worktree is either seen by it, or finds the folder gone and makes it again.
    pub(super) async fn put_away(
        &self,
        message: &str,
        own_folder: Option<PathBuf>,
        is_idle: impl Future<Output = Result<bool>>,
    ) -> Result<Option<String>> {
        let mut session = Session::load(self).await?;
        if !files::is_folder(self.path()) || !is_idle.await? {
            return Ok(None);
        }
        session.recover().await?;
        let commit = session.save(message).await?;
        session.lock.work(move || own_folder.map_or(Ok(()), |folder| files::remove(&folder))).await?;
        session.remove().await.map(|()| Some(commit))
    }

    /// Deletes tracked files from a folder that is only for reading. [`Self::reset_to`] brings them back.
    pub async fn leave_out(&self, is_unwanted: fn(&Path) -> bool) -> Result<()> {
        let session = Session::open(self).await?;
        let tracked = self.git.call("ls-files -z").run().await?;
        let unwanted = records(&tracked).map(path).filter(|file| is_unwanted(file));
        let unwanted: Vec<_> = unwanted.map(|file| self.path().join(file)).collect();
        session.lock.work(move || unwanted.iter().try_for_each(|file| files::remove(file))).await
    }

    /// Moves the branch and the files to `commit`, discarding changes.
    pub async fn reset_to(&self, commit: &str) -> Result<()> {
        let commit = self.mirror.git.find_commit(commit).await?;
        let mut session = Session::open(self).await?;
        session.reset_to(commit).await?;
        session.show_agent().await
    }

    fn note(&self, name: &str) -> PathBuf {
        self.branch.notes.join(name)
    }
}

const INDEX: &str = "index";
const STATE: &str = "state.json";
/// Lists what set-up made.
const PREPARED: &str = "prepared";
const SET_UP_COMMAND: &str = "set-up";

impl fmt::Debug for Worktree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Worktree({})", self.path().display())
    }
}
