//! The small process between the server and each child. It ends the child's whole tree when the child
//! exits or the lifeline closes, which the kernel sees to even if the server is killed. It stays outside the
//! child's sandbox.

use std::{
    ffi::{OsStr, OsString},
    io::{self, Read},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::ExitCode,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{
        Pid, Signal, WaitOptions, WaitStatus, kill_process, kill_process_group, setsid,
        test_kill_process_group, wait,
    },
};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::{
    descendants,
    lifeline::{self, Report},
};
use crate::sandbox;

/// The first argument that makes the binary a supervisor.
pub const SUPERVISE_COMMAND: &str = "__supervise";

/// How long a program under a lock has to finish by itself, once it is to be ended.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);
/// How long the tree has to exit after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
/// When to give up on a process that SIGKILL does not end, such as another user's.
const KILL_DEADLINE: Duration = Duration::from_secs(3);
/// How soon to look again for processes whose exit sends us no signal, or that forked as we killed.
const LOOK_AGAIN: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// Runs a program for a [`Launcher`](super::Launcher). `arguments` are those after [`SUPERVISE_COMMAND`].
pub fn supervise(mut arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let mut tree = match Tree::start(&arguments.next().unwrap_or_default(), arguments) {
        Ok(tree) => tree,
        Err(cause) => {
            let errno = Errno::from_io_error(&cause).unwrap_or(Errno::INVAL).raw_os_error();
            if errno == Errno::NOTSOCK.raw_os_error() {
                eprintln!("`{SUPERVISE_COMMAND}` is for Tugline's own use. See `tugline --help`.");
            } else {
                Report::NotStarted { errno }.send(io::stdin());
            }
            return ExitCode::from(127);
        }
    };
    Report::Started { group: tree.program.as_raw_pid() }.send(io::stdin());
    tree.wait_for_exit_or_stop();
    if tree.lock.is_some() {
        tree.let_finish();
    }
    tree.end();
    let Some(status) = tree.status else { return ExitCode::FAILURE };
    Report::Ended { wait_status: status.as_raw() }.send(io::stdin());
    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

struct Tree {
    /// Also the id of the program's process group.
    program: Pid,
    status: Option<WaitStatus>,
    child_exited: UnixStream,
    told_to_stop: UnixStream,
    lock: Option<OwnedFd>,
}

impl Tree {
    fn start(program: &OsStr, arguments: impl Iterator<Item = OsString>) -> io::Result<Self> {
        let (input, lock) = lifeline::take_over(io::stdin())?;
        // Our own session keeps us out of reach of signals to the server's group, and leaves the program
        // no terminal to prompt on. Its own group keeps us out of reach of its `kill 0`.
        setsid()?;
        descendants::adopt_orphans()?;
        let child_exited = readable_on(&[SIGCHLD])?;
        let told_to_stop = readable_on(&[SIGTERM, SIGINT, SIGHUP])?;
        let mut command = sandbox::command_for(program)?;
        let program = Pid::from_child(&command.args(arguments).stdin(input).process_group(0).spawn()?);
        Ok(Self { program, status: None, child_exited, told_to_stop, lock })
    }

    fn wait_for_exit_or_stop(&mut self) {
        let lifeline = io::stdin();
        while self.reap() && self.status.is_none() {
            let mut watched = [
                PollFd::new(&lifeline, PollFlags::IN),
                PollFd::new(&self.told_to_stop, PollFlags::IN),
                PollFd::new(&self.child_exited, PollFlags::IN),
            ];
            let failed = poll(&mut watched, None).is_err_and(|cause| cause != Errno::INTR);
            if failed || watched[..2].iter().any(|stop| !stop.revents().is_empty()) {
                return;
            }
        }
    }

    fn let_finish(&mut self) {
        let began = Instant::now();
        while self.reap() && self.status.is_none() && began.elapsed() < TIME_TO_FINISH {
            self.pause();
        }
    }

    fn end(&mut self) {
        let began = Instant::now();
        if !self.reap() {
            return;
        }
        // A stopped process cannot act on SIGTERM until it is continued.
        self.signal(&[Signal::TERM, Signal::CONT]);
        while self.reap() && began.elapsed() < KILL_DEADLINE {
            if began.elapsed() >= GRACE {
                self.signal(&[Signal::KILL]);
            }
            self.pause();
        }
    }

    fn pause(&self) {
        // However this returns, the next step is to look again.
        let _ = poll(&mut [PollFd::new(&self.child_exited, PollFlags::IN)], Some(&LOOK_AGAIN));
    }

    /// Errors are of no interest here: the process has just exited, or is not ours to end.
    fn signal(&self, signals: &[Signal]) {
        for &signal in signals {
            let _ = kill_process_group(self.program, signal);
        }
        for process in descendants::outside_group(self.program) {
            for &signal in signals {
                let _ = kill_process(process, signal);
            }
        }
    }

    /// Collects the children that have exited, and says whether any process is left.
    fn reap(&mut self) -> bool {
        while self.child_exited.read(&mut [0; 64]).is_ok_and(|length| length > 0) {}
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((process, status))) if process == self.program => self.status = Some(status),
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return test_kill_process_group(self.program).is_ok(),
            }
        }
    }
}

fn readable_on(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}
