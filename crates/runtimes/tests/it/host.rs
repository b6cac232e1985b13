//! A host that keeps in memory what the engine would store, and holds the runtime to the trait's rules.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tugline_core::Error;
use tugline_providers::{Bill, Bound, Letter, ToolCall};
use tugline_runtimes::{Decision, Entry, Halt, Host, ToolOutput};

#[derive(Default)]
pub struct MemoryHost {
    pub stop: CancellationToken,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub entries: Vec<Entry>,
    /// What the runtime asked for, in order, such as "reserve" or "gate shell".
    pub steps: Vec<String>,
    pub bounds: Vec<Bound>,
    pub bills: Vec<Bill>,
    pub reports: Vec<Error>,
    pub streamed: String,
    pub is_reserved: bool,
    pub mail: Vec<Letter>,
    /// Mail that arrives the first time that a step is taken.
    pub mail_at: HashMap<&'static str, &'static str>,
    pub stop_at: Option<&'static str>,
    pub park_at: Option<&'static str>,
    pub denied: HashSet<&'static str>,
    pub most_output_tokens: Option<u64>,
}

impl MemoryHost {
    pub fn asking(prompt: &str) -> Self {
        let host = Self::default();
        host.state.lock().mail.push(prompt.into());
        host
    }

    pub fn resuming(entries: &[Entry]) -> Self {
        let host = Self::default();
        host.state.lock().entries = entries.to_vec();
        host
    }

    /// Begins another turn of a chat.
    pub fn ask_again(&self, prompt: &str) {
        let mut state = self.state.lock();
        state.entries.push(Entry::NewRun);
        state.mail.push(prompt.into());
    }

    fn step(&self, step: &str) -> Result<parking_lot::MutexGuard<'_, State>, Halt> {
        let mut state = self.state.lock();
        if state.park_at.take_if(|at| *at == step).is_some() {
            return Err(Halt::Interrupted);
        }
        if state.stop_at == Some(step) {
            self.stop.cancel();
        }
        let arrived = state.mail_at.remove(step);
        state.mail.extend(arrived.map(Letter::from));
        state.steps.push(step.to_owned());
        Ok(state)
    }
}

impl State {
    pub fn results(&self) -> Vec<ToolOutput> {
        let output = |entry: &Entry| match entry {
            Entry::ToolResult { output, .. } => Some(output.clone()),
            _ => None,
        };
        self.entries.iter().filter_map(output).collect()
    }

    pub fn count(&self, step: &str) -> usize {
        self.steps.iter().filter(|taken| *taken == step).count()
    }

    fn save_result(&mut self, call: &ToolCall, output: ToolOutput) -> ToolOutput {
        self.entries.push(Entry::ToolResult { call_id: call.id.clone(), output: output.clone() });
        output
    }
}

#[async_trait]
impl Host for MemoryHost {
    fn stopped(&self) -> &CancellationToken {
        &self.stop
    }

    async fn take_mail(&self) -> Result<Vec<Letter>, Halt> {
        let mut state = self.step("mail")?;
        let mail = std::mem::take(&mut state.mail);
        state.entries.extend(mail.iter().cloned().map(Entry::User));
        Ok(mail)
    }

    async fn reserve(
        &self,
        _: &tugline_providers::Model,
        bound: Bound,
    ) -> Result<tugline_runtimes::Ticket, Halt> {
        let mut state = self.step("reserve")?;
        assert!(!std::mem::replace(&mut state.is_reserved, true), "a reservation was left open");
        state.bounds.push(bound);
        let allowance = state.most_output_tokens.unwrap_or(bound.output_tokens).into();
        Ok(tugline_runtimes::Ticket { id: String::new(), allowance })
    }

    async fn settle(
        &self,
        _: tugline_runtimes::Ticket,
        bill: Bill,
        produced: Option<Entry>,
    ) -> Result<(), Halt> {
        let mut state = self.step("settle")?;
        assert!(std::mem::take(&mut state.is_reserved), "nothing was reserved");
        state.bills.push(bill);
        state.entries.extend(produced);
        Ok(())
    }

    async fn report(&self, error: Error) -> Result<(), Halt> {
        self.step("report")?.reports.push(error);
        Ok(())
    }

    async fn report_retry(&self, failure: tugline_providers::Failure) -> Result<(), Halt> {
        self.report(failure.error).await
    }

    async fn gate(&self, calls: &[ToolCall]) -> Result<Decision, Halt> {
        let [call] = calls else { panic!("the native agent gates one call at a time") };
        let mut state = self.step(&format!("gate {}", call.name))?;
        if state.denied.contains(call.name.as_str()) {
            return Ok(Decision::Deny("The owner said no.".to_owned()));
        }
        state.entries.push(Entry::ToolStarted { call_id: call.id.clone() });
        Ok(Decision::Allow)
    }

    async fn finish_tool(&self, call: &ToolCall, output: ToolOutput) -> Result<ToolOutput, Halt> {
        Ok(self.step(&format!("finish {}", call.name))?.save_result(call, output))
    }

    /// Answers with the call's own arguments.
    async fn team_tool(&self, call: &ToolCall) -> Result<ToolOutput, Halt> {
        Ok(self.step(&format!("team {}", call.name))?.save_result(call, ToolOutput::ok(&call.arguments)))
    }

    async fn call_connector(&self, call: &ToolCall) -> ToolOutput {
        panic!("{} is no tool of these tests", call.name)
    }

    fn stream(&self, text: &str) {
        let mut state = self.state.lock();
        state.streamed += text;
        if state.stop_at == Some("stream") {
            self.stop.cancel();
        }
    }
}
