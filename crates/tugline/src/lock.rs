//! The lock that lets one process at a time open a home's database, and through which others find its server.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{Instant, sleep};
use tugline_core::{Error, Result};
use tugline_providers::loopback_client;

use crate::home::Home;

/// How long another command, or a server that is starting or stopping, may keep us waiting.
const PATIENCE: Duration = Duration::from_secs(30);
const LOCK_FILE: &str = "server.lock";
const LAST_MOMENTS: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(5);

/// Held for as long as the database is open. While a server holds it, the file says where that listens.
pub struct Lock {
    file: File,
    port_file: PathBuf,
}

pub enum Occupant {
    Us(Lock),
    Server(String),
}

impl Home {
    pub fn lock_file(&self) -> PathBuf {
        self.path.join(LOCK_FILE)
    }

    /// Keeps a background server from exiting until the file is dropped, or waits for one that has begun to.
    pub async fn hold_server(&self) -> Result<File> {
        let folder = File::open(&self.path).map_err(|cause| not_locked(&self.path, &cause))?;
        self.wait_for(&self.path, || Ok(is_ours(folder.try_lock_shared())?.then_some(()))).await?;
        Ok(folder)
    }

    /// Takes the lock, or finds the server that has it. An address is trusted only while its lock is held,
    /// so the token never goes to whatever took the port of a dead server.
    pub async fn enter(&self) -> Result<Occupant> {
        self.check_is_local()?;
        let path = self.lock_file();
        let file = File::options().create(true).append(true).open(&path);
        let file = file.map_err(|cause| not_locked(&path, &cause))?;
        let server = self.wait_for(&path, || match is_ours(file.try_lock())? {
            true => Ok(Some(None)),
            false => Ok(announced(&fs::read_to_string(&path)?).map(Some)),
        });
        if let Some(url) = server.await? {
            return Ok(Occupant::Server(url));
        }
        let lock = Lock { file, port_file: self.path.join("api-port.txt") };
        lock.withdraw();
        Ok(Occupant::Us(lock))
    }

    /// Takes the lock, or points to the server that has it. The child that a killed server was starting holds the lock
    /// for a moment more, so a server that does not answer is given time to go.
    pub async fn enter_as_server(&self) -> Result<Lock> {
        let deadline = Instant::now() + LAST_MOMENTS;
        loop {
            let url = match self.enter().await? {
                Occupant::Us(lock) => return Ok(lock),
                Occupant::Server(url) => url,
            };
            let probe = loopback_client()?.get(format!("{url}/healthz")).timeout(LAST_MOMENTS).send();
            if Instant::now() > deadline || probe.await.is_ok() {
                return Err(Error::conflict(
                    format!("A server is already running on {}, at {url}.", self.path.display()),
                    "Use that one, as with `tugline open`, or set TUGLINE_HOME to another folder.",
                ));
            }
            sleep(LOOK_AGAIN).await;
        }
    }

    /// Looks at a lock again and again, until that gives something or our patience ends.
    async fn wait_for<T>(&self, lock: &Path, look: impl Fn() -> io::Result<Option<T>>) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            match look().map_err(|cause| not_locked(lock, &cause))? {
                Some(found) => return Ok(found),
                None => sleep(LOOK_AGAIN).await,
            }
        }
        Err(Error::conflict(
            format!("Another command is using {}.", self.path.display()),
            "Try again when it has ended.",
        ))
    }
}

/// The address of the home's server. Like [`Home::enter`] it trusts one only under the lock, but it never waits.
pub fn running_server(home: &Path) -> Option<String> {
    let file = File::open(home.join(LOCK_FILE)).ok()?;
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then_some(())?;
    announced(&io::read_to_string(file).ok()?)
}

/// An address with no end of line is still being written.
fn announced(text: &str) -> Option<String> {
    text.strip_suffix('\n').map(str::to_owned)
}

fn is_ours(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

fn not_locked(path: &Path, cause: &io::Error) -> Error {
    Error::io(format!("lock {}", path.display()), cause)
}

impl Lock {
    pub fn announce(&self, url: &str, port: u16) -> Result<()> {
        fs::write(&self.port_file, port.to_string())
            .and_then(|()| (&self.file).write_all(format!("{url}\n").as_bytes()))
            .map_err(|cause| Error::io("record the server's address", &cause))
    }

    /// From here on, other commands wait for the lock.
    pub fn withdraw(&self) {
        let removed = fs::exists(&self.port_file)
            .and_then(|exists| if exists { fs::remove_file(&self.port_file) } else { Ok(()) });
        if let Err(cause) = self.file.set_len(0).and(removed) {
            tracing::warn!("the server's old address could not be removed: {cause}");
        }
    }
}
