//! Codex under its own login, where the meter has only what Codex reports.

use std::{
    fs,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use serde_json::{Value, json};
use tugline_testkit::{Backend, Gate, Refusal, Seen, Turn, Wire};

use super::{CODEX, SCRIPTING, add_rule, is_subagent, shell, spawn, wait_for_subagent};
use crate::{
    harness::{column, rows, text},
    programs::{Stage, Teammate, install, step},
};

const LOGIN: &str = "a-dummy-login";
/// In seconds, and far off.
const RESET: i64 = 4_000_000_000;

/// Also gives the account's folder.
async fn signed_in(
    mate: &Teammate,
    settings: &str,
    script: impl Fn(&Seen) -> Turn + Send + Sync + 'static,
) -> (Stage, PathBuf) {
    let install = install(Backend::Sqlite, &[mate], script).await;
    let server = install.serve().await;
    let folder =
        PathBuf::from(text(&server.post("/api/accounts", json!({"runtime": "codex"})).await["folder"]));
    fs::write(folder.join("auth.json"), json!({"auth_mode": "apikey", "OPENAI_API_KEY": LOGIN}).to_string())
        .unwrap();
    let url = install.model.base_url(Wire::Responses);
    let provider = format!(
        r#"{{ name = "own", base_url = "{url}", requires_openai_auth = true, request_max_retries = 0, stream_max_retries = 1 }}"#
    );
    let settings = format!("model_provider = \"own\"\nmodel_providers.own = {provider}\n{settings}");
    let mut command = vec!["runtime", "set", "codex", "--", "codex"];
    command.extend(settings.lines().flat_map(|setting| ["-c", setting]));
    install.cli(&command).await.ok();
    let runtimes = rows(&server.get("/api/runtimes").await["runtimes"]);
    let codex = runtimes.iter().find(|runtime| runtime["id"] == "codex").unwrap();
    assert_eq!(codex["accounts"][0]["signedIn"], true, "{codex:#}");
    let model = mate.model.replace("openai/", "codex/");
    install.cli(&["price", "set", &model, "--input", "3", "--output", "15"]).await.ok();
    server.kill().await;
    (Stage::on(install, "codex", &model).await, folder)
}

#[tokio::test]
async fn every_token_is_counted_with_subagents_compaction_and_resume() {
    let calls = AtomicUsize::new(0);
    let (stage, _) = signed_in(&SCRIPTING, "model_auto_compact_token_limit = 100000", move |seen| {
        let run = |command| (SCRIPTING.shell)(seen, command);
        if is_subagent(seen) {
            let turn = if step(seen) == 0 { run("echo help > help.txt") } else { Turn::say("I helped.") };
            return turn.usage(301, 20, 0, 7);
        }
        match calls.fetch_add(1, Ordering::SeqCst) {
            0 => spawn().usage(1000, 0, 50, 11),
            1 => wait_for_subagent().usage(102, 1000, 0, 12),
            // The call is held while the end of its response is still to come.
            2 => run("mkdir held").paced(Duration::from_millis(400)).usage(103, 1100, 0, 13),
            3 => run("mkdir held").usage(104, 150_000, 0, 14),
            _ => Turn::say("Done.").usage(105, 0, 0, 15),
        }
    })
    .await;
    add_rule(&stage, &["ask", "--command", "mkdir *"]).await;
    let (task, _) = stage.start(json!({"expectsChanges": true})).await;
    let held = stage.rests(&task).await;
    assert_eq!(held["waitingOn"]["kind"], "approval", "{held:#}");
    stage.assert_all_tokens_recorded(&held);
    let stage = stage.restart().await;
    stage.install.cli(&["approve", &task]).await.ok();

    let task = stage.done(&task).await;
    assert_eq!(task["report"], "Done.");
    assert_eq!(column(&stage.data("file_changed").await, "/path"), ["help.txt"]);
    assert_eq!(stage.data("context_compacted").await.len(), 1);
    stage.assert_all_tokens_recorded(&task);
    assert!(stage.install.model.requests().iter().all(|seen| seen.key.as_deref() == Some(LOGIN)));
}

#[tokio::test]
async fn a_subagent_is_stopped_with_the_turn_and_its_cut_call_is_not_exact() {
    let (asked, never) = (Gate::new(), Gate::new());
    let (held, answer) = (never.clone(), asked.clone());
    let (stage, _) = signed_in(&SCRIPTING, "", move |seen| match (is_subagent(seen), step(seen)) {
        (true, _) => Turn::say("Too late.").held_by(&held),
        (false, 0) => spawn(),
        (false, _) => Turn::say("Done.").held_by(&answer),
    })
    .await;
    let (task, _) = stage.start(json!({})).await;
    never.wait_for_arrivals(1).await;
    asked.release();

    let task = stage.done(&task).await;
    assert_eq!((&task["report"], &task["costAccuracy"]), (&json!("Done."), &json!("estimated")));
}

#[tokio::test]
async fn a_cut_stream_is_tried_again_and_not_exact() {
    let calls = AtomicUsize::new(0);
    let (stage, _) = signed_in(&CODEX, "", move |_| match calls.fetch_add(1, Ordering::SeqCst) {
        0 => Turn::say("Half of this").cut_after(3),
        _ => Turn::say("Done."),
    })
    .await;
    let task = stage.done(&stage.start(json!({})).await.0).await;
    assert_eq!((&task["report"], &task["costAccuracy"]), (&json!("Done."), &json!("estimated")));
    assert_eq!(column(&stage.data("error").await, "/recovers"), [true]);
}

#[tokio::test]
async fn a_usage_limit_parks_the_run_until_the_full_window_resets() {
    let (stage, _) = signed_in(&CODEX, "", |_| {
        Turn::status(429, json!({"error": {"type": "usage_limit_reached", "plan_type": "plus"}}).to_string())
            .header("x-codex-primary-used-percent", "100")
            .header("x-codex-primary-reset-at", RESET.to_string())
            .header("x-codex-secondary-used-percent", "40")
            .header("x-codex-secondary-reset-at", (RESET + 1000).to_string())
    })
    .await;
    let task = stage.rests(&stage.start(json!({})).await.0).await;
    assert_eq!(task["waitingOn"]["kind"], "quota", "{task:#}");
    assert_eq!(column(&stage.data("cap_hit").await, "/resetsAt"), [RESET * 1000]);
}

#[tokio::test]
async fn its_errors_are_typed() {
    let cases = [
        (Turn::fail(Refusal::WrongKey), "provider_authentication", "retry"),
        (Turn::fail(Refusal::UnknownModel), "unknown_model", "retry"),
        (Turn::fail(Refusal::ContextOverflow), "context_overflow", "retry"),
        (Turn::status(400, r#"{"error": {"message": "Malformed."}}"#), "program_failed", "retry"),
        (Turn::fail(Refusal::RateLimit(1)), "rate_limited", "quota"),
        (Turn::fail(Refusal::Overloaded), "provider_error", "quota"),
    ];
    let refusals = cases.clone();
    let (stage, _) = signed_in(&CODEX, "", move |seen| {
        refusals.iter().find(|(_, code, _)| seen.mentions(&format!("Meet {code}"))).unwrap().0.clone()
    })
    .await;
    for (_, code, wait) in cases {
        let task = stage.rests(&stage.start(json!({"goal": format!("Meet {code}")})).await.0).await;
        let error = stage.data("error").await.pop().unwrap();
        assert_eq!([&error["code"], &task["waitingOn"]["kind"]], [code, wait], "{task:#}");
    }
    assert_eq!(stage.data("cost").await, [Value::Null; 0], "a refused call costs nothing");
}

#[tokio::test]
async fn a_lost_session_is_begun_again() {
    let (stage, folder) = signed_in(&CODEX, "", |seen| match seen.mentions("began in another session") {
        true => Turn::say("I went on."),
        false => shell("mkdir held"),
    })
    .await;
    add_rule(&stage, &["ask", "--command", "mkdir *"]).await;
    let (task, _) = stage.start(json!({})).await;
    stage.rests(&task).await;
    fs::remove_dir_all(folder.join("sessions")).unwrap();
    stage.install.cli(&["deny", &task, "No."]).await.ok();
    assert_eq!(stage.done(&task).await["report"], "I went on.");
}

/// An MCP server with two tools.
const OTHER_SERVER: &str = r#"
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const tools = ["keep", "burn"].map((name) => ({ name, inputSchema: { type: "object" } }));
  const results = {
    initialize: () => ({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "shed", version: "1" } }),
    "tools/list": () => ({ tools }),
    "tools/call": () => ({ content: [{ type: "text", text: `Did ${params.name}.` }] }),
  };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.() ?? {} }));
});
"#;

#[tokio::test]
async fn the_tools_of_another_mcp_server_are_gated() {
    let server = format!(
        "mcp_servers.shed = {{ command = \"node\", args = [\"-e\", {}], required = true }}",
        json!(OTHER_SERVER)
    );
    let (stage, _) = signed_in(&CODEX, &server, |seen| match step(seen) {
        0 => Turn::call("mcp__shed.keep", json!({"what": "hay", "bales": 2})),
        1 => Turn::call("mcp__shed.burn", json!({})),
        _ => Turn::say("Done."),
    })
    .await;
    add_rule(&stage, &["allow", "--tool", "mcp__shed__keep"]).await;
    add_rule(&stage, &["deny", "--tool", "mcp__shed__burn", "--note", "No fires."]).await;
    stage.done(&stage.start(json!({})).await.0).await;

    let calls = stage.data("tool_call").await;
    assert_eq!(column(&calls, "/decision"), ["allow", "deny"]);
    assert_eq!(calls[0]["input"], json!({"what": "hay", "bales": 2}));
    assert_eq!(stage.data("tool_result").await[0]["output"], "Did keep.");
    let last = stage.install.model.requests().pop().unwrap();
    assert!(last.mentions("No fires") && !last.mentions("Did burn"));
}
