//! Readies the folder that a run works in. Every step can be repeated, so a crash needs no special case.

use std::path::{Path, PathBuf};

use serde_json::json;
use tugline_core::{
    Actor, Cause, Code, Error, EventKind, RepoSettings, Result, TaskStatus, new_id, text::clip_middle,
};
use tugline_runtimes::Halt;
use tugline_store::TaskRecord;
use tugline_workspace::{Exit, Finished, Mirror, Saved, Worktree};

use super::{judge::has_files, trail::Trail};
use crate::{
    Engine,
    board::verify_command_of,
    lookup::Lookup,
    runs::Worker,
    tx::{Step, Tx},
};

pub(crate) enum Place {
    /// For work with no repository. A mission's tasks share one.
    Scratch(PathBuf),
    /// A read-only copy: a chat's of the repository's head, or a critic's of the commit that it reviews.
    View(Box<Worktree>),
    Checkout(Box<Checkout>),
}

pub(crate) struct Checkout {
    pub mirror: Mirror,
    pub worktree: Worktree,
    /// The message of its commits.
    title: String,
    /// Absent unless its files travel between nodes.
    pub(super) trail: Option<Trail>,
}

impl Checkout {
    /// For after the branch has moved by other means than a save.
    pub(super) async fn share(&self) -> Result<()> {
        match &self.trail {
            Some(trail) => trail.save(&self.worktree, &self.title).await.map(drop),
            None => Ok(()),
        }
    }
}

impl Place {
    pub fn folder(&self) -> &Path {
        match self {
            Self::Scratch(folder) => folder,
            Self::View(worktree) => worktree.path(),
            Self::Checkout(checkout) => checkout.worktree.path(),
        }
    }

    pub fn mirror(&self) -> Option<&Mirror> {
        match self {
            Self::Scratch(_) => None,
            Self::View(worktree) => Some(worktree.mirror()),
            Self::Checkout(checkout) => Some(&checkout.mirror),
        }
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::View(_))
    }

    /// Takes in what subtasks have merged, if anything.
    pub async fn catch_up(&self) -> Result<()> {
        match self {
            Self::Checkout(checkout) => {
                if let Some(trail) = &checkout.trail {
                    trail.pull(&checkout.worktree).await?;
                }
                checkout.worktree.catch_up(&checkout.title).await
            }
            Self::Scratch(_) | Self::View(_) => Ok(()),
        }
    }

    /// Commits the agent's files, and takes in what subtasks have merged.
    pub async fn save(&self) -> Result<Option<Saved>> {
        match self {
            Self::Checkout(checkout) => match &checkout.trail {
                Some(trail) => trail.save(&checkout.worktree, &checkout.title).await.map(Some),
                None => checkout.worktree.save(&checkout.title).await.map(Some),
            },
            Self::Scratch(_) | Self::View(_) => Ok(None),
        }
    }
}

