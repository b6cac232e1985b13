//! Reviewing finished work, and getting it merged.

use std::time::Duration;

use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{
    DiffSide, LineComment, MergeStatus, PullRequest, QueuedMerge, Result, Run, id_tail,
    text::{clip_middle, headline},
};
use tugline_engine::{Diff, TaskDetail, TaskReview};

use super::{Context, report, work::catch_ctrl_c};
use crate::{
    cli::PageArguments,
    client::{Need, route},
    follow::Stream,
    output::{facts, local_time, note},
};

const CELL_CHARS: usize = 70;
const OUTPUT_BYTES: usize = 3000;
/// Only a bound. Each of a merge's steps has an event, which ends the wait.
const LOOK_AGAIN: Duration = Duration::from_secs(30);

#[derive(Subcommand)]
pub enum Command {
    /// Show a task's verdict, changed files, line comments and merge
    Review {
        task: String,
        /// Delete this draft comment first
        #[arg(long, value_name = "COMMENT")]
        drop: Option<String>,
    },
    /// Draft a comment on a line of a task's diff
    Comment {
        task: String,
        #[arg(value_name = "FILE:LINE", value_parser = file_and_line)]
        place: (String, u32),
        text: String,
        /// Count lines in the file as it was before the work, as for a removed line
        #[arg(long)]
        old: bool,
    },
    /// Send a task back to its agent, with your drafts or the reason why it did not merge
    Revise {
        task: String,
        message: Option<String>,
        /// Who does it [default: whoever did the work]
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// Return at once, and leave it running
        #[arg(long)]
        detach: bool,
    },
    /// Merge a finished task, once the merged result has passed. Ctrl-C leaves it queued
    Merge(MergeArguments),
    /// List merges, newest first
    Merges {
        /// Only those still in the queue
        #[arg(long)]
        active: bool,
        #[command(flatten)]
        page: PageArguments,
    },
    /// Push a finished task's branch, and open a pull request with gh
    Pr {
        task: String,
        /// Where to push [default: remote.pushDefault, the only remote, or origin]
        #[arg(long, value_name = "NAME")]
        remote: Option<String>,
        /// The branch that it asks to be merged into [default: the branch that is checked out if the remote has it, or else the remote's default]
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        /// Open it as a draft
        #[arg(long)]
        draft: bool,
    },
}

#[derive(Args)]
pub struct MergeArguments {
    task: String,
    /// The branch to merge it into [default: what is checked out]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Return once it is queued
    #[arg(long)]
    detach: bool,
    /// Merge it even if it needed a review and the critic gave none
    #[arg(long)]
    unreviewed: bool,
    /// Take it out of the queue
    #[arg(long, conflicts_with_all = ["into", "detach", "unreviewed"])]
    cancel: bool,
}

impl Command {
    pub fn need(&self) -> Need {
        match self {
            Self::Revise { .. } | Self::Merge(MergeArguments { cancel: false, .. }) => Need::Agents,
            // A push takes a while, and must not hold the home's lock meanwhile.
            Self::Pr { .. } => Need::Agents,
            Self::Merge(_) => Need::Change,
            Self::Review { .. } | Self::Comment { .. } | Self::Merges { .. } => Need::Records,
        }
    }
}

fn file_and_line(text: &str) -> Result<(String, u32), &'static str> {
    let parsed = text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
    let (file, line) = parsed.ok_or("give a file and a line's number, as in src/main.rs:12")?;
    Ok((file.trim_start_matches("./").to_owned(), line))
}

