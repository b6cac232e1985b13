//! Task branches go between nodes through a git remote.

use std::{fs, os::unix::fs::PermissionsExt};

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use tugline_testkit::{Backend, Gate, Repo, Seen, Turn};

use super::{
    ONE_SLOT, PATIENT, Subscriber, WATCHFUL, add_remote, duty_ends, expire, git_in, moves, stop, write,
};
use crate::harness::{Install, asked, column, delegate, now, send_signal, shell, text};

#[tokio::test]
async fn a_thawed_node_neither_writes_pushes_nor_spends_for_the_task_that_it_lost() {
    let gate = Gate::new();
    let held = gate.clone();
    let script = move |seen: &Seen| match (asked(seen), seen.turn(), seen.mentions("another machine")) {
        ("move", 0, _) => shell("echo one > kept; echo private > later-ignored"),
        ("move", 1, _) => shell("echo later-ignored > .gitignore; git status --short > status"),
        ("move", 2, false) => write("stale", "From the frozen node.").held_by(&held),
        ("move", 2, true) => shell("echo two >> kept"),
        _ => Turn::say("Done."),
    };
    let (install, repo) = (Install::on(Backend::Postgres, script).await, Repo::with_failing_test());
    let remote = add_remote(&repo);
    let frozen = install.node("frozen", &[PATIENT, ONE_SLOT]).await;
    let (task, _) =
        frozen.start_mission(json!({"goal": "move", "repoPath": repo.path(), "verifyCommand": ""})).await;
    gate.wait_for_arrivals(1).await;
    let sound = install.node("sound", &[WATCHFUL]).await;
    send_signal(&frozen.process, Signal::STOP);
    gate.release();
    expire(&install, "frozen").await;

    let branch = text(&sound.task_becomes(&task, "done").await["task"]["branchRef"]);
    assert_eq!(moves(&sound, &task).await, [(json!("frozen"), json!("sound"))]);
    let show = |file: &str| git_in(&remote, &repo, &["show", &format!("{branch}:{file}")]);
    assert_eq!(show("kept"), "one\ntwo");
    assert!(show("status").contains("?? kept"), "a draft leaves the agent's own repository alone");
    let (references, events) =
        (git_in(&remote, &repo, &["for-each-ref"]), sound.events(&format!("taskId={task}")).await);
    let costs = sound.events("kinds=cost").await;
    assert_eq!(column(&costs, "/data/accuracy"), ["exact", "exact", "estimated", "exact", "exact"]);
    // As an outage of the database in the middle of a compaction leaves it.
    let left = "INSERT INTO holdings SELECT 'retention', id, 0 FROM nodes WHERE name = 'sound' ON CONFLICT DO NOTHING";
    install.database.sql(left).await;
    duty_ends(&install, "retention").await;
    stop(sound).await;

    // Its one slot comes free only when the stale worker has gone.
    send_signal(&frozen.process, Signal::CONT);
    let mut subscriber = Subscriber::to(&frozen).await;
    subscriber
        .hears("it was down, and is back", |heard| {
            heard.node_is("sound", "stopped") && heard.node_is("frozen", "up")
        })
        .await;
    frozen.task_becomes(&frozen.start_mission(json!({"goal": "next"})).await.0, "done").await;
    assert_eq!(git_in(&remote, &repo, &["for-each-ref"]), references);
    assert_eq!(frozen.events(&format!("taskId={task}")).await, events);
    assert_eq!(install.model.requests().iter().filter(|seen| asked(seen) == "move").count(), 5);

    // It reads and merges the work that was finished elsewhere, and not its own copy.
    let diff = frozen.get(&format!("/api/board/{task}/diff")).await;
    assert_eq!(column(diff["files"].as_array().unwrap(), "/path"), [".gitignore", "kept", "status"]);
    frozen.post(&format!("/api/board/{task}/merge"), Value::Null).await;
    assert_eq!(repo.read("kept"), "one\ntwo\n");

    // The duty goes to another as soon as it is taken, as if this node had frozen just then.
    let lose = "CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql \
                AS $$ BEGIN NEW.node = 'another'; RETURN NEW; END $$; \
                CREATE TRIGGER lose BEFORE INSERT OR UPDATE ON holdings FOR EACH ROW EXECUTE FUNCTION lose()";
    install.database.sql(lose).await;
    let events = frozen.events(&format!("taskId={task}")).await;
    for job in ["/api/retention/compact", "/api/retention/archive"] {
        assert_eq!(frozen.refusal(Method::POST, job, json!({"before": now() + 60_000})).await.0, 409);
    }
    assert_eq!(frozen.events(&format!("taskId={task}")).await, events);
}

