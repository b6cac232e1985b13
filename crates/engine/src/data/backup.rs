//! Writes one file that holds the database as it was at one moment, and the work that exists nowhere else.

use std::{
    collections::HashMap,
    fs::File,
    io::Seek,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::runtime::Handle;
use tugline_core::{Code, Error, OnPath, Result};
use tugline_store::{
    BackupEntry, BackupReader, BackupWriter, Reader, WholeDatabase, Writer, now, schema_digest,
};
use tugline_workspace::{Launcher, Workspaces, real_path};
use utoipa::ToSchema;

use super::{
    Installation,
    files::{LeftOut, Packer},
    layout::{BACKED_UP, CACHES, LEFTOVERS, WORK},
    swap,
};
use crate::vault::Keyhole;

const RECENT: &str = "recent_backups";
const MOST_RECENT: usize = 5;
/// A backup starts again if events are archived or brought back under it.
const ATTEMPTS: usize = 3;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// Where it was written, on the machine that made it.
    pub file: String,
    pub bytes: u64,
    pub created_at: i64,
    /// The last event in it.
    pub head_seq: i64,
    /// Whether the vault key is in it.
    pub has_key: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BackedUp {
    #[serde(flatten)]
    pub backup: Backup,
    pub files: u64,
    pub vault_key: KeyPlace,
    /// How many files could not be copied.
    pub left_out: u64,
    /// The first of them, and anything else that went wrong without spoiling the backup.
    pub warnings: Vec<String>,
}

/// Where the key that opens a backup is.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyPlace {
    InBackup,
    InHome,
    InSetting,
    Unknown,
}

/// A later version must be able to read this, so fields are only ever added, as options.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupHeader {
    pub made_by: String,
    pub schema_version: usize,
    pub schema_digest: String,
    pub created_at: i64,
    pub head_seq: i64,
    pub vault_key: Option<String>,
    pub(super) keyhole: Option<Keyhole>,
    pub(super) node_id: Option<String>,
    pub(super) settings: Option<String>,
}

/// Newest first.
pub(crate) fn recent_backups(db: &Reader) -> Result<Vec<Backup>> {
    Ok(db.meta(RECENT)?.and_then(|list| serde_json::from_str(&list).ok()).unwrap_or_default())
}

pub(super) fn remember(db: &Writer, backup: Backup) -> Result<()> {
    let earlier = recent_backups(db)?.into_iter().filter(|earlier| earlier.file != backup.file);
    let list: Vec<_> = [backup.clone()].into_iter().chain(earlier).take(MOST_RECENT).collect();
    db.set_meta(RECENT, &json!(list).to_string())
}

struct Job {
    file: PathBuf,
    with_key: bool,
    settings: Option<String>,
    workspaces: Workspaces,
}

impl Installation {
    /// The file appears whole or not at all, also if this is dropped. `settings` is a `config.toml` with no secret.
    pub async fn back_up(
        &self,
        file: &Path,
        with_key: bool,
        settings: Option<String>,
        launcher: Launcher,
    ) -> Result<BackedUp> {
        let _turn = self.take_turn(File::try_lock_shared)?;
        swap::refuse_unfinished(&self.home)?;
        let file = real_path(&std::path::absolute(file).on("find", file)?);
        self.check_destination(&file)?;
        let folder = file.parent().unwrap_or(&file);
        let draft = tempfile::Builder::new().prefix(".tugline-unfinished-").tempfile_in(folder);
        let draft = draft.on("write in", folder)?;

        let workspaces = Workspaces::new(launcher, self.home.join("work"));
        let job = Job { file: file.clone(), with_key, settings, workspaces };
        let out = draft.reopen().on("write", &file)?;
        let mut done = self.blocking(move |installation| installation.write_backup(&job, out)).await?;
        draft.persist(&file).map_err(|failure| failure.error).on("write", &file)?;
        File::open(folder).and_then(|folder| folder.sync_all()).on("write", &file)?;

        let backup = done.backup.clone();
        let remembered = self.blocking(move |installation| {
            let mut database = WholeDatabase::open(&installation.database)?;
            database.begin()?;
            remember(&database, backup)?;
            database.commit()
        });
        if let Err(error) = remembered.await {
            done.warnings.push(format!("The web app will not list this backup. {}", error.message));
        }
        Ok(done)
    }

