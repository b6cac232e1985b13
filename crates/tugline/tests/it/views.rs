//! What the web app's pages are drawn from.

use reqwest::Method;
use serde_json::{Value, json};
use tugline_testkit::{Backend, Refusal, Repo, Seen, Turn, WRONG_KEY, on_both_databases};

use crate::harness::{Install, asked, column, delegate, fix_both, rows, shared_folder, shell, text};

on_both_databases!(
    the_inbox_holds_what_needs_a_person,
    the_canvas_shows_states_and_lines,
    tasks_and_tool_calls_can_be_searched
);

async fn the_inbox_holds_what_needs_a_person(backend: Backend) {
    let script = |seen: &Seen| match (asked(seen), seen.turn()) {
        ("ask", _) => Turn::call("ask_user", json!({"question": "Which?"})),
        ("fail", _) => Turn::fail(Refusal::Quota),
        (_, 0) => fix_both(),
        _ => Turn::say("Done."),
    };
    let (install, repo) = (Install::on(backend, script).await, Repo::with_failing_test());
    let server = install.serve().await;
    let mut ids = Vec::new();
    for goal in ["merge", "dismiss", "fail", "ask"] {
        ids.push(server.start_mission(json!({"goal": goal, "repoPath": repo.path()})).await.0);
    }
    server.start_mission(json!({"goal": "spend", "budgetUsd": 0.001})).await;
    let items = rows(&server.until("/api/inbox", |inbox| rows(&inbox["items"]).len() == 5).await["items"]);
    assert_eq!(column(&items, "/kind"), ["question", "budget", "blocked", "merge", "merge"]);
    assert_eq!(
        (&items[0]["run"]["waitNote"], &items[1]["budget"]["limitUsd"]),
        (&json!("Which?"), &json!(0.001))
    );

    server.post(&format!("/api/board/{}/merge", ids[0]), Value::Null).await;
    server.post(&format!("/api/board/{}/dismiss", ids[1]), Value::Null).await;
    server.ok(Method::PATCH, &format!("/api/board/{}", ids[2]), json!({"status": "cancelled"})).await;
    assert_eq!(column(&rows(&server.get("/api/inbox").await["items"]), "/kind"), ["question", "budget"]);
    assert_eq!(server.task(&ids[0]).await["landing"], "merged");
}

