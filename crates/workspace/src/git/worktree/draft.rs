//! A commit of a worktree's files that moves no branch, so that the agent notices nothing.

use std::fs;

use tugline_core::{OnPath, Result};

use super::{INDEX, Worktree, session::Session, snapshot};
use crate::git::{files, history::Relation};

impl Worktree {
    /// It descends from the last save and from the `earlier` draft. There is none if nothing has changed since.
    pub async fn draft(&self, message: &str, earlier: Option<&str>) -> Result<Option<String>> {
        self.draft_in(&Session::open(self).await?, message, earlier).await
    }

    pub(super) async fn draft_in(
        &self,
        session: &Session<'_>,
        message: &str,
        earlier: Option<&str>,
    ) -> Result<Option<String>> {
        let (base, index) = (session.base(), self.note("draft-index"));
        // In our own index, a file that the agent has yet to ignore would stay tracked. Git replaces an index
        // whole, so a link serves as a copy, and keeps the time by which git tells what may have changed.
        [index.with_added_extension("lock"), index.clone()]
            .iter()
            .try_for_each(|file| files::remove(file))?;
        fs::hard_link(self.note(INDEX), &index).on("make", &index)?;
        let git = self.git.clone().with_index(&index);
        snapshot::stage_changes(&git, base, session.copied(), &session.kept).await?;
        let last = earlier.unwrap_or(base);
        let (tree, last_tree) = tokio::try_join!(git.write_tree(), git.tree_of(last))?;
        if tree == last_tree {
            return Ok(None);
        }
        let parents = match git.relation(last, base).await? {
            Relation::Contained => vec![last],
            Relation::Ahead | Relation::Diverged => vec![last, base],
        };
        git.commit(&tree, &parents, message).await.map(Some)
    }
}
