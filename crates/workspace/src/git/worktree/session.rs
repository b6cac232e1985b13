//! One operation on a worktree, under its lock. A step that rewrites files is noted on disk before it
//! starts, so that after a crash it is finished, and half-written files are never taken for the agent's work.

use std::{collections::BTreeSet, fs, path::PathBuf};

use serde::{Deserialize, Serialize};
use tugline_core::{Code, Error, OnPath, Result};

use super::{
    INDEX, PREPARED, STATE, Saved, Worktree, agent_repository::AgentRepository, copies::Copies, snapshot,
    submodules::SUBMODULES,
};
use crate::{
    Exit,
    git::{
        command::{path, records},
        files::{self, Lock},
        history::{Relation, names},
    },
};

#[derive(Default, Serialize, Deserialize)]
struct State {
    /// The commit that the files were last saved as or checked out from. The branch may have moved on.
    base: String,
    unfinished: Option<Step>,
    copied: BTreeSet<PathBuf>,
    /// The lines that open and close the conflicts that we wrote. They hold commit hashes, so a file that
    /// merely talks of conflicts is not mistaken for one.
    markers: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    CheckOut(String),
    Reset,
    /// A command is being tried on the saved files, and what it leaves is to be undone.
    Trial,
}

pub(super) struct Session<'a> {
    worktree: &'a Worktree,
    pub lock: Lock,
    state: State,
    /// What set-up made.
    pub kept: BTreeSet<PathBuf>,
    conflicts: BTreeSet<PathBuf>,
}

impl<'a> Session<'a> {
    pub async fn open(worktree: &'a Worktree) -> Result<Self> {
        let mut session = Self::load(worktree).await?;
        session.recover().await?;
        Ok(session)
    }

    pub async fn open_or_create(worktree: &'a Worktree, start: &str, copy_files: &[String]) -> Result<()> {
        let mut session = Self::load(worktree).await?;
        if !files::is_folder(worktree.path()) {
            return session.create(start, copy_files).await;
        }
        session.recover().await?;
        // A crash may have come between a save and the agent's view of it.
        if AgentRepository::is_showing(&worktree.branch.notes, &session.state.base, worktree.path()) {
            return Ok(());
        }
        session.show_agent().await
    }

    pub async fn load(worktree: &'a Worktree) -> Result<Self> {
        let lock = worktree.branch.lock().await?;
        files::remove(&worktree.note(INDEX).with_added_extension("lock"))?;
        let state = files::read(&worktree.note(STATE))?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let kept = records(&files::read(&worktree.note(PREPARED))?.unwrap_or_default()).map(path).collect();
        Ok(Self { worktree, lock, state: state.unwrap_or_default(), kept, conflicts: BTreeSet::new() })
    }

    pub async fn recover(&mut self) -> Result<()> {
        let Worktree { git, branch, .. } = self.worktree;
        let folder = self.worktree.path().display();
        if !files::is_folder(self.worktree.path()) {
            return Err(Error::new(
                Code::Environment,
                format!("The worktree {folder} has been deleted."),
                "Run the task again, which restores it from its last save.",
            ));
        }
        if self.state.base.is_empty() {
            return Err(Error::new(
                Code::Environment,
                format!("The record of the worktree {folder} is missing from {}.", branch.notes.display()),
                "Move the worktree elsewhere to keep its files, then run the task again.",
            ));
        }
        if !self.worktree.note(INDEX).exists() {
            git.read_tree(&self.state.base).await?;
            snapshot::protect(git, &self.state.copied).await?;
        }
        self.finish_step().await
    }

    /// Builds the folder under another name, so that a worktree that exists is whole.
    async fn create(&mut self, start: &str, copy_files: &[String]) -> Result<()> {
        let Worktree { mirror, branch, git } = self.worktree;
        let copies = Copies::find(&mirror.source, copy_files)?;
        let base = match branch.tip().await? {
            Some(tip) => tip,
            None => {
                let start = mirror.git.find_commit(start).await?;
                branch.set(&self.lock, None, &start).await?;
                start
            }
        };
        let folder = self.worktree.path().to_owned();
        let draft = folder.with_added_extension("draft");
        let leftovers = [
            self.worktree.note(PREPARED),
            self.worktree.note(INDEX),
            self.worktree.note(SUBMODULES),
            folder.clone(),
            draft.clone(),
        ];
        self.lock.work(move || leftovers.iter().try_for_each(|path| files::remove(path))).await?;
        self.kept.clear();
        fs::create_dir_all(&draft).on("make", &draft)?;

        let git = git.clone().with_files(&draft);
        git.call("read-tree --reset -u").args([&base]).run().await?;
        self.worktree.fill_submodules(&self.lock, &draft, &base).await?;
        let target = draft.clone();
        let copied = self.lock.work(move || copies.write(&target)).await?;
        snapshot::protect(&git, &copied).await?;
        self.state =
            State { base, unfinished: None, copied, markers: std::mem::take(&mut self.state.markers) };
        self.write_state().await?;
        self.lock.work(move || files::rename(&draft, &folder)).await?;
        self.show_agent().await
    }

    pub fn base(&self) -> &str {
        &self.state.base
    }

    pub fn copied(&self) -> &BTreeSet<PathBuf> {
        &self.state.copied
    }

    pub fn is_in_a_step(&self) -> bool {
        self.state.unfinished.is_some()
    }

    pub async fn is_behind(&self) -> Result<bool> {
        Ok(self.worktree.branch.existing_tip().await? != self.state.base)
    }