async fn the_canvas_shows_states_and_lines(backend: Backend) {
    let outside = shared_folder();
    let go_on = outside.path().join("go");
    let command = format!("until test -f {}; do sleep 0.05; done", go_on.display());
    let script = move |seen: &Seen| {
        let turn = match (asked(seen), seen.turn()) {
            ("a request", 0) => Turn::call("route", json!({"team": "starter", "task": "lead"})),
            ("lead", 0) => Turn::call("delegate", delegate("part")),
            ("part", 0) => shell(&command),
            _ => Turn::say("Done."),
        };
        turn.usage(100, 0, 0, 20)
    };
    let install = Install::on(backend, script).await;
    let server = install.serve().await;
    let coordinator = server.post("/api/coordinator", Value::Null).await["agent"]["id"].take();
    assert_eq!(server.post("/api/coordinator", Value::Null).await["agent"]["id"], coordinator);
    assert_eq!(column(&rows(&server.get("/api/canvas").await["links"]), "/state"), ["idle", "idle"]);

    server.post(&format!("/api/agents/{}/chat", text(&coordinator)), json!({"message": "a request"})).await;
    let is_busy = |canvas: &Value| {
        column(&rows(&canvas["cards"]), "/state") == ["waiting", "working", "waiting"]
            && canvas["cards"][1]["currentTool"] == "shell"
    };
    let busy = server.until("/api/canvas", is_busy).await;
    assert_eq!(
        (column(&rows(&busy["links"]), "/state"), &busy["cards"][1]["taskTitle"]),
        (vec![json!("active"); 2], &json!("part"))
    );
    assert!(install.model.requests()[0].system.contains(r#""team":"Starter""#));

    std::fs::write(go_on, "").unwrap();
    server.runs_end().await;
    let positions = json!({"card": {"x": 1.5, "y": -2.0}});
    server.ok(Method::PUT, "/api/canvas/positions?teamId=Starter", json!({"positions": positions})).await;
    let team = server.get("/api/canvas?teamId=Starter").await;
    assert_eq!(
        (column(&rows(&team["links"]), "/state"), &team["positions"]),
        (vec![json!("completed")], &positions)
    );
    assert_eq!(column(&rows(&team["cards"]), "/agent/costUsd"), [0.0012, 0.0012]);
    assert_eq!(server.get("/api/canvas").await["positions"], json!({}));
}

async fn tasks_and_tool_calls_can_be_searched(backend: Backend) {
    let install = Install::on(backend, |_| Turn::say("Unreached.")).await;
    let server = install.serve().await;
    let id = server.add_task(json!({"title": "Raise coverage to 100%"})).await;
    server.add_task(json!({"title": "Tidy", "description": "The COVERAGE report lists 1000 files"})).await;
    for (query, count) in [("coverage", 2), ("100%25", 1), ("c_verage", 0), (&id[16..], 1)] {
        assert_eq!(
            rows(&server.get(&format!("/api/board?q={query}")).await["tasks"]).len(),
            count,
            "{query}"
        );
    }
    let call =
        |name, input| json!({"kind": "tool_call", "agentId": "a", "data": {"name": name, "input": input}});
    let events = [call("read_file", "x"), call("shell", "read_file"), call("read", "file")];
    server.post("/api/obs/ingest", json!({"events": events})).await;
    assert_eq!(column(&server.events("tool=read_file").await, "/data/name"), ["read_file"]);
}

#[tokio::test]
async fn first_steps_are_offered_until_a_team_has_worked() {
    let install = Install::new(|_| Turn::say("Done.")).await;
    let server = install.serve().await;
    for (team, is_offered) in [(None, true), (Some("Starter"), false)] {
        server.start_mission(json!({"goal": "think", "teamId": team})).await;
        assert_eq!(server.get("/api/status").await["needsOnboarding"], is_offered);
    }
}

#[tokio::test]
async fn run_says_when_a_team_works_somewhere_else() {
    let install = Install::new(|_| Turn::say("Done.")).await;
    let (server, theirs, other) =
        (install.serve().await, Repo::with_failing_test(), Repo::with_failing_test());
    server.ok(Method::PATCH, "/api/teams/Starter", json!({"repoPath": theirs.path()})).await;
    for (here, is_said) in [(&theirs, false), (&other, true)] {
        let ran = install.cli_in(here, &["run", "think", "--team", "Starter", "--detach"]).await.ok();
        assert_eq!(ran.stderr.contains("not this folder"), is_said, "{ran:?}");
    }
}

#[tokio::test]
async fn first_steps_try_a_key_without_storing_it_and_build_a_team() {
    let mut install = Install::new(|_| Turn::say("Unreached.")).await;
    install.variables.retain(|name, _| !name.ends_with("_API_KEY") && *name != "TUGLINE_MODEL");
    let (server, repo) = (install.serve().await, Repo::with_failing_test());
    let status = server.get("/api/status").await;
    assert_eq!((&status["needsOnboarding"], &status["defaultModel"]), (&json!(true), &Value::Null));

    let test = "/api/providers/anthropic/test";
    assert_eq!(server.refusal(Method::POST, test, json!({})).await.1, "missing_key");
    assert_eq!(
        server.refusal(Method::POST, test, json!({"apiKey": WRONG_KEY})).await.1,
        "provider_authentication"
    );
    assert_eq!(
        server.post(test, json!({"apiKey": "tried-key-123"})).await["models"][0],
        "anthropic/scripted-large"
    );
    assert_eq!(install.database.sql("SELECT COUNT(*) FROM providers").await, ["0"]);
    server.ok(Method::PUT, "/api/providers/anthropic", json!({"apiKey": "kept-key-123"})).await;
    let elsewhere = json!({"baseUrl": format!("{}/other", install.model.url())});
    assert_eq!(
        server.refusal(Method::POST, test, elsewhere).await.1,
        "missing_key",
        "a key stays with its address"
    );

    let folder = server.get(&format!("/api/folders?path={}", repo.path().parent().unwrap().display())).await;
    assert_eq!(folder["children"], json!([{"name": "project", "path": repo.path(), "isRepository": true}]));
    let templates = rows(&server.get("/api/templates").await["templates"]);
    assert_eq!(templates.len(), 8);
    for template in templates {
        let name = format!("My {}", text(&template["id"]));
        server
            .post(
                "/api/teams",
                json!({"name": name, "template": template["id"], "model": "anthropic/scripted-large"}),
            )
            .await;
        let agents = rows(&server.get(&format!("/api/teams/{name}")).await["agents"]);
        assert_eq!(
            (column(&agents, "/name"), &agents[0]["role"]),
            (column(&rows(&template["agents"]), "/name"), &json!("leader"))
        );
    }
    let status = server
        .ok(
            Method::PATCH,
            "/api/status",
            json!({"onboarded": true, "defaultModel": "anthropic/scripted-small"}),
        )
        .await;
    assert_eq!(
        (&status["needsOnboarding"], &status["defaultModel"]),
        (&json!(false), &json!("anthropic/scripted-small"))
    );
}
