//! The model's side of a mission. The leader delegates, and the builder runs one command freely and one that needs
//! approval. Each command leaves a number of its own outside the worktree, so that any repeat shows.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::json;
use tempfile::TempDir;
use tugline_testkit::{Refusal, Seen, Turn};

use crate::harness::{asked, shared_folder, shell};

/// After so many failures in a row, a run parks.
pub const ATTEMPTS: usize = 7;
pub const NEEDS_APPROVAL: &str = "true || git push origin main";

pub struct Agents {
    outside: TempDir,
    commands: AtomicUsize,
    /// How many of the next calls fail.
    pub outage: AtomicUsize,
}

impl Agents {
    pub fn new() -> Self {
        let agents = Self { outside: shared_folder(), commands: 0.into(), outage: 0.into() };
        std::fs::write(agents.effects_file(), "").unwrap();
        agents
    }

    fn effects_file(&self) -> PathBuf {
        self.outside.path().join("effects")
    }

    /// A line for each time that a command has run.
    pub fn effects(&self) -> Vec<String> {
        std::fs::read_to_string(self.effects_file()).unwrap().lines().map(str::to_owned).collect()
    }

    pub fn answer(&self, seen: &Seen) -> Turn {
        match self.outage.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)) {
            Ok(left) if left % ATTEMPTS == 0 => {
                Turn::say("Never finished.").usage(100, 0, 0, 20).cut_after(2)
            }
            Ok(_) => Turn::fail(Refusal::Overloaded).header("retry-after", "0"),
            Err(_) => self.work(seen).usage(100, 0, 0, 20),
        }
    }

    fn work(&self, seen: &Seen) -> Turn {
        let (role, number) = asked(seen).split_once(' ').unwrap();
        match (role, seen.results().filter(|result| !result.is_error).count()) {
            ("mission", _) if seen.mentions("its files are now in your folder") => Turn::say("All done."),
            ("mission", _) => Turn::call(
                "delegate",
                json!({"assignee": "Builder", "task": format!("part {number}"), "verify": verify_command(number)}),
            ),
            (_, 0) => self.command(|effect| format!("echo {effect} | tee part-{number} > latest")),
            (_, 1) => self.command(|_| NEEDS_APPROVAL.into()),
            _ => Turn::say("Part done."),
        }
    }

    fn command(&self, rest: impl FnOnce(&str) -> String) -> Turn {
        let effect = format!("effect-{}.", self.commands.fetch_add(1, Ordering::SeqCst));
        shell(&format!("echo {effect} >> {}; {}", self.effects_file().display(), rest(&effect)))
    }
}

pub fn verify_command(number: &str) -> String {
    format!("test -s part-{number} && cmp part-{number} latest")
}
