//! The locks, names and durable writes behind Tugline's own folders.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use sha2::{Digest, Sha256};
use tugline_core::{Error, OnPath, Result};

/// Excludes other tasks and other processes. The kernel releases it when its holder dies, so whoever has
/// it knows that any of git's lock files that it covers is stale.
#[derive(Clone)]
pub(super) struct Lock {
    pub file: Arc<File>,
}

impl Lock {
    /// Locks the folder itself, which writes nothing into it.
    pub async fn folder(folder: &Path) -> Result<Self> {
        let owned = folder.to_owned();
        let locking = tokio::task::spawn_blocking(move || {
            fs::create_dir_all(&owned)?;
            let file = File::open(&owned)?;
            file.lock().map(|()| Self { file: Arc::new(file) })
        });
        locking.await.map_err(Error::internal)?.on("lock", folder)
    }

    /// Does file work off the async threads. The lock lasts until it ends, even if the caller is dropped.
    pub async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let lock = self.clone();
        let working = tokio::task::spawn_blocking(move || {
            let _lock = lock;
            work()
        });
        working.await.map_err(Error::internal)?
    }
}

/// Treats a missing file as an answer rather than a failure.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(fs::read(path)).on("read", path)
}

/// Removes a file, a link or a whole folder, if it is there.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = if is_folder(path) { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    if_present(removed).map(drop).on("remove", path)
}

/// The folders in `folder`, which may be missing.
pub(super) fn folder_names(folder: &Path) -> Result<Vec<String>> {
    let entries = if_present(folder.read_dir()).on("list", folder)?.into_iter().flatten().flatten();
    let folders = entries.filter(|entry| is_folder(&entry.path()));
    Ok(folders.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

/// False for a link to a folder.
pub(super) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Replaces a file all at once, and on disk. The caller holds a lock that covers it.
pub(super) fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let draft = path.with_added_extension("draft");
    let written = File::create(&draft).and_then(|mut file| file.write_all(contents).and(file.sync_all()));
    written.on("write", path)?;
    rename(&draft, path)
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).on("write", to)?;
    to.parent().map_or(Ok(()), sync)
}

pub(super) fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).on("write", path)
}

/// A name for `key` that suits both a folder and a ref, on file systems that ignore case too.
pub(super) fn name_for(key: &str) -> String {
    let name = plain(key);
    if name == key && !key.is_empty() { name } else { distinct_name(key, key.as_bytes()) }
}

/// Starts with what people would recognise, and differs for each `identity`.
pub(super) fn distinct_name(label: &str, identity: &[u8]) -> String {
    format!("{}-{}", plain(label), hex::encode(&Sha256::digest(identity)[..8]))
}

fn plain(text: &str) -> String {
    let kept = text.chars().filter(|letter| letter.is_ascii_alphanumeric() || "-_".contains(*letter));
    kept.take(64).collect::<String>().to_ascii_lowercase()
}
