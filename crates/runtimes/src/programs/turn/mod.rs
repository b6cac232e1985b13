//! One process, for one turn: start it, give it the message, answer it until it ends, and close it.
//!
//! Nothing of a program is alive while its run is parked or its work is checked.

mod calls;
mod peer;

use std::{collections::VecDeque, time::Duration};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, text::clip_middle};
use tugline_providers::{Failure, Letter, Retry, ToolCall};
use tugline_workspace::{Finished, LONGEST_LINE, Line};

use self::peer::{Heard, Peer};
use super::{
    Program,
    link::{Door, Request},
    openclaw::Gateway,
    past::Past,
    protocol::{Outbox, Protocol, Signal},
    proxy::Proxy,
};
use crate::{Entry, Halt, ProgramHost, ProgramStep, Session, ToolOutput, native::Toolbox};

/// Roomy, since a Python program on a busy machine takes many seconds.
const START_DEADLINE: Duration = Duration::from_mins(2);
/// For a command that is running when the turn has to pause. Killed halfway, it could leave anything behind.
const COMMAND_DEADLINE: Duration = Duration::from_mins(5);
const MOST_UNKNOWN_MESSAGES: u32 = 500;
const UNKNOWN_BYTES: usize = 16_000;

/// Where the result of a call over MCP goes. Dropping it tells the program that nothing was done.
type Answer = oneshot::Sender<ToolOutput>;

pub(super) struct Turn<'a> {
    program: &'a Program,
    host: &'a dyn ProgramHost,
    past: &'a mut Past,
    peer: Peer,
    /// For the native tools that a Gateway borrows.
    toolbox: &'a Toolbox<'a>,
    protocol: Box<dyn Protocol>,
    out: Outbox,
    /// Until the program is ready for it.
    message: Option<Letter>,
    /// Until the program shows that its session holds the message.
    unsaved_session: Option<String>,
    open_calls: Vec<ToolCall>,
    /// Calls over MCP, until all that came before them has been heard.
    arrived: VecDeque<(ToolCall, Answer)>,
    /// Calls over MCP that are under way: to a connector, or to one of those tools.
    borrowed: FuturesUnordered<BoxFuture<'a, (String, ToolOutput, Answer)>>,
    /// A Gateway would call its model on any answer, so these wait until its run is aborted.
    withheld: Vec<Answer>,
    /// Set once, when we end the turn. What the program says after that is still recorded.
    cut: Option<Cut>,
    /// The program has been told of the cut.
    is_told: bool,
    /// Requests for permission that are refused then.
    unanswered: Vec<Value>,
    ending: Option<Ending>,
    deadline: Option<Instant>,
    unknown_messages: u32,
    /// A Gateway's model has answered.
    has_progressed: bool,
}

enum Cut {
    Halt(Halt),
    /// The program cannot be steered, so the message starts a new turn.
    ForMail,
}

enum Ending {
    Finished,
    Failed(Error),
    SessionLost,
    /// Its output closed, or its time ran out.
    Gone,
    Disconnected(Error),
}

/// A turn that ended on a failed model call.
pub(super) struct Setback {
    pub failure: Failure,
    /// An earlier call of the turn was answered.
    pub follows_progress: bool,
}

