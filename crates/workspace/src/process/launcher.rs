//! Starts programs under a supervisor, feeds them, collects their output and stops them.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fmt,
    fs::File,
    io,
    os::{
        fd::OwnedFd,
        unix::{fs::PermissionsExt, net::UnixStream, process::ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Arc,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    process::Command,
};
use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, Result};

use super::{
    SUPERVISE_COMMAND,
    capture::Capture,
    environment::{self, Variables},
    lifeline::{self, Report},
};
use crate::sandbox::{HANDOVER_VARIABLE, Sandbox};

/// The way every child process is started. Dropping a future that runs one ends its whole tree.
#[derive(Clone)]
pub struct Launcher {
    supervisor: PathBuf,
    server_variables: Arc<Variables>,
    child_variables: Arc<Variables>,
    sandbox: Option<Arc<Sandbox>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub timeout: Duration,
    /// How much of the output to keep, half from each end.
    pub keep_bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub exit: Exit,
    /// Standard output and standard error, in the order written, with a marker where the middle is left out.
    pub output: String,
    pub total_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Cancelled,
}

impl Exit {
    pub fn success(&self) -> bool {
        *self == Self::Code(0)
    }

    fn of(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or_default()), Self::Code)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exit code {code}"),
            Self::Signal(signal) => write!(formatter, "killed by signal {signal}"),
            Self::TimedOut => formatter.write_str("timed out"),
            Self::Cancelled => formatter.write_str("cancelled"),
        }
    }
}

impl Launcher {
    /// `supervisor` is a program that calls [`supervise`](super::supervise), and `environment` is the
    /// server's own, of which children get only a harmless part.
    pub fn new(supervisor: PathBuf, environment: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let server_variables = Arc::new(environment.into_iter().collect());
        let child_variables = Arc::new(environment::for_children(&server_variables));
        Self { supervisor, server_variables, child_variables, sandbox: None }
    }

    /// Passes on more of the server's variables, though never `TUGLINE_*`.
    #[must_use]
    pub fn with_variables(mut self, names: &[impl AsRef<str>]) -> Self {
        let names = names.iter().map(AsRef::as_ref);
        environment::pass_on(&self.server_variables, names, Arc::make_mut(&mut self.child_variables));
        self
    }

    /// Whatever it starts from here on runs in `sandbox`, if there is one.
    #[must_use]
    pub fn confined(self, sandbox: Option<Sandbox>) -> Self {
        Self { sandbox: sandbox.map(Arc::new), ..self }
    }

    /// Sets variables for whatever it starts from here on, over those of the sandbox.
    #[must_use]
    pub fn setting(mut self, variables: &BTreeMap<String, String>) -> Self {
        match &mut self.sandbox {
            // The supervisor is not confined, so it is not given them.
            Some(sandbox) => Arc::make_mut(sandbox).variables.extend(variables.clone()),
            None => Arc::make_mut(&mut self.child_variables)
                .extend(variables.iter().map(|(name, value)| (name.into(), value.into()))),
        }
        self
    }

