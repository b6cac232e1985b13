//! A shell that takes one line at a time, and keeps its folder, variables and functions between them.

use std::{
    fs::{self, File},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use rustix::process::Signal;
use tempfile::{NamedTempFile, TempDir};
use tokio::{
    process::{Child, Command},
    time::{Instant, sleep, timeout},
};

use crate::harness::{PATIENCE, send_signal};

/// What went wrong, in words.
pub type Outcome<T = ()> = Result<T, String>;

pub struct Terminal {
    folder: TempDir,
}

pub struct Job {
    process: Child,
    output: NamedTempFile,
}

pub fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

impl Terminal {
    /// It has these variables and no others. `PWD` is its folder.
    pub fn new<'a>(variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let terminal = Self { folder: TempDir::new().unwrap() };
        let assignments = variables.into_iter().map(|(name, value)| format!("{name}={}\n", quote(value)));
        fs::write(terminal.state(), String::from_iter(assignments)).unwrap();
        terminal
    }

    fn state(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    pub fn start(&self, script: &str) -> Job {
        // `set -e` passes over a failure before `&&`, which `test` then sees.
        let whole = format!(
            "set -aeo pipefail; . \"$0\"; cd \"$PWD\"\n{script}\ntest $? = 0; {{ export -p; declare -f; }} > \"$0\""
        );
        let output = NamedTempFile::new_in(&self.folder).unwrap();
        let file = || File::options().append(true).open(&output).unwrap();
        let mut bash = Command::new("bash");
        bash.args(["--norc", "-c", &whole]).arg(self.state()).env_clear().kill_on_drop(true);
        Job { process: bash.stdin(Stdio::null()).stdout(file()).stderr(file()).spawn().unwrap(), output }
    }

    /// Gives what it printed.
    pub async fn run(&self, script: &str) -> Outcome<String> {
        self.start(script).exits(0).await
    }

    /// Starts a command that goes on until it is stopped, and waits for it to print `sign`.
    pub async fn keep(&self, command: &str, sign: &str, meanwhile: Option<&str>) -> Outcome<Job> {
        let (mut job, deadline) = (self.start(&format!("exec env {command}")), Instant::now() + PATIENCE);
        while !job.printed().contains(sign) {
            if job.process.try_wait().unwrap().is_some() || Instant::now() > deadline {
                return Err(format!("It did not print {sign:?}:\n{}", job.printed()));
            }
            match meanwhile {
                Some(script) => drop(self.run(script).await?),
                None => sleep(Duration::from_millis(10)).await,
            }
        }
        Ok(job)
    }
}

impl Job {
    fn printed(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap()).into_owned()
    }

    pub async fn exits(mut self, code: i32) -> Outcome<String> {
        match timeout(PATIENCE, self.process.wait()).await.map(Result::unwrap) {
            Ok(status) if status.code() == Some(code) => Ok(self.printed()),
            Ok(status) => Err(format!("It ended with {status}, and not with {code}:\n{}", self.printed())),
            Err(_) => Err(format!("It did not end:\n{}", self.printed())),
        }
    }

    pub async fn stop(mut self) -> Outcome {
        if self.process.try_wait().unwrap().is_some() {
            return Err(format!("It ended by itself:\n{}", self.printed()));
        }
        send_signal(&self.process, Signal::TERM);
        let status = timeout(PATIENCE, self.process.wait()).await.expect("it stops").unwrap();
        let is_clean = status.success() || status.signal() == Some(Signal::TERM.as_raw());
        is_clean.then_some(()).ok_or_else(|| format!("It stopped with {status}:\n{}", self.printed()))
    }
}