    /// Returns the branch's new tip.
    pub async fn save(&mut self, message: &str) -> Result<String> {
        let Worktree { git, branch, .. } = self.worktree;
        let tip = branch.existing_tip().await?;
        snapshot::stage_changes(git, &self.state.base, &self.state.copied, &self.kept).await?;
        let (tree, base_tree) = tokio::try_join!(git.write_tree(), git.tree_of(&self.state.base))?;
        let branch_stood_still = tip == self.state.base;
        if tree != base_tree {
            self.state.base = git.commit(&tree, &[&self.state.base], message).await?;
            self.write_state().await?;
        }
        if branch_stood_still {
            branch.set(&self.lock, Some(&tip), &self.state.base).await?;
        } else {
            self.merge(&tip, &tip, "Merge the work of subtasks").await?;
        }
        Ok(self.state.base.clone())
    }

    /// Merges `theirs` into the saved files, and moves the branch there from `tip`.
    pub async fn merge(&mut self, tip: &str, theirs: &str, message: &str) -> Result<()> {
        let (git, ours) = (&self.worktree.mirror.git, self.state.base.clone());
        let result = match git.relation(&ours, theirs).await? {
            Relation::Contained => return self.worktree.branch.set(&self.lock, Some(tip), &ours).await,
            Relation::Ahead => theirs.to_owned(),
            Relation::Diverged => {
                let merged = git.merge_trees(&ours, theirs).await?;
                if !merged.conflicts.is_empty() {
                    self.state.markers.extend([format!("<<<<<<< {ours}"), format!(">>>>>>> {theirs}")]);
                    self.conflicts.extend(merged.conflicts);
                }
                git.commit(&merged.tree, &[&ours, theirs], message).await?
            }
        };
        self.state.unfinished = Some(Step::CheckOut(result.clone()));
        self.write_state().await?;
        self.worktree.branch.set(&self.lock, Some(tip), &result).await?;
        self.finish_step().await
    }

    pub async fn reset_to(&mut self, commit: String) -> Result<()> {
        self.state.base = commit;
        self.state.markers.clear();
        self.state.unfinished = Some(Step::Reset);
        self.write_state().await?;
        self.finish_step().await
    }

    pub async fn begin_trial(&mut self) -> Result<()> {
        // An edit inside a submodule is in no commit, so it must not count towards a verdict.
        self.fill_submodules(&self.state.base).await?;
        self.state.unfinished = Some(Step::Trial);
        self.write_state().await
    }

    /// Ends a trial, but first commits what it did to tracked files. Says whether it did anything to them.
    pub async fn end_trial_keeping_edits(worktree: &'a Worktree, message: &str) -> Result<bool> {
        let (mut session, git) = (Self::load(worktree).await?, &worktree.git);
        snapshot::stage_edits(git, &session.state.copied).await?;
        let (tree, base_tree) = tokio::try_join!(git.write_tree(), git.tree_of(&session.state.base))?;
        if tree != base_tree {
            session.state.base = git.commit(&tree, &[&session.state.base], message).await?;
        }
        session.recover().await.map(|()| tree != base_tree)
    }

    /// The folder goes under another name first, so that a worktree that exists is whole.
    pub async fn remove(self) -> Result<()> {
        let (folder, index) = (self.worktree.path().to_owned(), self.worktree.note(INDEX));
        let draft = folder.with_added_extension("draft");
        self.lock
            .work(move || {
                files::remove(&draft)?;
                files::rename(&folder, &draft)?;
                [draft, index].iter().try_for_each(|path| files::remove(path))
            })
            .await
    }

    async fn finish_step(&mut self) -> Result<()> {
        match self.state.unfinished.take() {
            None => return Ok(()),
            Some(Step::CheckOut(commit)) => {
                self.fill_submodules(&commit).await?;
                // Given two trees, git overwrites only the files that differ between them.
                self.worktree
                    .git
                    .call("read-tree --reset -u")
                    .args([&self.state.base, &commit])
                    .run()
                    .await?;
                self.state.base = commit;
            }
            Some(Step::Trial) => self.restore_files().await?,
            Some(Step::Reset) => {
                self.worktree.branch.set(&self.lock, None, &self.state.base).await?;
                self.restore_files().await?;
                self.fill_submodules(&self.state.base).await?;
            }
        }
        self.write_state().await
    }

    async fn fill_submodules(&self, commit: &str) -> Result<()> {
        self.worktree.fill_submodules(&self.lock, self.worktree.path(), commit).await
    }

    pub async fn restore_files(&self) -> Result<()> {
        snapshot::restore(&self.worktree.git, &self.state.base, &self.state.copied, &self.kept).await
    }

    pub async fn finish(mut self) -> Result<Saved> {
        if !self.state.markers.is_empty() {
            let search = self.worktree.git.call("grep --cached --files-with-matches -z --fixed-strings -f -");
            let output = search.input(self.state.markers.join("\n")).output().await?;
            if output.exit == Exit::Code(1) {
                self.state.markers.clear();
                self.write_state().await?;
            } else {
                self.conflicts.extend(records(&output.success()?).map(path));
            }
        }
        self.show_agent().await?;
        Ok(Saved { commit: self.state.base, conflicts: names(&self.conflicts) })
    }

    pub async fn show_agent(&self) -> Result<()> {
        let repository = AgentRepository {
            folder: self.worktree.path().to_owned(),
            mirror: self.worktree.mirror.git.folder().to_owned(),
            notes: self.worktree.branch.notes.clone(),
            commit: self.state.base.clone(),
            hidden: self.state.copied.union(&self.kept).cloned().collect(),
        };
        self.lock.work(move || repository.write()).await
    }

    async fn write_state(&self) -> Result<()> {
        let (file, json) =
            (self.worktree.note(STATE), serde_json::to_vec(&self.state).map_err(Error::internal)?);
        self.lock.work(move || files::write(&file, &json)).await
    }
}
