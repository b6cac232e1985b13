//! The web app's checks and tests.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::{
    debug_binary, nginx, programs,
    shell::{find, install_from_debian, run},
};

const TYPES: &str = "web/src/api/schema.ts";

pub fn check_and_build() -> Result<()> {
    install_packages()?;
    let committed = fs::read(TYPES)?;
    write_types()?;
    ensure!(fs::read(TYPES)? == committed, "{TYPES} was out of date, and has been rewritten.");
    ["lint", "typecheck", "test", "build"].iter().try_for_each(|script| run(npm().args(["run", script])))
}

pub fn build() -> Result<()> {
    install_packages()?;
    run(npm().args(["run", "build"]))
}

pub fn write_types() -> Result<()> {
    run(npm().args(["run", "types"]))
}

pub fn test_in_browser() -> Result<()> {
    install_browser()?;
    let programs = programs::install(false)?;
    nginx::install(&programs)?;
    let postgres = crate::postgres::start()?;
    run(npm()
        .args(["run", "e2e"])
        .env("TUGLINE_BINARY", debug_binary()?)
        .env("TUGLINE_TEST_PROGRAMS", programs)
        .env("TUGLINE_TEST_POSTGRES", postgres.url()))
}

/// Has any binary run the main job and serve the app, as a new user would.
pub fn try_installed(binary: &Path) -> Result<()> {
    ensure!(binary.is_file(), "{} is not a file.", binary.display());
    install_packages()?;
    install_browser()?;
    // Unless the caller lends it one, a binary must bring its own app.
    let no_app = TempDir::new()?;
    let app = env::var_os("TUGLINE_WEB_DIR").unwrap_or(no_app.path().into());
    let test = ["run", "e2e", "--", "e2e/installed.spec.ts"];
    run(npm().args(test).env("TUGLINE_BINARY", binary).env("TUGLINE_WEB_DIR", app))
}

pub fn bench(binary: &Path) -> Result<()> {
    install_packages()?;
    install_browser()?;
    run(npm().args(["exec", "--", "playwright", "test", "--config", "bench"]).env("TUGLINE_BINARY", binary))
}

pub fn install_packages() -> Result<()> {
    ensure!(find("npm").is_some(), "The web app needs Node.js 20.19 or newer, with npm.");
    programs::unless_installed(Path::new("web/package-lock.json"), Path::new("web/node_modules"), || {
        run(npm().args(["ci", "--no-audit", "--no-fund"]))
    })
}

fn install_browser() -> Result<()> {
    let names = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
    let has_browser = names.into_iter().any(|name| find(name).is_some());
    ensure!(has_browser || install_from_debian(names[0])?, "The browser tests need Chromium on the PATH.");
    Ok(())
}

pub fn npm() -> Command {
    let mut npm = Command::new("npm");
    npm.current_dir("web");
    npm
}