impl<'a> Turn<'a> {
    pub async fn take(
        program: &'a Program,
        session: &Session,
        toolbox: &'a Toolbox<'a>,
        host: &'a dyn ProgramHost,
        past: &'a mut Past,
    ) -> Result<Option<Setback>, Halt> {
        let (message, mut door, peer, protocol);
        if let Some(gateway) = &program.gateway {
            // The answer to a held call is given once, so it is not taken until the Gateway is there.
            let opened = gateway.start(&program.profile, session, host, past);
            let opened = host.stopped().run_until_cancelled(opened).await.ok_or(Halt::Interrupted)??;
            (peer, protocol) = (Peer::Gateway(Box::new(opened.0)), opened.1);
            door = program.links.open(gateway.link_token(session), Gateway::tools_of(session))?;
            message = past.next_message(host).await?;
        } else {
            if program.account.is_some() {
                host.record(None).await?;
            }
            message = past.next_message(host).await?;
            door = program.links.open(None, session.team_tools.clone())?;
            let started = program.start(session, &door.token, past.session_id.as_deref())?;
            (peer, protocol) = (Peer::Process(Box::new(started.0)), started.1);
        }
        let proxy = Proxy {
            client: &program.client,
            model: program.account.is_none().then_some(&session.model),
            host,
            counted: Mutex::default(),
            closed: CancellationToken::new(),
            failure: Mutex::default(),
        };
        let mut turn = Self {
            program,
            host,
            past,
            peer,
            toolbox,
            protocol,
            out: Outbox::default(),
            message: Some(message),
            unsaved_session: None,
            open_calls: Vec::new(),
            arrived: VecDeque::new(),
            borrowed: FuturesUnordered::new(),
            withheld: Vec::new(),
            cut: None,
            is_told: false,
            unanswered: Vec::new(),
            ending: None,
            deadline: Some(Instant::now() + START_DEADLINE),
            unknown_messages: 0,
            has_progressed: false,
        };
        turn.protocol.open(&mut turn.out);
        let mut model_calls = FuturesUnordered::new();
        turn.converse(&mut door, &proxy, &mut model_calls).await;
        drop(door);
        proxy.closed.cancel();
        turn.close(&proxy, model_calls).await
    }

