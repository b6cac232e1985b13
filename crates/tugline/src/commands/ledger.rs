//! The ledger of tool calls.

use clap::Args;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tugline_core::{Code, Error, Result, ledger::LedgerLine, text::headline};

use super::Context;
use crate::{
    cli::PageArguments,
    client::{Route, route},
    follow::Stream,
    output::{local_time, write_out},
};

const LABEL_CHARS: usize = 32;

#[derive(Args)]
pub struct Arguments {
    /// Words that a call's arguments must all hold
    words: Vec<String>,
    /// Only this tool's calls
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// A session's key, or a trace's id
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
    /// Such as task, chat, terminal or cron
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
    /// Print each call as it starts and as it ends
    #[arg(long, short, group = "action")]
    pub follow: bool,
    /// Print all that matches, as JSONL
    #[arg(long, group = "action")]
    export: bool,
    /// Add a note, to the session if one is given
    #[arg(long, value_name = "TEXT", group = "action", conflicts_with_all = ["words", "tool", "channel"])]
    note: Option<String>,
    #[command(flatten)]
    page: PageArguments,
}

impl Arguments {
    fn filter(&self, route: Route) -> Route {
        route
            .with("tool", self.tool.as_ref())
            .with("session", self.session.as_ref())
            .with("channel", self.channel.as_ref())
            .with("q", Some(self.words.join(" ")))
    }
}

fn row(line: &Value) -> Option<[String; 7]> {
    let line = LedgerLine::deserialize(line).ok()?;
    let detail = |name: &str| line.details.get(name);
    Some([
        local_time(line.time().ok()?),
        line.agent.name.clone().unwrap_or_default(),
        headline(line.session.label.as_deref().unwrap_or_default(), LABEL_CHARS),
        line.tool.clone(),
        detail("result").and_then(Value::as_str).unwrap_or(&line.phase).to_owned(),
        detail("durationMs").map(|took| format!("{took} ms")).unwrap_or_default(),
        line.summary.clone(),
    ])
}

impl Context {
    pub(super) async fn ledger(&mut self, arguments: Arguments) -> Result<()> {
        if !arguments.follow && !arguments.export && arguments.note.is_none() {
            let answer = self.client.get(arguments.page.apply(arguments.filter(route(&["ledger"])))).await?;
            let rows = answer.field::<Vec<Value>>("lines")?.iter().rev().filter_map(row).collect();
            let header = ["TIME", "AGENT", "SESSION", "TOOL", "RESULT", "TOOK", "WHAT"];
            self.output.table(&answer.0, header, rows, "No tool calls match.");
            return Ok(());
        }
        let status = self.client.get(route(&["status"])).await?.0;
        let off = || Error::new(Code::NotFound, "The ledger is off.", "Set TUGLINE_LEDGER to `on`.");
        let prefix = status["ledger"]["pathPrefix"].as_str().ok_or_else(off)?;
        let at = |path: &str| Route::at(&format!("{prefix}/{path}"));
        if let Some(text) = &arguments.note {
            let answer = self
                .client
                .post(at("api/note"), json!({"text": text, "sessionKey": arguments.session}))
                .await?;
            self.output.data(&answer.0, || "Noted.".to_owned());
        } else if arguments.export {
            let mut export =
                self.client.send(Method::GET, &arguments.filter(at("api/export")), &Value::Null).await?;
            while let Some(chunk) = export.chunk().await.map_err(|cause| self.client.lost(&cause))? {
                write_out(&chunk);
            }
        } else {
            let mut stream = Stream::after(None);
            let source = || arguments.filter(at("events"));
            while let Some(line) = stream.next(&mut self.client, source, std::time::Duration::MAX).await? {
                self.output.data(&line, || row(&line).unwrap_or_default().join("  "));
            }
        }
        Ok(())
    }
}
