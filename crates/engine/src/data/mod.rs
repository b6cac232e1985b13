//! Backups, restores, resets and the move to PostgreSQL.
//!
//! These work on a home and its database without an engine, since they are needed most when it cannot open.

mod backup;
mod files;
mod layout;
mod postgres;
mod reset;
mod restore;
mod resume;
mod swap;

use std::{
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
};

pub(crate) use backup::recent_backups;
pub use backup::{BackedUp, Backup, BackupHeader, KeyPlace};
pub use postgres::Moved;
pub use reset::{ResetPlan, UnmergedTask};
pub use restore::{KeyChoice, KeyOutcome, RestoredBackup};
use secrecy::{ExposeSecret, SecretString};
use tugline_core::{Error, OnPath, Result};
use tugline_store::{Location, WholeDatabase};

use crate::{engine::NODE_FILE, vault::KEY_FILE};

const TURN_FILE: &str = "data.lock";

/// A home with its database. For all but a backup, the caller holds the home's lock.
#[derive(Clone)]
pub struct Installation {
    pub home: PathBuf,
    pub database: Location,
    /// The setting, which stands in for the key's file.
    pub vault_key: Option<SecretString>,
}

impl Installation {
    /// Finishes a restore or a reset that was cut short. It comes before anything else reads the home.
    pub async fn settle(&self) -> Result<()> {
        self.blocking(swap::settle).await
    }

    async fn blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let installation = self.clone();
        tokio::task::spawn_blocking(move || job(&installation)).await.map_err(Error::internal)?
    }

    fn is_on_postgres(&self) -> bool {
        matches!(self.database, Location::Postgres(_))
    }

    /// None if Tugline has stored nothing yet. It makes no file.
    fn existing_database(&self) -> Result<Option<WholeDatabase>> {
        if matches!(&self.database, Location::Sqlite(file) if !file.exists()) {
            return Ok(None);
        }
        WholeDatabase::open(&self.database).map(|database| (database.version() > 0).then_some(database))
    }

    /// The key that a server would use.
    fn key(&self) -> Result<Option<String>> {
        match &self.vault_key {
            Some(key) => Ok(Some(key.expose_secret().trim().to_owned())),
            None => read_line(&self.home.join(KEY_FILE)),
        }
    }

    fn node_id(&self) -> Result<Option<String>> {
        read_line(&self.home.join(NODE_FILE))
    }

    /// Backups run beside a server and each other, so the home's lock cannot keep them from a restore. This does.
    fn take_turn(&self, lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
        let path = self.home.join(TURN_FILE);
        let file = File::options().create(true).append(true).read(true).open(&path).on("lock", &path)?;
        match lock(&file) {
            Ok(()) => Ok(file),
            Err(TryLockError::Error(cause)) => Err(cause).on("lock", &path),
            Err(TryLockError::WouldBlock) => Err(Error::conflict(
                format!("{} is being backed up, restored or reset.", self.home.display()),
                "Try again when that has ended.",
            )),
        }
    }

    /// Our own node is not among them, whatever its lease says, since the caller holds the home's lock.
    fn refuse_other_nodes(&self, database: &WholeDatabase) -> Result<()> {
        let others = database.live_nodes_but(&self.node_id()?.unwrap_or_default())?;
        if others.is_empty() {
            return Ok(());
        }
        Err(Error::conflict(
            format!("The database is in use by {}.", others.join(", ")),
            "Stop every server that uses it. One that was killed counts until its lease ends.",
        ))
    }
}

fn read_line(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(|text| Some(text.trim().to_owned())).on("read", file),
    }
}
