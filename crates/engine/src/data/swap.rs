//! Puts new data in the place of a home's, all or nothing.
//!
//! The new data is built in a draft folder, which a crash leaves as litter. One rename makes the draft ready, and
//! from then on whoever next takes the home's lock finishes the job. On PostgreSQL the commit decides instead,
//! and the database says whether it came.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tugline_core::{Code, Error, OnPath, Result, new_id};
use tugline_store::{Location, WholeDatabase};
use walkdir::WalkDir;

use super::{
    Installation,
    files::make_folder,
    layout::{ARCHIVES, BACKED_UP, DATABASE, DATABASE_FILES, names_in, present},
    read_line,
};
use crate::{
    engine::NODE_FILE,
    vault::{KEY_FILE, write_private_file},
};

const DRAFT: &str = "swap.draft";
const READY: &str = "swap.ready";
const REHEARSAL: &str = "swap.rehearsal";
const PLAN: &str = "plan.json";
const NEW: &str = "new";
/// It becomes `OLD` once all that must leave the home is in it.
const LEAVING: &str = "leaving";
const OLD: &str = "old";
/// Once files have begun to move there is no way back, whichever database is named afterwards.
const DECIDED: &str = "decided";
const LAST_SWAP: &str = "last_swap";

#[derive(Serialize, Deserialize)]
struct Plan {
    /// What the new database has under `LAST_SWAP`. With none, there is no new database.
    id: Option<String>,
    on_postgres: bool,
    outgoing: Vec<PathBuf>,
    incoming: Vec<PathBuf>,
    kept_as: Option<String>,
}

/// Where the old data went.
#[derive(Default)]
pub(super) struct Kept {
    pub folder: Option<PathBuf>,
    pub schema: Option<String>,
}

pub(super) struct Swap<'a> {
    installation: &'a Installation,
    draft: PathBuf,
}

impl<'a> Swap<'a> {
    pub fn begin(installation: &'a Installation) -> Result<Self> {
        settle(installation)?;
        discard(&installation.home.join(REHEARSAL));
        if installation.is_on_postgres() {
            // It is asked again under the lock. This spares the wait for an answer that is known.
            installation.refuse_other_nodes(&WholeDatabase::open(&installation.database)?)?;
        }
        Self::start(installation, DRAFT)
    }

    /// One that is never carried out, and so may run beside a server.
    pub fn rehearse(installation: &'a Installation) -> Result<Self> {
        Self::start(installation, REHEARSAL)
    }

    fn start(installation: &'a Installation, name: &str) -> Result<Self> {
        let draft = installation.home.join(name);
        remove_tree(&draft)?;
        let swap = Self { installation, draft };
        [NEW, LEAVING].iter().try_for_each(|folder| make_folder(&swap.draft.join(folder))).map(|()| swap)
    }

    /// Holds the new files, as the home will.
    pub fn folder(&self) -> PathBuf {
        self.draft.join(NEW)
    }

    /// An empty one of that version, to be filled. It is SQLite's even if it is bound for PostgreSQL.
    pub fn database(&self, version: usize) -> Result<WholeDatabase> {
        let mut database = WholeDatabase::open(&Location::Sqlite(self.folder().join(DATABASE)))?;
        database.begin()?;
        database.create(version).map(|()| database)
    }

    /// The old database and `outgoing` leave the home: for the folder `kept_as`, or else for good.
    pub fn carry_out(
        self,
        staged: Option<WholeDatabase>,
        mut outgoing: Vec<PathBuf>,
        kept_as: Option<String>,
    ) -> Result<Kept> {
        let (home, on_postgres) = (&self.installation.home, self.installation.is_on_postgres());
        // Archives come one by one, since the user's own files may lie beside them.
        let whole = BACKED_UP.into_iter().filter(|folder| *folder != ARCHIVES).chain([KEY_FILE, NODE_FILE]);
        let mut incoming = present(&self.folder(), whole);
        incoming.extend(
            names_in(&self.folder().join(ARCHIVES)).iter().map(|name| Path::new(ARCHIVES).join(name)),
        );
        if !on_postgres {
            outgoing.extend(present(home, DATABASE_FILES));
            incoming.extend(staged.as_ref().map(|_| DATABASE.into()));
        }
        outgoing.extend(present(home, &incoming));
        check_one_disk(home, outgoing.iter().filter(|_| kept_as.is_some()).chain(&incoming))?;
        let id = staged.as_ref().map(|_| new_id());
        if let Some((staged, id)) = staged.as_ref().zip(id.as_ref()) {
            staged.set_meta(LAST_SWAP, id)?;
        }

        let (mut schema, mut postgres) = (None, None);
        if on_postgres {
            let database = postgres.insert(WholeDatabase::open(&self.installation.database)?);
            database.begin()?;
            self.installation.refuse_other_nodes(database)?;
            schema = kept_as.as_deref().filter(|_| database.version() > 0).map(schema_name);
            database.clear(schema.as_deref())?;
            staged.as_ref().map_or(Ok(()), |staged| database.fill_from(staged))?;
        } else if let Some(staged) = &staged {
            staged.index()?;
            staged.commit()?;
        }
        drop(staged);

        let kept_as = kept_as.filter(|_| schema.is_some() || !outgoing.is_empty());
        // With its key, what is kept is a home of its own.
        if let (Some(_), Some(key)) = (&kept_as, read_line(&home.join(KEY_FILE))?) {
            write_private_file(&self.draft.join(LEAVING).join(KEY_FILE), &key)?;
        }
        let plan = Plan { id, on_postgres, outgoing, incoming, kept_as };
        write_private_file(&self.draft.join(PLAN), &json!(plan).to_string())?;
        sync_tree(&self.draft).on("write", &self.draft)?;
        shift(&self.draft, &home.join(READY))?;
        postgres.map_or(Ok(()), |database| database.commit()).map_err(unfinished)?;
        finish(home, &plan).map_err(unfinished)?;
        Ok(Kept { folder: plan.kept_as.map(|name| home.join(name)), schema })
    }
}

