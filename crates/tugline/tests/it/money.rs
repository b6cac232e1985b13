//! A hard cap holds, and every call is on the bill.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tugline_testkit::{Backend, Refusal, Seen, Turn, Wire, on_both_databases};

use crate::harness::{Install, column, rows, text};

on_both_databases!(
    concurrent_runs_never_overspend_together,
    a_parked_mission_goes_on_when_its_cap_is_raised,
    a_model_with_no_price_is_never_free
);

/// Uses all the output that it is allowed, up to 6,000 tokens: 9 cents.
fn spendthrift(seen: &Seen, turns: usize) -> Turn {
    let turn = if seen.turn() + 1 < turns {
        Turn::call("list_files", json!({"path": "."}))
    } else {
        Turn::say("Done.")
    };
    turn.usage(100, 0, 0, seen.output_limit.unwrap().min(6000))
}

fn billed_dollars(install: &Install) -> f64 {
    let tokens = install.model.billed().tokens;
    (tokens.input * 3 + tokens.output * 15) as f64 / 1e6
}

async fn concurrent_runs_never_overspend_together(backend: Backend) {
    let install = Install::on(backend, |seen| spendthrift(seen, 100)).await;
    let server = install.serve().await;
    let cap = json!({"scope": "team", "scopeId": "Starter", "limitUsdCents": 100, "mode": "cap"});
    server.post("/api/governance/budgets", cap).await;
    let runs = (0..8).map(|_| async {
        let id = server.add_task(json!({"title": "spend", "teamId": "Starter"})).await;
        server.post(&format!("/api/board/{id}/run?wait=true"), json!({"agentId": "Builder"})).await["run"]
            .take()
    });
    assert_eq!(column(&join_all(runs).await, "/wait"), ["budget"; 8]);

    let budget = server.get("/api/governance/budgets").await["budgets"][0].take();
    assert_eq!(
        (&budget["status"], &budget["spentUsd"]),
        (&json!("paused"), &json!(billed_dollars(&install)))
    );
    assert!((0.8..=1.0).contains(&billed_dollars(&install)), "{budget}");
    assert_eq!(install.database.sql("SELECT COUNT(*) FROM reservations").await, ["0"]);

    // Paused means that no call starts, for chat either.
    let calls = install.model.requests().len();
    server.post("/api/teams/Starter/chat", json!({"message": "hello?"})).await;
    server.until("/api/runs?limit=1", |reply| reply["runs"][0]["wait"] == "budget").await;
    assert_eq!(install.model.requests().len(), calls);
}

async fn a_parked_mission_goes_on_when_its_cap_is_raised(backend: Backend) {
    let install = Install::on(backend, |seen| spendthrift(seen, 4)).await;
    let ran = install.cli(&["run", "spend", "--no-repo", "--budget", "$0.15", "--json"]).await;
    let task = &ran.json()["task"];
    assert_eq!(
        (ran.code, &task["waitingOn"]["kind"], &task["costUsd"]),
        (1, &json!("budget"), &json!(billed_dollars(&install)))
    );
    assert!(billed_dollars(&install) <= 0.15 && ran.stderr.contains("tugline budget set mission"), "{ran:?}");
    let limits: Vec<_> = install.model.requests().iter().map(|seen| seen.output_limit.unwrap()).collect();
    assert!(
        limits[0] < 10_000 && limits[1] < 4000,
        "the output limit is lowered to what is left: {limits:?}"
    );

    for command in ["retry", "resume"] {
        let ran = install.cli(&[command, &text(&task["id"])]).await;
        assert!(ran.code == 1 && ran.stderr.contains("`tugline budget set mission"), "{ran:?}");
    }
    assert!(text(&task["waitingOn"]["reason"]).contains(", and the call needs room for $0.0"), "{task:#}");

    // The advice names whichever cap is in the way.
    install.cli(&["budget", "set", "tenant", "default", "--tokens", "100"]).await.ok();
    install.cli(&["budget", "set", "mission", &text(&task["id"]), "2"]).await.ok();
    let ran = install.cli(&["follow", &text(&task["id"])]).await;
    assert!(ran.stdout.contains("`tugline budget set tenant default --tokens COUNT`"), "{ran:?}");
    install.cli(&["budget", "set", "tenant", "default", "--tokens", "1000000"]).await.ok();
    install.cli(&["follow", &text(&task["id"])]).await.ok();
    assert_eq!(install.model.requests().iter().map(Seen::turn).collect::<Vec<_>>(), [0, 1, 2, 3]);
}

