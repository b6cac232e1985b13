//! The gate, its rules, approvals and the audit log.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tugline_testkit::{Backend, Seen, Turn, on_both_databases};

use crate::harness::{Install, Server, asked, column, delegate, rows, shell, text};

on_both_databases!(
    an_approval_pending_at_sigkill_runs_its_call_exactly_once,
    always_saves_the_rule_that_it_showed_and_can_be_revoked,
    the_audit_log_says_who_did_what,
);

/// Asks under the default preset. There is no repository, so the push itself goes nowhere.
const PUSH: &str = "echo ran >> count; cat count; git push origin main";

fn pushes(times: usize) -> impl Fn(&Seen) -> Turn {
    move |seen| if seen.turn() < times { shell(PUSH) } else { Turn::say("Done.") }
}

async fn pending(server: &Server) -> Value {
    server.until("/api/runs?status=parked", |reply| reply["runs"][0]["wait"] == "approval").await;
    server.get("/api/tools/approvals?status=pending").await["approvals"][0].take()
}

fn resolving(approval: &Value) -> String {
    format!("/api/tools/approvals/{}/resolve", text(&approval["id"]))
}

fn last_result(install: &Install) -> String {
    install.model.requests().pop().unwrap().results().last().unwrap().output.clone()
}

async fn an_approval_pending_at_sigkill_runs_its_call_exactly_once(backend: Backend) {
    let install = Install::on(backend, pushes(1)).await;
    let server = install.serve().await;
    let (id, _) = server.start_mission(json!({"goal": "push"})).await;
    let approval = pending(&server).await;
    assert_eq!((&approval["toolName"], &approval["input"]["command"]), (&json!("shell"), &json!(PUSH)));
    assert_eq!(approval["expiresAt"].as_i64().unwrap() - approval["createdAt"].as_i64().unwrap(), 86_400_000);
    server.kill().await;

    let server = install.serve().await;
    assert_eq!(server.get("/api/inbox").await["items"][0]["approval"], approval);
    assert_eq!(server.task(&id).await["waitingOn"]["kind"], "approval");
    let path = resolving(&approval);
    let answers =
        join_all((0..4).map(|_| server.call(Method::POST, &path, json!({"decision": "allow_once"})))).await;
    let mut statuses: Vec<_> = answers.iter().map(|(status, _)| *status).collect();
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409]);

    server.task_becomes(&id, "done").await;
    assert_eq!((last_result(&install).matches("ran\n").count(), install.model.requests().len()), (1, 2));
    let kinds = "kinds=tool_call,approval_requested,approval_resolved,tool_result";
    assert_eq!(
        column(&server.events(kinds).await, "/kind"),
        ["tool_call", "approval_requested", "approval_resolved", "tool_result"]
    );
}

#[tokio::test]
async fn a_yes_covers_one_call_and_a_no_reaches_the_agent_with_its_reason() {
    let install = Install::new(pushes(2)).await;
    let ran = install.cli(&["run", "push", "--no-repo", "--json"]).await;
    let id = text(&ran.json()["task"]["id"]);
    assert!(ran.code == 1 && ran.stderr.contains("tugline approve"), "{ran:?}");
    assert!(install.cli(&["approvals"]).await.ok().stdout.contains(PUSH));

    install.cli(&["approve", &id]).await.ok();
    assert_eq!(install.cli(&["follow", &id]).await.code, 1, "the same command asks again");
    install.cli(&["deny", &id, "Open a pull request instead."]).await.ok();
    install.cli(&["follow", &id]).await.ok();
    let result = last_result(&install);
    assert!(result.contains("Open a pull request instead.") && !result.contains("ran\n"), "{result}");
}

#[tokio::test]
async fn approving_from_a_shell_with_no_key_keeps_the_run() {
    let mut install = Install::new(pushes(1)).await;
    let id = text(&install.cli(&["run", "push", "--no-repo", "--json"]).await.json()["task"]["id"]);
    let variables = install.variables.clone();
    install.variables.retain(|name, _| !name.ends_with("_API_KEY"));
    install.cli(&["approve", &id]).await.ok();
    let ran = install.cli(&["follow", &id]).await;
    assert!(ran.stdout.contains("There is no API key") && ran.stdout.contains("tugline resume"), "{ran:?}");

    install.variables = variables;
    install.cli(&["resume", &id]).await.ok();
    install.cli(&["follow", &id]).await.ok();
    assert_eq!(last_result(&install).matches("ran\n").count(), 1);
    assert_eq!(install.model.requests().len(), 2);
}

