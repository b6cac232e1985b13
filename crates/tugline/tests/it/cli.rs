//! How commands find a server, and what they print.

use futures_util::future::join_all;
use serde_json::json;
use tugline_testkit::{Gate, Turn};

use crate::harness::{Install, PATIENCE, eventually, rows, text};

#[tokio::test]
async fn commands_that_start_together_share_one_home() {
    let install = Install::new(|_| Turn::say("Done.")).await;
    let commands = [&["run", "think", "--no-repo"][..], &["task", "add", "later"], &["tasks"]].repeat(3);
    for ran in join_all(commands.iter().map(|arguments| install.cli(arguments))).await {
        ran.ok();
    }
    assert_eq!(rows(&install.cli(&["tasks", "--json"]).await.json()["tasks"]).len(), 6);
    eventually(PATIENCE, "the background server exits", || !install.home().join("api-port.txt").exists())
        .await;
}

#[tokio::test]
async fn a_detached_run_keeps_its_server_until_it_has_finished() {
    let gate = Gate::new();
    let held = gate.clone();
    let install = Install::new(move |_| Turn::say("Done.").held_by(&held)).await;
    let id = text(
        &install.cli(&["run", "think", "--no-repo", "--detach", "--json"]).await.ok().json()["task"]["id"],
    );
    gate.wait_for_arrivals(1).await;
    assert!(install.cli(&["runs", "--active"]).await.ok().stdout.contains("running"));
    gate.release();
    eventually(PATIENCE, "the background server exits", || !install.home().join("api-port.txt").exists())
        .await;
    assert_eq!(install.cli(&["task", "show", &id, "--json"]).await.json()["task"]["status"], "done");
}

#[tokio::test]
async fn an_agents_text_cannot_drive_the_terminal() {
    let install = Install::new(|_| Turn::say("\u{1b}]0;owned\u{7}\u{9b}2J Done.")).await;
    let ran = install.cli(&["run", "think \u{1b}[31m", "--no-repo"]).await.ok();
    let listed = install.cli(&["tasks"]).await.stdout + &install.cli(&["events", "owned"]).await.stdout;
    for printed in [ran.stdout, ran.stderr, listed] {
        assert!(printed.contains("owned") && !printed.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{printed:?}");
    }
}

#[tokio::test]
async fn audit_verify_names_an_altered_event() {
    let install = Install::new(|_| Turn::say("Unreached.")).await;
    install.cli(&["task", "add", "work"]).await.ok();
    install.database.sql("UPDATE events SET actor = (actor + 1) % 4 WHERE seq = 2").await;
    let ran = install.cli(&["audit", "verify", "--json"]).await;
    assert_eq!((ran.code, &ran.json()["soundEvents"]), (1, &json!(1)));
}

#[tokio::test]
async fn the_web_apps_copy_of_the_schema_is_current() {
    let install = Install::new(|_| Turn::say("Unreached.")).await;
    let copy = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../web/openapi.json")).unwrap();
    let is_current =
        install.cli(&["openapi"]).await.json() == serde_json::from_slice::<serde_json::Value>(&copy).unwrap();
    assert!(is_current, "run `cargo xtask schema`");
}