impl Worker {
    pub(crate) async fn prepare(
        &self,
        task: Option<TaskRecord>,
        repo_path: Option<String>,
    ) -> Result<Place, Halt> {
        let Some(repo_path) = repo_path else {
            let key = self.run.mission_id.as_deref().unwrap_or(&self.run.agent_id);
            return Ok(Place::Scratch(self.engine.workspaces.scratch(key).await?));
        };
        let mirror = self.engine.mirror(&repo_path).await?;
        if self.run.is_critic() {
            // That brings the commit under review here.
            if let Some(task) = task.as_ref().filter(|_| self.engine.is_shared()) {
                self.engine.branch(task).await?;
            }
            return self.prepare_for_critic(&mirror).await;
        }
        let Some(task) = task else {
            let head = mirror.import(&self.engine.open_repository(&repo_path).await?, false).await?;
            let view = mirror.worktree(&self.run.conversation_id, &head, &[]).await?;
            view.reset_to(&head).await?;
            return Ok(Place::View(Box::new(view)));
        };

        let settings = self.engine.read(move |db, _| db.repo_settings(&repo_path)).await?;
        let base = self.engine.base_of(&mirror, &task, &settings).await?;
        let trail = self.trail(&mirror, &task).await?;
        // Another node may have begun the task, and this mirror then lacks the user's ignore rules and history.
        if self.engine.is_shared() && !mirror.has_worktree(&task.id) {
            mirror.import(&self.engine.open_repository(&settings.repo_path).await?, false).await?;
        }
        if let Some(trail) = &trail {
            trail.arrive(&task.title).await?;
            trail.obtain(&base).await?;
        }
        let worktree = mirror.worktree(&task.id, &base, &settings.copy_files).await?;
        let title = task.title.clone();
        let checkout = Checkout { mirror: mirror.clone(), worktree: worktree.clone(), title, trail };
        let place = Place::Checkout(Box::new(checkout));
        // An agent that is under way keeps its folder, with its ignored files and its own commits.
        let conversation_id = self.run.conversation_id.clone();
        if worktree.lacks_set_up(settings.setup_command.as_deref())?
            && !self.engine.read(move |db, _| db.has_conversation(&conversation_id)).await?
        {
            place.save().await?;
            worktree.remove().await?;
            mirror.worktree(&task.id, &base, &settings.copy_files).await?;
        }
        if !worktree.is_prepared() {
            self.note_missing_submodules(&worktree).await?;
            let has_earlier_work =
                self.run.cause != Cause::Request && mirror.tip(&task.id).await?.as_ref() != Some(&base);
            self.set_up(&place, &worktree, &settings, has_earlier_work).await?;
        }
        self.take_in_base(&task, &worktree, &base).await?;
        if task.status == TaskStatus::InReview {
            // With nothing new to read, the agent has no more to do, and the check goes on where it was.
            let id = self.run.id.clone();
            self.write_on_task(move |tx, task| match tx.has_mail(&id)? {
                true => tx.move_task(task, TaskStatus::InProgress),
                false => Ok(()),
            })
            .await?;
        }
        let is_untouched = self.run.model_calls == 0 && mirror.tip(&task.id).await?.as_ref() == Some(&base);
        if let Some(command) = verify_command_of(&self.engine, &task)?.filter(|_| task.is_mission())
            && task.passed_at_start.is_none()
            && is_untouched
        {
            self.check_start(&command, &place, &worktree).await?;
        }
        place.catch_up().await?;
        Ok(place)
    }

    /// After a step that may have changed files: pushes them, or records that this node alone has them.
    pub(crate) async fn secure_files(&self, place: &Place) -> Result<()> {
        match place {
            Place::Scratch(folder) if self.engine.is_shared() && has_files(folder).unwrap_or(true) => {
                self.write(Actor::System, |tx, run| {
                    tx.hold(run.mission_id.as_deref().unwrap_or(&run.agent_id), true)
                })
                .await
            }
            Place::Checkout(checkout) => {
                if let Some(trail) = &checkout.trail
                    && let Some(Err(error)) = self
                        .control
                        .stop
                        .run_until_cancelled(trail.push_draft(&checkout.worktree, &checkout.title))
                        .await
                    && error.code != Code::LeaseLost
                {
                    let cause = self.engine.store.redactor().mask(&error.message).into_owned();
                    tracing::warn!("the latest files of run {} are on this node alone: {cause}", self.run.id);
                }
                Ok(())
            }
            Place::Scratch(_) | Place::View(_) => Ok(()),
        }
    }

    /// Earlier work on the branch may be what makes set-up fail, so the agent is then told, and can put it right.
    async fn set_up(
        &self,
        place: &Place,
        worktree: &Worktree,
        settings: &RepoSettings,
        has_earlier_work: bool,
    ) -> Result<(), Halt> {
        if let Some(command) = &settings.setup_command {
            let finished = self.command("setup", command, place).await?;
            if !finished.exit.success() {
                let output = clip_middle(finished.output.trim(), 1000);
                let message =
                    format!("The set-up command `{command}` failed ({}):\n{output}\n", finished.exit);
                if !has_earlier_work {
                    // The next save would take what it has left for the agent's work.
                    worktree.discard_changes().await?;
                    let hint = "Correct it with `tugline repo --setup COMMAND`.";
                    return Err(Halt::Failed(Error::new(Code::SetupFailed, message, hint)));
                }
                let letter = format!("[Tugline] {message}If the work so far is the cause, put that right.");
                self.write(Actor::System, move |tx, run| tx.send_mail(run, letter)).await?;
            }
        }
        worktree.mark_prepared(settings.setup_command.as_deref()).await?;
        // Whatever set-up did to tracked files, such as a lock file, is not the agent's work.
        if settings.setup_command.is_some() {
            worktree.discard_changes().await?;
        }
        Ok(())
    }

