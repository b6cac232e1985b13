//! A runtime with a scratch folder, and shortcuts for running it.

use std::{
    fs,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tugline_core::{Error, Redactor};
use tugline_providers::{Client, Format, Model, Provider, Reply, ToolCall, ToolSpec};
use tugline_runtimes::{Entry, Halt, Native, Runtime, Session, ToolOutput};
use tugline_testkit::{ModelServer, Seen, Turn, Wire};
use tugline_workspace::Launcher;

use crate::host::MemoryHost;

pub const KNOWN_SECRET: &str = "a-value-from-the-vault";

pub struct Rig {
    scratch: TempDir,
    native: Native,
    model: Model,
    server: Option<ModelServer>,
    pub read_only: bool,
}

impl Rig {
    fn new(format: Format, base_url: String) -> Self {
        let scratch = TempDir::new().unwrap();
        fs::create_dir(scratch.path().join("work")).unwrap();
        let supervisor = env!("CARGO_BIN_EXE_tugline-runtimes-supervisor").into();
        let launcher = Launcher::new(supervisor, [("PATH".into(), "/usr/bin:/bin".into())]);
        let provider = Provider {
            name: "scripted".to_owned(),
            format,
            base_url,
            key: Some("dummy-key".into()),
            key_source: "the test".to_owned(),
            local: false,
        };
        let model = Model { provider, name: "model".to_owned(), context_tokens: Some(200_000) };
        Self {
            scratch,
            native: Native::new(Client::new().unwrap(), launcher),
            model,
            server: None,
            read_only: false,
        }
    }

    /// For tools alone: its model has no address.
    pub fn offline() -> Self {
        Self::new(Format::Chat, String::new())
    }

    pub async fn scripted(wire: Wire, script: impl Fn(&Seen) -> Turn + Send + Sync + 'static) -> Self {
        let server = ModelServer::start(script).await;
        let format = match wire {
            Wire::Anthropic => Format::Anthropic,
            Wire::Responses => Format::Responses,
            Wire::Chat => Format::Chat,
            Wire::OpenRouter => Format::OpenRouter,
            Wire::Ollama => Format::Ollama,
            Wire::Gemini => unreachable!("the native runtime does not speak it"),
        };
        let rig = Self::new(format, server.base_url(wire));
        Self { server: Some(server), ..rig }
    }

    /// The model gives these turns in order, and then repeats the last.
    pub async fn playing(turns: impl Into<Vec<Turn>>) -> Self {
        let (turns, next) = (turns.into(), AtomicUsize::new(0));
        let script = move |_: &Seen| turns[next.fetch_add(1, Ordering::Relaxed).min(turns.len() - 1)].clone();
        Self::scripted(Wire::Anthropic, script).await
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.server.as_ref().unwrap().requests()
    }

    pub async fn failure(&self, host: &MemoryHost) -> Error {
        match self.run(host).await {
            Err(Halt::Failed(error) | Halt::Limited { error, .. }) => error,
            Err(Halt::Outage(failure)) => failure.error,
            other => panic!("the run did not fail: {other:?}"),
        }
    }

    pub fn with_window(mut self, tokens: u64) -> Self {
        self.model.context_tokens = Some(tokens);
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.scratch.path().join("work").join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    /// Starts from what the host has stored, passed through JSON as the engine would.
    pub async fn run(&self, host: &MemoryHost) -> Result<String, Halt> {
        let stored = serde_json::to_string(&host.state.lock().entries).unwrap();
        let mut history: Vec<Entry> = serde_json::from_str(&stored).unwrap();
        history
            .drain(..history.iter().rposition(|entry| matches!(entry, Entry::Compacted { .. })).unwrap_or(0));
        let delegate = ToolSpec {
            name: "delegate".to_owned(),
            description: "Hand a task to a teammate.".to_owned(),
            parameters: json!({"type": "object", "properties": {"task": {"type": "string"}}}),
        };
        let session = Session {
            conversation_id: "conversation".to_owned(),
            model: self.model.clone(),
            instructions: "You are Ada.".to_owned(),
            history,
            folder: self.path(""),
            overflow_folder: self.scratch.path().join("overflow"),
            read_only: self.read_only,
            sandbox: None,
            team_tools: Arc::new([delegate]),
            redactor: Arc::new(Redactor::new([KNOWN_SECRET])),
        };
        let ending = self.native.run(session, host).await;
        assert!(!host.state.lock().is_reserved, "the run ended with a reservation open");
        assert_eq!(self.server.as_ref().map(ModelServer::rejections).unwrap_or_default(), [""; 0]);
        ending
    }

    /// A host that has stored a reply with these calls, and parks the run once they have results.
    pub fn host_with_calls(&self, calls: &[(&str, Value)]) -> MemoryHost {
        let calls = calls.iter().enumerate().map(|(index, (name, arguments))| ToolCall {
            id: format!("call_{index}"),
            name: (*name).to_owned(),
            arguments: arguments.to_string(),
        });
        let host = MemoryHost::default();
        host.state.lock().entries =
            vec![Entry::User("Go.".into()), Entry::Assistant(Reply::new("", calls.collect()))];
        host.state.lock().park_at = Some("mail");
        host
    }

    pub async fn tool(&self, name: &str, arguments: Value) -> ToolOutput {
        let host = self.host_with_calls(&[(name, arguments)]);
        assert!(matches!(self.run(&host).await, Err(Halt::Interrupted)));
        let state = host.state.lock();
        assert_eq!(state.steps, [format!("gate {name}"), format!("finish {name}")]);
        state.results().remove(0)
    }
}

#[track_caller]
pub fn assert_error(output: &ToolOutput, expected: &str) {
    assert!(
        output.is_error && output.text.contains(expected),
        "wanted an error with {expected:?}: {output:?}"
    );
}
