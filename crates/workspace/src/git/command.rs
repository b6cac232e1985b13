//! Runs git so that nothing in a repository can make it run code, and turns its failures into errors.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use tugline_core::{Code, Error, Result};

use super::files::Lock;
use crate::process::{Capture, Exit, Launcher};

pub(super) const NAME: &str = "Tugline";
pub(super) const EMAIL: &str = "tugline@localhost";

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Room to list a few million paths.
const MOST_OUTPUT_BYTES: usize = 256 << 20;
const MOST_ERROR_BYTES: usize = 2000;

const CONFIG: [(&str, &str); 9] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.alternateRefsCommand", "true"),
    ("core.fsync", "all"),
    ("core.fsyncMethod", "fsync"),
    ("core.safecrlf", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
];

const VARIABLES: [(&str, &str); 6] = [
    ("LC_ALL", "C"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    // Without this, `git status` rewrites the index.
    ("GIT_OPTIONAL_LOCKS", "0"),
];

/// The variables that carry the user's own set-up, and what stands in for each when we want none of it.
const PERSONAL: [(&str, &str); 7] = [
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_SYSTEM", "/dev/null"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_AUTHOR_NAME", NAME),
    ("GIT_AUTHOR_EMAIL", EMAIL),
    ("GIT_COMMITTER_NAME", NAME),
    ("GIT_COMMITTER_EMAIL", EMAIL),
];

/// What SSH, credential helpers and `gh` sign in with.
pub(super) const CREDENTIALS: &str = "SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR GH_TOKEN \
    GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GH_HOST GH_CONFIG_DIR GH_TELEMETRY DO_NOT_TRACK";

/// Where and how to run git. Later settings override earlier ones.
#[derive(Clone)]
pub(super) struct Git {
    launcher: Launcher,
    folder: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    config: Vec<(OsString, OsString)>,
    lock: Option<Lock>,
}

impl Git {
    /// Finds the repository and reads configuration as the user's own git would.
    pub fn as_user(launcher: &Launcher, folder: &Path) -> Self {
        Self {
            launcher: launcher.clone().with_variables(&PERSONAL.map(|(name, _)| name)),
            folder: folder.to_owned(),
            variables: VARIABLES.map(|(name, value)| (name, value.into())).into(),
            config: CONFIG.map(|(name, value)| (name.into(), value.into())).into(),
            lock: None,
        }
    }

    /// Uses `git_folder` and no configuration from outside it.
    pub fn isolated(launcher: &Launcher, git_folder: &Path) -> Self {
        let git = Self::as_user(launcher, git_folder);
        let git = PERSONAL.into_iter().fold(git, |git, (name, value)| git.variable(name, value));
        git.variable("GIT_DIR", git_folder)
            .variable("GIT_ATTR_NOSYSTEM", "1")
            .config("core.attributesFile", "/dev/null")
            .config("core.excludesFile", "/dev/null")
    }

    pub fn variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn config(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.config.push((name.into(), value.into()));
        self
    }

    pub fn with_files(mut self, folder: &Path) -> Self {
        folder.clone_into(&mut self.folder);
        self.variable("GIT_WORK_TREE", folder)
    }

    pub fn with_index(self, index: &Path) -> Self {
        self.variable("GIT_INDEX_FILE", index).config("core.splitIndex", "false")
    }

    /// Git can leave its own lock files behind if a signal ends it. So each call is left to finish even if the server
    /// dies, and keeps `lock` until then.
    pub fn under(self, lock: Lock) -> Self {
        Self { lock: Some(lock), ..self }
    }

    pub fn launched_by(self, launcher: &Launcher) -> Self {
        Self { launcher: launcher.clone(), ..self }
    }

    /// Lets it reach a remote, though never with a prompt.
    pub fn for_remotes(mut self) -> Self {
        let launcher = self.launcher.clone();
        for name in ["GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSL_CAINFO"] {
            if let Some(value) = launcher.variable(name) {
                self = self.variable(name, value);
            }
        }
        self.variable("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh").variable("GIT_TERMINAL_PROMPT", "0")
    }

    pub fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `words` are split at spaces, so they must be our own text. Values go through [`Call::args`].
    pub fn call(&self, words: &'static str) -> Call<'_> {
        Call { git: self, words, arguments: Vec::new(), input: Vec::new(), most_bytes: MOST_OUTPUT_BYTES }
    }

    /// Copies objects from a repository on this machine and changes nothing but the ref that is named.
    pub async fn fetch(&self, options: &[&str], source: &Path, refspec: &str) -> Result<Output> {
        let git = self.clone().variable("GIT_ALLOW_PROTOCOL", "file").config("protocol.version", "2");
        let words = "fetch --quiet --no-tags --no-prune --no-write-fetch-head --no-write-commit-graph \
                     --no-auto-gc --no-recurse-submodules";
        // Who owns the source was checked, with the user's own list of exceptions, when it was opened.
        let trusting = "--upload-pack=git -c 'safe.directory=*' upload-pack";
        git.call(words).args([trusting]).args(options).args([source]).args([refspec]).output().await
    }
}

pub(super) struct Call<'a> {
    git: &'a Git,
    words: &'static str,
    arguments: Vec<OsString>,
    input: Vec<u8>,
    most_bytes: usize,
}

