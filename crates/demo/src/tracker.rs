//! The demo's connector: a simulated issue tracker, which the whole team is granted.

use std::path::Path;

use serde_json::json;
use tugline_core::{CapabilityKind, OnPath, Result, Team};
use tugline_engine::{Engine, NewConnectors, NewGrant};

const NAME: &str = "tracker";

/// `script` is where to put its program.
pub async fn connect(engine: &Engine, team: &Team, script: &Path) -> Result<()> {
    let written = tokio::fs::write(script, include_str!("../data/tracker.sh")).await;
    written.on("write", script)?;
    let block = json!({NAME: {"command": "sh", "args": [script]}}).to_string();
    engine.add_connectors(NewConnectors { block, replace: None }).await?;
    let grant = NewGrant {
        kind: CapabilityKind::Connector,
        name: NAME.into(),
        agent_id: None,
        team_id: Some(team.id.0.clone()),
        everyone: None,
        tools: None,
        ask: None,
    };
    engine.grant(grant).await.map(drop)
}
