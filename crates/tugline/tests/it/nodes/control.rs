//! What is asked of one node reaches the work on another.

use std::sync::Arc;

use axum::{Router, body::Bytes, routing::post};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, time::timeout};
use tugline_testkit::{Backend, Gate, Seen, Turn};

use super::{PATIENT, Subscriber, duty_ends, stop};
use crate::harness::{Install, PATIENCE, asked, column, finish, now, rows, shell, text};

#[tokio::test]
async fn a_run_is_steered_approved_watched_and_stopped_from_another_node() {
    let (first, never) = (Gate::new(), Gate::new());
    let (held, stuck) = (first.clone(), never.clone());
    // Longer than one notification.
    let reply = "Grüße, \"all\" done.\n".repeat(600).trim_end().to_owned();
    let said = reply.clone();
    let script = move |seen: &Seen| match (asked(seen), seen.turn()) {
        ("work", 0) => Turn::call("list_files", json!({"path": "."})).held_by(&held),
        ("work", 1) => shell("git push origin main"),
        ("work", _) => Turn::say(&said),
        _ => Turn::say("Unreached.").held_by(&stuck),
    };
    let install = Install::on(Backend::Postgres, script).await;
    let worker = install.node("worker", &[PATIENT]).await;
    let mut on_worker = Subscriber::to(&worker).await;
    let (task, run) = worker.start_mission(json!({"goal": "work"})).await;
    let (_, stopped) = worker.start_mission(json!({"goal": "hang"})).await;
    let (halted, _) = worker.start_mission(json!({"goal": "hang"})).await;
    tokio::join!(first.wait_for_arrivals(1), never.wait_for_arrivals(2));
    let desk = install.node("desk", &[PATIENT]).await;
    on_worker.hears("the desk is up", |heard| heard.node_is("desk", "up")).await;
    let mut on_desk = Subscriber::to(&desk).await;

    desk.post(&format!("/api/runs/{run}/steer"), json!({"message": "Mind the gap."})).await;
    on_worker.hears("the run is steered", |heard| heard.has("steered")).await;
    first.release();
    desk.task_waits_for(&task, "approval").await;
    assert!(install.model.requests().pop().unwrap().mentions("Mind the gap."));
    let approval = text(&desk.get("/api/tools/approvals?status=pending").await["approvals"][0]["id"]);
    desk.post(&format!("/api/tools/approvals/{approval}/resolve"), json!({"decision": "deny"})).await;
    on_desk
        .hears("the task is done", |heard| heard.done.contains(&task) && heard.text.len() >= reply.len())
        .await;
    assert_eq!(on_desk.0.borrow().text, reply);
    let nodes = rows(&desk.get("/api/nodes").await["nodes"]);
    assert_eq!(
        (column(&nodes, "/name"), column(&nodes, "/running")),
        (vec![json!("desk"), json!("worker")], vec![json!(0), json!(2)])
    );
    let leases = desk.events(&format!("runId={run}&kinds=execution_started,execution_resumed")).await;
    assert_eq!(column(&leases, "/data/nodeId"), vec![nodes[1]["id"].clone(); 2], "it stays with its folder");

    // The answer waits for the other node's worker to have let go.
    assert_eq!(
        desk.post(&format!("/api/runs/{stopped}/stop"), Value::Null).await["run"]["status"],
        "stopped"
    );

    let secret = "kept-on-the-desk-4711";
    desk.ok(Method::PUT, "/api/providers/openai", json!({"apiKey": secret})).await;
    let note = json!({"events": [{"kind": "note", "agentId": "outsider", "data": {"text": secret}}]});
    let masked = async {
        loop {
            worker.post("/api/obs/ingest", note.clone()).await;
            if worker.events("kinds=note").await.pop().unwrap()["data"]["text"] != secret {
                break;
            }
        }
    };
    timeout(PATIENCE, masked).await.expect("the other node learns to mask the key");

    // No signal is sent for this stop, as if it had been lost with the connection.
    let listeners = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() \
                     AND (query LIKE 'DO %' OR query = 'SELECT')";
    let cut = format!(
        "BEGIN; UPDATE runs SET interrupt = 'stop' WHERE task_id = '{halted}'; COMMIT; \
         SELECT pg_terminate_backend(pid) {listeners}"
    );
    assert_eq!(install.database.sql(&cut).await, ["t", "t"]);
    desk.task_becomes(&halted, "todo").await;

    worker.post(&format!("/api/board/{halted}/run"), json!({})).await;
    never.wait_for_arrivals(3).await;
    desk.post("/api/governance/halt", Value::Null).await;
    desk.task_waits_for(&halted, "halt").await;
}