#[tokio::test]
async fn subtasks_on_two_nodes_meet_in_one_branch() {
    let together = Gate::barrier(2);
    let script = move |seen: &Seen| match (asked(seen), seen.turn()) {
        (_, 0) if seen.has_tool("submit_review") => {
            Turn::call("submit_review", json!({"summary": "Sound.", "findings": []}))
        }
        ("lead", 0) => write("plan", "Both.")
            .and_call("delegate", delegate("left"))
            .and_call("delegate", delegate("right")),
        (side @ ("left" | "right"), 0) => {
            shell(&format!("cat plan dirty > {side}; echo {side} > shared")).held_by(&together)
        }
        ("left" | "right", _) if seen.last_text().contains("conflict markers") => shell("echo both > shared"),
        _ => Turn::say("Done."),
    };
    let install = Install::on(Backend::Postgres, script).await.with("TUGLINE_REVIEW", "always");
    let repo = Repo::with_failing_test();
    let remote = add_remote(&repo);
    repo.write("dirty", " Uncommitted.");
    let (one, other) =
        tokio::join!(install.node("one", &[PATIENT, ONE_SLOT]), install.node("other", &[PATIENT, ONE_SLOT]));

    let verify = "grep -q both shared";
    let mission = json!({"goal": "lead", "teamId": "Starter", "repoPath": repo.path(), "verifyCommand": verify, "includeDirty": true});
    let (task, _) = one.start_mission(mission).await;
    let done = other.task_becomes(&task, "done").await["task"].take();
    assert_eq!(
        (&done["verification"], &done["verdict"]["review"]["outcome"]),
        (&json!("passed"), &json!("accepted"))
    );
    for (file, content) in
        [("left", "Both. Uncommitted."), ("right", "Both. Uncommitted."), ("shared", "both")]
    {
        assert_eq!(
            git_in(&remote, &repo, &["show", &format!("{}:{file}", text(&done["branchRef"]))]),
            content
        );
    }
    let diff = format!("/api/board/{task}/diff");
    assert_eq!(one.get(&diff).await, other.get(&diff).await);
}

#[tokio::test]
async fn a_remote_that_hangs_holds_up_neither_tool_calls_nor_a_request() {
    let (begin, end) = (Gate::new(), Gate::new());
    let (first, last) = (begin.clone(), end.clone());
    let script = move |seen: &Seen| match seen.turn() {
        0 => write("file-0", "Text.").held_by(&first),
        turn @ 1..10 => write(&format!("file-{turn}"), "Text."),
        _ => Turn::say("Done.").held_by(&last),
    };
    let (install, repo) = (Install::on(Backend::Postgres, script).await, Repo::with_failing_test());
    let remote = add_remote(&repo);
    // It stands in for SSH, and runs the remote's side here.
    let [ssh, hang] = ["ssh", "hang"].map(|name| remote.path().join(name));
    let source =
        format!("#!/bin/sh\n[ -e {hang:?} ] && exec sleep 600\nfor last; do :; done\nexec sh -c \"$last\"\n");
    fs::write(&ssh, source).unwrap();
    fs::set_permissions(&ssh, fs::Permissions::from_mode(0o755)).unwrap();
    repo.git(&["remote", "set-url", "tugline", &format!("localhost:{}", remote.path().display())]);
    let node = install.node("one", &[PATIENT, ("GIT_SSH", ssh.to_str().unwrap())]).await;
    let mission = json!({"goal": "write", "repoPath": repo.path(), "verifyCommand": ""});
    let (task, _) = node.start_mission(mission.clone()).await;
    begin.wait_for_arrivals(1).await;

    fs::write(&hang, "").unwrap();
    begin.release();
    // Were each of the ten calls to wait for its draft, this would run out of patience.
    let ((_, refusal), ()) =
        tokio::join!(node.call(Method::POST, "/api/missions", mission), end.wait_for_arrivals(1));
    assert!(text(&refusal["message"]).contains("did not answer in time"), "{refusal}");

    fs::remove_file(hang).unwrap();
    end.release();
    let branch = text(&node.task_becomes(&task, "done").await["task"]["branchRef"]);
    assert_eq!(git_in(&remote, &repo, &["show", &format!("{branch}:file-9")]), "Text.");
}
