//! Steering, questions, pause, resume and stop.

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use tugline_testkit::{Backend, Gate, Repo, Seen, Turn, on_both_databases};

use crate::harness::{
    Install, asked, column, finish, fix_both, is_alive, process_ids, rows, send_signal, shared_folder, shell,
    text,
};

on_both_databases!(
    a_question_parks_the_run_until_it_is_answered,
    the_queue_keeps_to_its_limit_and_to_priority
);

#[tokio::test]
async fn a_message_sent_during_the_last_reply_is_still_read() {
    let gate = Gate::new();
    let held = gate.clone();
    let install = Install::new(move |seen| Turn::say(format!("Reply {}.", seen.turn())).held_by(&held)).await;
    let server = install.serve().await;
    let (id, run) = server.start_mission(json!({"goal": "think"})).await;
    gate.wait_for_arrivals(1).await;
    install.cli(&["steer", &id[16..], "Use metric units."]).await.ok();
    gate.release();

    assert_eq!(server.task_becomes(&id, "done").await["task"]["report"], "Reply 1.");
    assert_eq!(install.model.requests()[1].last_text(), "Use metric units.");
    assert_eq!(column(&server.events("kinds=steered").await, "/data/message"), ["Use metric units."]);
    assert_eq!(
        server.refusal(Method::POST, &format!("/api/runs/{run}/steer"), json!({"message": "late"})).await.0,
        409
    );
}

async fn a_question_parks_the_run_until_it_is_answered(backend: Backend) {
    let script = |seen: &Seen| match seen.turn() {
        0 => Turn::call("ask_user", json!({"question": "Tabs or spaces?"})),
        _ => Turn::say(format!("Heard: {}", seen.messages.last().unwrap().text)),
    };
    let install = Install::on(backend, script).await;
    let ran = install.cli(&["run", "format it", "--no-repo", "--json"]).await;
    let task = &ran.json()["task"];
    assert_eq!((ran.code, &task["waitingOn"]["reason"]), (1, &json!("Solo asks: Tabs or spaces?")));

    install.cli(&["answer", &text(&task["id"]), "Tabs."]).await.ok();
    assert_eq!(
        install.cli(&["follow", &text(&task["id"]), "--json"]).await.ok().json()["task"]["report"],
        "Heard: Tabs."
    );
    assert_eq!(install.model.requests().len(), 2);
}

#[tokio::test]
async fn pause_finishes_the_step_and_resume_goes_on_from_it() {
    let gate = Gate::new();
    let held = gate.clone();
    let script = move |seen: &Seen| {
        if seen.turn() == 0 { shell("echo ran").held_by(&held) } else { Turn::say("Done.") }
    };
    let install = Install::new(script).await;
    let server = install.serve().await;
    let (id, run) = server.start_mission(json!({"goal": "work"})).await;
    gate.wait_for_arrivals(1).await;
    assert_eq!(server.refusal(Method::POST, &format!("/api/runs/{run}/resume"), Value::Null).await.0, 409);
    install.cli(&["pause", &run]).await.ok();
    gate.release();
    assert_eq!(server.task_waits_for(&id, "resume").await["runs"][0]["modelCalls"], 1);

    assert_eq!(
        server.post(&format!("/api/runs/{run}/steer"), json!({"message": "Later."})).await["run"]["status"],
        "parked"
    );
    install.cli(&["resume", &id]).await.ok();
    assert_eq!(server.task_becomes(&id, "done").await["runs"][0]["modelCalls"], 2);
    assert!(install.model.requests()[1].mentions("Later."));
}

#[tokio::test]
async fn ctrl_c_stops_the_mission_ends_its_command_and_keeps_its_files() {
    let outside = shared_folder();
    let ids = outside.path().join("ids");
    let command = format!("echo $$ > {}; sleep 600", ids.display());
    let install = Install::new(move |_| fix_both().and_call("shell", json!({"command": command}))).await;
    let repo = Repo::with_failing_test();
    let run = install.command(repo.path(), &["run", "fix it", "--json"]).spawn().unwrap();
    let process = process_ids(&ids, 1).await.remove(0);
    send_signal(&run, Signal::INT);

    let ran = finish(run).await;
    let task = &ran.json()["task"];
    assert_eq!((ran.code, &task["status"], &task["activeRunId"]), (1, &json!("todo"), &Value::Null));
    assert!(text(&task["waitingOn"]["action"]).starts_with("Go on with `tugline retry"), "{task}");
    assert!(!is_alive(&process));
    assert!(install.cli(&["diff", &text(&task["id"])]).await.ok().stdout.contains("+++ b/greet.sh"));
}

async fn the_queue_keeps_to_its_limit_and_to_priority(backend: Backend) {
    let gate = Gate::new();
    let held = gate.clone();
    let install = Install::on(backend, move |_| Turn::say("Done.").held_by(&held))
        .await
        .with("TUGLINE_MAX_CONCURRENT_RUNS", "1");
    let server = install.serve().await;
    let mut last = String::new();
    for (title, priority) in [("first", 0), ("low", -1), ("usual", 0), ("urgent", 5)] {
        last = server.add_task(json!({"title": title, "priority": priority})).await;
        server.post(&format!("/api/board/{last}/run"), json!({"agentId": "Builder"})).await;
        gate.wait_for_arrivals(1).await;
    }
    assert_eq!(server.task(&last).await["waitingOn"]["kind"], "slot");
    assert_eq!(rows(&server.get("/api/runs?status=running").await["runs"]).len(), 1);
    assert_eq!(
        server.refusal(Method::POST, &format!("/api/board/{last}/run"), json!({"agentId": "Lead"})).await.0,
        409
    );
    gate.release();
    server.runs_end().await;
    assert_eq!(
        install.model.requests().iter().map(asked).collect::<Vec<_>>(),
        ["first", "urgent", "usual", "low"]
    );
}

#[tokio::test]
async fn every_run_has_a_trace_of_nested_spans() {
    let install =
        Install::new(|seen| if seen.turn() == 0 { shell("exit 3") } else { Turn::say("Done.") }).await;
    let server = install.serve().await;
    let id = server.add_task(json!({"title": "work", "verifyCommand": "true"})).await;
    let run =
        server.post(&format!("/api/board/{id}/run?wait=true"), json!({"agentId": "Builder"})).await["run"]
            .take();
    assert_eq!(run["status"], "succeeded");

    let trace = server.get(&format!("/api/obs/traces/{}", text(&run["traceId"]))).await;
    assert_eq!((&trace["metrics"]["modelCalls"], &trace["metrics"]["toolCalls"]), (&json!(2), &json!(1)));
    let events = rows(&trace["events"]);
    let of_kind =
        |kind: &str| events.iter().find(|event| event["kind"] == kind).unwrap_or_else(|| panic!("{kind}"));
    let (started, call, result) =
        (of_kind("execution_started"), of_kind("tool_call"), of_kind("tool_result"));
    assert_eq!(
        (&started["data"]["execId"], &of_kind("execution_completed")["data"]["status"]),
        (&run["id"], &run["status"])
    );
    assert_eq!(
        (&call["parentSpanId"], &of_kind("cost")["parentSpanId"]),
        (&started["spanId"], &started["spanId"])
    );
    assert_eq!(
        (&call["spanId"], &call["data"]["toolCallId"]),
        (&result["spanId"], &result["data"]["toolCallId"])
    );
    assert_eq!(
        (&call["data"]["input"], &result["data"]["isError"]),
        (&json!({"command": "exit 3"}), &json!(true))
    );
    assert_eq!(of_kind("span_end")["data"]["spanKind"], "verify");
}
