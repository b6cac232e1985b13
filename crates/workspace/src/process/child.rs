//! A program that is talked to line by line while it runs.

use std::{io, path::Path, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::JoinHandle,
};
use tokio_util::{
    codec::{AnyDelimiterCodec, Decoder},
    sync::CancellationToken,
};
use tugline_core::{Code, Error, OnPath, Result, json, limits};

use super::{
    Capture, Finished, Launcher, Limits,
    launcher::{Supervisor, collect, input_pipe, output_pipe},
};

/// A tool's result with several images in it stays far below this.
pub const LONGEST_LINE: usize = 64 << 20;
const KEPT_ERROR_BYTES: usize = 4000;
/// What a waiting line takes beside its text.
const QUEUED_LINE_BYTES: usize = 64;

/// Dropping it ends the program's whole tree.
pub struct Child {
    supervisor: Supervisor,
    /// Written by a task of its own, so that a program that writes before it reads cannot block us.
    input: Option<mpsc::UnboundedSender<(String, OwnedSemaphorePermit)>>,
    /// The bytes that may still wait in `input`. It is closed once they have run out.
    room: Arc<Semaphore>,
    output: pipe::Receiver,
    codec: AnyDelimiterCodec,
    buffer: BytesMut,
    errors: JoinHandle<Capture>,
    over: CancellationToken,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Whole(Bytes),
    /// Or it is past the limits on JSON. It is skipped, and the lines after it are read.
    TooLong,
}

impl Launcher {
    pub fn start(&self, program: &Path, arguments: &[String], folder: &Path) -> Result<Child> {
        let start = || -> io::Result<Child> {
            let mut job = self.job(program, folder, Duration::MAX);
            job.command.args(arguments);
            let ((input_reader, mut feeder), (output, output_writer), (error_pipe, error_writer)) =
                (input_pipe()?, output_pipe()?, output_pipe()?);
            let supervisor = job.spawn(input_reader, output_writer, error_writer)?;
            let (input, mut lines) = mpsc::unbounded_channel::<(String, _)>();
            tokio::spawn(async move {
                while let Some((line, _room)) = lines.recv().await
                    && feeder.write_all(line.as_bytes()).await.is_ok()
                {}
            });
            let over = CancellationToken::new();
            let errors = tokio::spawn({
                let (over, mut capture) = (over.clone(), Capture::new(KEPT_ERROR_BYTES));
                // What was read before a failure is all there is to show.
                async move { (collect(error_pipe, &mut capture, &over).await, capture).1 }
            });
            let codec = lines_of_at_most(LONGEST_LINE);
            let (input, room) = (Some(input), Arc::new(Semaphore::new(limits::UNREAD_INPUT_BYTES)));
            Ok(Child { supervisor, input, room, output, codec, buffer: BytesMut::new(), errors, over })
        };
        start().on("start", program)
    }

    /// Runs a program to its end, with no input.
    pub async fn run(
        &self,
        program: &Path,
        arguments: &[String],
        folder: &Path,
        limits: Limits,
    ) -> Result<Finished> {
        let mut job = self.job(program, folder, limits.timeout);
        job.command.args(arguments);
        let mut output = Capture::new(limits.keep_bytes);
        let exit = job.run(&[], &mut output, None, &CancellationToken::new()).await?;
        Ok(Finished { exit, total_bytes: output.total_bytes(), output: output.into_text() })
    }
}

fn lines_of_at_most(bytes: usize) -> AnyDelimiterCodec {
    AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), bytes)
}

impl Child {
    /// In place of [`LONGEST_LINE`], before the first line is read.
    #[must_use]
    pub fn with_longest_line(self, bytes: usize) -> Self {
        Self { codec: lines_of_at_most(bytes), ..self }
    }

    /// A program that falls too far behind counts as having closed its output, and [`Self::end`] says why.
    pub fn send(&self, mut line: String) {
        line.reserve_exact(1);
        let bytes = (line.capacity() + QUEUED_LINE_BYTES).min(limits::UNREAD_INPUT_BYTES);
        match self.room.clone().try_acquire_many_owned(bytes as u32) {
            Ok(room) => drop(self.input.as_ref().map(|input| input.send((line + "\n", room)))),
            Err(_) => self.room.close(),
        }
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Gives nothing once the program has closed its output. Nothing is lost if this is cancelled.
    pub async fn next_line(&mut self) -> Option<Line> {
        let admit =
            |line: Bytes| if json::is_within_limits(&line) { Line::Whole(line) } else { Line::TooLong };
        while !self.room.is_closed() {
            match self.codec.decode(&mut self.buffer) {
                Ok(Some(line)) => return Some(admit(line)),
                Err(_) => return Some(Line::TooLong),
                Ok(None) => self.buffer.reserve(16 * 1024),
            }
            if !matches!(self.output.read_buf(&mut self.buffer).await, Ok(1..)) {
                return self.codec.decode_eof(&mut self.buffer).ok().flatten().map(admit);
            }
        }
        None
    }

    /// Ends whatever is left of its tree. The output given is its standard error.
    pub async fn end(mut self) -> Result<Finished> {
        let exit = self.supervisor.end().await.map_err(|cause| Error::io("run the program", &cause));
        self.over.cancel();
        let errors = self.errors.await.map_err(Error::internal)?;
        if self.room.is_closed() {
            let most = limits::UNREAD_INPUT_BYTES >> 20;
            let message =
                format!("The program stopped reading its input, and {most} MiB of it were waiting.");
            return Err(Error::new(Code::ProgramFailed, message, "Run its command by hand to see why."));
        }
        Ok(Finished { exit: exit?, total_bytes: errors.total_bytes(), output: errors.into_text() })
    }
}