    /// Runs `command` with bash, or sh where there is none. Whatever it leaves running is ended with it.
    pub async fn shell(
        &self,
        command: &str,
        folder: &Path,
        limits: Limits,
        cancel: &CancellationToken,
    ) -> Result<Finished> {
        if command.contains('\0') {
            return Err(Error::invalid(
                "The command holds a NUL character, which no shell can read.",
                "Remove it, or write it as an escape such as `printf '\\0'`.",
            ));
        }
        let shell = self.find("bash").unwrap_or_else(|| "/bin/sh".into());
        let mut job = self.job(&shell, folder, limits.timeout);
        // On standard input the command has no length limit, and stays out of process lists.
        job.command.args(["-c", r#"eval "$(command -p cat)" </dev/null"#]);
        let mut output = Capture::new(limits.keep_bytes);
        let exit = job.run(command.as_bytes(), &mut output, None, cancel).await?;
        let (total_bytes, mut output) = (output.total_bytes(), output.into_text());
        if let Some(sandbox) = self.sandbox.as_ref().filter(|_| !exit.success())
            && let Some(note) = sandbox.note_on_failure(&output)
        {
            output = format!("{}\n{note}", output.trim_end());
        }
        Ok(Finished { exit, output, total_bytes })
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.child_variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub(crate) fn variable_names(&self) -> impl Iterator<Item = &OsStr> {
        self.child_variables.keys().map(OsString::as_os_str)
    }

    /// Skips relative entries of `PATH`, which would find a program that an agent put in its folder.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let runnable = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
        env::split_paths(self.variable("PATH").unwrap_or(OsStr::new("/usr/bin:/bin")))
            .map(|folder| folder.join(program))
            .find(|path| path.is_absolute() && path.metadata().is_ok_and(runnable))
    }

    pub(crate) fn job(&self, program: &Path, folder: &Path, timeout: Duration) -> Job {
        let mut command = Command::new(&self.supervisor);
        command.arg(SUPERVISE_COMMAND).arg(program).current_dir(folder);
        command.env_clear().envs(self.child_variables.iter());
        Job {
            command,
            lock: None,
            program: program.to_owned(),
            folder: folder.to_owned(),
            timeout,
            sandbox: self.sandbox.clone(),
        }
    }
}

/// A program that is about to run. Arguments and variables added to `command` reach it.
pub(crate) struct Job {
    pub command: Command,
    /// A locked file, which stays locked until the program has gone. Such a program gets time to finish before any signal.
    pub lock: Option<Arc<File>>,
    program: PathBuf,
    folder: PathBuf,
    timeout: Duration,
    sandbox: Option<Arc<Sandbox>>,
}

impl Job {
    /// Standard error goes to `output` too, unless `errors` is given.
    pub async fn run(
        self,
        input: &[u8],
        output: &mut Capture,
        errors: Option<&mut Capture>,
        cancel: &CancellationToken,
    ) -> Result<Exit> {
        if cancel.is_cancelled() {
            return Ok(Exit::Cancelled);
        }
        if !self.folder.is_dir() {
            return Err(Error::new(
                Code::Environment,
                format!("The folder {} does not exist, so nothing can run in it.", self.folder.display()),
                "Check whether it was moved or deleted.",
            ));
        }
        let supervisor = self.command.as_std().get_program();
        let action = format!("run {} through {}", self.program.display(), supervisor.display());
        self.supervised(input, output, errors, cancel).await.map_err(|cause| Error::io(action, &cause))
    }

    async fn supervised(
        self,
        input: &[u8],
        output: &mut Capture,
        errors: Option<&mut Capture>,
        cancel: &CancellationToken,
    ) -> io::Result<Exit> {
        let timeout = self.timeout;
        let (input_reader, feeder) = match input.is_empty() {
            true => (File::open("/dev/null")?.into(), None),
            false => input_pipe().map(|(reader, feeder)| (reader, Some(feeder)))?,
        };
        let (output_pipe, output_writer) = output_pipe()?;
        let (errors, error_writer) = match errors {
            Some(capture) => self::output_pipe().map(|(pipe, writer)| (Some((pipe, capture)), writer))?,
            None => (None, output_writer.try_clone()?),
        };
        let mut supervisor = self.spawn(input_reader, output_writer, error_writer)?;

        let over = CancellationToken::new();
        let feed = over.run_until_cancelled(async {
            if let Some(mut feeder) = feeder {
                // A program is free to exit without reading its input.
                let _ = feeder.write_all(input).await;
            }
        });
        let collect_errors = async {
            let Some((pipe, capture)) = errors else { return Ok(()) };
            collect(pipe, capture, &over).await
        };
        let watch = async {
            let _over = over.drop_guard_ref();
            let stopped = tokio::select! {
                _ = supervisor.process.wait() => None,
                () = tokio::time::sleep(timeout) => Some(Exit::TimedOut),
                () = cancel.cancelled() => Some(Exit::Cancelled),
            };
            let exit = supervisor.end().await?;
            Ok(stopped.unwrap_or(exit))
        };
        let (exit, collected, collected_errors, _) =
            tokio::join!(watch, collect(output_pipe, output, &over), collect_errors, feed);
        collected.and(collected_errors).and(exit)
    }

    pub(super) fn spawn(
        self,
        input: OwnedFd,
        output: io::PipeWriter,
        errors: io::PipeWriter,
    ) -> io::Result<Supervisor> {
        let Self { mut command, lock, sandbox, .. } = self;
        if let Some(sandbox) = sandbox {
            command.env(HANDOVER_VARIABLE, serde_json::to_string(&sandbox)?);
        }
        let (lifeline, far_end) = UnixStream::pair()?;
        lifeline::hand_over(&lifeline, input, lock.as_deref())?;
        lifeline.set_nonblocking(true)?;
        let process = command.stdin(OwnedFd::from(far_end)).stdout(output).stderr(errors).spawn()?;
        Ok(Supervisor { process, lifeline })
    }
}

/// Dropping it ends the program's whole tree.
pub(super) struct Supervisor {
    process: tokio::process::Child,
    lifeline: UnixStream,
}

impl Supervisor {
    /// Returns once nothing of the tree is left.
    pub async fn end(&mut self) -> io::Result<Exit> {
        // This fails only if the supervisor has gone already.
        let _ = self.lifeline.shutdown(std::net::Shutdown::Write);
        reported_exit(&self.lifeline, self.process.wait().await?)
    }
}

pub(super) fn input_pipe() -> io::Result<(OwnedFd, pipe::Sender)> {
    let (reader, writer) = io::pipe()?;
    Ok((reader.into(), pipe::Sender::from_owned_fd(writer.into())?))
}

pub(super) fn output_pipe() -> io::Result<(pipe::Receiver, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((pipe::Receiver::from_owned_fd(reader.into())?, writer))
}

/// Once the run is `over`, takes only what is in the pipe: a process out of our reach may hold it open.
pub(super) async fn collect(
    mut pipe: pipe::Receiver,
    capture: &mut Capture,
    over: &CancellationToken,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    while let Some(read) = over.run_until_cancelled(pipe.read(&mut buffer)).await {
        match read? {
            0 => return Ok(()),
            length => capture.push(&buffer[..length]),
        }
    }
    buffer.clear();
    let waiting = rustix::io::ioctl_fionread(&pipe)?;
    pipe.take(waiting).read_to_end(&mut buffer).await?;
    capture.push(&buffer);
    Ok(())
}

fn reported_exit(mut lifeline: &UnixStream, supervisor: ExitStatus) -> io::Result<Exit> {
    let mut received = Vec::new();
    // The supervisor has exited, so what it wrote is here, whichever way the read ends.
    let _ = io::Read::read_to_end(&mut lifeline, &mut received);
    match Report::last(&received) {
        Some(Report::Ended { wait_status }) => Ok(Exit::of(ExitStatus::from_raw(wait_status))),
        Some(Report::NotStarted { errno }) => Err(io::Error::from_raw_os_error(errno)),
        // The supervisor was itself killed. Of its tree, only the program's group can still be found.
        Some(Report::Started { group }) => {
            if let Some(group) = Pid::from_raw(group) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            Ok(Exit::of(supervisor))
        }
        None if supervisor.signal().is_some() => Ok(Exit::of(supervisor)),
        None => Err(io::Error::other(format!("the supervisor ended first ({})", Exit::of(supervisor)))),
    }
}