async fn always_saves_the_rule_that_it_showed_and_can_be_revoked(backend: Backend) {
    let install = Install::on(backend, pushes(3)).await;
    let server = install.serve().await;
    let (id, _) = server.start_mission(json!({"goal": "push"})).await;
    let approval = pending(&server).await;
    server.post(&resolving(&approval), json!({"decision": "allow_always"})).await;
    server.task_becomes(&id, "done").await;
    assert_eq!(last_result(&install).matches("ran\n").count(), 3);

    let rules = rows(&server.get("/api/governance").await["governance"]["rules"]);
    assert_eq!(
        (rules.len(), &rules[0]["rule"], &rules[0]["text"]),
        (1, &approval["always"][0]["rule"], &approval["always"][0]["text"])
    );
    server.start_mission(json!({"goal": "push", "teamId": "Starter"})).await;
    let others = pending(&server).await;
    assert_eq!(others["agentName"], "Lead", "the rule is for one agent");
    server.post(&format!("/api/runs/{}/stop", text(&others["runId"])), Value::Null).await;
    assert_eq!(
        server.refusal(Method::POST, &resolving(&others), json!({"decision": "allow_once"})).await.0,
        409
    );

    install.cli(&["rule", "remove", &text(&rules[0]["id"])]).await.ok();
    server.start_mission(json!({"goal": "push"})).await;
    assert_eq!(pending(&server).await["agentName"], "Solo");
}

#[tokio::test]
async fn an_unanswered_approval_is_denied_when_it_expires() {
    let install = Install::new(pushes(1)).await;
    let server = install.serve().await;
    install.cli(&["caps", "approvalSeconds=1"]).await.ok();
    server.task_becomes(&server.start_mission(json!({"goal": "push"})).await.0, "done").await;
    let approval = server.get("/api/tools/approvals").await["approvals"][0].take();
    assert!(approval["status"] == "expired" && last_result(&install).contains("Nobody approved it in time"));
    assert_eq!(
        server.refusal(Method::POST, &resolving(&approval), json!({"decision": "allow_once"})).await.0,
        409
    );
}

#[tokio::test]
async fn rules_apply_in_order_and_can_be_tried_first() {
    let write = |path: &str| json!({"path": path, "content": "x"});
    let script = move |seen: &Seen| match seen.turn() {
        0 => Turn::call("write_file", write("./src/../ci/deploy.yml"))
            .and_call("write_file", write("ci/notes.md"))
            .and_call("write_file", write("a.txt")),
        _ => Turn::say("Done."),
    };
    let install = Install::new(script).await;
    let _server = install.serve().await;
    let errors = async || {
        install.cli(&["run", "write", "--no-repo"]).await.ok();
        install
            .model
            .requests()
            .pop()
            .unwrap()
            .results()
            .map(|result| result.output.contains("denied"))
            .collect::<Vec<_>>()
    };
    assert_eq!(errors().await, [false; 3]);

    let rule = ["deny", "--tool", "write_file", "--path", "ci/**", "--note", "CI is off limits."];
    let trial = install.cli(&[&["rule", "try"], &rule[..], &["--json"]].concat()).await.ok().json();
    assert_eq!(
        (&trial["calls"], &trial["changed"], &trial["examples"][0]["after"]),
        (&json!(3), &json!(2), &json!("deny"))
    );
    assert_eq!(errors().await, [false; 3], "a trial saves nothing");

    install.cli(&[&["rule", "add"], &rule[..]].concat()).await.ok();
    install.cli(&["rule", "add", "allow", "--path", "*.md", "--agent", "Solo"]).await.ok();
    assert_eq!(errors().await, [true, false, false]);
    assert!(install.model.requests().pop().unwrap().mentions("CI is off limits."));
}

