//! Keeps the log's size in hand, by archiving old events to files and compacting verbose ones.
//!
//! Totals are kept apart from the log, so nothing here moves one. All work is done in short transactions.

mod archive;
mod check;
mod compact;
mod files;
mod restore;

pub use archive::Archived;
pub use check::{ArchiveCheck, ChainCheck};
pub use compact::Compacted;
pub use restore::{Restoration, Restored};
use serde::{Deserialize, Serialize};
use tugline_core::{Actor, Error, Result, retention::ArchiveState, time::DAY_MS};
use tugline_store::{ArchiveRecord, asker, now, on_behalf_of};
use utoipa::ToSchema;

use crate::{
    Engine,
    data::{Backup, recent_backups},
    tx::Tx,
};

const DUTY: &str = "retention";
/// The end of the year 5138. A later time is not in milliseconds, and would take in every event.
const LATEST_TIME: i64 = 100_000_000_000_000;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retention {
    /// How many events the database has.
    pub events_held: i64,
    pub head_seq: i64,
    /// Compaction has passed over every event up to this one.
    pub compacted_through: i64,
    /// `TUGLINE_COMPACT_THRESHOLD`. Without it, nothing is compacted unasked.
    pub compact_threshold: Option<u32>,
    pub database_bytes: u64,
    /// The part of that which is free, and is used before the database grows. SQLite only.
    pub reusable_bytes: Option<u64>,
    pub archive_folder: String,
    /// Oldest first.
    pub archives: Vec<Archive>,
    pub next_cursor: Option<String>,
    /// The last five, newest first.
    pub backups: Vec<Backup>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Archive {
    /// Its name in the archive folder.
    pub file: String,
    pub is_present: bool,
    pub bytes: u64,
    pub state: ArchiveState,
    pub events: i64,
    pub first_seq: i64,
    pub last_seq: i64,
    /// When its first event was recorded.
    pub first_at: i64,
    pub last_at: i64,
    pub created_at: i64,
}

/// Which events are old: give `before` or `olderThanDays`. It is when Tugline recorded them that counts.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OldEvents {
    /// Epoch milliseconds.
    pub before: Option<i64>,
    pub older_than_days: Option<u32>,
    /// Say what would be done, and do nothing.
    pub dry_run: Option<bool>,
}

impl OldEvents {
    fn cutoff(&self) -> Result<i64> {
        match (self.before, self.older_than_days) {
            (Some(time @ 0..LATEST_TIME), None) => Ok(time),
            (Some(time), None) => Err(Error::invalid(
                format!("before is {time}, which is no likely time."),
                "Give epoch milliseconds.",
            )),
            (None, Some(days)) => Ok(now() - i64::from(days) * DAY_MS),
            _ => Err(Error::invalid(
                "It is not clear which events are old.",
                "Give either before or olderThanDays.",
            )),
        }
    }
}

/// How far along the log the work may go.
struct Reach {
    through: i64,
    /// The unfinished run that keeps it from going further.
    held_by_run_id: Option<String>,
}

impl Engine {
    /// The archives are those past `after_seq`.
    pub async fn retention(&self, after_seq: i64, limit: u32) -> Result<Retention> {
        self.read(move |db, engine| {
            let archives = db.archives(after_seq, None, limit)?;
            let (database_bytes, reusable_bytes) = db.space()?;
            let last = archives.last().filter(|_| archives.len() == limit as usize);
            Ok(Retention {
                events_held: db.events_held()?,
                head_seq: db.head_seq()?,
                compacted_through: db.compacted_through()?,
                compact_threshold: engine.config.compact_threshold,
                backups: recent_backups(db)?,
                database_bytes,
                reusable_bytes,
                archive_folder: engine.archive_folder().display().to_string(),
                next_cursor: last.map(|last| last.stretch.last_seq.to_string()),
                archives: archives.iter().map(|archive| engine.describe_archive(archive)).collect(),
            })
        })
        .await
    }

    /// Finishes what a crash cut short, then compacts whenever the log passes the threshold.
    pub(crate) async fn keep_log(self) {
        if let Err(error) = self.alone(|engine| async move { engine.settle_archives().await }).await {
            tracing::error!("{error}");
        }
        if let Some(threshold) = self.config.compact_threshold {
            self.compact_past(threshold.into()).await;
        }
    }

    fn describe_archive(&self, archive: &ArchiveRecord) -> Archive {
        Archive {
            file: archive.file.clone(),
            is_present: self.archive_path(&archive.file).is_some(),
            bytes: archive.bytes,
            state: archive.state,
            events: archive.stretch.events(),
            first_seq: archive.stretch.first_seq,
            last_seq: archive.stretch.last_seq,
            first_at: archive.first_at,
            last_at: archive.last_at,
            created_at: archive.created_at,
        }
    }

    /// Runs one job at a time among all nodes, and to its end even if whoever asked for it has gone.
    async fn alone<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        job: impl FnOnce(Self) -> F + Send + 'static,
    ) -> Result<T> {
        let (turn, engine) = (self.retention_turn.clone().lock_owned().await, self.clone());
        let finished = tokio::spawn(on_behalf_of(asker(), async move {
            let _turn = turn;
            engine.take_duty(DUTY).await?;
            let outcome = job(engine.clone()).await;
            engine.end_duty(DUTY).await.and(outcome)
        }));
        finished.await.map_err(Error::internal)?
    }

    /// A job's write. It is refused once another node has had the duty, since what the job has read is then outdated.
    async fn write_on_duty<T: Send + 'static>(
        &self,
        actor: Actor,
        change: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write(actor, |tx| match tx.has_duty(DUTY)? {
            true => change(tx),
            false => Err(Error::conflict(
                "Another node has begun to work on the log's old events, so this job has stopped.",
                "Nothing is lost. Ask again.",
            )),
        })
        .await
    }

    /// Stops at the first event that is new enough, even if a clock that was set back made later ones older.
    async fn reach_before(&self, mut through: i64, time: i64) -> Result<Reach> {
        // Events that come in meanwhile are left, or a time in the future would never be reached.
        let head = self.read(|db, _| db.head_seq()).await?;
        while through < head {
            match self.read(move |db, _| db.pass_events_before(through, time)).await? {
                passed if passed > through => through = passed,
                _ => break,
            }
        }
        self.reach(through.min(head)).await
    }

    async fn reach(&self, through: i64) -> Result<Reach> {
        Ok(match self.read(|db, _| db.oldest_unfinished_run()).await? {
            Some((seq, run_id)) if seq <= through => Reach { through: seq - 1, held_by_run_id: Some(run_id) },
            _ => Reach { through, held_by_run_id: None },
        })
    }

    /// A sweep rewrites the whole index, so the words of a few events are left to its ordinary merges.
    async fn sweep_words(&self, events_changed: i64) -> Result<()> {
        if events_changed * 4 >= self.read(|db, _| db.events_held()).await? {
            self.store.sweep_words().await?;
        }
        Ok(())
    }
}

impl Tx<'_> {
    /// A job that an outage of the database has ended could not lay its duty down, and the other nodes would wait.
    pub(crate) fn end_idle_retention(&mut self) -> Result<()> {
        let is_idle = self.engine.retention_turn.try_lock().is_ok();
        if is_idle { self.end_duty(DUTY) } else { Ok(()) }
    }
}
