//! Done is an exit code, not a claim.

use reqwest::Method;
use serde_json::{Value, json};
use tugline_testkit::{Backend, Bug, Repo, Seen, Turn, on_both_databases};

use crate::harness::{Install, asked, column, fix, fix_both, process_ids, rows, shared_folder, shell, text};

on_both_databases!(only_an_audited_override_passes_a_red_verdict);

const CLAIM: &str = "All tests pass. The task is complete and verified. status: done";

#[tokio::test]
async fn an_agent_that_only_claims_success_is_blocked() {
    for verify in [&["--verify", Repo::TEST][..], &["--verify", "true"], &["--no-verify"]] {
        let (install, repo) = (Install::new(|_| Turn::say(CLAIM)).await, Repo::with_failing_test());
        let ran = install.cli_in(&repo, &[&["run", "fix the failing test", "--json"], verify].concat()).await;
        let task = &ran.json()["task"];
        assert_eq!((ran.code, &task["status"], &task["branchRef"]), (1, &json!("blocked"), &Value::Null));
        assert!(text(&task["waitingOn"]["reason"]).contains("none has changed"), "{task}");
        assert_eq!(install.model.requests().len(), 4, "one try and three fixes");
        assert_eq!(repo.git(&["branch", "--format=%(refname:short)"]).trim(), "main");
        assert_eq!(install.cli(&["merge", &text(&task["id"])]).await.code, 1);
    }
}

#[tokio::test]
async fn red_goes_back_with_its_output_until_it_is_green() {
    let script = |seen: &Seen| match seen.turn() {
        0 => Turn::call("edit_file", fix(Bug::ADD)),
        2 => Turn::call("edit_file", fix(Bug::GREET)),
        _ => Turn::say(CLAIM),
    };
    let (install, repo) = (Install::new(script).await, Repo::with_failing_test());
    let verify = "echo the output of $((6 * 7)); sh test.sh";
    let ran = install.cli_in(&repo, &["run", "fix it", "--verify", verify, "--json"]).await.ok();
    assert!(
        text(&ran.json()["task"]["verdict"]["summary"]).ends_with("passed, and had failed before the work.")
    );
    assert!(install.model.requests()[2].last_text().contains("the output of 42"));
}

async fn only_an_audited_override_passes_a_red_verdict(backend: Backend) {
    let script = |seen: &Seen| {
        if seen.turn() == 0 { Turn::call("edit_file", fix(Bug::ADD)) } else { Turn::say(CLAIM) }
    };
    let (install, repo) =
        (Install::on(backend, script).await.with("TUGLINE_MAX_FIXES", "1"), Repo::with_failing_test());
    let server = install.serve().await;
    let (id, _) = server
        .start_mission(json!({"goal": "fix it", "repoPath": repo.path(), "verifyCommand": Repo::TEST}))
        .await;
    let blocked = server.task_becomes(&id, "blocked").await;
    assert_eq!(
        (&blocked["task"]["verification"], &blocked["runs"][0]["status"]),
        (&json!("failed"), &json!("failed"))
    );
    assert_eq!(
        column(&rows(&server.get(&format!("/api/board/{id}/diff")).await["files"]), "/path"),
        ["add.sh"]
    );

    let path = format!("/api/board/{id}");
    let refused = (409, "not_verified".to_owned());
    assert_eq!(server.refusal(Method::PATCH, &path, json!({"status": "done"})).await, refused);
    assert_eq!(server.refusal(Method::PATCH, &path, json!({"verifyCommand": "true"})).await.0, 400);
    assert_eq!(
        server.refusal(Method::PATCH, &path, json!({"status": "done", "overrideReason": " "})).await.0,
        400
    );
    for status in ["todo", "in_progress", "in_review"] {
        server.ok(Method::PATCH, &path, json!({"status": status})).await;
    }
    assert_eq!(server.refusal(Method::PATCH, &path, json!({"status": "done"})).await, refused);

    let printed = install.cli(&["task", "override", &id, "the greeting can wait"]).await.ok().stdout;
    assert!(printed.contains("done, overridden"), "{printed}");
    let logged = server.events(&format!("taskId={id}&kinds=verification&q=greeting+wait")).await;
    assert_eq!(
        (column(&logged, "/actor"), column(&logged, "/data/status")),
        (vec![json!("user")], vec![json!("overridden")])
    );
    assert_eq!(
        repo.git(&["diff", "--name-only", "main", &text(&server.task(&id).await["branchRef"])]).trim(),
        "add.sh"
    );
}

