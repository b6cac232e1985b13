use std::collections::HashSet;

use reqwest::Method;
use serde_json::{Value, json};
use tugline_testkit::{Backend, Repo, on_both_databases};

use super::{deny_and_finish, outline, script, spans, start_mission};
use crate::harness::{Install, MODEL, column, rows, text};

on_both_databases!(a_mission_is_one_tree_across_agents_even_with_its_payloads_gone);

async fn a_mission_is_one_tree_across_agents_even_with_its_payloads_gone(backend: Backend) {
    let (install, repo) = (Install::on(backend, script).await, Repo::with_failing_test());
    let server = install.serve().await;
    let (id, trace) = start_mission(&server, &repo).await;
    let mut open = spans(&server, &trace).await;
    open.retain(|span| span["endedAt"].is_null());
    assert_eq!(outline(&open), ["run Lead open", "  tool shell open", "    approval shell open"]);

    deny_and_finish(&server, &id).await;
    let all = spans(&server, &trace).await;
    let (mut drawn, model) = (outline(&all), format!("model {MODEL} ok"));
    drawn.retain(|line| !line.ends_with(&model));
    // The leader parks as its teammate starts, so those two come in either order.
    let wait = drawn.iter().position(|line| line == "  wait subtasks ok").expect("the leader waits");
    drawn.remove(wait);
    let expected = [
        "run Lead ok".to_owned(),
        format!("  baseline {} error", Repo::TEST),
        "  tool delegate ok".into(),
        "  run Builder ok".into(),
        "    tool edit_file ok".into(),
        "  tool shell error".into(),
        "    approval shell denied".into(),
        "  tool edit_file ok".into(),
        format!("  verify {} ok", Repo::TEST),
    ];
    assert_eq!(drawn, expected);

    let calls: Vec<_> = all.iter().filter(|span| span["kind"] == "model").cloned().collect();
    assert_eq!(column(&calls, "/agentName"), ["Lead", "Builder", "Builder", "Lead", "Lead", "Lead"]);
    let cost: f64 = calls.iter().map(|span| span["spend"]["costUsd"].as_f64().unwrap()).sum();
    assert!((cost - server.task(&id).await["costUsd"].as_f64().unwrap()).abs() < 1e-9);
    let mut events = server.events(&format!("traceId={trace}")).await;
    events.retain(|event| event["spanId"].is_string());
    let mut seqs: Vec<_> = all.iter().flat_map(|span| rows(&span["seqs"])).collect();
    seqs.sort_by_key(Value::as_i64);
    assert_eq!(seqs, column(&events, "/seq"), "each event is in one span");

    let cost = tugline_core::EventKind::Cost as i64;
    install.database.sql(&format!("UPDATE events SET data = '{{}}' WHERE kind <> {cost}")).await;
    let bare = spans(&server, &trace).await;
    for field in ["/id", "/parentId", "/startedAt", "/endedAt", "/seqs", "/agentName", "/spend"] {
        assert_eq!(column(&bare, field), column(&all, field), "{field}");
    }
    assert_eq!(outline(&bare)[0], "run Lead unknown");
}

#[tokio::test]
async fn a_trace_of_100_000_events_comes_whole_in_pages_that_fit_while_it_grows() {
    let install = Install::new(script).await;
    let server = install.serve().await;
    let event = |kind: &str, data: Value| json!({"kind": kind, "agentId": "bot", "traceId": "long", "spanId": "shared", "data": data});
    let ingest = async |events: Vec<Value>| server.post("/api/obs/ingest", json!({"events": events})).await;
    ingest(vec![event("execution_started", json!({"execId": "only"}))]).await;
    for batch in 0..100 {
        let calls = (0..100).flat_map(|number| {
            let call = json!({"toolCallId": format!("{batch}-{number}"), "name": "grep", "isError": false});
            let kinds = ["tool_call"].into_iter().chain(["tool_output"; 8]).chain(["tool_result"]);
            kinds.map(move |kind| event(kind, call.clone()))
        });
        ingest(calls.collect()).await;
    }
    let (mut all, mut query) = (Vec::new(), String::new());
    loop {
        let page = server.get(&format!("/api/obs/traces/long/spans{query}")).await;
        assert_eq!((&page["totalSpans"], &page["isCut"]), (&json!(10_001), &json!(false)));
        all.extend(rows(&page["spans"]));
        ingest(vec![event("cost", json!({"ts": 1}))]).await;
        let Some(cursor) = page["nextCursor"].as_str() else { break };
        query = format!("?cursor={cursor}");
    }
    assert_eq!(HashSet::<String>::from_iter(all.iter().map(|span| text(&span["id"]))).len(), 10_001);
    assert!(all[1..].iter().all(|span| span["parentId"] == "shared" && rows(&span["seqs"]).len() == 10));

    for (path, refusal) in [("none/spans", 404), ("long/spans?cursor=7", 400)] {
        assert_eq!(
            server.refusal(Method::GET, &format!("/api/obs/traces/{path}"), Value::Null).await.0,
            refusal
        );
    }
}