impl Context {
    pub(super) async fn landing(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Review { task, drop } => return self.review(&task, drop).await,
            Command::Merge(arguments) => return self.merge(arguments).await,
            Command::Merges { active, page } => return self.list_merges(active, page).await,
            Command::Revise { task, message, agent, detach } => {
                let (ctrl_c, after) = (catch_ctrl_c()?, self.newest_seq().await?);
                let body = json!({"message": message, "agentId": agent});
                let run: Run =
                    self.client.post(route(&["board", &task, "follow-up"]), body).await?.field("run")?;
                return self.see_through(&run, after, detach, Some(ctrl_c)).await;
            }
            Command::Comment { task, place: (path, line), text, old } => {
                let body =
                    json!({"path": path, "line": line, "body": text, "side": old.then_some(DiffSide::Old)});
                let answer = self.client.post(route(&["board", &task, "review", "comments"]), body).await?;
                let comment = answer.field("comment")?;
                self.output.data(&answer.0, || describe_comment(&comment));
                note(&format!("Send your drafts to the agent with `tugline revise {task}`."));
            }
            Command::Pr { task, remote, base, draft } => {
                self.warn_if_not_reviewed(&task).await?;
                let body = json!({"remote": remote, "base": base, "draft": draft});
                let answer = self.client.post(route(&["board", &task, "pull-request"]), body).await?;
                let request: PullRequest = answer.whole()?;
                self.output.data(&answer.0, || request.url);
            }
        }
        Ok(())
    }

    async fn review(&mut self, task: &str, dropped: Option<String>) -> Result<()> {
        if let Some(id) = dropped {
            let draft = route(&["board", task, "review", "comments", &id]);
            self.client.call(Method::DELETE, draft, Value::Null).await?;
        }
        let detail: TaskDetail = self.client.get(route(&["board", task])).await?.whole()?;
        let Diff { files, .. } = self.client.get(route(&["board", task, "diff"])).await?.whole()?;
        let mut answer = self.client.get(route(&["board", task, "review"])).await?;
        let TaskReview { comments, merge, pull_request, .. } = answer.whole()?;
        (answer.0["task"], answer.0["files"]) = (json!(detail.task), json!(files));
        let files = files.iter().map(|file| format!("{}  +{} -{}", file.path, file.added, file.removed));
        self.output.data(&answer.0, || {
            report::outcome(&detail)
                + &facts(&[
                    ("Changes", report::lines(files)),
                    ("Comments", report::lines(comments.iter().map(describe_comment))),
                    ("Merge", merge.as_ref().map(|merge| format!("{}: {}", merge.status, why(merge)))),
                    ("Output", merge.as_ref().and_then(failed_output)),
                    ("PR", pull_request.map(|request| request.url)),
                ])
        });
        Ok(())
    }

    async fn merge(&mut self, arguments: MergeArguments) -> Result<()> {
        let MergeArguments { task, into, detach, unreviewed, cancel } = arguments;
        let path = route(&["board", &task, "merge"]);
        if cancel {
            let answer = self.client.call(Method::DELETE, path, Value::Null).await?;
            self.output.data(&answer.0, || "Cancelled. Nothing was changed.".to_owned());
            return Ok(());
        }
        let unreviewed = unreviewed || self.warn_if_not_reviewed(&task).await?;
        let path = path.with("unreviewed", unreviewed.then_some(true));
        let after = self.newest_seq().await?;
        let mut merge: QueuedMerge = self
            .client
            .post(path.with("into", into).with("wait", Some(false)), Value::Null)
            .await?
            .whole()?;
        if !detach {
            merge = self.follow_merge(merge, after).await?;
        }
        if let Some(error) = &merge.error {
            failed_output(&merge).inspect(|output| note(output));
            return Err(error.clone());
        }
        self.output.data(&json!(merge), || match (merge.status, &merge.commit) {
            (MergeStatus::Merged, _) if merge.already_merged => {
                format!("{} has this work already.", merge.branch)
            }
            (MergeStatus::Merged, Some(commit)) => {
                format!("Merged into {}, which is now at {commit:.12}. {}", merge.branch, why(&merge))
            }
            _ => format!("Queued to merge into {}. See how it goes with `tugline merges`.", merge.branch),
        });
        Ok(())
    }

    async fn follow_merge(&mut self, queued: QueuedMerge, after: i64) -> Result<QueuedMerge> {
        let (mut stream, mut said) = (Stream::after(Some(after)), String::new());
        loop {
            let review: TaskReview =
                self.client.get(route(&["board", &queued.task_id, "review"])).await?.whole()?;
            let merge = review.merge.unwrap_or_else(|| queued.clone());
            let progress = match (merge.status, review.merges_ahead) {
                (status, _) if status.is_ended() => return Ok(merge),
                (MergeStatus::Queued, ahead @ 1..) => format!("Queued, with {ahead} ahead of it."),
                (MergeStatus::Checking, _) => why(&merge).to_owned(),
                _ => said.clone(),
            };
            if progress != said {
                note(&progress);
                said = progress;
            }
            let steps = || route(&["obs", "stream"]).with("kinds", Some("merge_changed,merged"));
            stream.next(&mut self.client, steps, LOOK_AGAIN).await?;
        }
    }

    async fn list_merges(&mut self, active: bool, page: PageArguments) -> Result<()> {
        let answer =
            self.client.get(page.apply(route(&["merges"]).with("active", active.then_some(true)))).await?;
        let row = |merge: QueuedMerge| {
            [
                merge.task_id.short().to_owned(),
                local_time(merge.created_at),
                merge.status.to_string(),
                merge.branch.clone(),
                headline(&merge.title, CELL_CHARS),
                headline(why(&merge), CELL_CHARS),
            ]
        };
        let rows = answer.field::<Vec<QueuedMerge>>("merges")?.into_iter().map(row).collect();
        let header = ["TASK", "ASKED", "STATUS", "INTO", "TITLE", "WHY"];
        self.output.table(&answer.0, header, rows, "No merges. Queue one with `tugline merge TASK`.");
        Ok(())
    }
}

fn why(merge: &QueuedMerge) -> &str {
    merge.error.as_ref().map(|error| &error.message).or(merge.summary.as_ref()).map_or("", String::as_str)
}

fn failed_output(merge: &QueuedMerge) -> Option<String> {
    let output = merge.output.as_deref().map(str::trim_end).filter(|output| !output.is_empty())?;
    Some(clip_middle(output, OUTPUT_BYTES).into())
}

fn describe_comment(LineComment { id, path, line, quote, body, run_id, .. }: &LineComment) -> String {
    let state = if run_id.is_some() { "sent" } else { "draft" };
    format!("{}  {state}  {path}:{line}\n  > {}\n  {body}", id_tail(id, 8), quote.trim())
}
