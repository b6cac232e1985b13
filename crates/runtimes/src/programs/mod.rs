//! Runs another agent program as a teammate: one process for each turn, inside the sandbox, with its model calls
//! through the meter and its tool calls through the gate.
//!
//! A [`Profile`] says how to start a program, and a [`protocol::Protocol`] translates its messages. The rest is
//! the same for all of them.

mod acp;
pub(crate) mod claude;
mod codex;
mod launch;
mod link;
pub mod openclaw;
mod past;
mod profile;
pub(crate) mod protocol;
mod proxy;
mod turn;

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use tugline_providers::Client;
use tugline_workspace::Launcher;

pub use self::{
    link::{Link, Links},
    profile::{Login, Profile, ProtocolKind},
    protocol::Used,
};
use self::{
    past::Past,
    turn::{Setback, Turn},
};
use crate::{Entry, Halt, ProgramHost, Runtime, Session, native::Toolbox, retries::Retries};

pub struct Program {
    pub profile: Profile,
    pub path: PathBuf,
    /// The program's own folder, for its settings, sessions and login.
    pub state: PathBuf,
    /// The subscription that it runs under. Without one, it calls its model through the proxy.
    pub account: Option<String>,
    /// With this, nothing is started, and `path` and `state` go unused.
    pub gateway: Option<openclaw::Gateway>,
    pub client: Client,
    pub launcher: Launcher,
    pub links: Arc<Links>,
}

#[async_trait]
impl<H: ProgramHost> Runtime<H> for Program {
    async fn run(&self, mut session: Session, host: &H) -> Result<String, Halt> {
        let mut past =
            Past::new(format!("{} {}", self.profile.id, self.account.as_deref().unwrap_or_default()));
        std::mem::take(&mut session.history).into_iter().for_each(|entry| past.push(entry));
        past.close_open_calls(host).await?;
        let toolbox = Toolbox::new(&session, &self.launcher, host.stopped());
        let mut retries = Retries::default();
        loop {
            host.take_mail().await?.into_iter().for_each(|letter| past.push(Entry::User(letter)));
            if let Some(report) = past.report() {
                return Ok(report);
            }
            past.shorten(host).await?;
            // Some programs give up on a busy provider within seconds.
            if let Some(Setback { failure, follows_progress }) =
                Turn::take(self, &session, &toolbox, host, &mut past).await?
            {
                if follows_progress {
                    retries = Retries::default();
                }
                let Some(delay) = retries.delay(&failure) else { return Err(failure.into()) };
                host.stopped()
                    .run_until_cancelled(tokio::time::sleep(delay))
                    .await
                    .ok_or(Halt::Interrupted)?;
            }
        }
    }
}
