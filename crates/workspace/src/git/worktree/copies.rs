//! Copies files that git does not carry, such as `.env`, from the user's checkout into a new worktree.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    path::{Component, Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};
use tugline_core::{Code, Error, OnPath, Result};

use crate::git::files::if_present;

pub(super) struct Copies(Vec<(PathBuf, File)>);

impl Copies {
    pub fn find(root: &Path, names: &[String]) -> Result<Self> {
        names.iter().map(|name| find(root, name)).collect::<Result<_>>().map(Self)
    }

    /// Returns where they landed, which differs from their names if a folder on the way is a link.
    pub fn write(self, folder: &Path) -> Result<BTreeSet<PathBuf>> {
        let target = Dir::open_ambient_dir(folder, ambient_authority()).on("open", folder)?;
        let copies = self.0.into_iter();
        copies.map(|(name, source)| write(&target, &name, source).on("copy", &name)).collect()
    }
}

fn find(root: &Path, name: &str) -> Result<(PathBuf, File)> {
    let outside = || {
        Error::invalid(
            format!("The file to copy, {name}, is not among the files of {}.", root.display()),
            "Give a path relative to the repository's root that stays inside it and out of .git.",
        )
    };
    let is_inside = |path: &Path| {
        path.components()
            .all(|part| matches!(part, Component::Normal(part) if !part.eq_ignore_ascii_case(".git")))
    };
    let relative: PathBuf = Path::new(name).components().filter(|part| *part != Component::CurDir).collect();
    if !is_inside(&relative) {
        return Err(outside());
    }
    let source = if_present(root.join(&relative).canonicalize()).on("read", &relative)?;
    let source = source.filter(|source| source.is_file()).ok_or_else(|| {
        Error::new(
            Code::SetupFailed,
            format!("There is no file {name} in {} to copy.", root.display()),
            "Create it, or take it off the list of files to copy. Folders cannot be copied.",
        )
    })?;
    if !source.strip_prefix(root).is_ok_and(is_inside) {
        return Err(outside());
    }
    Ok((relative, File::open(&source).on("read", &source)?))
}

fn write(target: &Dir, name: &Path, mut source: File) -> io::Result<PathBuf> {
    target.create_dir_all(name.parent().unwrap_or(Path::new("")))?;
    // A tracked link of this name must be replaced rather than written through.
    if_present(target.remove_file(name))?;
    let mut copy = target.create(name)?.into_std();
    copy.set_permissions(source.metadata()?.permissions())?;
    io::copy(&mut source, &mut copy)?;
    target.canonicalize(name)
}
