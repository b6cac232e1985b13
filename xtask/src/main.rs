//! The project's own commands.

mod dist;
mod fuzz;
mod nginx;
mod notices;
mod postgres;
mod programs;
mod shell;
mod web;

use std::{env, fs::File, path::PathBuf, process::Command, thread};

use anyhow::{Result, bail};

use crate::shell::{run, succeeds};

const USAGE: &str = "usage: cargo xtask COMMAND
  test [ARGUMENTS FOR cargo test]   every check and test, or some Rust tests
  e2e                               the browser tests alone
  schema                            rewrite the API's schema, its types and the reference pages
  fixture                           rewrite the newest schema version's database
  bench [PHASE...]                  time the release binary
  sweep KILLS [SEED]                kill the server so many times
  fuzz [SECONDS [TARGET...]]        fuzz the parsers
  schemathesis                      fuzz the API
  dist [BINARY]                     make and check the release archive
  try BINARY                        run the main job and the app on an installed binary";

fn main() -> Result<()> {
    let caller = env::current_dir()?;
    env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))?;
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.split_first() {
        Some((command, [])) if command == "test" => everything(),
        Some((command, selection)) if command == "test" => test(selection),
        Some((command, [])) if command == "e2e" => test_in_browser(),
        Some((command, [])) if command == "schema" => write_schema(),
        Some((command, rest)) if command == "fuzz" => fuzz::parsers(rest),
        Some((command, rest)) if command == "schemathesis" => fuzz::api(rest),
        Some((command, [])) if command == "fixture" => write_fixture(),
        Some((command, [kills])) if command == "sweep" => sweep(kills, "1"),
        Some((command, [kills, seed])) if command == "sweep" => sweep(kills, seed),
        Some((command, phases)) if command == "bench" => bench(phases),
        Some((command, [])) if command == "dist" => dist::make(&dist::build()?),
        Some((command, [binary])) if command == "dist" => dist::make(&caller.join(binary)),
        Some((command, [binary])) if command == "try" => web::try_installed(&caller.join(binary)),
        _ => bail!(USAGE),
    }
}

fn everything() -> Result<()> {
    lint()?;
    web::check_and_build()?;
    test(&[])?;
    web::test_in_browser()
}

fn test_in_browser() -> Result<()> {
    web::build()?;
    run(cargo().args(["test", "--workspace", "--locked", "--no-run"]))?;
    web::test_in_browser()
}

/// The phases are those of `crates/tugline/benches/speed`, and `browser`.
fn bench(phases: &[String]) -> Result<()> {
    let (browser, others): (Vec<_>, Vec<_>) = phases.iter().partition(|phase| *phase == "browser");
    let mut cargo = cargo();
    cargo.args(["bench", "--bench", "speed"]);
    if phases.is_empty() || phases.iter().any(|phase| phase == "postgres") {
        postgres::install()?;
    }
    run(if phases.is_empty() || !others.is_empty() {
        cargo.arg("--").args(others)
    } else {
        cargo.arg("--no-run")
    })?;
    if phases.is_empty() || !browser.is_empty() {
        web::bench(&debug_binary()?.with_file_name("../release/tugline"))?;
    }
    Ok(())
}

/// Rewrites the API's schema, the web app's types from it, and the reference pages.
fn write_schema() -> Result<()> {
    run(cargo().args(["build", "--workspace"]))?;
    run(Command::new(debug_binary()?).arg("openapi").stdout(File::create("web/openapi.json")?))?;
    run(Command::new(debug_binary()?).args(["manual", "--markdown", "docs"]))?;
    web::write_types()
}

/// Rewrites the database that stands for the newest schema version.
fn write_fixture() -> Result<()> {
    let selection = ["--test", "it", "--", "--ignored", "data::fixtures::write_the_current_version"];
    run(cargo().args(["test", "--workspace", "--locked"]).args(selection))
}

fn debug_binary() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("tugline"))
}

fn lint() -> Result<()> {
    for (tool, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if !succeeds(cargo().args([tool, "--version"])) {
            run(Command::new("rustup").args(["component", "add", component]))?;
        }
    }
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo().args(["clippy", "--workspace", "--all-targets", "--locked", "--", "--deny", "warnings"]))
}

fn test(selection: &[String]) -> Result<()> {
    let wants_all = selection.iter().any(|argument| argument.ends_with("-ignored"));
    let programs = programs::install(wants_all)?;
    let postgres = postgres::start()?;
    let mut tests = cargo();
    tests.args(["test", "--workspace", "--locked", "--no-fail-fast"]).args(selection);
    if env::var_os("RUST_TEST_THREADS").is_none() {
        // Tests spend much of their time waiting for other processes.
        tests.env("RUST_TEST_THREADS", (thread::available_parallelism()?.get() + 2).to_string());
    }
    run(tests.env("TUGLINE_TEST_POSTGRES", postgres.url()).env("TUGLINE_TEST_PROGRAMS", programs))
}

/// So many kills of the release binary on each database.
fn sweep(kills: &str, seed: &str) -> Result<()> {
    let binary = env::var_os("TUGLINE_BINARY").map_or_else(dist::build, |binary| Ok(binary.into()))?;
    let postgres = postgres::start()?;
    run(cargo()
        .args(["test", "--workspace", "--test", "it", "--", "sweep::missions", "--nocapture"])
        .envs([("TUGLINE_SWEEP_KILLS", kills), ("TUGLINE_SWEEP_SEED", seed)])
        .env("TUGLINE_BINARY", binary)
        .env("TUGLINE_TEST_POSTGRES", postgres.url()))
}

/// Without the variables that `cargo run` set for this program, which would make build scripts run again.
fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    for (name, _) in env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}