impl Drop for Swap<'_> {
    fn drop(&mut self) {
        discard(&self.draft);
    }
}

pub(super) fn settle(installation: &Installation) -> Result<()> {
    let home = &installation.home;
    discard(&home.join(DRAFT));
    let Some(plan) = read_line(&home.join(READY).join(PLAN))? else { return Ok(()) };
    let plan: Plan = serde_json::from_str(&plan).map_err(Error::internal)?;
    if plan.on_postgres && !home.join(READY).join(DECIDED).exists() && !has_committed(installation, &plan)? {
        tracing::warn!("a restore or a reset was cut short, and has changed nothing");
        return retire(home);
    }
    tracing::warn!("finishing a restore or a reset that was cut short");
    finish(home, &plan).map_err(unfinished)
}

pub(super) fn refuse_unfinished(home: &Path) -> Result<()> {
    match home.join(READY).exists() {
        true => Err(Error::conflict("A restore or a reset was cut short.", "`tugline doctor` settles it.")),
        false => Ok(()),
    }
}

fn has_committed(installation: &Installation, plan: &Plan) -> Result<bool> {
    if !installation.is_on_postgres() {
        return Err(Error::conflict(
            "A restore or a reset of this home's PostgreSQL database was cut short.",
            "Set TUGLINE_DATABASE_URL as it was then, and try again.",
        ));
    }
    let mut database = WholeDatabase::open(&installation.database)?;
    // This waits for a commit that is still on its way.
    database.begin()?;
    Ok(match database.version() {
        0 => plan.id.is_none(),
        _ => plan.id.is_some() && database.meta(LAST_SWAP)? == plan.id,
    })
}

/// Every step can be repeated.
fn finish(home: &Path, plan: &Plan) -> Result<()> {
    let [new, leaving, old] = [NEW, LEAVING, OLD].map(|folder| home.join(READY).join(folder));
    if plan.on_postgres {
        write_private_file(&home.join(READY).join(DECIDED), "")?;
    }
    if leaving.exists() {
        for path in &plan.outgoing {
            match plan.kept_as.is_none() && is_on_another_disk(home, path) {
                true => remove_in_place(&home.join(path))?,
                false => shift(&home.join(path), &leaving.join(path))?,
            }
        }
        shift(&leaving, &old)?;
    }
    plan.incoming.iter().try_for_each(|path| shift(&new.join(path), &home.join(path)))?;
    if let Some(name) = &plan.kept_as {
        shift(&old, &home.join(name))?;
    }
    retire(home)
}

fn retire(home: &Path) -> Result<()> {
    shift(&home.join(READY), &home.join(DRAFT))?;
    remove_tree(&home.join(DRAFT))
}

fn unfinished(error: Error) -> Error {
    Error {
        hint: "Mend that. The next command, such as `tugline doctor`, then settles it, one way or the other."
            .into(),
        ..error
    }
}

fn schema_name(folder: &str) -> String {
    format!("tugline_{}", folder.to_lowercase().replace(['-', '.'], "_"))
}

/// A rename cannot cross to another disk, and finding that out halfway would leave the home stuck.
fn check_one_disk<'a>(home: &Path, mut paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    match paths.find(|path| is_on_another_disk(home, path)) {
        Some(path) => Err(Error::new(
            Code::Environment,
            format!("{} is on another disk than the home.", home.join(path).display()),
            "Nothing was changed. Move it out of the way, and try again.",
        )),
        None => Ok(()),
    }
}

/// As it is behind a link or a mount point.
fn is_on_another_disk(home: &Path, path: &Path) -> bool {
    let place = home.join(path);
    // Only folders are compared, since a layered file system gives a file another number than its folder.
    let found = place.symlink_metadata().ok().filter(|found| found.is_dir());
    let found = found.or_else(|| place.parent()?.metadata().ok());
    found.zip(home.metadata().ok()).is_some_and(|(found, home)| found.dev() != home.dev())
}

/// Returns once that is on disk. A link is removed and never followed.
fn remove_in_place(path: &Path) -> Result<()> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    if found.is_dir() { remove_tree(path) } else { fs::remove_file(path).on("remove", path) }?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all()).on("remove", path)
}

/// Renames `from`, if it is there, and returns once that is on disk.
fn shift(from: &Path, to: &Path) -> Result<()> {
    if from.symlink_metadata().is_err() {
        return Ok(());
    }
    to.parent().map_or(Ok(()), make_folder)?;
    fs::rename(from, to).on("move", from)?;
    let mut folders = [from, to].into_iter().filter_map(Path::parent);
    folders.try_for_each(|folder| File::open(folder)?.sync_all()).on("move", from)
}

fn sync_tree(folder: &Path) -> io::Result<()> {
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if !entry.path_is_symlink() {
            File::open(entry.path())?.sync_all()?;
        }
    }
    Ok(())
}

fn discard(draft: &Path) {
    if let Err(error) = remove_tree(draft) {
        tracing::warn!("{}", error.message);
    }
}

fn remove_tree(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        // A mount point is emptied, and cannot itself be removed.
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ResourceBusy) => Ok(()),
        // Package caches, such as Go's, make their folders read-only.
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            let mut folders =
                WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
            let opened = folders
                .try_for_each(|entry| fs::set_permissions(entry.path(), Permissions::from_mode(0o700)));
            opened.and_then(|()| fs::remove_dir_all(folder)).on("remove", folder)
        }
        removed => removed.on("remove", folder),
    }
}