    /// Runs one of the user's commands as a span of the run, in the agent's sandbox, since it runs the agent's code.
    pub(super) async fn command(
        &self,
        purpose: &'static str,
        command: &str,
        place: &Place,
    ) -> Result<Finished, Halt> {
        let _turn = if purpose == "setup" { None } else { self.verify_turn(place).await? };
        let launcher = self.engine.config.launcher.clone().confined(self.sandbox(place).await?);
        let (span, data) = (new_id(), json!({"name": command, "spanKind": purpose}));
        self.log_step(EventKind::SpanStart, span.clone(), data).await?;
        let limits = self.engine.command_limits();
        let finished = launcher.shell(command, place.folder(), limits, &self.control.stop).await?;
        let data = json!({
            "name": command,
            "spanKind": purpose,
            "status": if finished.exit.success() { "ok" } else { "error" },
            "exit": finished.exit.to_string(),
            "output": finished.output,
        });
        self.log_step(EventKind::SpanEnd, span, data).await?;
        if let Exit::Cancelled = finished.exit { Err(Halt::Interrupted) } else { Ok(finished) }
    }

    async fn log_step(&self, kind: EventKind, span: String, data: serde_json::Value) -> Result<()> {
        self.write(Actor::System, move |tx, run| {
            tx.log(kind, Step(run, &span), data);
            Ok(())
        })
        .await
    }

    /// Changes the run's task, unless a person has taken it out of the run's hands.
    pub(super) async fn write_on_task(
        &self,
        change: impl FnOnce(&mut Tx, &mut TaskRecord) -> Result<()> + Send + 'static,
    ) -> Result<(), Halt> {
        let changed = self.write_on_row(Actor::System, |tx, run| {
            tx.task_in_hand(&run)?.map(|mut task| change(tx, &mut task)).transpose()
        });
        changed.await?.ok_or(Halt::Interrupted)
    }
}

impl Engine {
    /// The commit that the task's branch is cut from. A mission starts from the user's head, and a subtask from its
    /// parent's branch as it is by then.
    async fn base_of(&self, mirror: &Mirror, task: &TaskRecord, settings: &RepoSettings) -> Result<String> {
        if let Some(base) = &task.base_commit {
            return Ok(base.clone());
        }
        let (start, is_shared) = match task.parent_task_id.clone() {
            Some(parent_id) => {
                (self.branch_tip(mirror, parent_id.0, settings).await?, self.travels(task).await?)
            }
            None => {
                let head = mirror.import(&self.open_repository(&settings.repo_path).await?, false).await?;
                let is_shared = self.share_commit(mirror, &head).await?.is_some();
                (head, is_shared)
            }
        };
        // Sibling subtasks may both get here for their parent, and must agree.
        let id = task.id.clone();
        self.write(Actor::System, move |tx| {
            let mut task = tx.find_task(&id)?;
            if task.base_commit.is_none() {
                tx.locate_branch(&task, is_shared.then_some(&start))?;
            }
            let base = task.base_commit.get_or_insert(start).clone();
            tx.save_task_progress(&task).map(|()| base)
        })
        .await
    }

    /// A parent that nobody has started yet gets its branch here.
    async fn branch_tip(&self, mirror: &Mirror, task_id: String, settings: &RepoSettings) -> Result<String> {
        let task = self.read(move |db, _| db.find_task(&task_id)).await?;
        if let Some(tip) = self.tip(mirror, &task, &task.id).await? {
            return Ok(tip);
        }
        let base = Box::pin(self.base_of(mirror, &task, settings)).await?;
        if !self.travels(&task).await? {
            mirror.worktree(&task.id, &base, &settings.copy_files).await?;
        }
        Ok(base)
    }
}