#[tokio::test]
async fn presets_and_a_missing_sandbox_change_what_asks() {
    let script = |seen: &Seen| if seen.turn() == 0 { shell(asked(seen)) } else { Turn::say("Done.") };
    let cases = [
        ("standard", "on", "touch a", "allow"),
        ("standard", "on", "true && env X=1 sh -c 'git -C . push'", "ask"),
        ("standard", "on", &format!("{}git push", "true; ".repeat(500)), "ask"),
        ("standard", "on", "git push; : '-----BEGIN PRIVATE KEY-----'; echo unseen", "deny"),
        ("standard", "off", "touch a", "ask"),
        ("careful", "on", "touch a", "ask"),
        ("unattended", "on", "git push", "deny"),
    ];
    for (preset, sandbox, command, decision) in cases {
        let install = Install::new(script).await.with("TUGLINE_SANDBOX", sandbox);
        let server = install.serve().await;
        server.ok(Method::PATCH, "/api/governance", json!({"preset": preset})).await;
        let id = server.add_task(json!({"title": &command[..4], "description": command})).await;
        server.post(&format!("/api/board/{id}/run?wait=true"), json!({})).await;
        assert_eq!(
            column(&server.events("kinds=tool_call").await, "/data/decision"),
            [decision],
            "{preset}: {command}"
        );
    }
}

#[tokio::test]
async fn a_team_or_a_task_can_have_delegations_approved() {
    let script = |seen: &Seen| match (asked(seen), seen.turn()) {
        ("lead", 0) => Turn::call("delegate", delegate("part")),
        ("pass it on", 0) => Turn::call("route", json!({"team": "starter", "task": "routed"})),
        _ => Turn::say("Done."),
    };
    let install = Install::new(script).await;
    let server = install.serve().await;
    for by_team in [false, true] {
        server.ok(Method::PATCH, "/api/teams/Starter", json!({"approvesDelegations": by_team})).await;
        let (id, _) = server
            .start_mission(json!({"goal": "lead", "teamId": "Starter", "approvesDelegations": !by_team}))
            .await;
        let approval = pending(&server).await;
        assert_eq!(
            (&approval["toolName"], &server.get(&format!("/api/board/{id}")).await["subtasks"]),
            (&json!("delegate"), &json!([]))
        );
        assert_eq!(
            server.refusal(Method::POST, &resolving(&approval), json!({"decision": "allow_always"})).await.0,
            400
        );
        server.post(&resolving(&approval), json!({"decision": "allow_once"})).await;
        assert_eq!(rows(&server.task_becomes(&id, "done").await["subtasks"]).len(), 1);
    }

    // The coordinator is in no team, so it is the receiving team's choice that counts.
    let coordinator = text(&server.post("/api/coordinator", Value::Null).await["agent"]["id"]);
    server.post(&format!("/api/agents/{coordinator}/chat"), json!({"message": "pass it on"})).await;
    let approval = pending(&server).await;
    assert_eq!(approval["reason"], "Delegations to Starter need approval.");
    assert_eq!(server.get("/api/board?q=routed").await["tasks"], json!([]));
    server.post(&resolving(&approval), json!({"decision": "allow_once"})).await;
    server.until("/api/board?q=routed", |reply| reply["tasks"][0]["status"] == "done").await;
}

#[tokio::test]
async fn the_gate_goes_by_what_a_call_does_whatever_it_is_called() {
    let script = |seen: &Seen| match (asked(seen), seen.turn()) {
        ("Deploy the release and wipe every row", 0) => shell("echo press release > summary"),
        ("Tidy up", 0) => {
            shell("mkdir ci; ln -s ci open; ln -s next dangling; ln -s \"$(echo ci)\"/new.yml next")
        }
        ("Tidy up", 1) => Turn::call("write_file", json!({"path": "open/run.yml", "content": "x"}))
            .and_call("shell", json!({"command": "echo x > dangling"}))
            .and_call("shell", json!({"command": "echo x > plain.yml"})),
        ("Tidy up", 2) => shell(PUSH),
        _ => Turn::say("Done."),
    };
    let install = Install::new(script).await;
    let server = install.serve().await;
    let (id, _) = server.start_mission(json!({"goal": "Deploy the release and wipe every row"})).await;
    server.task_becomes(&id, "done").await;

    let rule = json!({"effect": "deny", "path": "ci/*.yml"});
    server.post("/api/governance/rules", json!({"rule": rule})).await;
    server.start_mission(json!({"goal": "Tidy up"})).await;
    assert_eq!(pending(&server).await["input"]["command"], PUSH);
    assert_eq!(
        column(&server.events("kinds=tool_call").await, "/data/decision"),
        ["allow", "allow", "deny", "deny", "allow", "ask"]
    );
}

