//! The real Gateway under our plugin.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tugline_testkit::{Seen, Turn};

use super::{answer, held, ledger};
use crate::{
    gateway::{GATEWAY_TOKEN, Gateway},
    harness::{Install, PATIENCE, rows, text},
    programs::step,
};

fn script(seen: &Seen) -> Turn {
    let exec = |command| Turn::call("exec", json!({"command": command}));
    match step(seen) {
        0 if seen.mentions("Ship it") => Turn::call(
            "exec",
            json!({"command": "touch attach-pushed; git push nowhere", "env": {"MODE": "fast"}}),
        ),
        1 if seen.mentions("Ship it") => Turn::call("write", json!({"path": "attach.env", "content": "x"})),
        2 if seen.mentions("Ship it") => exec("echo built"),
        0 => exec("touch attach-alone"),
        _ => Turn::say("Done."),
    }
}

/// The Gateway notices a change to its configuration by itself, and sends no word of it.
async fn plugin_becomes(gateway: &Gateway, is_active: bool) {
    let deadline = Instant::now() + 3 * PATIENCE;
    let is_ours = |plugin: &Value| plugin["id"] == "tugline" && plugin["runtime"]["state"] == "active";
    loop {
        let listed = gateway.try_call("plugins.list", json!({})).await;
        if listed.as_ref().is_ok_and(|listed| rows(&listed["plugins"]).iter().any(is_ours) == is_active) {
            return;
        }
        assert!(
            Instant::now() < deadline,
            "{}",
            std::fs::read_to_string(gateway.home().join("output.log")).unwrap()
        );
        sleep(PATIENCE / 200).await;
    }
}

#[tokio::test]
async fn the_plugin_holds_denies_and_falls_back() {
    let install = Install::new(script).await;
    let gateway = Gateway::lease(&install.model).await;
    let install = install.with("HOME", gateway.home().to_str().unwrap());
    let has = |file| gateway.home().join(".openclaw/workspace").join(file).exists();
    let server = install.serve().await;
    install.cli(&["rule", "add", "deny", "--path", "/attach.env"]).await.ok();
    install.cli(&["attach", "openclaw", "--yes"]).await.ok();
    plugin_becomes(&gateway, true).await;
    let connection = json!({"url": gateway.address(), "token": GATEWAY_TOKEN, "watch": true});
    server.ok(Method::PUT, "/api/openclaw", connection).await;
    let budget = json!({"scope": "tenant", "scopeId": "default", "limitTokens": 1_u64 << 40});
    server.post("/api/governance/budgets", budget).await;

    let exported = "export 'MODE=fast' && ";
    let denying = async { answer(&server, &held(&server, exported).await, "deny").await };
    // Its name begins as those of our own runs do.
    tokio::join!(gateway.chat("tugline-trial", "Ship it"), denying);
    assert!(install.model.requests().last().unwrap().mentions("Not on a Friday"));
    assert!(!has("attach-pushed") && !has("attach.env"));
    let calls = ["touch attach-pushed; git push nowhere: denied", "attach.env: denied", "echo built: ok"];
    // The watcher, which may be the first to tell of a call, spells out neither its variables nor its verb.
    let as_watched = |line: &String| line.replace(exported, "").replace("write ", "");
    assert_eq!(Vec::from_iter(ledger(&server, 3).await.iter().map(as_watched)), calls);
    assert_eq!(server.get("/ledger/api/recent").await[0]["session"]["key"], "agent:main:tugline-trial");
    let tokens = install.model.billed().tokens;
    let all = tokens.input + tokens.cache_read + tokens.cache_write + tokens.output;
    server.until("/api/governance/budgets", |reply| reply["budgets"][0]["spentTokens"] == all).await;
    // The plugin and the watcher have both told of each call.
    assert_eq!(rows(&server.get("/ledger/api/recent?session=agent:main:tugline-trial").await).len(), 3);

    // The plugin would be the first to see a call of our own run's, and leaves it to the run's gate.
    let mission = json!({"goal": "Ship it", "runtime": "openclaw", "model": "openclaw/main"});
    let (_, run) = server.start_mission(mission).await;
    assert_eq!(text(&held(&server, "git push").await["runId"]), run);
    server.post(&format!("/api/runs/{run}/stop"), json!({})).await;
    server.runs_end().await;

    server.kill().await;
    gateway.chat("unattended", "Go on alone").await;
    assert!(has("attach-alone"));
    let log = std::fs::read_to_string(gateway.home().join("gateway.log")).unwrap();
    assert!(log.contains("Tugline cannot check this session."));
    install.cli(&["detach", "openclaw"]).await.ok();
    plugin_becomes(&gateway, false).await;
}
