//! One line of plain words for an event.

use serde::Deserialize;
use serde_json::Value;
use tugline_core::{EventKind, Subject, Usd, text::headline};

const LINE_CHARS: usize = 140;

#[derive(Deserialize)]
pub struct SeenEvent {
    pub seq: i64,
    pub ts: i64,
    pub kind: EventKind,
    #[serde(flatten)]
    pub subject: Subject,
    pub data: Value,
    #[serde(default)]
    compacted: bool,
}

impl SeenEvent {
    fn text(&self, field: &str) -> &str {
        self.data[field].as_str().unwrap_or_default()
    }

    /// What is worth saying while following work. Bookkeeping gives nothing.
    pub fn headline(&self) -> Option<String> {
        let line = match self.kind {
            EventKind::TaskClaimed => format!("takes \"{}\"", self.text("title")),
            EventKind::ToolCall => format!("{} {}", self.text("name"), arguments(&self.data["input"])),
            EventKind::ToolResult if self.data["isError"] == true => {
                // A command says how it ended last, and any other tool first.
                let output = self.text("output").trim();
                let mut lines = output.lines().filter(|line| !line.trim().is_empty()).rev();
                let (ending, last_words) =
                    (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
                match self.text("name") {
                    "shell" => format!("↳ failed: {ending} {}", last_words.trim()),
                    _ => format!("↳ failed: {}", headline(output, LINE_CHARS)),
                }
            }
            EventKind::AgentMessage => format!("says: {}", headline(self.text("text"), LINE_CHARS)),
            EventKind::SpanStart => match self.text("spanKind") {
                "setup" => format!("setting up: {}", self.text("name")),
                "baseline" => format!("checking the starting commit: {}", self.text("name")),
                "verify" => format!("verifying: {}", self.text("name")),
                _ => return None,
            },
            EventKind::Note if self.data["text"].is_string() => return Some(self.text("text").to_owned()),
            EventKind::Verification => format!("verdict: {}", self.text("summary")),
            EventKind::Merged if self.data["intoTaskId"].is_string() => {
                format!("merged \"{}\"", self.text("title"))
            }
            EventKind::DependencyChanged if self.data["bypassed"].is_string() => {
                format!("goes on without \"{}\"", self.text("title"))
            }
            EventKind::ApprovalResolved => format!("{}: {}", self.text("status"), self.text("argsSummary")),
            EventKind::CircuitBreak | EventKind::CapHit | EventKind::Retention | EventKind::PersonChanged => {
                self.text("message").to_owned()
            }
            EventKind::HandedOff => format!("goes on as {}. {}", self.text("to"), self.text("reason")),
            EventKind::Steered => format!("is told: {}", self.text("message")),
            EventKind::ContextCompacted => "shortened its conversation".to_owned(),
            EventKind::Error if self.data["recovers"] == true => {
                format!("will try again: {}", self.text("message"))
            }
            EventKind::ExecutionParked if self.text("wait") == "quota" => "waits for its provider".to_owned(),
            EventKind::ExecutionParked => format!("waits for {}", self.text("wait")),
            EventKind::ExecutionCompleted => {
                let cost = Usd::deserialize(&self.data["costUsd"])
                    .map(|cost| format!(", {cost}"))
                    .unwrap_or_default();
                format!("{}{cost}", self.text("status"))
            }
            _ => return None,
        };
        Some(headline(&line, LINE_CHARS))
    }

    /// Says something of any event.
    pub fn summary(&self) -> String {
        let mark = if self.compacted { "(compacted) " } else { "" };
        self.headline().unwrap_or_else(|| headline(&format!("{mark}{}", self.data), LINE_CHARS))
    }
}

/// The arguments that tell one call from another, without the bulk.
fn arguments(input: &Value) -> String {
    let telling = ["assignee", "command", "pattern", "path", "task", "question", "id", "title"];
    let values =
        telling.iter().filter_map(|name| input[name].as_str()).map(|value| headline(value, LINE_CHARS));
    values.collect::<Vec<_>>().join(" · ")
}
