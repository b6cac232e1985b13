//! A connector that is a child process: its sandbox, and its lines as an MCP transport.

use std::{
    io,
    path::{Path, PathBuf},
};

use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::sync::mpsc;
use tugline_core::{
    Code, Error, OnPath, Result,
    connector::{Command, Setup},
};
use tugline_workspace::{Child, Line, Needs, Sandbox, real_path};

use crate::Engine;

const MOST_WAITING: usize = 64;

impl Engine {
    /// Where it starts, and may keep files.
    pub(super) fn connector_folder(&self, name: &str) -> PathBuf {
        self.config.home.join("connectors").join(name)
    }

    pub(super) async fn start_connector(
        &self,
        name: &str,
        command: &Command,
        setup: &Setup,
    ) -> Result<Child> {
        let own = self.connector_folder(name);
        let made = tokio::fs::create_dir_all(&own).await;
        made.on("make", &own)?;
        let folder = command.folder.as_ref().map_or_else(|| real_path(&own), PathBuf::from);
        let launcher = self.config.launcher.clone();
        let program = match command.program.contains('/') {
            true => Some(folder.join(&command.program)).filter(|path| path.is_file()),
            false => launcher.clone().setting(&setup.values).find(&command.program),
        };
        let program = program.ok_or_else(|| {
            Error::new(
                Code::Environment,
                format!("Its program, {:?}, was not found.", command.program),
                "Install it, or give its whole path. Its arguments go in `args`.",
            )
        })?;
        let sandbox = self.connector_sandbox(own, command).await?;
        launcher.confined(sandbox).setting(&setup.values).start(&program, &command.arguments, &folder)
    }

    /// A server may be installed anywhere, so it reads widely. What matters is that no agent can reach Tugline's
    /// own secrets through it, or plant a program that would later run unconfined.
    async fn connector_sandbox(&self, own: PathBuf, command: &Command) -> Result<Option<Sandbox>> {
        if !command.sandbox || !self.sandbox_status().await.enforced {
            return Ok(None);
        }
        let home = self.config.launcher.variable("HOME").map(|home| real_path(Path::new(home)));
        let needs = Needs {
            folder: own,
            private: self.config.home.clone(),
            read: home.into_iter().chain(["/".into()]).collect(),
            write: command.write_paths.iter().map(PathBuf::from).collect(),
            network: true,
            ..Needs::default()
        };
        self.workspaces.sandbox(needs, None).await.map(Some)
    }
}

/// The session's end of a child's pipes. The child stays with whoever can say how it ended.
pub(super) struct Pipes {
    outgoing: mpsc::UnboundedSender<String>,
    incoming: mpsc::Receiver<ServerJsonRpcMessage>,
}

/// The future carries messages both ways, and ends when the child closes its output.
pub(super) fn pipes(child: &mut Child) -> (Pipes, impl Future<Output = ()>) {
    let ((outgoing, mut to_send), (received, incoming)) =
        (mpsc::unbounded_channel(), mpsc::channel(MOST_WAITING));
    let carry = async move {
        loop {
            tokio::select! {
                Some(line) = to_send.recv() => child.send(line),
                line = child.next_line() => match line {
                    None => return,
                    Some(Line::TooLong) => {}
                    // Many servers print a banner or a log among their messages.
                    Some(Line::Whole(line)) => if let Ok(message) = serde_json::from_slice(&line) {
                        drop(received.send(message).await);
                    },
                },
            }
        }
    };
    (Pipes { outgoing, incoming }, carry)
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let line = serde_json::to_string(&message).map_err(io::Error::from);
        std::future::ready(line.and_then(|line| self.outgoing.send(line).map_err(io::Error::other)))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