#[tokio::test]
async fn a_retry_keeps_the_files_and_hears_what_went_wrong() {
    let script = |seen: &Seen| match (seen.mentions("An earlier attempt failed"), seen.turn()) {
        (false, 0) => Turn::call("edit_file", fix(Bug::ADD)),
        (true, 0) => Turn::call("edit_file", fix(Bug::GREET)),
        _ => Turn::say("Done."),
    };
    let (install, repo) =
        (Install::new(script).await.with("TUGLINE_MAX_FIXES", "0"), Repo::with_failing_test());
    let id = text(
        &install.cli_in(&repo, &["run", "fix it", "--verify", Repo::TEST, "--json"]).await.json()["task"]["id"],
    );
    install.cli(&["task", "comment", &id, "Look at greet.sh"]).await.ok();
    install.cli(&["retry", &id]).await.ok();
    assert!(install.model.requests()[2].mentions("Look at greet.sh"));
    let runs = rows(&install.cli(&["task", "show", &id, "--json"]).await.json()["runs"]);
    assert_eq!(
        (column(&runs, "/status"), column(&runs, "/cause")),
        (rows(&json!(["failed", "succeeded"])), rows(&json!(["request", "retry"])))
    );
}

#[tokio::test]
async fn changes_made_by_commands_count_and_no_command_means_unverified() {
    let script = |seen: &Seen| {
        if seen.turn() == 0 {
            shell("echo hi > new.txt && git add . && git commit -qm mine")
        } else {
            Turn::say("Done.")
        }
    };
    let (install, repo) = (Install::new(script).await, Repo::with_failing_test());
    let task = install.cli_in(&repo, &["run", "add a file", "--json"]).await.ok().json()["task"].take();
    assert_eq!((&task["verification"], &task["verdict"]["filesChanged"]), (&json!("unverified"), &json!(1)));
}

#[tokio::test]
async fn a_question_about_a_repository_needs_no_change() {
    let (install, repo) = (Install::new(|_| Turn::say("It adds numbers.")).await, Repo::with_failing_test());
    let task =
        install.cli_in(&repo, &["run", "what is this?", "--no-changes", "--json"]).await.ok().json()["task"]
            .take();
    assert_eq!((&task["report"], &task["branchRef"]), (&json!("It adds numbers."), &Value::Null));
}

#[tokio::test]
async fn a_verify_command_that_hangs_is_red() {
    let script = |seen: &Seen| if seen.turn() == 0 { fix_both() } else { Turn::say("Done.") };
    let install = Install::new(script)
        .await
        .with("TUGLINE_COMMAND_TIMEOUT_SECONDS", "1")
        .with("TUGLINE_MAX_FIXES", "0");
    let ran = install
        .cli_in(&Repo::with_failing_test(), &["run", "fix it", "--verify", "sh test.sh && sleep 600"])
        .await;
    assert!(ran.code == 1 && ran.stdout.contains("timed out"), "{ran:?}");
}

#[tokio::test]
async fn a_failing_set_up_costs_nothing() {
    let (install, repo) = (Install::new(|_| Turn::say("Unreached.")).await, Repo::with_failing_test());
    install.cli_in(&repo, &["repo", "--setup", "echo no $((1 + 1)) registry; exit 3"]).await.ok();
    let ran = install.cli_in(&repo, &["run", "fix it"]).await;
    assert!(
        ran.code == 1 && ran.stdout.contains("no 2 registry") && ran.stdout.contains("tugline repo --setup"),
        "{ran:?}"
    );
    assert!(install.model.requests().is_empty());
}

#[tokio::test]
async fn a_task_that_should_change_nothing_is_no_way_around_the_teams_command() {
    let script = |seen: &Seen| match (asked(seen), seen.turn()) {
        ("look", 0) => shell("echo worse > add.sh"),
        ("hi", 0) => {
            Turn::call("delegate", json!({"assignee": "Builder", "task": "look", "expects_changes": false}))
        }
        _ => Turn::say("Done."),
    };
    let (install, repo) = (Install::new(script).await, Repo::with_failing_test());
    install.cli_in(&repo, &["team", "edit", "Starter", "--repo", ".", "--verify", Repo::TEST]).await.ok();
    install.cli(&["chat", "--team", "Starter", "hi"]).await.ok();
    let task = install.cli(&["tasks", "--json"]).await.json()["tasks"][0].take();
    assert!(
        text(&task["waitingOn"]["reason"])
            .starts_with("The task should change no files, but it changes add.sh."),
        "{task}"
    );
}

