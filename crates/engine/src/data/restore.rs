//! Unpacks a backup beside the home's data and proves it, and only then puts it in that data's place.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::Serialize;
use tugline_core::{Code, Error, OnPath, Result};
use tugline_runtimes::openclaw::OPENCLAW;
use tugline_store::{BackupEntry, BackupReader, SCHEMA_VERSION, WholeDatabase, now};

use super::{
    Backup, BackupHeader, Installation,
    backup::remember,
    files::{Unpacker, foreign},
    layout::{ARCHIVES, BACKED_UP, CONNECTORS, REPLACED, WORK, is_archive, is_work, ours_in, present},
    resume::Resumption,
    swap::{Kept, Swap},
};
use crate::{
    engine::NODE_FILE,
    vault::{KEY_FILE, Keyhole, write_private_file},
};

/// What to do if neither the home nor the backup has the backup's key.
pub enum KeyChoice {
    Refuse,
    File(PathBuf),
    /// Restore all that is not sealed.
    GoWithout,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyOutcome {
    /// The home's key opens the backup.
    Unchanged,
    FromBackup,
    FromFile,
    /// What it sealed is dropped.
    Lost,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoredBackup {
    pub dry_run: bool,
    pub created_at: i64,
    pub head_seq: i64,
    /// The event that is altered or missing, if that was accepted.
    pub broken_at: Option<i64>,
    pub files: u64,
    pub vault_key: KeyOutcome,
    pub unfinished_runs: usize,
    /// Whether the emergency stop is on.
    pub is_halted: bool,
    /// The folder that holds what was replaced.
    pub replaced_folder: Option<PathBuf>,
    /// The schema that holds the replaced tables, on PostgreSQL.
    pub replaced_schema: Option<String>,
    /// The backup's `config.toml`.
    #[serde(skip)]
    pub settings: Option<String>,
}

impl Installation {
    /// A dry run does not need the home's lock.
    pub async fn restore(
        &self,
        file: PathBuf,
        key: KeyChoice,
        accepts_broken_chain: bool,
        dry_run: bool,
    ) -> Result<RestoredBackup> {
        self.blocking(move |installation| {
            let _turn = installation.take_turn(File::try_lock)?;
            installation.restore_from(&file, &key, accepts_broken_chain, dry_run)
        })
        .await
    }

    fn restore_from(
        &self,
        file: &Path,
        key: &KeyChoice,
        accepts_broken_chain: bool,
        dry_run: bool,
    ) -> Result<RestoredBackup> {
        let mut reader = BackupReader::open(file)?;
        let header = read_header(&mut reader, file)?;
        let (vault_key, new_key) = self.choose_key(&header, key)?;
        let swap = if dry_run { Swap::rehearse(self)? } else { Swap::begin(self)? };

        let mut staged = swap.database(header.schema_version)?;
        let files = unpack(&mut reader, &staged, Unpacker::new(swap.folder()))?;
        staged.migrate_to(SCHEMA_VERSION)?;
        let chain = staged.verify_chain()?;
        let is_broken = chain.broken || chain.sound_through != header.head_seq;
        let broken_at = is_broken.then_some(chain.sound_through + 1);
        if let Some(seq) = broken_at.filter(|_| !accepts_broken_chain) {
            return Err(Error::invalid(
                format!("Event {seq} in {} is altered or missing.", file.display()),
                "Use an earlier backup, or add --accept-broken-chain to restore the log as it is.",
            ));
        }

        if vault_key == KeyOutcome::Lost {
            staged.forget_sealed()?;
            Keyhole::META.iter().chain(&[OPENCLAW]).try_for_each(|name| staged.delete_meta(name))?;
        }
        staged.forget_nodes(self.is_on_postgres())?;
        let resumption = Resumption::prepare(&staged, header.created_at)?;
        let backup = Backup {
            file: std::path::absolute(file).on("find", file)?.display().to_string(),
            bytes: file.metadata().map_or(0, |file| file.len()),
            created_at: header.created_at,
            head_seq: header.head_seq,
            has_key: header.vault_key.is_some(),
        };
        remember(&staged, backup)?;

        let kept = match dry_run {
            true => Kept::default(),
            false => self.put_in_place(swap, staged, new_key, header.node_id)?,
        };
        Ok(RestoredBackup {
            dry_run,
            created_at: header.created_at,
            head_seq: header.head_seq,
            broken_at,
            files,
            vault_key,
            unfinished_runs: resumption.unfinished_runs,
            is_halted: resumption.halts,
            replaced_folder: kept.folder,
            replaced_schema: kept.schema,
            settings: header.settings,
        })
    }

    /// Also gives the key that is to replace the home's.
    fn choose_key(&self, header: &BackupHeader, choice: &KeyChoice) -> Result<(KeyOutcome, Option<String>)> {
        let opens = |key: &String| header.keyhole.as_ref().is_none_or(|keyhole| keyhole.takes(key));
        if header.keyhole.is_none() || self.key()?.as_ref().is_some_and(opens) {
            return Ok((KeyOutcome::Unchanged, None));
        }
        let refuse = |message: &str, hint: &str| Err(Error::new(Code::Vault, message, hint));
        let found = match (header.vault_key.clone().filter(opens), choice) {
            (Some(key), _) => (KeyOutcome::FromBackup, Some(key)),
            (None, KeyChoice::File(file)) => {
                let key = fs::read_to_string(file).on("read", file)?.trim().to_owned();
                if !opens(&key) {
                    let message = format!("{} does not hold this backup's vault key.", file.display());
                    return refuse(&message, "Give the vault.key of the home that made the backup.");
                }
                (KeyOutcome::FromFile, Some(key))
            }
            (None, KeyChoice::GoWithout) => return Ok((KeyOutcome::Lost, None)),
            (None, KeyChoice::Refuse) => {
                return refuse(
                    "The backup does not hold its vault key, and this home has none that opens it.",
                    "Give the old home's vault.key with --key, or set TUGLINE_VAULT_KEY as it was there. If the key \
                     is lost, --without-key restores all that it did not seal.",
                );
            }
        };
        if self.vault_key.is_some() {
            return refuse(
                "TUGLINE_VAULT_KEY is not this backup's key, so a server here could not open it.",
                "Unset it, and the backup's key becomes the home's vault.key.",
            );
        }
        Ok(found)
    }

    fn put_in_place(
        &self,
        swap: Swap,
        staged: WholeDatabase,
        new_key: Option<String>,
        node_id: Option<String>,
    ) -> Result<Kept> {
        // Plugins and merges belong to a node. On PostgreSQL the one that made the backup may still be there.
        let keeps_node = self.is_on_postgres() && self.node_id()?.is_some();
        for (name, line) in [(KEY_FILE, new_key), (NODE_FILE, node_id.filter(|_| !keeps_node))] {
            line.map_or(Ok(()), |line| write_private_file(&swap.folder().join(name), &line))?;
        }
        let time = Timestamp::from_millisecond(now()).map_err(Error::internal)?;
        let name = format!("{REPLACED}{}", time.strftime("%Y%m%dT%H%M%S%.3fZ"));
        // What a backup holds whole is replaced whole.
        let (whole, rest): (Vec<_>, Vec<_>) = WORK.into_iter().partition(|folder| BACKED_UP.contains(folder));
        let mut outgoing = present(&self.home, whole.into_iter().chain([CONNECTORS]));
        outgoing.extend(rest.into_iter().flat_map(|folder| ours_in(&self.home, folder, is_work)));
        outgoing.extend(ours_in(&self.home, ARCHIVES, is_archive));
        swap.carry_out(Some(staged), outgoing, Some(name))
    }
}

fn read_header(reader: &mut BackupReader, file: &Path) -> Result<BackupHeader> {
    let header = match reader.next_entry()? {
        Some(BackupEntry::Header(json)) => serde_json::from_slice::<BackupHeader>(&json).ok(),
        Some(_) | None => None,
    };
    let header = header.filter(|header| header.schema_version > 0);
    let header = header.ok_or_else(|| foreign("an unknown kind of header".into()))?;
    if header.schema_version > SCHEMA_VERSION {
        return Err(Error::invalid(
            format!(
                "{} is from Tugline {:.40}, with schema version {}, and this Tugline knows {SCHEMA_VERSION}.",
                file.display(),
                header.made_by,
                header.schema_version
            ),
            "Upgrade Tugline.",
        ));
    }
    Ok(header)
}

/// Gives the number of files.
fn unpack(reader: &mut BackupReader, database: &WholeDatabase, mut files: Unpacker) -> Result<u64> {
    while let Some(entry) = reader.next_entry()? {
        match entry {
            BackupEntry::Header(_) => Err(foreign("a second header".into())),
            BackupEntry::Rows(rows) => database.insert(&rows),
            BackupEntry::Folder(path) => files.folder(&path),
            BackupEntry::File { path, is_executable } => files.file(&path, is_executable),
            BackupEntry::Content(bytes) => files.content(&bytes),
            BackupEntry::Link { path, target } => files.link(&path, &target),
        }?;
    }
    Ok(files.files)
}
