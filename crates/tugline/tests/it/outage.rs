//! A provider that is down leaves its runs waiting, at no cost, and they go on when it is back.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tugline_testkit::{Backend, Refusal, Seen, Turn, Wire, on_both_databases};

use crate::harness::{Install, Server, asked, column, now, text};

on_both_databases!(a_run_waits_out_an_outage_and_holds_nothing_meanwhile);

fn overloaded() -> Turn {
    Turn::fail(Refusal::Overloaded).header("retry-after", "0")
}

/// Skips the pause, and gives the run once it has parked again or ended.
async fn try_now(server: &Server, run: &str) -> Value {
    server.post(&format!("/api/runs/{run}/resume"), Value::Null).await;
    let is_at_rest = |reply: &Value| reply["run"]["wait"] == "quota" || reply["run"]["endedAt"].is_number();
    server.until(&format!("/api/runs/{run}"), is_at_rest).await["run"].take()
}

async fn pause_ends_at(install: &Install) -> i64 {
    install.database.sql("SELECT resets_at FROM usage_limits").await[0].parse().unwrap()
}

async fn a_run_waits_out_an_outage_and_holds_nothing_meanwhile(backend: Backend) {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let script = move |seen: &Seen| match asked(seen) == "unlucky" && down.load(Ordering::SeqCst) {
        true => overloaded(),
        false => Turn::say("Done."),
    };
    let install = Install::on(backend, script).await.with("TUGLINE_MAX_CONCURRENT_RUNS", "1");
    let (server, begun) = (install.serve().await, now());
    let (task, run) = server.start_mission(json!({"goal": "unlucky", "budgetUsd": 5})).await;
    let parked = server.task_waits_for(&task, "quota").await["task"].take();
    let reason = text(&parked["waitingOn"]["reason"]);
    assert!(reason.contains("status 529") && reason.contains("is tried again at"), "{reason}");
    assert_eq!((install.model.requests().len(), &parked["costUsd"]), (7, &json!(0.0)));
    assert_eq!(install.database.sql("SELECT COUNT(*) FROM reservations").await, ["0"]);
    assert!((begun + 22_000..=now() + 30_000).contains(&pause_ends_at(&install).await));

    let begun = now();
    assert_eq!(try_now(&server, &run).await["status"], "parked");
    assert_eq!(install.model.requests().len(), 8, "a later try is one call");
    assert!((begun + 45_000..=now() + 60_000).contains(&pause_ends_at(&install).await));
    // The one slot is free, and so is the model for others.
    server.task_becomes(&server.start_mission(json!({"goal": "lucky"})).await.0, "done").await;

    server.kill().await;
    is_down.store(false, Ordering::SeqCst);
    install.database.sql(&format!("UPDATE usage_limits SET resets_at = {}", now() + 1000)).await;
    let done = install.serve().await.task_becomes(&task, "done").await;
    assert_eq!(column(done["runs"].as_array().unwrap(), "/id"), [run]);
}

#[tokio::test]
async fn a_run_fails_in_the_end_and_sooner_if_its_tries_are_charged() {
    let is_first = AtomicBool::new(true);
    let install = Install::new(move |seen| match asked(seen) {
        "cut" if !is_first.swap(false, Ordering::SeqCst) => Turn::say("Never finished.").cut_after(2),
        // A wait that is too long for the runtime parks the run at once.
        "cut" => Turn::fail(Refusal::Overloaded).header("retry-after", "301"),
        _ => overloaded(),
    })
    .await;
    let server = install.serve().await;
    for (goal, pauses, charges) in [("refused", 50, 0), ("cut", 12, 12)] {
        let (task, run) = server.start_mission(json!({"goal": goal})).await;
        server.task_waits_for(&task, "quota").await;
        for _ in 1..pauses {
            assert_eq!(try_now(&server, &run).await["status"], "parked");
        }
        let failed = try_now(&server, &run).await;
        assert_eq!((&failed["status"], &failed["modelCalls"]), (&json!("failed"), &json!(charges)));
        assert!(text(&failed["error"]["message"]).contains(&format!("after {pauses} pauses")), "{failed}");
    }
}

#[tokio::test]
async fn an_answer_ends_the_outage_so_the_next_one_starts_afresh() {
    let install = Install::new({
        let calls = AtomicUsize::new(0);
        move |_| match calls.fetch_add(1, Ordering::SeqCst) {
            7 => Turn::call("list_files", json!({"path": "."})),
            _ => overloaded(),
        }
    })
    .await;
    let server = install.serve().await;
    let (task, run) = server.start_mission(json!({"goal": "twice"})).await;
    server.task_waits_for(&task, "quota").await;
    assert_eq!(try_now(&server, &run).await["status"], "parked");
    assert_eq!(install.model.requests().len(), 7 + 1 + 7);
}

#[tokio::test]
async fn a_fallback_takes_over() {
    let install =
        Install::new(|seen| if seen.wire == Wire::Anthropic { overloaded() } else { Turn::say("Done.") })
            .await;
    let server = install.serve().await;
    install.cli(&["agent", "edit", "Builder", "--fallback", "native:openai/gpt-4o"]).await.ok();
    let task = server.add_task(json!({"title": "think", "teamId": "Starter"})).await;
    server.post(&format!("/api/board/{task}/run"), json!({"agentId": "Builder"})).await;
    server.task_becomes(&task, "done").await;
    let moves = server.events("kinds=handed_off").await;
    assert_eq!(column(&moves, "/data/to"), ["native (openai/gpt-4o)"]);
    assert!(text(&moves[0]["data"]["reason"]).contains("status 529"), "{moves:?}");
}

#[tokio::test]
async fn a_dead_address_fails_the_run_that_a_person_just_started_and_parks_a_routines() {
    // A bound socket that does not listen refuses connections, and keeps the port ours.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let install = Install::new(|_| Turn::say("Unreached.")).await.with("ANTHROPIC_BASE_URL", &url);
    let server = install.serve().await;
    let routine = json!({"name": "Nightly", "teamId": "Starter", "schedule": "0 3 1 1 *", "task": "tidy"});
    server.post("/api/routines", routine).await;
    server.post("/api/routines/Nightly/run", Value::Null).await;

    let ran = install.cli(&["run", "think", "--no-repo"]).await;
    assert!(ran.code == 1 && ran.stdout.contains("Status   blocked"), "{ran:?}");
    assert!(ran.stdout.contains(&format!("Could not reach anthropic at {url}")), "{ran:?}");
    assert_eq!(ran.stderr.matches("will try again").count(), 3, "{ran:?}");
    let parked = server.until("/api/runs?status=parked", |reply| reply["runs"][0]["wait"] == "quota").await;
    assert_eq!(parked["runs"][0]["cause"], "routine");
}