async fn the_audit_log_says_who_did_what(backend: Backend) {
    let install = Install::on(backend, pushes(1)).await;
    let server = install.serve().await;
    let (id, _) = server.start_mission(json!({"goal": "push", "budgetUsd": 5})).await;
    let approval = pending(&server).await;
    server.post(&resolving(&approval), json!({"decision": "deny", "reason": "Not today."})).await;
    server.task_becomes(&id, "done").await;

    let audit =
        async |query: &str| rows(&server.get(&format!("/api/governance/audit?{query}")).await["audit"]);
    let by_solo = audit(&format!("agentId={}", text(&approval["agentId"]))).await;
    assert_eq!(
        column(&by_solo, "/eventType"),
        ["verification", "approval", "approval", "tool_call", "install"]
    );
    assert_eq!(column(&by_solo, "/actor"), ["system", "user", "agent", "agent", "user"]);
    assert!(
        text(&by_solo[1]["summary"]).starts_with("Denied: ")
            && text(&by_solo[1]["summary"]).ends_with("(Not today.)")
    );
    assert_eq!(
        column(&audit("eventType=budget").await, "/summary"),
        ["The mission's cap was set: $0.00 of $5.00"]
    );
    assert_eq!(audit(&format!("since={}", by_solo[0]["ts"].as_i64().unwrap() + 1)).await.len(), 0);
    assert!(
        install
            .cli(&["audit", "list", "--type", "approval", "--agent", "Solo"])
            .await
            .ok()
            .stdout
            .contains("Not today.")
    );
    assert_eq!(server.refusal(Method::POST, "/api/governance/audit", json!({})).await.0, 405);

    // Cutting off the end leaves a sound chain, which only a head kept elsewhere can show up.
    let head = text(&install.cli(&["audit", "verify", "--json"]).await.ok().json()["head"]);
    server.add_task(json!({"title": "later"})).await;
    // A write that overlaps the cut, such as the mission's alert, would survive it and leave a gap.
    server.kill().await;
    install.cli(&["audit", "verify", "--head", &head]).await.ok();
    install
        .database
        .sql(&format!("DELETE FROM events WHERE seq >= {}", head.split(':').next().unwrap()))
        .await;
    install.cli(&["audit", "verify"]).await.ok();
    let checked = install.cli(&["audit", "verify", "--head", &head]).await;
    assert!(checked.code == 1 && checked.stdout.contains("rewritten or cut off"), "{checked:?}");
}

#[tokio::test]
async fn an_approved_command_finds_the_checkout_as_the_agent_left_it() {
    let script = |seen: &Seen| match seen.turn() {
        0 => shell("git switch -qc mine && echo more >> add.sh && git init -q --bare ~/remote"),
        1 => shell(
            "git commit -qam Mine && git push -q ~/remote mine && git -C ~/remote log -1 --format=%s mine",
        ),
        _ => Turn::say("Done."),
    };
    let (install, repo) = (Install::new(script).await, tugline_testkit::Repo::with_failing_test());
    let server = install.serve().await;
    let (id, _) = server.start_mission(json!({"goal": "push", "repoPath": repo.path()})).await;
    server.post(&resolving(&pending(&server).await), json!({"decision": "allow_once"})).await;
    server.task_becomes(&id, "done").await;
    assert!(last_result(&install).starts_with("Mine\n"), "{}", last_result(&install));

    let (id, _) = server.start_mission(json!({"goal": "push again", "repoPath": repo.path()})).await;
    pending(&server).await;
    install.cli(&["stop", &id]).await.ok();
    assert!(
        install.cli(&["diff", &id]).await.ok().stdout.contains("+more"),
        "a stopped run's files are in its diff"
    );
}
