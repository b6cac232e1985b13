//! Builds and steers `faults.c`, and has the database mark the transaction of each step for it.

use std::{fs::File, os::unix::fs::FileExt, path::PathBuf};

use tempfile::TempDir;
use tokio::process::Command;
use tugline_testkit::Database;

use super::plan::{Blow, Place, STEPS, Step, Trap};
use crate::harness::Install;

#[derive(Clone, Copy)]
pub enum Dial {
    MayStrike,
    HasStruck,
    DiskIsFull,
    WritesRefused,
    /// In seconds.
    ClockLead,
}

pub struct Faults {
    folder: TempDir,
    dials: File,
}

impl Faults {
    pub async fn build() -> Self {
        let folder = TempDir::new().unwrap();
        let [source, dials, library] =
            ["faults.c", "dials", "faults.so"].map(|name| folder.path().join(name));
        std::fs::write(&source, include_str!("faults.c")).unwrap();
        std::fs::write(&dials, [0; 64]).unwrap();
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-pthread", "-o"]).args([&library, &source]).arg("-ldl");
        let compiled =
            compile.args([format!("-DDIALS={dials:?}"), format!("-DLIBRARY={library:?}")]).status();
        assert!(compiled.await.unwrap().success());
        Self { dials: File::options().read(true).write(true).open(dials).unwrap(), folder }
    }

    pub fn get(&self, dial: Dial) -> i64 {
        let mut bytes = [0; 8];
        self.dials.read_exact_at(&mut bytes, dial as u64 * 8).unwrap();
        i64::from_ne_bytes(bytes)
    }

    pub fn set(&self, dial: Dial, value: i64) {
        self.dials.write_all_at(&value.to_ne_bytes(), dial as u64 * 8).unwrap();
    }

    /// Where the servers' logs go.
    pub fn log(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    pub fn server(&self, install: &Install, trap: Option<&Trap>) -> Command {
        let mut command = install.command(install.home(), &["serve", "--port", "0", "--json"]);
        command.env("LD_PRELOAD", self.folder.path().join("faults.so"));
        command.stderr(File::options().create(true).append(true).open(self.log()).unwrap());
        let Some(Trap { place, passes, blow, delay_us }) = trap else { return command };
        let (at, mark) = match place {
            Place::Step(step) => ("commit", mark_of(step)),
            Place::AnyCommit | Place::Recovery => ("commit", String::new()),
            Place::Child(child) => ("child", child.arguments.to_owned()),
        };
        let blow = match blow {
            Blow::KillBefore => "before",
            Blow::KillAfter => "after",
            Blow::FillDisk | Blow::FillDiskAndKill => "fill",
        };
        command.env("FAULT_AT", at).env("FAULT_MARK", mark).env("FAULT_BLOW", blow);
        command.env("FAULT_PASSES", passes.to_string()).env("FAULT_DELAY_US", delay_us.to_string());
        [Dial::HasStruck, Dial::WritesRefused].into_iter().for_each(|dial| self.set(dial, 0));
        self.set(Dial::MayStrike, matches!(place, Place::Recovery).into());
        command
    }
}

fn mark_of(step: &Step) -> String {
    format!("<<{}>>", step.name)
}

/// On SQLite a trigger changes a page that holds the mark, and on PostgreSQL it sends the mark as a notice.
pub async fn mark_steps(database: &Database) {
    let mut statements = Vec::new();
    for (number, step) in STEPS.iter().enumerate() {
        let (name, mark) = (format!("step_{number}"), mark_of(step));
        let trigger = format!(
            "CREATE TRIGGER at_{name} AFTER INSERT ON {} FOR EACH ROW WHEN ({})",
            step.table,
            step.condition()
        );
        statements.extend(match database.postgres_url {
            None => vec![
                format!("CREATE TABLE {name} (times BIGINT, mark TEXT)"),
                format!("INSERT INTO {name} VALUES (0, '{mark}')"),
                format!("{trigger} BEGIN UPDATE {name} SET times = times + 1; END"),
            ],
            Some(_) => vec![format!("{trigger} EXECUTE FUNCTION send_mark('{mark}')")],
        });
    }
    if database.postgres_url.is_some() {
        statements = vec![format!("{ON_POSTGRES}; {}", statements.join("; "))];
    }
    for statement in statements {
        database.sql(&statement).await;
    }
}

/// Other tests share PostgreSQL's disk, so a trigger raises its error for a full one.
const ON_POSTGRES: &str = "CREATE FUNCTION send_mark() RETURNS trigger LANGUAGE plpgsql AS \
    $$ BEGIN RAISE NOTICE '%', TG_ARGV[0]; RETURN NULL; END $$; \
    CREATE TABLE disk AS SELECT false AS is_full; \
    CREATE FUNCTION take_room() RETURNS trigger LANGUAGE plpgsql AS \
    $$ BEGIN IF (SELECT is_full FROM disk) THEN RAISE disk_full; END IF; RETURN NULL; END $$; \
    CREATE TRIGGER take_room AFTER INSERT ON events EXECUTE FUNCTION take_room(); \
    CREATE TRIGGER take_room AFTER INSERT ON reservations EXECUTE FUNCTION take_room(); \
    CREATE TRIGGER take_room AFTER INSERT ON conversation_entries EXECUTE FUNCTION take_room()";

pub async fn set_postgres_full(database: &Database, is_full: bool) {
    if database.postgres_url.is_some() {
        database.sql(&format!("UPDATE disk SET is_full = {is_full}")).await;
    }
}
