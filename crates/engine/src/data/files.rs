//! Carries the home's files into a backup, while agents change them, and out again.

use std::{
    collections::HashMap,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt as _, symlink},
    path::{Component, Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, DirEntry, OpenOptions, OpenOptionsExt as _, PermissionsExt},
};
use rustix::fs::OFlags;
use tugline_core::{Error, OnPath, Result};
use tugline_store::{BackupEntry, BackupWriter};

use super::layout::{ARCHIVES, BACKED_UP, CONNECTORS, MIRRORS, PLUGINS, SCRATCH, may_be_archive};

const CHUNK_BYTES: u64 = 1 << 20;
/// So that it can be restored under any home, on macOS too.
const LONGEST_PATH: usize = 800;
const MOST_NAMED: usize = 20;

/// What could not go into a backup.
#[derive(Default)]
pub(super) struct LeftOut {
    pub count: u64,
    /// The first few, each with its reason.
    pub named: Vec<String>,
}

impl LeftOut {
    pub fn add(&mut self, path: &Path, reason: impl std::fmt::Display) {
        self.count += 1;
        if self.named.len() < MOST_NAMED {
            self.named.push(format!("{}: {reason}", path.display()));
        }
    }
}

pub(super) struct Packer<'a> {
    pub home: &'a Path,
    pub writer: &'a mut BackupWriter,
    /// The commits to write in place of what these refs' files hold.
    pub tips: HashMap<PathBuf, String>,
    pub left_out: &'a mut LeftOut,
    pub files: u64,
}

impl Packer<'_> {
    /// Gives the number of files.
    pub fn pack(mut self) -> Result<u64> {
        // A mirror never loses an object, so those that are read last include all that the refs need.
        self.pack_folder(MIRRORS, |path| {
            matches!(path, [_] | [_, "git"] | [_, "git", "refs", ..]) && !is_being_written(path)
        })?;
        self.pack_folder(SCRATCH, |_| true)?;
        self.pack_folder(MIRRORS, |path| match path {
            [_, "git", "refs", _, ..] => false,
            [_, "git", ..] => !is_being_written(path),
            _ => {
                matches!(path, [_] | [_, "branches"] | [_, "branches", _] | [_, "branches", _, "state.json"])
            }
        })?;
        self.pack_folder(ARCHIVES, |path| matches!(path, [name] if may_be_archive(name)))?;
        self.pack_folder(CONNECTORS, |_| true)?;
        self.pack_folder(PLUGINS, |_| true)?;
        Ok(self.files)
    }

    /// Reads through a handle that no link of an agent's can lead out of, as to the vault's key.
    fn pack_folder(&mut self, folder: &str, is_wanted: fn(&[&str]) -> bool) -> Result<()> {
        let root = match Dir::open_ambient_dir(self.home.join(folder), ambient_authority()) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
            root => root.on("read", &self.home.join(folder))?,
        };
        let mut waiting = vec![PathBuf::new()];
        while let Some(inner) = waiting.pop() {
            let outer = Path::new(folder).join(&inner);
            let Some(entries) = self.readable(&outer, root.read_dir(Path::new(".").join(&inner))) else {
                continue;
            };
            self.writer.add(&BackupEntry::Folder(outer.clone()))?;
            for entry in entries {
                let Some(entry) = self.readable(&outer, entry) else { break };
                let (inner, path) = (inner.join(entry.file_name()), outer.join(entry.file_name()));
                if !is_wanted(&Vec::from_iter(inner.to_string_lossy().split('/'))) {
                    continue;
                }
                // Sockets and pipes hold nothing, and are passed over.
                match self.readable(&path, entry.file_type()) {
                    Some(_) if path.as_os_str().len() > LONGEST_PATH => {
                        self.left_out.add(&path, "its path is too long");
                    }
                    Some(kind) if kind.is_dir() => waiting.push(inner),
                    Some(kind) if kind.is_file() => self.pack_file(&entry, path)?,
                    Some(kind) if kind.is_symlink() => {
                        self.pack_link(root.read_link_contents(&inner), path)?
                    }
                    Some(_) | None => {}
                }
            }
        }
        Ok(())
    }

    fn pack_file(&mut self, entry: &DirEntry, path: PathBuf) -> Result<()> {
        // It may have become a pipe since it was listed.
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
        let opened = entry.open_with(OpenOptions::new().read(true).custom_flags(flags));
        let Some((about, file)) = self.readable(&path, opened.and_then(|file| Ok((file.metadata()?, file))))
        else {
            return Ok(());
        };
        let (whole_path, is_executable) = (self.home.join(&path), about.permissions().mode() & 0o100 != 0);
        self.writer.add(&BackupEntry::File { path, is_executable })?;
        self.files += 1;
        if let Some(commit) = self.tips.remove(&whole_path) {
            return self.writer.add(&BackupEntry::Content(format!("{commit}\n").into()));
        }
        // A file that keeps growing must not keep the backup from ending.
        let mut rest = file.take(about.len());
        loop {
            let mut chunk = Vec::new();
            if rest.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).on("read", &whole_path)? == 0 {
                return Ok(());
            }
            self.writer.add(&BackupEntry::Content(chunk))?;
        }
    }

    fn pack_link(&mut self, target: io::Result<PathBuf>, path: PathBuf) -> Result<()> {
        match self.readable(&path, target) {
            Some(target) if may_be_link(&path) => {
                return self.writer.add(&BackupEntry::Link { path, target });
            }
            Some(_) => self.left_out.add(&path, "it is a link to somewhere else"),
            None => {}
        }
        Ok(())
    }

    /// What was deleted meanwhile is not missed.
    fn readable<T>(&mut self, path: &Path, opened: io::Result<T>) -> Option<T> {
        match opened {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                self.left_out.add(path, cause);
                None
            }
            opened => opened.ok(),
        }
    }
}

