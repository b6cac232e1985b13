//! The self-test of git: it is there, is new enough, and can make a commit.

use std::path::Path;

use tugline_core::{Code, Error, OnPath, Result, text::headline};

use super::command::Git;
use crate::Launcher;

const OLDEST: [u32; 2] = [2, 39];
const CONTENT: &str = "Tugline checks that git works.";

impl Launcher {
    /// Commits a file in the empty `folder`, reads it back, and gives git's version.
    pub async fn check_git(&self, folder: &Path) -> Result<String> {
        let unfit = |message| Error::new(Code::GitFailed, message, "Install git 2.39 or later.");
        let git = Git::isolated(self, &folder.join(".git")).with_files(folder);
        let said = git.call("--version").text().await?;
        let version = headline(said.split(' ').nth(2).unwrap_or_default(), 40);
        let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
        if numbers.as_slice() < OLDEST.as_slice() {
            return Err(unfit(format!("The git on PATH is too old. It says {:?}.", headline(&said, 80))));
        }
        let file = folder.join("check");
        tokio::fs::write(&file, CONTENT).await.on("write", &file)?;
        for words in ["init --quiet --template=", "add check", "commit --quiet --message=Check"] {
            git.call(words).run().await?;
        }
        match git.call("cat-file blob HEAD:check").text().await? == CONTENT {
            true => Ok(version),
            false => Err(unfit("A commit does not hold the file that git was given.".into())),
        }
    }
}