    async fn converse<'p>(
        &mut self,
        door: &mut Door<'_>,
        proxy: &'p Proxy<'p>,
        model_calls: &mut FuturesUnordered<BoxFuture<'p, Result<(), Halt>>>,
    ) {
        let host = self.host;
        loop {
            self.follow_signals().await;
            if self.ending.is_some() {
                return;
            }
            let is_live = self.cut.is_none();
            if !is_live {
                proxy.closed.cancel();
            }
            let can_steer = is_live && self.program.profile.steers && !self.open_calls.is_empty();
            // Lines come before requests, so that the log has what the agent said before what it did.
            let step = tokio::select! {
                biased;
                () = host.stopped().cancelled(), if !self.is_told => Err(Halt::Interrupted),
                () = sleep_until(self.deadline.unwrap_or_else(Instant::now)), if self.deadline.is_some() => {
                    // After the deadline for a command, the program is still told before it is killed.
                    if is_live || self.is_told {
                        self.ending = Some(Ending::Gone);
                    }
                    Err(self.too_slow().into())
                }
                Some(served) = model_calls.next() => served,
                Some((call_id, output, answer)) = self.borrowed.next() => self.return_borrowed(&call_id, output, answer).await,
                heard = self.peer.next() => self.hear(heard).await,
                Some(request) = door.requests.recv() => match request {
                    Request::Model(sent, answer) => {
                        model_calls.push(proxy.serve(sent, answer).boxed());
                        Ok(())
                    }
                    Request::TeamTool(call, answer) => {
                        self.arrived.push_back((call, answer));
                        self.protocol.catch_up(&mut self.out);
                        Ok(())
                    }
                    Request::Gate(calls, answer) => self.hook(&calls, answer).await,
                },
                () = host.mail_comes(), if can_steer => self.steer().await,
            };
            self.cut_on(step);
        }
    }

    /// Ends the turn at the first halt.
    fn cut_on(&mut self, step: Result<(), Halt>) {
        if let Err(halt) = step {
            self.begin_cut(Cut::Halt(halt));
        }
    }

    fn begin_cut(&mut self, cut: Cut) {
        if self.cut.is_none() {
            (self.cut, self.deadline) = (Some(cut), Some(Instant::now() + COMMAND_DEADLINE));
        }
    }

    /// Only a stop or a failure cuts a running command, or a call to a connector, short.
    fn tell_of_cut(&mut self) {
        let Some(cut) = &self.cut else { return };
        if !self.is_told {
            let is_urgent = matches!(cut, Cut::Halt(Halt::Failed(_))) || self.host.stopped().is_cancelled();
            let has_time = !is_urgent && self.deadline.is_some_and(|deadline| Instant::now() < deadline);
            if has_time
                && (!self.borrowed.is_empty() || self.open_calls.iter().any(|call| call.name == "shell"))
            {
                return;
            }
            (self.is_told, self.deadline) = (true, Some(Instant::now() + self.peer.close_deadline()));
            match (&self.message, self.unanswered.is_empty()) {
                (Some(_), _) => self.ending = Some(Ending::Gone),
                (None, true) => self.protocol.interrupt(&mut self.out),
                (None, false) => {}
            }
        }
        for request in std::mem::take(&mut self.unanswered) {
            self.protocol.refuse_and_end(request, calls::NOT_NOW, &mut self.out);
        }
    }

    async fn hear(&mut self, heard: Heard) -> Result<(), Halt> {
        match heard {
            Heard::Line(line) => return self.read(line).await,
            Heard::Frame(Ok(frame)) => self.protocol.receive(frame, &mut self.out),
            Heard::Frame(Err(error)) => self.ending = Some(Ending::Disconnected(error)),
        }
        Ok(())
    }

    async fn read(&mut self, line: Option<Line>) -> Result<(), Halt> {
        match line {
            None => self.ending = Some(Ending::Gone),
            Some(Line::TooLong) => {
                let message = format!(
                    "{} sent a message of over {} MB or {} JSON values, which was skipped.",
                    self.name(),
                    LONGEST_LINE >> 20,
                    tugline_core::limits::JSON_VALUES
                );
                self.host
                    .report(Error::new(Code::TooLarge, message, "Nothing to do if the run goes on."))
                    .await?;
            }
            Some(Line::Whole(line)) if line.trim_ascii().is_empty() => {}
            Some(Line::Whole(line)) => match serde_json::from_slice(&line) {
                Ok(message @ Value::Object(_)) => self.protocol.receive(message, &mut self.out),
                Ok(_) | Err(_) => self.out.signal(Signal::Unknown(json!(String::from_utf8_lossy(&line)))),
            },
        }
        Ok(())
    }

    async fn follow_signals(&mut self) {
        loop {
            self.tell_of_cut();
            for message in std::mem::take(&mut self.out.messages) {
                self.peer.send(message).await;
            }
            if self.out.signals.is_empty() {
                return;
            }
            let signal = self.out.signals.remove(0);
            let step = self.follow(signal).await;
            self.cut_on(step);
        }
    }

    async fn follow(&mut self, signal: Signal) -> Result<(), Halt> {
        let host = self.host;
        match signal {
            // What a Gateway did unwatched may have ended the turn already.
            Signal::Ready { .. } if self.peer.is_gateway() && self.cut.is_some() => {}
            Signal::Ready { session_id } => {
                if self.peer.is_gateway() {
                    host.record_billed(None).await?;
                }
                if let Some(message) = self.message.take() {
                    (self.unsaved_session, self.deadline) = (Some(session_id), None);
                    self.protocol.prompt(&message, &mut self.out);
                }
            }
            Signal::SessionLost => self.ending = Some(Ending::SessionLost),
            Signal::Text(text) => host.stream(&text),
            Signal::Said(text) if text.trim().is_empty() => {}
            Signal::Said(text) => self.save_step(ProgramStep::Said(text)).await?,
            Signal::Asks { request, calls } => self.asked(request, calls).await,
            Signal::Began(call) => self.began(call).await?,
            Signal::Refused { call, reason } => host.note_refusal(&call, reason).await?,
            Signal::Finished { call_id, output } => drop(self.finish(&call_id, output).await?),
            Signal::CaughtUp => self.take_arrived().await?,
            Signal::Billed(billed) => {
                self.has_progressed |= self.message.is_none();
                host.record_billed(Some(billed)).await?;
            }
            Signal::Used(used) if self.program.account.is_some() => host.record(Some(used)).await?,
            Signal::Retrying(error) if self.program.account.is_some() => host.report(error).await?,
            // The proxy has seen these for itself.
            Signal::Used(_) | Signal::Retrying(_) => {}
            Signal::Steered => self.save_step(ProgramStep::Steered).await?,
            Signal::Compacted => host.note_compaction().await?,
            Signal::Limited { error, resets_at } => return Err(Halt::Limited { error, resets_at }),
            Signal::Ended(result) => {
                self.ending = Some(result.map_or_else(Ending::Failed, |()| Ending::Finished))
            }
            Signal::Unknown(message) => self.keep_unknown(message).await?,
        }
        Ok(())
    }

    async fn keep_unknown(&mut self, message: Value) -> Result<(), Halt> {
        self.unknown_messages = self.unknown_messages.saturating_add(1);
        let text = message.to_string();
        let kept = match self.unknown_messages {
            ..MOST_UNKNOWN_MESSAGES if text.len() <= UNKNOWN_BYTES => message,
            ..MOST_UNKNOWN_MESSAGES => json!(clip_middle(&text, UNKNOWN_BYTES)),
            MOST_UNKNOWN_MESSAGES => json!("The rest of this turn's unknown messages are left out."),
            _ => return Ok(()),
        };
        self.host.keep_unknown(kept).await
    }

    /// A session is worth resuming only once the model has answered in it.
    async fn save_session(&mut self) -> Result<(), Halt> {
        let Some(session_id) = self.unsaved_session.take() else { return Ok(()) };
        self.save(self.past.heard_by(session_id)).await
    }

    async fn save_step(&mut self, step: ProgramStep) -> Result<(), Halt> {
        self.save_session().await?;
        self.save(Entry::Program(step)).await
    }

    async fn save(&mut self, entry: Entry) -> Result<(), Halt> {
        self.host.save(entry.clone()).await.map(|()| self.past.push(entry))
    }

    async fn close(
        mut self,
        proxy: &Proxy<'_>,
        mut model_calls: FuturesUnordered<BoxFuture<'_, Result<(), Halt>>>,
    ) -> Result<Option<Setback>, Halt> {
        self.borrowed.clear();
        let ((), served) = tokio::join!(self.peer.wind_down(), model_calls.by_ref().collect::<Vec<_>>());
        served.into_iter().for_each(|step| self.cut_on(step));
        let closed = self.close_open_calls().await;

        let failure = proxy.failure.lock().take();
        let outcome = match (self.cut.take(), self.ending.take(), failure) {
            (Some(Cut::Halt(halt)), ..) => Some(Err(halt)),
            (Some(Cut::ForMail), ..) => Some(Ok(None)),
            (None, Some(Ending::SessionLost), _) if self.past.session_id.take().is_some() => Some(Ok(None)),
            // Some programs end well after a failed call, with the error as their text.
            (None, _, Some(failure)) => {
                Some(Ok(Some(Setback { failure, follows_progress: !proxy.counted.lock().is_empty() })))
            }
            (None, Some(Ending::Finished), None) => {
                Some(self.save_step(ProgramStep::TurnEnded).await.map(|()| None))
            }
            (None, Some(Ending::Failed(error)), None) => Some(Err(match error.code {
                Code::ProviderQuota if self.peer.is_gateway() => Halt::Limited { error, resets_at: None },
                // The program has been through its own retries.
                Code::ProviderError | Code::RateLimited if proxy.model.is_none() => {
                    Halt::Outage(Failure { retry: Retry::Yes, ..error.into() })
                }
                _ => error.into(),
            })),
            (None, Some(Ending::Disconnected(error)), None) => {
                let failure = Failure { retry: Retry::Yes, ..error.clone().into() };
                let setback = Setback { failure, follows_progress: self.has_progressed };
                Some(self.host.report(error).await.map(|()| Some(setback)))
            }
            (None, Some(Ending::SessionLost | Ending::Gone) | None, None) => None,
        };
        let name = &self.program.profile.name;
        let early = match self.peer {
            Peer::Process(child) => ended_early(name, &child.end().await?),
            Peer::Gateway(_) => {
                Error::new(Code::ProgramFailed, "The OpenClaw Gateway lost the session.", "Retry the task.")
            }
        };
        outcome.unwrap_or_else(|| Err(early.into())).and_then(|setback| closed.map(|()| setback))
    }

    fn name(&self) -> &str {
        &self.program.profile.name
    }

    fn too_slow(&self) -> Error {
        let message = format!("{} was not ready after {} seconds.", self.name(), START_DEADLINE.as_secs());
        Error::new(Code::Timeout, message, "Check its command with `tugline runtimes`.")
    }
}

fn ended_early(name: &str, Finished { exit, output, .. }: &Finished) -> Error {
    let message = format!("{name} ended before its turn did ({exit}). {}", output.trim());
    let hint = "Its files are kept. `tugline runtimes` shows whether its version is the tested one.";
    Error::new(Code::ProgramFailed, message.trim_end(), hint)
}
