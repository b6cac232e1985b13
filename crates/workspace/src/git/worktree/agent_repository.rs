//! Writes the agent's `.git` as plain files, so that git there shows the last save as a clean checkout.
//! The agent's own objects, other branches and stashes stay.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};
use tugline_core::{OnPath, Result};

use super::INDEX;
use crate::git::{
    command::{EMAIL, NAME},
    files::{self, if_present},
};

const BRANCH: &str = "refs/heads/task";
/// Our note of the commit that was last written.
const SHOWN: &str = "shown";
/// What a crashed or unfinished git command leaves, none of which applies once HEAD and the index are replaced.
const LEFTOVERS: &str = "index.lock HEAD.lock refs/heads/task.lock commondir shallow MERGE_HEAD MERGE_MSG \
                         CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply sequencer";

pub(super) struct AgentRepository {
    pub folder: PathBuf,
    pub mirror: PathBuf,
    pub notes: PathBuf,
    pub commit: String,
    /// Paths that `git status` should not mention.
    pub hidden: Vec<PathBuf>,
}

impl AgentRepository {
    pub fn is_showing(notes: &Path, commit: &str, folder: &Path) -> bool {
        fs::read(notes.join(SHOWN)).is_ok_and(|shown| shown == commit.as_bytes())
            && folder.join(".git/HEAD").exists()
    }

    pub fn write(&self) -> Result<()> {
        let (git_folder, shown) = (self.folder.join(".git"), self.notes.join(SHOWN));
        files::remove(&shown)?;
        let mut written = self.write_into(&git_folder);
        // Starting afresh mends a `.git` that is broken. On a full disk it would only lose the agent's stashes.
        if written.as_ref().is_err_and(|cause| {
            !matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        }) {
            files::remove(&git_folder)?;
            written = self.write_into(&git_folder);
        }
        written.and_then(|()| fs::write(shown, &self.commit)).on("write", &git_folder)
    }

    /// Goes through handles that no link of the agent's can lead out of.
    fn write_into(&self, git_folder: &Path) -> io::Result<()> {
        if !files::is_folder(git_folder) {
            fs::create_dir(git_folder)?;
        }
        let git = Dir::open_ambient_dir(&self.folder, ambient_authority())?.open_dir(".git")?;
        for folder in ["objects/info", "refs/heads", "info"] {
            git.create_dir_all(folder)?;
        }
        for leftover in LEFTOVERS.split_whitespace() {
            remove(&git, leftover)?;
        }
        let write = |name, parts: &[&[u8]]| create(&git, name)?.write_all(&parts.concat());
        let from_mirror = |name| if_present(fs::read(self.mirror.join(name)));

        // Without a sandbox, the agent's git reads the user's global configuration, and must not sign with their key.
        let own = format!(
            "[core]\n\tbare = false\n[commit]\n\tgpgSign = false\n[user]\n\tname = {NAME}\n\temail = {EMAIL}\n"
        );
        write("config", &[&from_mirror("config")?.unwrap_or_default(), own.as_bytes()])?;
        write("objects/info/alternates", &[self.mirror.join("objects").as_os_str().as_bytes(), b"\n"])?;
        write("info/exclude", &[&from_mirror("info/exclude")?.unwrap_or_default(), &self.ignore_rules()])?;
        if let Some(shallow) = from_mirror("shallow")? {
            write("shallow", &[&shallow])?;
        }
        write(BRANCH, &[self.commit.as_bytes(), b"\n"])?;
        write("HEAD", &[b"ref: ", BRANCH.as_bytes(), b"\n"])?;

        let (mut ours, mut theirs) = (File::open(self.notes.join(INDEX))?, create(&git, "index")?);
        io::copy(&mut ours, &mut theirs)?;
        // Git trusts an entry only if it is older than the index, so the copy must be no newer.
        theirs.set_modified(ours.metadata()?.modified()?)
    }

    fn ignore_rules(&self) -> Vec<u8> {
        let mut rules = Vec::new();
        for path in &self.hidden {
            rules.push(b'/');
            for &byte in path.as_os_str().as_bytes() {
                match byte {
                    b'\n' | b'\r' => rules.push(b'?'),
                    b'*' | b'?' | b'[' | b'\\' | b' ' => rules.extend([b'\\', byte]),
                    _ => rules.push(byte),
                }
            }
            rules.push(b'\n');
        }
        rules
    }
}

/// Never opens what is there, which could be a pipe or a hard link.
fn create(git: &Dir, name: &str) -> io::Result<File> {
    remove(git, name)?;
    Ok(git.open_with(name, OpenOptions::new().write(true).create_new(true))?.into_std())
}

fn remove(git: &Dir, name: &str) -> io::Result<()> {
    match if_present(git.symlink_metadata(name))? {
        Some(found) if found.is_dir() => git.remove_dir_all(name),
        Some(_) => git.remove_file(name),
        None => Ok(()),
    }
}