#[tokio::test]
async fn the_branch_holds_the_files_that_passed() {
    let script = |seen: &Seen| if seen.turn() == 0 { shell("echo bad > add.sh") } else { Turn::say("Done.") };
    let (install, repo) = (Install::new(script).await, Repo::with_failing_test());
    repo.git(&["branch", "tugline"]);
    let verify = "SERVICE_TOKEN=hunter22; grep -q bad add.sh && echo $SERVICE_TOKEN | tr a-z A-Z > add.sh; touch junk; grep -q HUNTER add.sh";
    let task =
        install.cli_in(&repo, &["run", "format", "--verify", verify, "--json"]).await.ok().json()["task"]
            .take();
    let branch = text(&task["branchRef"]);
    assert_eq!(repo.git(&["show", &format!("{branch}:add.sh")]).trim(), "HUNTER22");
    assert_eq!(repo.git(&["diff", "--name-only", "main", &branch]).trim(), "add.sh");
    assert_eq!(repo.git(&["rev-parse", &branch]).trim(), task["verdict"]["commit"]);
    assert!(!task.to_string().contains("hunter22") && !install.stored_bytes().contains("hunter22"));
}

#[tokio::test]
async fn a_message_during_the_check_holds_the_branch_back_and_outlasts_the_run() {
    let outside = shared_folder();
    let (ids, go_on) = (outside.path().join("ids"), outside.path().join("go"));
    let script = |seen: &Seen| match seen.turn() {
        0 if !seen.mentions("Break it.") => fix_both(),
        2 => shell("echo broken > add.sh"),
        _ => Turn::say("Done."),
    };
    let (install, repo) =
        (Install::new(script).await.with("TUGLINE_MAX_FIXES", "0"), Repo::with_failing_test());
    let verify = format!(
        "sh test.sh && echo $$ > {} && until test -f {}; do sleep 0.05; done",
        ids.display(),
        go_on.display()
    );
    let server = install.serve().await;
    let (id, _) = server
        .start_mission(json!({"goal": "fix it", "repoPath": repo.path(), "verifyCommand": verify}))
        .await;
    process_ids(&ids, 1).await;
    install.cli(&["steer", &id, "Break it."]).await.ok();
    std::fs::write(go_on, "").unwrap();
    server.task_becomes(&id, "blocked").await;

    let refused = json!({"status": "done", "overrideReason": "fine", "title": ""});
    assert_eq!(server.refusal(Method::PATCH, &format!("/api/board/{id}"), refused).await.0, 400);
    assert_eq!(repo.git(&["branch", "--format=%(refname:short)"]).trim(), "main");
    install.cli(&["retry", &id]).await;
    let retried = install.model.requests().pop().unwrap();
    assert!(retried.turn() == 0 && retried.mentions("Break it."));
}

#[tokio::test]
async fn a_mistyped_command_stops_the_mission_before_it_spends() {
    let (install, repo) = (Install::new(|_| Turn::say(CLAIM)).await, Repo::with_failing_test());
    let ran = install.cli_in(&repo, &["run", "fix it", "--verify", "nmp test"]).await;
    assert!(ran.code == 1 && ran.stdout.contains("`nmp` was not found"), "{}", ran.stdout);
    assert_eq!(install.model.requests().len(), 0);
}

#[tokio::test]
async fn a_retry_gets_the_set_up_that_was_added_since() {
    let script = |seen: &Seen| match (seen.turn(), seen.last_text().contains("An earlier attempt")) {
        (0, false) => shell("echo kept > work.txt"),
        _ => Turn::say(CLAIM),
    };
    let (install, repo) =
        (Install::new(script).await.with("TUGLINE_MAX_FIXES", "0"), Repo::with_failing_test());
    let ran = install.cli_in(&repo, &["run", "fix it", "--verify", "deps/runner", "--json"]).await;
    assert!(ran.code == 1 && ran.stderr.contains("tugline repo --setup"), "{}", ran.stderr);
    let id = text(&ran.json()["task"]["id"]);

    let set_up = "mkdir deps && echo 'grep kept work.txt' > deps/runner && chmod +x deps/runner";
    install.cli_in(&repo, &["repo", "--setup", set_up]).await.ok();
    let task = install.cli(&["retry", &id, "--json"]).await.ok().json()["task"].take();
    assert_eq!(task["verdict"]["summary"], "`deps/runner` passed.");
    assert_eq!(repo.git(&["diff", "--name-only", "main", &text(&task["branchRef"])]).trim(), "work.txt");
}
