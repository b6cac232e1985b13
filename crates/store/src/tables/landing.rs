//! The merge queue, line comments and pull requests.

use tugline_core::{Error, EventKind, LineComment, PullRequest, QueuedMerge, Result, RunId, TaskId};

use super::Page;
use crate::{
    Reader, Writer,
    asker::in_sight,
    sql::{Json, Row, Select},
};

#[derive(Clone, Debug, Default)]
pub struct MergeFilter {
    pub task_id: Option<TaskId>,
    /// Only those that have not ended.
    pub open: bool,
}

const MERGES: &str = "SELECT m.id, m.task_id, t.title, m.repo_path, m.branch, m.status, m.head, m.result, \
    m.already_merged, m.summary, m.error, m.output, m.needs_work, m.created_at, m.ended_at \
    FROM merges m JOIN tasks t ON t.id = m.task_id";

impl Reader {
    pub fn merge(&self, id: &str) -> Result<Option<QueuedMerge>> {
        self.sql.one(&format!("{MERGES} WHERE m.id = $1"), &[&id], read_merge)
    }

    pub fn merges(&self, filter: &MergeFilter, page: &Page) -> Result<Vec<QueuedMerge>> {
        let mut select = Select::new(MERGES);
        select.text(&in_sight("t.team_id IN @"));
        select.and("m.task_id = $", &filter.task_id).and("m.id < $", &page.cursor);
        if filter.open {
            select.text("AND m.ended_at IS NULL");
        }
        select.bind("ORDER BY m.id DESC LIMIT $", &page.limit).all(&self.sql, read_merge)
    }

    pub fn latest_merge(&self, task_id: &TaskId) -> Result<Option<QueuedMerge>> {
        Ok(self.merges(&MergeFilter { task_id: Some(task_id.clone()), open: false }, &Page::first(1))?.pop())
    }

    /// The first in the queue of each of the node's repositories.
    pub fn next_merges(&self, node: &str) -> Result<Vec<QueuedMerge>> {
        let first = "SELECT MIN(id) FROM merges WHERE ended_at IS NULL AND node = $1 GROUP BY repo_path";
        self.sql.all(&format!("{MERGES} WHERE m.id IN ({first})"), &[&node], read_merge)
    }

    pub fn merges_ahead(&self, merge: &QueuedMerge) -> Result<u64> {
        let count = "SELECT COUNT(*) FROM merges WHERE ended_at IS NULL AND repo_path = $1 AND id < $2";
        Ok(self.sql.value(count, &[&merge.repo_path, &merge.id])?.unwrap_or(0))
    }

    /// One task for each verify command among those merged into the same branch since the merge's task was created,
    /// latest first. Ids and the log tell what came later, where a clock that was set back would not.
    pub fn merged_since(&self, merge: &QueuedMerge, limit: u32) -> Result<Vec<TaskId>> {
        self.sql.all(
            "SELECT MAX(t.id) FROM merges m JOIN tasks t ON t.id = m.task_id \
             WHERE m.repo_path = $1 AND m.branch = $2 AND m.status = 'merged' AND (m.id > $3 OR m.task_id IN \
             (SELECT task_id FROM events WHERE kind = $5 AND seq > (SELECT MIN(seq) FROM events WHERE task_id = $3))) \
             AND t.verify_command IS NOT NULL GROUP BY t.verify_command ORDER BY MAX(m.id) DESC LIMIT $4",
            &[&merge.repo_path, &merge.branch, &merge.task_id, &limit, &EventKind::Merged],
            |row| row.take(),
        )
    }

    /// Oldest first. The engine bounds how many a task has.
    pub fn line_comments(&self, task_id: &TaskId) -> Result<Vec<LineComment>> {
        let select = "SELECT id, path, side, line, quote, body, person_name, run_id, created_at FROM line_comments \
                      WHERE task_id = $1 ORDER BY id";
        self.sql.all(select, &[task_id], |row| {
            Ok(LineComment {
                id: row.take()?,
                path: row.take()?,
                side: row.take()?,
                line: row.take()?,
                quote: row.take()?,
                body: row.take()?,
                person_name: row.take()?,
                run_id: row.take()?,
                created_at: row.take()?,
            })
        })
    }