#[tokio::test]
async fn one_node_exports_spans_and_another_takes_over() {
    let bodies = Arc::new(watch::Sender::new(Vec::<String>::new()));
    let (mut exports, listener) = (bodies.subscribe(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let take =
        async move |body: Bytes| bodies.send_modify(|all| all.push(String::from_utf8_lossy(&body).into()));
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(take))).into_future());
    let install = Install::on(Backend::Postgres, |_| Turn::say("Done."))
        .await
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", &url);
    let sent_by = |bodies: &[String], id: &str| bodies.iter().filter(|body| body.contains(id)).count();

    let first = install.node("first", &[PATIENT]).await;
    let first_id = text(&first.get("/api/nodes").await["answeredBy"]);
    first.start_mission(json!({"goal": "one"})).await;
    timeout(PATIENCE, exports.wait_for(|bodies| sent_by(bodies, &first_id) > 0)).await.unwrap().unwrap();
    let second = install.node("second", &[PATIENT]).await;
    let second_id = text(&second.get("/api/nodes").await["answeredBy"]);
    second.start_mission(json!({"goal": "two"})).await;
    second.runs_end().await;
    let last_end =
        format!("SELECT MAX(seq) FROM events WHERE kind = {}", tugline_core::EventKind::SpanEnd as i64);
    let head = install.database.sql(&last_end).await.remove(0);
    let is_exported =
        format!("SELECT 1 FROM meta WHERE name = 'exported_through' AND CAST(value AS BIGINT) >= {head}");
    timeout(PATIENCE, async { while install.database.sql(&is_exported).await.is_empty() {} }).await.unwrap();
    assert_eq!(sent_by(&exports.borrow(), &second_id), 0);

    stop(first).await;
    second.start_mission(json!({"goal": "three"})).await;
    timeout(PATIENCE, exports.wait_for(|bodies| sent_by(bodies, &second_id) > 0)).await.unwrap().unwrap();

    second.kill().await;
    let _second = install.node("second", &[PATIENT, ("OTEL_EXPORTER_OTLP_ENDPOINT", "")]).await;
    duty_ends(&install, "export").await;
}

#[tokio::test]
async fn a_node_that_does_not_belong_is_refused() {
    let install = Install::on(Backend::Postgres, |_| Turn::say("Unreached.")).await;
    // The database is a day behind, so by the nodes' own clocks every lease has run out.
    let set_back = "CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql \
                    AS $$ SELECT pg_catalog.clock_timestamp() - INTERVAL '1 day' $$; \
                    DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public, pg_catalog', \
                    current_database()); END $$";
    install.database.sql(set_back).await;
    let mut first = install.node("first", &[PATIENT]).await;
    assert!(first.get("/api/nodes").await["nodes"][0]["seenAt"].as_i64().unwrap() < now() - 86_000_000);
    let serve = || install.node_command("second", &["serve", "--port", "0"]);

    let refused = finish(serve().env("TUGLINE_VAULT_KEY", "f".repeat(64)).spawn().unwrap()).await;
    assert!(refused.code == 1 && refused.stderr.contains("vault key"), "{refused:?}");
    install.database.sql("UPDATE nodes SET version = '0.0.1'").await;
    let refused = finish(serve().spawn().unwrap()).await;
    assert!(refused.code == 1 && refused.stderr.contains("first runs Tugline 0.0.1"), "{refused:?}");

    let listed = finish(install.node_command("first", &["nodes"]).spawn().unwrap()).await.ok().stdout;
    assert!(listed.contains("first") && listed.contains("0 of 32") && !listed.contains("second"), "{listed}");
    assert_eq!(first.refusal(Method::DELETE, "/api/nodes/first", Value::Null).await.0, 409);
    assert_eq!(first.refusal(Method::DELETE, "/api/nodes/other", Value::Null).await.0, 404);

    // Of two homes with one id, the server that started last stays.
    std::fs::copy(install.home().join("first/node-id"), install.home().join("second/node-id")).unwrap();
    let copy = install.node("second", &[PATIENT]).await;
    let daily = json!({"scope": "tenant", "scopeId": "default", "limitUsdCents": 1, "mode": "cap", "period": "daily"});
    copy.post("/api/governance/budgets", daily).await;
    timeout(PATIENCE, first.process.wait())
        .await
        .expect("the new deadline makes it renew its lease")
        .unwrap();
    assert_eq!(column(&rows(&copy.get("/api/nodes").await["nodes"]), "/status"), ["up"]);
}
