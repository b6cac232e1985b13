//! The release archive. It is laid out like `/usr/local`, so unpacking it there installs it.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{
    cargo, debug_binary, notices,
    shell::{find, run},
    web,
};

const CHECKSUMS: &str = "SHA256SUMS";
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/tugline"),
    ("zsh", "share/zsh/site-functions/_tugline"),
    ("fish", "share/fish/vendor_completions.d/tugline.fish"),
];

pub fn build() -> Result<PathBuf> {
    run(cargo().args(["build", "--release", "--locked", "--package", "tugline"]))?;
    Ok(target_folder()?.join("release/tugline"))
}

/// Only an archive that has passed its check is left in `target/dist`.
pub fn make(binary: &Path) -> Result<()> {
    let name = format!("tugline-{}-{}-{}", env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH);
    let (archive, dist) = (format!("{name}.tar.gz"), target_folder()?.join("dist"));
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    let stage = TempDir::new()?;
    lay_out(binary, &stage.path().join(&name))?;
    pack(stage.path(), &name, &archive)?;
    run(sha256(stage.path()).arg(&archive).stdout(File::create(stage.path().join(CHECKSUMS))?))?;
    check(stage.path(), &archive)?;

    fs::create_dir_all(&dist)?;
    for file in [&archive, CHECKSUMS] {
        fs::copy(stage.path().join(file), dist.join(file))?;
    }
    println!("{}", dist.join(archive).display());
    Ok(())
}

fn lay_out(binary: &Path, root: &Path) -> Result<()> {
    let place = |path: &str| {
        let file = root.join(path);
        fs::create_dir_all(file.parent().unwrap_or(root)).map(|()| file)
    };
    fs::copy(binary, place("bin/tugline")?)
        .with_context(|| format!("could not read {}", binary.display()))?;
    for (shell, path) in COMPLETIONS {
        run(Command::new(binary).args(["completions", shell]).stdout(File::create(place(path)?)?))?;
    }
    run(Command::new(binary).arg("manual").arg(root.join("share/man/man1")))?;
    let documents = [PathBuf::from("LICENSE"), "README.md".into()];
    for document in documents.into_iter().chain(files_under(Path::new("docs"))?) {
        fs::copy(&document, place(&format!("share/doc/tugline/{}", document.display()))?)?;
    }
    Ok(fs::write(place("share/doc/tugline/THIRD-PARTY-LICENSES")?, notices::collect()?)?)
}

/// Names files only, since tar would give folders that exist already the modes of the archive's.
fn pack(stage: &Path, name: &str, archive: &str) -> Result<()> {
    let files = files_under(&stage.join(name))?;
    let files = files.iter().map(|file| file.strip_prefix(stage)).collect::<Result<Vec<_>, _>>()?;
    let owner = if cfg!(target_os = "macos") { ["--uid=0", "--gid=0"] } else { ["--owner=0", "--group=0"] };
    let mut tar = Command::new("tar");
    // Or else macOS adds a file of attributes beside each.
    tar.env("COPYFILE_DISABLE", "1").current_dir(stage);
    run(tar.args(["-czf", archive, "--numeric-owner"]).args(owner).args(files))
}

/// Does what the install page tells a user to, outside the checkout.
fn check(stage: &Path, archive: &str) -> Result<()> {
    run(sha256(stage).args(["-c", CHECKSUMS]))?;
    let prefix = TempDir::new()?;
    let unpack = ["-xzf", archive, "--strip-components=1", "-C"];
    run(Command::new("tar").args(unpack).arg(prefix.path()).current_dir(stage))?;
    for path in COMPLETIONS.map(|(_, path)| path).into_iter().chain(["share/man/man1/tugline.1"]) {
        ensure!(fs::read_to_string(prefix.path().join(path))?.contains("serve"), "{path} names no commands.");
    }
    web::try_installed(&prefix.path().join("bin/tugline"))
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}

fn sha256(folder: &Path) -> Command {
    let (program, arguments) =
        if find("sha256sum").is_some() { ("sha256sum", &[][..]) } else { ("shasum", &["-a", "256"][..]) };
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder);
    command
}

fn target_folder() -> Result<PathBuf> {
    Ok(debug_binary()?.ancestors().nth(2).context("xtask is not in Cargo's target folder")?.to_owned())
}