async fn a_model_with_no_price_is_never_free(backend: Backend) {
    let install = Install::on(backend, |_| Turn::say("Done.").usage(1000, 0, 0, 100)).await;
    install.cli(&["provider", "set", "lab", "--url", &install.model.base_url(Wire::Chat)]).await.ok();
    let run = ["run", "think", "--no-repo", "--model", "lab/new", "--json"];
    let capped = [&run[..], &["--budget", "1"]].concat();

    let task = install.cli(&run).await.ok().json()["task"].take();
    assert_eq!((&task["costAccuracy"], &task["usage"]["inputTokens"]), (&json!("unpriced"), &json!(1000)));
    assert!(install.cli(&["tasks"]).await.stdout.contains("calls with no price"));

    assert_eq!(install.cli(&capped).await.json()["error"], "unpriced_model");
    install.cli(&["budget", "set", "tenant", "default", "10"]).await.ok();
    assert!(
        text(&install.cli(&run).await.json()["task"]["waitingOn"]["reason"])
            .contains("tugline price set lab/new")
    );
    assert_eq!(install.model.requests().len(), 1);

    install.cli(&["price", "set", "lab/new", "--input", "2", "--output", "10"]).await.ok();
    assert_eq!(install.cli(&capped).await.ok().json()["task"]["costUsd"], 0.003);
    install.cli(&["price", "remove", "lab/new"]).await.ok();
    install.cli(&["provider", "set", "lab", "--local"]).await.ok();
    let task = install.cli(&capped).await.ok().json()["task"].take();
    assert_eq!((&task["costUsd"], &task["costAccuracy"]), (&json!(0.0), &json!("exact")));
}

#[tokio::test]
async fn a_refused_call_is_free_and_a_cut_one_errs_high() {
    let attempts = std::sync::atomic::AtomicUsize::new(0);
    let script = move |_: &Seen| match attempts.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
        0 => Turn::fail(Refusal::RateLimit(0)),
        1 => Turn::say("A reply that never ends").usage(100, 0, 0, 20).cut_after(3),
        _ => Turn::say("Done.").usage(100, 0, 0, 20),
    };
    let install = Install::new(script).await;
    let server = install.serve().await;
    let done = server.task_becomes(&server.start_mission(json!({"goal": "think"})).await.0, "done").await;
    let charges = server.events("kinds=cost").await;
    assert_eq!(column(&charges, "/data/accuracy"), ["estimated", "exact"]);
    assert!(charges[0]["data"]["costUsd"].as_f64() > charges[1]["data"]["costUsd"].as_f64());
    assert_eq!(done["task"]["costAccuracy"], "estimated");
    assert_eq!(column(&server.events("kinds=error").await, "/data/code"), ["rate_limited", "provider_error"]);
}

#[tokio::test]
async fn a_warning_budget_warns_and_stops_nothing() {
    let install = Install::new(|seen| spendthrift(seen, 4)).await;
    let server = install.serve().await;
    let budgets = "/api/governance/budgets";
    assert_eq!(
        server
            .refusal(Method::POST, budgets, json!({"scope": "agent", "scopeId": "Lead", "limitUsdCents": 0}))
            .await
            .0,
        400
    );
    let of = |tenant| json!({"scope": "agent", "scopeId": "Lead", "limitUsdCents": 20, "tenantId": tenant});
    assert_eq!(server.refusal(Method::POST, budgets, of("another")).await.0, 400);
    server.post(budgets, of("default")).await;
    server
        .task_becomes(&server.start_mission(json!({"goal": "spend", "teamId": "Starter"})).await.0, "done")
        .await;
    assert_eq!(column(&server.events("kinds=budget&q=threshold").await, "/data/percent"), [80, 100]);
    assert_eq!(server.get(budgets).await["budgets"][0]["status"], "soft_capped");
    assert!(install.cli(&["budgets"]).await.ok().stdout.contains("Lead"));
    install.cli(&["budget", "remove", "agent", "Lead"]).await.ok();
    assert_eq!(rows(&server.get(budgets).await["budgets"]), [] as [Value; 0]);
}