    pub fn pull_request(&self, task_id: &TaskId) -> Result<Option<PullRequest>> {
        let select = "SELECT url, pushed FROM pull_requests WHERE task_id = $1";
        self.sql.one(select, &[task_id], |row| Ok(PullRequest { url: row.take()?, commit: row.take()? }))
    }
}

impl Writer {
    /// `node` has the task's mirror, so only it can make the merge.
    pub fn insert_merge(&self, id: &str, task_id: &TaskId, branch: &str, node: &str) -> Result<()> {
        let insert = "INSERT INTO merges (id, task_id, repo_path, branch, node, status, created_at) \
                      VALUES ($1, $2, (SELECT repo_path FROM tasks WHERE id = $2), $3, $4, 'queued', $5)";
        self.sql.execute(insert, &[&id, task_id, &branch, &node, &self.now()]).map(drop)
    }

    pub fn save_merge(&self, merge: &QueuedMerge) -> Result<()> {
        let masked = |error: &Error| Error { message: self.mask(&error.message).into(), ..error.clone() };
        self.sql.execute(
            "UPDATE merges SET status = $2, head = $3, result = $4, already_merged = $5, summary = $6, \
             error = $7, output = $8, needs_work = $9, ended_at = $10 WHERE id = $1",
            &[
                &merge.id,
                &merge.status,
                &merge.head,
                &merge.commit,
                &merge.already_merged,
                &self.mask_some(merge.summary.as_deref()),
                &merge.error.as_ref().map(masked).map(Json),
                &self.mask_some(merge.output.as_deref()),
                &merge.needs_work,
                &merge.ended_at,
            ],
        )?;
        Ok(())
    }

    pub fn insert_line_comment(&self, task_id: &TaskId, comment: &LineComment) -> Result<()> {
        let LineComment { id, path, side, line, quote, body, created_at, person_name, .. } = comment;
        self.sql.execute(
            "INSERT INTO line_comments (id, task_id, path, side, line, quote, body, created_at, person_name) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            &[
                id,
                task_id,
                &self.mask(path),
                side,
                line,
                &self.mask(quote),
                &self.mask(body),
                created_at,
                person_name,
            ],
        )?;
        Ok(())
    }

    pub fn delete_line_comment(&self, id: &str) -> Result<()> {
        self.sql.execute("DELETE FROM line_comments WHERE id = $1", &[&id]).map(drop)
    }

    pub fn mark_drafts_sent(&self, task_id: &TaskId, run_id: &RunId) -> Result<()> {
        let update = "UPDATE line_comments SET run_id = $2 WHERE task_id = $1 AND run_id IS NULL";
        self.sql.execute(update, &[task_id, run_id]).map(drop)
    }

    pub fn save_pull_request(&self, task_id: &TaskId, request: &PullRequest) -> Result<()> {
        let upsert = "INSERT INTO pull_requests (task_id, url, pushed) VALUES ($1, $2, $3) \
                      ON CONFLICT (task_id) DO UPDATE SET url = $2, pushed = $3";
        self.sql.execute(upsert, &[task_id, &self.mask(&request.url), &request.commit]).map(drop)
    }
}

fn read_merge(row: &mut Row) -> Result<QueuedMerge> {
    Ok(QueuedMerge {
        id: row.take()?,
        task_id: row.take()?,
        title: row.take()?,
        repo_path: row.take()?,
        branch: row.take()?,
        status: row.take()?,
        head: row.take()?,
        commit: row.take()?,
        already_merged: row.take()?,
        summary: row.take()?,
        error: row.take::<Option<Json<_>>>()?.map(|error| error.0),
        output: row.take()?,
        needs_work: row.take()?,
        created_at: row.take()?,
        ended_at: row.take()?,
    })
}