fn is_being_written(path: &[&str]) -> bool {
    path.last().is_some_and(|name| name.ends_with(".lock") || name.starts_with("tmp_"))
}

/// Only inside the folder of a task, a connector or a plugin. Tugline itself would follow a link anywhere else.
fn may_be_link(path: &Path) -> bool {
    let inner = [SCRATCH, CONNECTORS, PLUGINS].iter().find_map(|folder| path.strip_prefix(folder).ok());
    inner.is_some_and(|inner| inner.components().count() > 1)
}

/// Writes a backup's files under `root`, and nowhere else, whatever their paths say.
pub(super) struct Unpacker {
    root: PathBuf,
    open: Option<(File, PathBuf)>,
    pub files: u64,
}

impl Unpacker {
    pub fn new(root: PathBuf) -> Self {
        Self { root, open: None, files: 0 }
    }

    pub fn folder(&self, path: &Path) -> Result<()> {
        make_folder(&self.place(path)?)
    }

    pub fn file(&mut self, path: &Path, is_executable: bool) -> Result<()> {
        let (place, mode) = (self.place(path)?, if is_executable { 0o700 } else { 0o600 });
        let file =
            File::options().write(true).create_new(true).mode(mode).open(&place).on("write", &place)?;
        self.open = Some((file, place));
        self.files += 1;
        Ok(())
    }

    pub fn content(&mut self, bytes: &[u8]) -> Result<()> {
        let (file, place) = self.open.as_mut().ok_or_else(|| foreign("the content of no file".into()))?;
        file.write_all(bytes).on("write", place)
    }

    pub fn link(&self, path: &Path, target: &Path) -> Result<()> {
        if !may_be_link(path) {
            return Err(foreign(format!("a link at {path:?}")));
        }
        let place = self.place(path)?;
        symlink(target, &place).on("write", &place)
    }

    fn place(&self, path: &Path) -> Result<PathBuf> {
        let is_link =
            |path: &Path| fs::symlink_metadata(self.root.join(path)).is_ok_and(|found| found.is_symlink());
        if !path.components().all(|part| matches!(part, Component::Normal(_)))
            || !BACKED_UP.iter().any(|folder| path.starts_with(folder))
            || path.ancestors().any(is_link)
        {
            return Err(foreign(format!("the path {path:?}")));
        }
        let place = self.root.join(path);
        place.parent().map_or(Ok(()), make_folder).map(|()| place)
    }
}

pub(super) fn foreign(what: String) -> Error {
    Error::invalid(format!("The backup holds {what}, which Tugline never writes."), "Use another backup.")
}

pub(super) fn make_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).on("make", path)
}
