//! The checks that need no database: the disk, git and the sandbox.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use tugline_core::{Error, OnPath, Result};
use tugline_workspace::{Confinement, Launcher};

use super::{Finding, size};

const LEAST_FREE_BYTES: u64 = 100_000_000;
const ROOMY_BYTES: u64 = 1_000_000_000;
const PROBE_BYTES: usize = 64 << 10;

/// A quota, or a disk that has turned read-only, shows only in a write.
pub(super) async fn disk(home: PathBuf) -> Result<Finding> {
    let check = move || {
        let probe = || -> io::Result<u64> {
            let mut file = tempfile::tempfile_in(&home)?;
            file.write_all(&[1; PROBE_BYTES])?;
            file.sync_all()?;
            let disk = rustix::fs::statvfs(&home)?;
            Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
        };
        let free = probe().on("write in", &home)?;
        Ok(judge_space(free, &home))
    };
    tokio::task::spawn_blocking(check).await.map_err(Error::internal)?
}

fn judge_space(free: u64, home: &Path) -> Finding {
    let detail = format!("{} is free at {}.", size(free), home.display());
    let fix =
        "Free some space, or move TUGLINE_HOME to a larger disk. Each task in progress has its own checkout.";
    match free {
        ..LEAST_FREE_BYTES => Finding::failed(detail, fix),
        LEAST_FREE_BYTES..ROOMY_BYTES => Finding::warning(detail, fix),
        ROOMY_BYTES.. => Finding::ok(detail),
    }
}

/// In the home, since that is where worktrees are made.
pub(super) async fn git(launcher: &Launcher, home: &Path) -> Result<Finding> {
    let folder = tempfile::Builder::new().prefix("git-check-").tempdir_in(home);
    let folder = folder.on("make a folder in", home)?;
    let version = launcher.check_git(folder.path()).await?;
    Ok(Finding::ok(format!("Git {version} made a commit and read it back.")))
}

pub(super) async fn sandbox(launcher: &Launcher, is_on: bool, canary: &Path) -> Finding {
    if !is_on {
        return Finding::off(
            "TUGLINE_SANDBOX is off, so commands run unconfined.",
            "Remove that setting, and restart the server.",
        );
    }
    match launcher.check_sandbox(canary).await {
        Ok(Confinement { level, gaps: None }) => Finding::ok(format!("{level} passed the self-test.")),
        Ok(Confinement { level, gaps: Some(gaps) }) => Finding::warning(
            format!("{level} passed the self-test. {gaps}"),
            "A newer Linux kernel closes these gaps. docs/sandbox.md says which one closes each.",
        ),
        Err(reason) => Finding::failed(
            format!("Commands run unconfined. {reason}"),
            "The sandbox needs bash, and on Linux a kernel with Landlock enabled. To do without it, set \
             TUGLINE_SANDBOX=off.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CheckStatus::{Failed, Ok, Warning};

    #[test]
    fn little_space_warns_and_less_fails() {
        let statuses = [0, 99_999_999, 100_000_000, 999_999_999, 1_000_000_000]
            .map(|free| judge_space(free, Path::new("/")).status);
        assert_eq!(statuses, [Failed, Failed, Warning, Warning, Ok]);
    }
}
