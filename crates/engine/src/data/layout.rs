//! What in a home is Tugline's, as paths from the home. Nothing else is ever copied, moved or removed.

use std::path::{Path, PathBuf};

use crate::{engine::NODE_FILE, vault::KEY_FILE};

pub(super) const DATABASE: &str = "tugline.db";
pub(super) const DATABASE_FILES: [&str; 4] =
    [DATABASE, "tugline.db-wal", "tugline.db-shm", "tugline.db-journal"];

pub(super) const ACCOUNTS: &str = "accounts";
pub(super) const HOOKS: &str = "hooks";
pub(super) const ARCHIVES: &str = "archives";
pub(super) const CONNECTORS: &str = "connectors";
pub(super) const PLUGINS: &str = "plugins";
pub(super) const MIRRORS: &str = "work/mirrors";
pub(super) const SCRATCH: &str = "work/scratch";
pub(super) const BACKED_UP: [&str; 5] = [ARCHIVES, CONNECTORS, PLUGINS, MIRRORS, SCRATCH];

/// What belongs to the database's tasks and runs.
pub(super) const WORK: [&str; 6] =
    [MIRRORS, SCRATCH, "work/worktrees", "work/overflow", "work/own", "work/skills"];
pub(super) const CACHES: &str = "work/caches";
pub(super) const LEFTOVERS: [&str; 2] = ["eval-trials", "server.log"];
/// The user's own plugins may lie beside the example.
pub(super) const KEYS_AND_SETTINGS: [&str; 7] =
    [KEY_FILE, NODE_FILE, "token", "login.json", "config.toml", "config.from-backup.toml", "plugins/metrics"];
/// These go only once they are empty.
pub(super) const SHARED_FOLDERS: [&str; 3] = ["work", ARCHIVES, PLUGINS];

/// Starts the name of a folder that holds what a restore replaced.
pub(super) const REPLACED: &str = "replaced-";

/// Also one that has been unpacked, or somewhat renamed.
pub(super) fn may_be_archive(name: &str) -> bool {
    name.starts_with("events-") && (name.ends_with(".jsonl.gz") || name.ends_with(".jsonl"))
}

/// Only one with the time in its name that we gave it is sure to be ours.
pub(super) fn is_archive(name: &str) -> bool {
    let is_time = |part: &str| jiff::civil::DateTime::strptime("%Y%m%dT%H%M%SZ", part).is_ok();
    may_be_archive(name) && name.split('-').nth(1).is_some_and(is_time)
}

/// What is made in the folders of `work` is named by an id or a digest.
pub(super) fn is_work(name: &str) -> bool {
    let is_id =
        |part: &str| matches!(part.len(), 16 | 24) && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let stem = name.trim_end_matches(".draft");
    !stem.contains('.') && stem.split('-').any(is_id)
}

/// The folder, if all in it is ours, and else only what is. A home may have had a `work/scratch` or an `accounts`
/// before it was Tugline's.
pub(super) fn ours_in(home: &Path, folder: &str, is_ours: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let place = home.join(folder);
    let (ours, others): (Vec<_>, Vec<_>) = names_in(&place).into_iter().partition(|name| is_ours(name));
    match others.is_empty() && !place.is_symlink() && place.read_dir().is_ok() {
        true => vec![folder.into()],
        false => ours.iter().map(|name| Path::new(folder).join(name)).collect(),
    }
}

/// What a restore or a migration kept.
pub(super) fn is_old_copy(name: &str) -> bool {
    name.strip_prefix(REPLACED).is_some_and(|time| time.parse::<jiff::Timestamp>().is_ok())
        || name.starts_with("tugline.backup_v") && name.ends_with(".db")
}

/// In order. A folder that cannot be listed has none.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

/// Those of the paths that `folder` has.
pub(super) fn present(folder: &Path, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    let paths = paths.into_iter().map(|path| path.as_ref().to_owned());
    paths.filter(|path| folder.join(path).symlink_metadata().is_ok()).collect()
}
