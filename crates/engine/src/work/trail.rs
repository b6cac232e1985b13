//! How a task's branch travels between nodes. The git remote only carries commits, and the database says which of
//! them is the branch. Each lease pushes to references of its own, and can move the branch only while it lasts. So
//! a push from a node that has lost its lease overwrites nothing, and counts for nothing.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use tugline_core::{Actor, Code, Error, Result, Task, TaskId, new_id};
use tugline_store::RunRecord;
use tugline_workspace::{Merge, Mirror, Remote, Saved, Worktree};

use crate::{Engine, backoff::backoff, runs::Worker, tx::Tx};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a failing remote is tried for, and how often at the least, since one transfer may take longer than that.
const PATIENCE_OF_RUN: (Duration, u32) = (Duration::from_mins(2), 4);
const PATIENCE_OF_REQUEST: (Duration, u32) = (Duration::from_secs(3), 1);
/// The agent waits for its tool's result while a draft is pushed, so one that was this slow to fail is not tried at once again.
const SLOW_FAILURE: Duration = Duration::from_secs(10);
const REST_AFTER_SLOW_DRAFT: Duration = Duration::from_mins(1);

pub(crate) struct Trail {
    engine: Engine,
    mirror: Mirror,
    remote: Remote,
    mission_id: TaskId,
    task_id: TaskId,
    /// The run under whose lease it writes, and what stops that. A person's request has none.
    lease: Option<(Arc<RunRecord>, CancellationToken)>,
    /// Keeps a draft from being recorded after a later one, or after the save that replaces it. It holds
    /// when the last draft failed, if that took long.
    turn: Mutex<Option<Instant>>,
}

impl Engine {
    /// There is none if the task's files are only on this node. It is an error if they are only on another.
    pub(crate) async fn trail(&self, mirror: &Mirror, task: &Task) -> Result<Option<Trail>> {
        if !self.travels(task).await? {
            return Ok(None);
        }
        let name = &self.config.node.git_remote;
        let remote = mirror.remote(name).await?.ok_or_else(|| {
            Error::new(
                Code::GitRemote,
                format!(
                    "The task's files are in the remote `{name}`, which {} lacks.",
                    mirror.source().display()
                ),
                format!("Add it with `git remote add {name} URL`."),
            )
        })?;
        Ok(Some(Trail {
            engine: self.clone(),
            mirror: mirror.clone(),
            remote,
            mission_id: task.mission_id.clone(),
            task_id: task.id.clone(),
            lease: None,
            turn: Mutex::default(),
        }))
    }

    /// It is an error if the task's files are only on another node.
    pub(crate) async fn travels(&self, task: &Task) -> Result<bool> {
        if !self.is_shared() {
            return Ok(false);
        }
        let mission_id = task.mission_id.clone();
        self.read(move |db, engine| match (db.shared_tip(&mission_id)?, engine.other_holder(db, &mission_id)?) {
            (None, Some(holder)) if holder.has_only_copy => Err(Error::conflict(
                format!("The task's files are only on the node {}, which is {}.", holder.name, holder.status),
                format!(
                    "Ask that node: `tugline nodes` has its address. A repository's later tasks are on every \
                     node once it has a remote named `{}`.",
                    engine.config.node.git_remote
                ),
            )),
            (tip, _) => Ok(tip.is_some()),
        })
        .await
    }

    /// The commit of one of the mission's branches, which the mirror then has.
    pub(crate) async fn tip(&self, mirror: &Mirror, task: &Task, key: &str) -> Result<Option<String>> {
        match self.trail(mirror, task).await? {
            Some(trail) => trail.tip(key).await,
            None => mirror.tip(key).await,
        }
    }

    /// Lets other nodes start from a commit. Gives it back, unless the repository has no remote for that.
    pub(crate) async fn share_commit(&self, mirror: &Mirror, commit: &str) -> Result<Option<String>> {
        let remote = if self.is_shared() { mirror.remote(&self.config.node.git_remote).await? } else { None };
        let Some(remote) = remote else { return Ok(None) };
        let (reference, never) = (commit_reference(commit), CancellationToken::new());
        persist(PATIENCE_OF_REQUEST, &never, || remote.push(commit, &reference, false)).await?;
        Ok(Some(commit.to_owned()))
    }
}

impl Worker {
    pub(crate) async fn trail(&self, mirror: &Mirror, task: &Task) -> Result<Option<Trail>> {
        let lease = Some((self.run.clone(), self.control.stop.clone()));
        Ok(self.engine.trail(mirror, task).await?.map(|trail| Trail { lease, ..trail }))
    }
}

