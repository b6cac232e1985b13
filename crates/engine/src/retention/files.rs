//! Writing archive files, finding them, and reading them through.

use std::{
    fs::{self, DirBuilder, File},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use tugline_core::{Code, Error, OnPath, Result, retention::ArchiveState};
use tugline_store::{ArchiveReader, ArchiveRecord, ArchiveWriter, Linked, Stretch, now};

use crate::Engine;

/// Where a file is written, until it has been read back.
const DRAFT: &str = "unfinished.tmp";

pub(super) async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(job).await.map_err(Error::internal)?
}

/// Proves that the file holds exactly this stretch of the log, and folds its batches into `state`.
pub(super) async fn read_through<T: Send + 'static>(
    path: PathBuf,
    stretch: Stretch,
    mut state: T,
    visit: impl Fn(&mut T, &[Linked]) + Send + 'static,
) -> Result<T> {
    blocking(move || {
        let mut reader = ArchiveReader::open(&path)?;
        if reader.stretch != stretch {
            let message =
                format!("{} does not match the digest that the database kept of it.", path.display());
            return Err(Error::invalid(message, "Use an untouched copy of the file."));
        }
        loop {
            match reader.next_batch()? {
                events if events.is_empty() => return Ok(state),
                events => visit(&mut state, &events),
            }
        }
    })
    .await
}

impl Engine {
    pub(super) fn archive_folder(&self) -> PathBuf {
        self.config.home.join("archives")
    }

    /// The file is found also after `gzip -d`.
    pub(super) fn archive_path(&self, file: &str) -> Option<PathBuf> {
        let names = [file, file.trim_end_matches(".gz")];
        names.map(|name| self.archive_folder().join(name)).into_iter().find(|path| path.is_file())
    }

    pub(super) async fn has_sound_file(&self, archive: &ArchiveRecord) -> bool {
        let Some(path) = self.archive_path(&archive.file) else { return false };
        let checked = read_through(path, archive.stretch, (), |(), _| ()).await;
        checked.inspect_err(|error| tracing::warn!("{}", error.message)).is_ok()
    }

    pub(super) fn discard_draft(&self) -> Result<()> {
        let draft = self.archive_folder().join(DRAFT);
        match fs::remove_file(&draft) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(Error::io(format!("remove {}", draft.display()), &cause))
            }
            _ => Ok(()),
        }
    }

    /// The file appears on disk whole and proven, or not at all. The database is not changed.
    pub(super) async fn write_archive(&self, stretch: Stretch) -> Result<ArchiveRecord> {
        let written = self.write_and_name(stretch).await;
        let discarded = self.discard_draft();
        written.and_then(|archive| discarded.map(|()| archive))
    }

    async fn write_and_name(&self, stretch: Stretch) -> Result<ArchiveRecord> {
        let (folder, created_at) = (self.archive_folder(), now());
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.on("create", &folder)?;
        let draft = folder.join(DRAFT);
        self.write_events(&draft, stretch).await?;
        let note_times = |times: &mut (Option<i64>, i64), events: &[Linked]| {
            for linked in events {
                *times = (times.0.or(Some(linked.event.recorded_at)), linked.event.recorded_at);
            }
        };
        let (first_at, last_at) =
            read_through(draft.clone(), stretch, (None, 0), note_times).await.map_err(|error| {
                Error::new(
                    Code::Database,
                    format!(
                        "The archive failed its check, so its events stay in the database. {}",
                        error.message
                    ),
                    "`tugline audit verify` tells whether the log itself has been altered.",
                )
            })?;

        let time =
            Timestamp::from_millisecond(created_at).map_err(Error::internal)?.strftime("%Y%m%dT%H%M%SZ");
        let file = format!("events-{time}-{}-{}.jsonl.gz", stretch.first_seq, stretch.last_seq);
        let (path, home) = (folder.join(&file), self.config.home.clone());
        let bytes = blocking(move || {
            let name = || {
                fs::rename(draft, &path)?;
                // The folder's own entry may be new too.
                [folder, home].iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
                fs::metadata(&path)
            };
            name().map(|file| file.len()).on("write", &path)
        })
        .await?;
        let first_at = first_at.unwrap_or(last_at);
        Ok(ArchiveRecord {
            stretch,
            first_at,
            last_at,
            file,
            bytes,
            created_at,
            state: ArchiveState::Restored,
        })
    }

    async fn write_events(&self, path: &Path, stretch: Stretch) -> Result<()> {
        let (mut writer, mut after_seq) = (ArchiveWriter::create(path, &stretch)?, stretch.first_seq - 1);
        while let Some(batch) = self.read(move |db, _| db.next_batch(after_seq, stretch.last_seq)).await? {
            let events = self.read(move |db, _| db.linked_events(batch)).await?;
            writer = blocking(move || writer.add(&events).map(|()| writer)).await?;
            after_seq = batch.last_seq;
        }
        blocking(move || writer.finish()).await
    }
}
