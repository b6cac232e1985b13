//! Gets the files of one commit of a remote repository, with the user's own credentials.

use std::{path::Path, time::Duration};

use tokio::time::{sleep, timeout};
use tugline_core::{Code, Error, OnPath, Result};

use super::command::{CREDENTIALS, Git, records};
use crate::Launcher;

const TIMEOUT: Duration = Duration::from_mins(2);
/// Git has no limit of its own on a fetch, so its folder is weighed as it fills.
const WEIGH_EVERY: Duration = Duration::from_millis(50);
/// What an empty file or a folder takes on disk.
const ENTRY_BYTES: usize = 4096;
/// Of one line in the list of files, with room for a long path.
const LISTED_BYTES: usize = 256;

/// Puts the files in `files` and git's own in `git_folder`, neither of which need exist. Gives the commit.
/// Nothing in the repository is run, and submodules are left out. Neither folder may pass `most_bytes`.
pub async fn download(
    launcher: &Launcher,
    url: &str,
    reference: &str,
    git_folder: &Path,
    files: &Path,
    most_bytes: usize,
) -> Result<String> {
    for folder in [git_folder, files] {
        tokio::fs::create_dir_all(folder).await.on("make", folder)?;
    }
    let own = Git::isolated(launcher, git_folder);
    own.call("init --quiet --bare --template=").run().await?;

    let signed_in = launcher.clone().with_variables(&Vec::from_iter(CREDENTIALS.split_whitespace()));
    let remote = Git::as_user(&signed_in, git_folder).variable("GIT_DIR", git_folder).for_remotes();
    // One pack, which is quick to weigh.
    let remote = remote.config("fetch.unpackLimit", "1");
    let fetch =
        remote.call("fetch --quiet --depth=1 --no-tags --no-recurse-submodules --").args([url, reference]);
    let too_large = || {
        let message = format!("{url} is over the limit of {} MiB, packed or unpacked.", most_bytes >> 20);
        Error::new(Code::TooLarge, message, "Clone it yourself, and give the folder that you want.")
    };
    let is_overweight = || packed_bytes(git_folder) > most_bytes as u64;
    let overflow = async {
        while !is_overweight() {
            sleep(WEIGH_EVERY).await;
        }
    };
    let fetched = tokio::select! {
        fetched = timeout(TIMEOUT, fetch.output()) => fetched,
        () = overflow => return Err(too_large()),
    };
    let hint = "Check that `git ls-remote URL` works with no prompt, and lists that branch or tag.";
    let Ok(fetched) = fetched else {
        let message = format!("{url} was not fetched within {} seconds.", TIMEOUT.as_secs());
        return Err(Error::new(Code::Timeout, message, hint));
    };
    let fetched = fetched?;
    if !fetched.exit.success() {
        return Err(Error::invalid(format!("Could not fetch {url}: {}", fetched.stderr.trim()), hint));
    }
    let commit = own.call("rev-parse --verify FETCH_HEAD^{commit}").text().await?;
    if is_overweight() || !fits_unpacked(&own, &commit, most_bytes).await? {
        return Err(too_large());
    }
    own.with_files(files).call("read-tree --reset -u").args([&commit]).run().await?;
    Ok(commit)
}

fn packed_bytes(git_folder: &Path) -> u64 {
    let packs = git_folder.join("objects/pack").read_dir().into_iter().flatten().flatten();
    packs.filter_map(|pack| pack.metadata().ok()).map(|pack| pack.len()).sum()
}

/// A few small objects can name one another so often that they unpack without end.
async fn fits_unpacked(git: &Git, commit: &str, most_bytes: usize) -> Result<bool> {
    let listing = git.call("ls-tree -r -t -l -z").args([commit]);
    let listing = match listing.most_bytes(most_bytes / ENTRY_BYTES * LISTED_BYTES).run().await {
        Err(error) if error.code == Code::TooLarge => return Ok(false),
        listing => listing?,
    };
    let size = |record| String::from_utf8_lossy(record).split_whitespace().nth(3)?.parse::<usize>().ok();
    let sizes = records(&listing).map(|record| size(record).unwrap_or(0).max(ENTRY_BYTES));
    Ok(sizes.fold(0, usize::saturating_add) <= most_bytes)
}