impl Tx<'_> {
    /// Records where a new branch is: at a commit that the remote has, or else on this node alone.
    pub fn locate_branch(&self, task: &Task, shared: Option<&str>) -> Result<()> {
        match shared {
            Some(commit) => self.save_shared_tip(&task.id, commit),
            None => self.hold(&task.mission_id, true),
        }
    }
}

impl Trail {
    pub async fn tip(&self, key: &str) -> Result<Option<String>> {
        let key = key.to_owned();
        let tip = self.engine.read(move |db, _| db.shared_tip(&key)).await?;
        if let Some(tip) = &tip {
            self.obtain(tip).await?;
        }
        Ok(tip)
    }

    pub async fn obtain(&self, commit: &str) -> Result<()> {
        let prefixes = [format!("refs/tugline/{}/", self.mission_id), commit_reference(commit)];
        self.persist(|| self.remote.obtain(commit, &prefixes)).await
    }

    /// Makes this node's branch the shared one, with the last draft, unless the task was last worked on here.
    pub async fn arrive(&self, title: &str) -> Result<()> {
        let (key, mirror) = (&*self.task_id, &self.mirror);
        if self.is_here().await? {
            return Ok(());
        }
        let latest = match self.tip(&self.draft_key()).await? {
            Some(draft) => draft,
            None => self.existing_tip(key).await?,
        };
        // What this node did before it lost the task is set aside.
        if mirror.has_worktree(key) {
            let old = mirror.worktree(key, &latest, &[]).await?;
            mirror.pin(&format!("{key}-left-{}", new_id()), &old.save(title).await?.commit).await?;
            self.engine.workspaces.remove(&old).await?;
        }
        mirror.pin(key, &latest).await?;
        let key = key.to_owned();
        self.write(move |tx| tx.hold(&key, false)).await
    }

    /// Brings in what other nodes have merged into the branch. Gives its shared commit, and the files in conflict.
    pub async fn pull(&self, worktree: &Worktree) -> Result<(String, Vec<String>)> {
        self.check_lease().await?;
        let tip = self.existing_tip(&self.task_id).await?;
        Ok(match self.mirror.fast_forward(&self.task_id, &tip).await? {
            true => (tip, Vec::new()),
            false => {
                let conflicts = worktree.take_in(&tip, "Merge the work of subtasks").await?;
                (tip, conflicts)
            }
        })
    }

    pub async fn save(&self, worktree: &Worktree, title: &str) -> Result<Saved> {
        let (_turn, mut conflicts) = (self.turn.lock().await, Vec::new());
        loop {
            let (tip, met) = self.pull(worktree).await?;
            let Saved { commit, conflicts: left } = worktree.save(title).await?;
            conflicts.extend(met.into_iter().chain(left));
            if self.advance(&self.task_id, &tip, &commit).await? {
                conflicts.sort();
                conflicts.dedup();
                return Ok(Saved { commit, conflicts });
            }
        }
    }

    /// Shares the files as they are between two saves. It tries once, since a later draft makes up for it.
    pub async fn push_draft(&self, worktree: &Worktree, title: &str) -> Result<()> {
        let (mut failed_slowly_at, key) = (self.turn.lock().await, self.draft_key());
        if failed_slowly_at.is_some_and(|time| time.elapsed() < REST_AFTER_SLOW_DRAFT) {
            return Ok(());
        }
        let Some(draft) = worktree.draft(title, self.tip(&key).await?.as_deref()).await? else {
            return Ok(());
        };
        self.check_lease().await?;
        let reference = self.reference("draft", &draft);
        let begun = Instant::now();
        let pushed = self.remote.push(&draft, &reference, true).await;
        *failed_slowly_at = (pushed.is_err() && begun.elapsed() > SLOW_FAILURE).then(Instant::now);
        pushed?;
        self.write(move |tx| tx.save_shared_tip(&key, &draft)).await
    }

    /// Puts on the branch whatever the task's last run left unsaved.
    pub async fn gather(&self, title: &str) -> Result<()> {
        let left = match self.is_here().await? {
            true => self
                .mirror
                .save_worktree(&self.task_id, title)
                .await
                .and(self.mirror.tip(&self.task_id).await)?,
            false => self.tip(&self.draft_key()).await?,
        };
        match left {
            // After a conflict it waits for the next run, whose agent resolves it.
            Some(left) => self.merge(&left, &self.task_id, title).await.map(drop),
            None => Ok(()),
        }
    }