    fn check_destination(&self, file: &Path) -> Result<()> {
        let mut own = BACKED_UP.iter().chain(&WORK).chain(&LEFTOVERS).chain(&[CACHES]);
        if let Some(folder) = own.find(|folder| file.starts_with(real_path(&self.home.join(folder)))) {
            return Err(Error::invalid(
                format!("{} is inside {folder}, which a restore or a reset takes away.", file.display()),
                "Choose a place outside the home, and best on another disk.",
            ));
        }
        match file.metadata() {
            Ok(found) if !found.is_file() || found.len() > 0 && !BackupReader::recognises(file) => {
                Err(Error::conflict(
                    format!("{} exists, and is not a backup.", file.display()),
                    "Name a new file. Only an earlier backup is written over.",
                ))
            }
            Ok(_) | Err(_) => Ok(()),
        }
    }

    fn write_backup(&self, job: &Job, mut out: File) -> Result<BackedUp> {
        let database = self.existing_database()?.ok_or_else(|| {
            let message = format!("There is no database to back up in {}.", self.home.display());
            Error::new(Code::NotFound, message, "Check TUGLINE_HOME and TUGLINE_DATABASE_URL.")
        })?;
        for _ in 0..ATTEMPTS {
            let emptied = out.set_len(0).and_then(|()| out.rewind()).and_then(|()| out.try_clone());
            let writer = BackupWriter::new(emptied.on("write", &job.file)?, &job.file)?;
            if let Some(done) = self.attempt_backup(job, &database, writer)? {
                return Ok(done);
            }
        }
        Err(Error::conflict(
            "Events were being archived or restored each time the backup was tried.",
            "Try again when that has ended.",
        ))
    }

    fn attempt_backup(
        &self,
        job: &Job,
        database: &WholeDatabase,
        mut writer: BackupWriter,
    ) -> Result<Option<BackedUp>> {
        let keyhole = Keyhole::of(database)?;
        let key = self.key()?.filter(|key| keyhole.as_ref().is_none_or(|keyhole| keyhole.takes(key)));
        let vault_key = match (&key, job.with_key) {
            (None, true) => {
                return Err(Error::new(
                    Code::Vault,
                    "The vault key is missing, or is not this database's, so it cannot go into the backup.",
                    "Set TUGLINE_VAULT_KEY as the server has it, or leave out --with-key.",
                ));
            }
            (None, false) => KeyPlace::Unknown,
            (Some(_), true) => KeyPlace::InBackup,
            (Some(_), false) if self.vault_key.is_some() => KeyPlace::InSetting,
            (Some(_), false) => KeyPlace::InHome,
        };
        let (created_at, node_id) = (now(), self.node_id()?);
        let moment = database.at_one_moment(|moment| {
            let header = BackupHeader {
                made_by: env!("CARGO_PKG_VERSION").into(),
                schema_version: database.version(),
                schema_digest: schema_digest(database.version()),
                created_at,
                head_seq: moment.head_seq,
                vault_key: key.filter(|_| job.with_key),
                keyhole,
                node_id,
                settings: job.settings.clone(),
            };
            writer.add(&BackupEntry::Header(json!(header).to_string().into()))?;
            database.export_tables(|_| true, |rows| writer.add_rows(rows))
        })?;

        // The files are a little newer than the rows, as they are after a crash.
        let (mut tips, mut left_out) = (HashMap::new(), LeftOut::default());
        for unsaved in Handle::current().block_on(job.workspaces.unsaved_work())? {
            match unsaved.commit {
                Ok(commit) => drop(tips.insert(unsaved.ref_file, commit)),
                Err(error) => {
                    left_out.add(&unsaved.worktree, format!("its unsaved changes. {}", error.message))
                }
            }
        }
        let packer =
            Packer { home: &self.home, writer: &mut writer, tips, left_out: &mut left_out, files: 0 };
        let files = packer.pack()?;

        database.export_events(moment.head_seq, |rows| writer.add_rows(rows))?;
        if !database.still_holds(&moment)? {
            return Ok(None);
        }
        let backup = Backup {
            file: job.file.display().to_string(),
            bytes: writer.finish()?,
            created_at,
            head_seq: moment.head_seq,
            has_key: job.with_key,
        };
        Ok(Some(BackedUp { backup, files, vault_key, left_out: left_out.count, warnings: left_out.named }))
    }
}
