//! Installs the agent programs that the contract suite drives, at the versions pinned in `xtask/programs`.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{
    debug_binary,
    shell::{find, install_from_conda, install_from_debian, run, succeeds},
};

const PINS: &str = "xtask/programs";
const NODE_FOR_OPENCLAW: &str = "nodejs=26.10.0";
const SUITS_OPENCLAW: &str = "const [major, minor] = process.versions.node.split('.').map(Number); \
    process.exit(major > 26 || major == 26 && minor >= 1 || major == 24 && minor >= 16 ? 0 : 1)";

/// Gives the folder that has their commands. Those that are tested only on request come with `all`.
pub fn install(all: bool) -> Result<PathBuf> {
    let root = debug_binary()?.with_file_name("programs");
    let (bin, pins) = (root.join("bin"), Path::new(PINS));
    fs::create_dir_all(&bin)?;
    let link = |folder: PathBuf, names: &[&str]| {
        let missing = names.iter().filter(|name| !bin.join(name).is_symlink());
        missing.into_iter().try_for_each(|name| symlink(folder.join(name), bin.join(name)))
    };
    link(from_npm(pins, &root.join("packages"), &[])?, &["claude", "codex"])?;
    let connectors = from_npm(&pins.join("connectors"), &root.join("connectors"), &["--ignore-scripts"])?;
    link(connectors, &["mcp-server-everything"])?;
    link(from_pypi(&pins.join("hermes.txt"), &root.join("hermes"))?, &["hermes"])?;
    install_openclaw(&pins.join("openclaw"), &root.join("openclaw"), &bin.join("openclaw"))?;
    // Not a command: tests run its Python, to check us against OpenTelemetry's and Prometheus's own packages.
    from_pypi(&pins.join("python.txt"), &root.join("python"))?;
    link(gh(&root.join("gh"))?, &["gh"])?;
    if all {
        link(from_npm(&pins.join("more"), &root.join("more"), &[])?, &["gemini", "opencode", "copilot"])?;
    }
    Ok(bin)
}

/// It needs a newer Node than the web app does, so its command is a script that names one.
fn install_openclaw(pins: &Path, folder: &Path, command: &Path) -> Result<()> {
    let from_conda = folder.join("node/bin/node");
    let suits = |node: &PathBuf| succeeds(Command::new(node).args(["--eval", SUITS_OPENCLAW]));
    let node = find("node").filter(suits).unwrap_or(from_conda);
    ensure!(
        suits(&node) || install_from_conda(NODE_FOR_OPENCLAW, &folder.join("node"))?,
        "The tests need Node 24.16 or 26.1, or newer, for OpenClaw. Install it, or install micromamba and it will be fetched."
    );
    let program = from_npm(pins, folder, &["--ignore-scripts"])?.join("openclaw");
    fs::write(command, format!("#!/bin/sh\nexec {node:?} {program:?} \"$@\"\n"))?;
    Ok(fs::set_permissions(command, fs::Permissions::from_mode(0o755))?)
}

/// GitHub's command line tool, which the tests of pull requests run against a mock.
fn gh(folder: &Path) -> Result<PathBuf> {
    if folder.join("bin/gh").exists() || install_from_conda("gh=2.102", folder)? {
        return Ok(folder.join("bin"));
    }
    if find("gh").is_none() {
        install_from_debian("gh")?;
    }
    let found = find("gh").and_then(|gh| Some(gh.parent()?.to_owned()));
    found.context("The tests need gh. Install it, or install micromamba and it will be fetched")
}

fn from_npm(pins: &Path, folder: &Path, options: &[&str]) -> Result<PathBuf> {
    unless_installed(&pins.join("package-lock.json"), folder, || {
        for name in ["package.json", "package-lock.json"] {
            fs::copy(pins.join(name), folder.join(name))?;
        }
        run(Command::new("npm").args(["ci", "--no-audit", "--no-fund"]).args(options).current_dir(folder))
    })?;
    Ok(folder.join("node_modules/.bin"))
}

pub fn from_pypi(requirements: &Path, folder: &Path) -> Result<PathBuf> {
    unless_installed(requirements, folder, || {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        run(Command::new(folder.join("bin/pip"))
            .args(["install", "--quiet", "--requirement"])
            .arg(requirements))
    })
    .context("The tests need Python 3.11 to 3.13, with its venv module")?;
    Ok(folder.join("bin"))
}

pub fn unless_installed(pins: &Path, folder: &Path, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let (wanted, stamp) = (fs::read(pins)?, folder.join(".installed"));
    if fs::read(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    install()?;
    Ok(fs::write(stamp, wanted)?)
}
