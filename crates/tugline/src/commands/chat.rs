//! Chat from the terminal.

use std::{fs::File, io::Read, path::Path};

use serde_json::{Value, json};
use tugline_core::{Attachment, Author, ChatMessage, EventKind, OnPath, Result, Run, RunStatus, limits};

use super::{Context, work::catch_ctrl_c};
use crate::{
    cli::ChatArguments,
    client::route,
    follow::follow,
    output::{local_time, note},
    progress::SeenEvent,
};

impl Context {
    pub(super) async fn chat(&mut self, arguments: ChatArguments) -> Result<()> {
        let collection = if arguments.team.is_some() { "teams" } else { "agents" };
        let name = arguments.team.or(arguments.agent).unwrap_or_default();
        let chat = route(&[collection, &name, "chat"]);
        if arguments.message.is_none() && arguments.attach.is_empty() {
            let answer = self.client.get(arguments.page.apply(chat)).await?;
            let messages: Vec<ChatMessage> = answer.field("messages")?;
            let lines = messages
                .iter()
                .rev()
                .map(|message| format!("{}  {}\n", local_time(message.created_at), line(message)));
            self.output.data(&answer.0, || lines.collect());
            return Ok(());
        }

        let mut attachments = Vec::new();
        for path in &arguments.attach {
            attachments.push(self.upload(path).await?.id);
        }
        let message = json!({"message": arguments.message.unwrap_or_default(), "attachments": attachments});
        let (mut ctrl_c, after) = (catch_ctrl_c()?, self.newest_seq().await?);
        let sent = self.client.post(chat, message).await?;
        let output = self.output;
        let print = |data: &Value| match serde_json::from_value::<ChatMessage>(data.clone()) {
            Ok(message) if message.author != Author::User => {
                output.data(&json!({"message": data}), || line(&message))
            }
            Ok(_) | Err(_) => {}
        };
        print(&sent.0["message"]);
        for run in sent.field::<Vec<Run>>("runs")? {
            let on_event = |event: &SeenEvent| {
                if event.kind == EventKind::ChatMessage {
                    print(&event.data);
                }
            };
            tokio::select! {
                followed = follow(&mut self.client, &run, after, on_event) => followed?,
                _ = ctrl_c.recv() => {
                    self.failed = true;
                    return self.client.post(route(&[collection, &name, "chat", "stop"]), Value::Null).await.map(drop);
                }
            }
            let run: Run = self.client.get(route(&["runs", &run.id])).await?.field("run")?;
            self.failed |= matches!(run.status, RunStatus::Failed | RunStatus::Stopped);
            if let Some(wait) = run.wait {
                note(&format!("{} waits for {wait}. {}", run.agent_name, run.wait_note.unwrap_or_default()));
            }
        }
        Ok(())
    }

    async fn upload(&self, path: &Path) -> Result<Attachment> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // One byte past the limit is enough for the server to refuse it, and a pipe may never end.
        let (mut contents, most) = (Vec::new(), limits::ATTACHMENT_BYTES as u64 + 1);
        File::open(path).and_then(|file| file.take(most).read_to_end(&mut contents)).on("read", path)?;
        self.client
            .post_bytes(route(&["attachments"]).with("name", Some(name)), contents)
            .await?
            .field("attachment")
    }
}

fn line(message: &ChatMessage) -> String {
    let speaker = match message.author {
        Author::User => message.person_name.as_deref().unwrap_or("You"),
        Author::System => "Tugline",
        Author::Agent => message.agent_name.as_deref().unwrap_or_default(),
    };
    let files = message.attachments.iter().map(|file| format!("[attached: {}]", file.name));
    let parts: Vec<_> =
        [message.text.clone()].into_iter().chain(files).filter(|part| !part.is_empty()).collect();
    format!("{speaker}: {}", parts.join(" "))
}