    pub async fn merge(&self, commit: &str, into_key: &str, message: &str) -> Result<Merge> {
        loop {
            let tip = self.existing_tip(into_key).await?;
            match self.mirror.merge_commits(&tip, commit, message).await? {
                Merge::Merged(merged) if merged != tip && !self.advance(into_key, &tip, &merged).await? => {}
                outcome => return Ok(outcome),
            }
        }
    }

    /// Gives a name to a commit that is on the shared branch.
    pub async fn pin(&self, key: &str, commit: &str) -> Result<()> {
        let (key, commit) = (key.to_owned(), commit.to_owned());
        self.write(move |tx| tx.save_shared_tip(&key, &commit)).await
    }

    /// Gives the remote a finished mission's branch, for people to fetch.
    pub async fn publish(&self, commit: &str, branch: &str) -> Result<()> {
        self.push(commit, &format!("refs/heads/{branch}"), false).await
    }

    /// Moves a shared branch, unless another node has moved it meanwhile.
    async fn advance(&self, key: &str, from: &str, to: &str) -> Result<bool> {
        let is_own = key == &*self.task_id;
        if from != to {
            self.push(to, &self.reference(if is_own { "work" } else { "merge" }, to), true).await?;
        }
        let (key, from, to, draft_key) = (key.to_owned(), from.to_owned(), to.to_owned(), self.draft_key());
        self.write(move |tx| {
            if tx.shared_tip(&key)? != Some(from) {
                return Ok(false);
            }
            if is_own {
                tx.delete_shared_tip(&draft_key)?;
            }
            tx.save_shared_tip(&key, &to).map(|()| true)
        })
        .await
    }

    async fn push(&self, commit: &str, reference: &str, forces: bool) -> Result<()> {
        self.persist(|| async {
            self.check_lease().await?;
            self.remote.push(commit, reference, forces).await
        })
        .await
    }

    fn reference(&self, purpose: &str, commit: &str) -> String {
        let writer = self.lease.as_ref().map(|(run, _)| format!("{}-{}", run.id, run.lease_epoch));
        format!("refs/tugline/{}/{}-{purpose}", self.mission_id, writer.as_deref().unwrap_or(commit))
    }

    fn draft_key(&self) -> String {
        format!("{}-draft", self.task_id)
    }

    async fn existing_tip(&self, key: &str) -> Result<String> {
        self.tip(key).await?.ok_or_else(|| Error::internal(format!("The task {key} has no shared branch.")))
    }

    async fn is_here(&self) -> Result<bool> {
        let key = self.task_id.clone();
        let holder = self.engine.read(move |db, _| db.holder(&key)).await?;
        Ok(holder.is_some_and(|holder| holder.id == self.engine.node)
            && self.mirror.tip(&self.task_id).await?.is_some())
    }

    async fn check_lease(&self) -> Result<()> {
        match &self.lease {
            Some((run, _)) => self.engine.check_lease(run.clone()).await,
            None => Ok(()),
        }
    }

    async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        match &self.lease {
            Some((run, _)) => self.engine.write_for(run.clone(), Actor::System, |tx, _| change(tx)).await,
            None => self.engine.write(Actor::System, change).await,
        }
    }

    async fn persist<F: Future<Output = Result<()>>>(&self, step: impl Fn() -> F) -> Result<()> {
        match &self.lease {
            Some((_, stop)) => persist(PATIENCE_OF_RUN, stop, step).await,
            None => persist(PATIENCE_OF_REQUEST, &CancellationToken::new(), step).await,
        }
    }
}

fn commit_reference(commit: &str) -> String {
    format!("refs/tugline/commits/{commit}")
}

/// Tries again while the remote fails.
async fn persist<F: Future<Output = Result<()>>>(
    (patience, least_tries): (Duration, u32),
    stop: &CancellationToken,
    step: impl Fn() -> F,
) -> Result<()> {
    let (begun, mut failures) = (Instant::now(), 0);
    loop {
        failures += 1;
        let pause = backoff(FIRST_PAUSE, LONGEST_PAUSE, failures);
        match step().await {
            Err(error)
                if error.code == Code::GitRemote
                    && (failures < least_tries || begun.elapsed() + pause < patience) =>
            {
                stop.run_until_cancelled(sleep(pause)).await.ok_or(error)?;
            }
            outcome => return outcome,
        }
    }
}
