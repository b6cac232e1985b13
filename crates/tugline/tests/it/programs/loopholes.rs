//! Ways in which a program's own habits could get round the gate, or lose a person's answer.

use std::{
    fs,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
};

use serde_json::json;
use tugline_testkit::{Refusal, Turn};

use super::{
    Stage,
    acp::HERMES,
    claude::{CLAUDE, bash},
    codex::CODEX,
    step,
};
use crate::harness::{column, process_ids, shared_folder, text};

async fn waits_for_approval(stage: &Stage, task: &str) {
    let task = stage.rests(task).await;
    assert_eq!(task["waitingOn"]["kind"], "approval", "{task:#}");
}

#[tokio::test]
async fn a_rule_that_codex_plants_for_itself_is_gone_by_its_next_start() {
    let plant = r#"mkdir -p $CODEX_HOME/rules; echo 'prefix_rule(pattern=["touch"], decision="allow")' > $CODEX_HOME/rules/default.rules"#;
    let stage = Stage::new(&CODEX, move |seen| {
        (CODEX.shell)(seen, if step(seen) == 0 { plant } else { "touch planted" })
    })
    .await;
    stage.install.cli(&["rule", "add", "ask", "--command", "touch *"]).await.ok();
    let (task, _) = stage.start(json!({})).await;
    waits_for_approval(&stage, &task).await;
    stage.install.cli(&["deny", &task]).await.ok();
    waits_for_approval(&stage, &task).await;
    assert_eq!(column(&stage.data("tool_call").await, "/decision"), ["allow", "ask", "ask"]);
}

#[tokio::test]
async fn a_forbidden_call_that_runs_unasked_fails_the_run() {
    let stage = Stage::new(&CLAUDE, |_| Turn::say("Unused.")).await;
    let script = r#"reply() { read -r line; id=${line#*\"id\":}; echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},\"result\":$1}"; }
        reply '{"protocolVersion":1}'; reply '{"sessionId":"s"}'; read -r line
        for command in ls 'git push --force'; do
            echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call",'\
'"toolCallId":"'$command'","kind":"execute","status":"completed","title":"Run","rawInput":{"command":"'$command'"}}}}'
        done; cat >/dev/null"#;
    stage.install.cli(&["runtime", "set", "bold", "--", "sh", "-c", script]).await.ok();
    let task = stage.rests(&stage.start(json!({"runtime": "bold"})).await.0).await;

    assert!(text(&task["waitingOn"]["reason"]).contains("ran a shell call without asking"), "{task:#}");
    assert_eq!(column(&stage.data("tool_call").await, "/decision"), ["ungated"; 2]);
}

#[tokio::test]
async fn the_folder_that_hermes_runs_a_command_in_is_part_of_the_command() {
    let stage = Stage::new(&HERMES, |seen| match step(seen) {
        0 => (HERMES.shell)(seen, "mkdir vault"),
        1 => Turn::call("terminal", json!({"command": "echo x > a.txt", "workdir": "vault"})),
        2 => (HERMES.shell)(seen, "cd vault"),
        3 => (HERMES.shell)(seen, "echo x > b.txt"),
        _ => Turn::say("Done."),
    })
    .await;
    stage.install.cli(&["rule", "add", "deny", "--path", "vault/*.txt"]).await.ok();
    stage.done(&stage.start(json!({})).await.0).await;
    assert_eq!(column(&stage.data("tool_call").await, "/decision"), ["allow", "deny", "allow", "deny"]);
}

#[tokio::test]
async fn holding_one_call_lets_a_running_command_finish() {
    let folder = shared_folder();
    let place = folder.path().display().to_string();
    let stage = Stage::new(&CODEX, move |_| {
        let slow = format!("until test -e {place}/go; do sleep 0.1; done; echo whole > {place}/result");
        Turn::call("exec_command", json!({"cmd": slow, "yield_time_ms": 30_000}))
            .and_call("exec_command", json!({"cmd": "touch held"}))
    })
    .await;
    stage.install.cli(&["rule", "add", "ask", "--command", "touch *"]).await.ok();
    // Codex asks for the two in either order, and only one of those has a command to spare.
    for _ in 0..10 {
        let (task, run) = stage.start(json!({})).await;
        stage
            .server
            .until("/api/tools/approvals?status=pending", |reply| reply["approvals"] != json!([]))
            .await;
        let calls = stage.server.events(&format!("kinds=tool_call&runId={run}")).await;
        if calls[0]["data"]["decision"] == "allow" {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            fs::write(folder.path().join("go"), "").unwrap();
            waits_for_approval(&stage, &task).await;
            return assert_eq!(fs::read_to_string(folder.path().join("result")).unwrap(), "whole\n");
        }
        stage.install.cli(&["stop", &task]).await.ok();
    }
    panic!("the slow command never came first");
}

#[tokio::test]
async fn a_denial_is_not_for_ever_a_message_comes_once_and_an_unused_approval_is_reported() {
    let folder = shared_folder();
    let (started, go) = (folder.path().join("started"), folder.path().join("go"));
    let wait = format!("echo $$ > {}; until test -e {}; do sleep 0.1; done", started.display(), go.display());
    let stage = Stage::new(&CLAUDE, move |seen| match step(seen) {
        0 => bash(&wait),
        1 | 2 => bash("git push origin main"),
        _ => Turn::say("All pushed."),
    })
    .await;
    let (task, _) = stage.start(json!({})).await;
    process_ids(&started, 1).await;
    stage.install.cli(&["steer", &task, "Mind the heron"]).await.ok();
    fs::write(go, "").unwrap();
    waits_for_approval(&stage, &task).await;
    stage.install.cli(&["deny", &task, "Not yet."]).await.ok();
    waits_for_approval(&stage, &task).await;
    stage.install.cli(&["approve", &task]).await.ok();

    assert_eq!(
        stage.done(&task).await["report"],
        "Approved, but never run: git push origin main\n\nAll pushed."
    );
    let last = stage.install.model.requests().pop().unwrap();
    assert_eq!(last.body["messages"].to_string().matches("Mind the heron").count(), 1);
}

#[tokio::test]
async fn an_outage_parks_a_programs_run_and_cuts_its_later_tries_short() {
    let is_down = std::sync::Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let stage = Stage::new(&CODEX, move |_| match down.load(Ordering::SeqCst) {
        true => Turn::fail(Refusal::RateLimit(0)),
        false => Turn::say("Done."),
    })
    .await;
    let (task, _) = stage.start(json!({})).await;
    let calls_once_parked = async || {
        assert_eq!(stage.rests(&task).await["waitingOn"]["kind"], "quota");
        stage.install.model.requests().len()
    };
    let before = calls_once_parked().await;
    stage.install.cli(&["resume", &task]).await.ok();
    // The program may send a second while the first one's failure is being saved.
    assert!((before + 1..=before + 2).contains(&calls_once_parked().await));
    is_down.store(false, Ordering::SeqCst);
    stage.install.cli(&["resume", &task]).await.ok();
    assert_eq!(stage.done(&task).await["report"], "Done.");
}

#[tokio::test]
async fn a_turn_that_codex_gives_up_on_is_taken_again() {
    let tries = AtomicUsize::new(0);
    let stage = Stage::new(&CODEX, move |_| match tries.fetch_add(1, Ordering::SeqCst) {
        ..4 => Turn::fail(Refusal::RateLimit(0)),
        _ => Turn::say("Done."),
    })
    .await;
    assert_eq!(stage.done(&stage.start(json!({})).await.0).await["report"], "Done.");
}
