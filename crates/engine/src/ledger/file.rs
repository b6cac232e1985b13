//! Keeps a JSONL file up to date with the ledger. The file's last line says where to go on, so a crash neither
//! loses a line nor repeats one.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{task::spawn_blocking, time::sleep};
use tugline_core::{Error, OnPath, Result, ledger::LedgerLine};
use tugline_store::LedgerFilter;

use crate::Engine;

/// Longer than any line of ours.
const TAIL_BYTES: u64 = 8 << 20;
const TRY_AGAIN: Duration = Duration::from_secs(30);

impl Engine {
    pub(crate) async fn keep_ledger_file(self) {
        let Some(path) = self.config.ledger.file.as_ref().filter(|_| self.config.ledger.is_on) else {
            return;
        };
        while let Err(error) = self.append_lines(path).await {
            tracing::error!("{error}");
            sleep(TRY_AGAIN).await;
        }
    }

    async fn append_lines(&self, path: &Path) -> Result<()> {
        let written = on_file(path.to_owned(), last_place).await?;
        let mut follower = self.follow_ledger(LedgerFilter::default(), Some(written)).await?;
        loop {
            let text = LedgerLine::jsonl(&follower.next().await?);
            if !text.is_empty() {
                on_file(path.to_owned(), move |mut file| file.write_all(text.as_bytes())).await?;
            }
        }
    }
}

/// The file is opened anew each time, so that it can be rotated.
async fn on_file<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(File) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let attempt = move || {
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| File::options().read(true).append(true).create(true).mode(0o600).open(&path))
            .and_then(work)
            .on("keep the ledger in", &path)
    };
    spawn_blocking(attempt).await.map_err(Error::internal)?
}

/// Also mends a line that a crash cut short. A file that is no ledger is left as it is.
fn last_place(mut file: File) -> io::Result<i64> {
    let size = file.metadata()?.len();
    let mut tail = vec![0; size.min(TAIL_BYTES) as usize];
    let start = size - tail.len() as u64;
    file.read_exact_at(&mut tail, start)?;
    let read = |line: &[u8]| {
        serde_json::from_slice::<LedgerLine>(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)).ok()
    };
    let (whole, unended) =
        tail.split_at(tail.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    if let Some(line) = read(unended) {
        return file.write_all(b"\n").map(|()| line.place());
    }
    let no_ledger = || io::Error::other("it holds something else than a ledger");
    let last = whole.rsplit(|byte| *byte == b'\n').find(|line| !line.trim_ascii().is_empty());
    let place = last.map_or(Ok(0), |line| read(line).map(|line| line.place()).ok_or_else(no_ledger))?;
    if !unended.iter().zip(br#"{"ts":""#).all(|(found, ours)| found == ours) {
        return Err(no_ledger());
    }
    file.set_len(size - unended.len() as u64).map(|()| place)
}