impl Call<'_> {
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Longer output is a [`Code::TooLarge`] error.
    pub fn most_bytes(self, most_bytes: usize) -> Self {
        Self { most_bytes, ..self }
    }

    pub async fn run(self) -> Result<Vec<u8>> {
        self.output().await?.success()
    }

    pub async fn text(self) -> Result<String> {
        Ok(text(&self.run().await?))
    }

    /// For the commands that exit with 1 to say "there is none".
    pub async fn optional_text(self) -> Result<Option<String>> {
        let output = self.output().await?;
        if output.exit == Exit::Code(1) { Ok(None) } else { Ok(Some(text(&output.success()?))) }
    }

    pub async fn output(self) -> Result<Output> {
        let Self { git, words, arguments, input, most_bytes } = self;
        let program = git.launcher.find("git").ok_or_else(|| {
            Error::new(Code::Environment, "The git program is not on PATH.", "Install git 2.39 or later.")
        })?;
        let mut job = git.launcher.job(&program, &git.folder, TIMEOUT);
        job.lock = git.lock.as_ref().map(|lock| lock.file.clone());
        // A setting may pass `GIT_DIR` and its like on to agents, but they must not steer our own calls.
        for name in git.launcher.variable_names().filter(|name| name.as_bytes().starts_with(b"GIT_")) {
            if !PERSONAL.iter().any(|(personal, _)| name == *personal) {
                job.command.env_remove(name);
            }
        }
        job.command.args(words.split_whitespace()).args(arguments).envs(git.variables.iter().cloned());
        job.command.env("GIT_CONFIG_COUNT", git.config.len().to_string());
        for (number, (name, value)) in git.config.iter().enumerate() {
            job.command.env(format!("GIT_CONFIG_KEY_{number}"), name);
            job.command.env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        let (mut stdout, mut stderr) = (Capture::new(most_bytes), Capture::new(MOST_ERROR_BYTES));
        let overflowed = stdout.overflowed.clone();
        let exit = job.run(&input, &mut stdout, Some(&mut stderr), &overflowed).await?;
        let command = words.split(' ').next().unwrap_or_default();
        let stdout = stdout.into_whole().ok_or_else(|| {
            Error::new(
                Code::TooLarge,
                format!("`git {command}` printed more than {most_bytes} bytes in {}.", git.folder.display()),
                "Add generated folders to .gitignore.",
            )
        })?;
        Ok(Output { exit, stdout, stderr: stderr.into_text(), command, folder: git.folder.clone() })
    }
}

pub(super) struct Output {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: String,
    command: &'static str,
    folder: PathBuf,
}

impl Output {
    pub fn success(self) -> Result<Vec<u8>> {
        if self.exit.success() { Ok(self.stdout) } else { Err(self.error()) }
    }

    pub fn error(&self) -> Error {
        let what = format!("`git {}` in {}", self.command, self.folder.display());
        if self.ran_out_of_space() {
            return Error::disk_full(format_args!("finish {what}"));
        }
        Error::new(
            if self.exit == Exit::TimedOut { Code::Timeout } else { Code::GitFailed },
            format!("{what} failed ({}): {}", self.exit, self.stderr.trim()),
            "Fix what git reports and try again. Tugline needs git 2.39 or later.",
        )
    }

    /// Git names no cause when it cannot write a ref or a file that it has opened, and there may be room again by now.
    fn ran_out_of_space(&self) -> bool {
        let causes = ["No space left on device", "quota exceeded", "Out of diskspace", "File too large"];
        let failures = ["couldn't write '", "unable to write file", "unable to write new index file"];
        let is_unexplained = |line: &str| {
            failures.iter().filter_map(|it| line.split_once(it)).any(|(_, rest)| !rest.contains(": "))
        };
        causes.iter().any(|cause| self.stderr.contains(cause))
            || self.stderr.lines().any(is_unexplained)
            || self.exit == Exit::Signal(rustix::process::Signal::XFSZ.as_raw())
            || self.stderr.contains("write")
                && rustix::fs::statvfs(&self.folder)
                    .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < 1 << 20)
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

/// The parts of output that was asked for with `-z`.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub(super) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Paths as input for `-z --stdin`.
pub(super) fn path_list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat()).collect()
}
