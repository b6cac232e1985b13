//! What a reset takes, what it keeps, and what it says first.

use std::os::unix::fs::{MetadataExt, symlink};

use reqwest::Method;
use serde_json::json;
use tugline_testkit::{Backend, Repo, Turn, on_both_databases};

use super::{assert_refused, builder, names_in, put, read, stop, titles};
use crate::harness::{Install, asked, column, rows, shared_folder};

on_both_databases!(the_data_goes_and_then_the_keys);

async fn the_data_goes_and_then_the_keys(backend: Backend) {
    let script = |seen: &tugline_testkit::Seen| match (asked(seen), seen.turn()) {
        ("ask first", 0) => Turn::call("ask_user", json!({"question": "Which?"})),
        _ => builder(seen),
    };
    let (install, repo) = (Install::on(backend, script).await, Repo::with_failing_test());
    let home = install.home();
    // The home is also the user's, who had folders of these names first.
    let mine =
        ["work/mine.txt", "work/scratch/idea/notes", "accounts/2026.csv", "hooks/pre-push", "connectors"];
    mine.iter().for_each(|path| put(home, path, "mine"));
    assert_refused(install.cli(&["reset", "--yes"]).await, "has stored nothing");
    put(home, "plugins/mine/plugin.toml", "mine");
    put(home, "config.toml", "max_fixes = 7");

    let server = install.serve().await;
    server.ok(Method::PUT, "/api/providers/anthropic", json!({"apiKey": "stored-key-0123456789"})).await;
    server.post("/api/retention/archive", json!({"before": crate::harness::now() + 60_000})).await;
    let (done, _) = server.start_mission(json!({"goal": "fix it", "repoPath": repo.path()})).await;
    let (asking, _) = server.start_mission(json!({"goal": "ask first", "repoPath": repo.path()})).await;
    let branch = server.task_becomes(&done, "done").await["task"]["branchRef"].take();
    server.task_waits_for(&asking, "answer").await;
    assert_refused(install.cli(&["reset", "--yes"]).await, "A server is running");
    stop(server).await;
    let (keys, untouched) = ([read(home, "vault.key"), read(home, "token")], repo.fingerprint());

    let unagreed = install.cli(&["reset"]).await;
    let said = unagreed.stderr.clone();
    assert_refused(unagreed, "Add --yes");
    assert!(said.contains("ask first: its work is LOST"), "{said}");
    assert!(said.contains(&format!("fix it: its branch {} stays", branch.as_str().unwrap())), "{said}");
    assert!(home.join("work/mirrors").exists());

    if backend == Backend::Postgres {
        install.database.sql("CREATE TABLE not_ours (name TEXT)").await;
    }
    assert!(install.cli(&["reset", "--yes"]).await.ok().stderr.contains("its work is LOST"));
    assert_eq!([read(home, "vault.key"), read(home, "token")], keys);
    assert_eq!(names_in(&home.join("work")), ["mine.txt", "scratch"]);
    assert!(!home.join("archives").exists());
    let server = install.serve().await;
    assert_eq!(titles(&server.get("/api/board").await), [""; 0]);
    assert_eq!(column(&rows(&server.get("/api/teams").await["teams"]), "/name"), ["Starter"]);
    assert_eq!(server.get("/api/spend").await["total"]["costUsd"], 0.0);
    assert_eq!(server.get("/api/obs/chain").await["ok"], true);
    server.task_becomes(&server.start_mission(json!({"goal": "ask again"})).await.0, "done").await;
    assert_eq!(install.model.requests().last().unwrap().key.as_deref(), Some("stored-key-0123456789"));
    stop(server).await;

    put(home, "hooks/codex.token", "attached");
    assert_refused(install.cli(&["reset", "--all", "--yes"]).await, "tugline detach codex");
    std::fs::remove_file(home.join("hooks/codex.token")).unwrap();
    put(home, "hooks/codex.json", "[]");
    put(home, "accounts/team/auth.json", "a login");
    let account = "INSERT INTO accounts (name, runtime, max_runs, signed_in) VALUES ('team', 'codex', 1, 1)";
    install.database.sql(account).await;
    install.cli(&["reset", "--all", "--yes"]).await.ok();
    assert_eq!(
        names_in(home),
        ["accounts", "connectors", "data.lock", "hooks", "plugins", "server.lock", "work"]
    );
    let left = ["accounts", "hooks", "work/scratch"].map(|folder| names_in(&home.join(folder)));
    assert_eq!(left, [["2026.csv"], ["pre-push"], ["idea"]]);
    for path in mine.into_iter().chain(["plugins/mine/plugin.toml"]) {
        assert_eq!(read(home, path), "mine");
    }
    assert_eq!(repo.fingerprint(), untouched);
    if backend == Backend::Postgres {
        let tables =
            install.database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").await;
        assert_eq!(tables, ["not_ours"]);
    }
}

#[tokio::test]
async fn a_linked_folder_on_another_disk_is_cleared_and_stays_linked() {
    let mine = ["events-2025-01-31.jsonl", "mine.txt", "probe-results", "scan-2025010412000000.pdf"];
    for link in ["work", "work/mirrors"] {
        let (install, repo, disk) = (Install::new(builder).await, Repo::with_failing_test(), shared_folder());
        let home = install.home();
        assert_ne!(home.metadata().unwrap().dev(), disk.path().metadata().unwrap().dev());
        for (link, folder) in [(link, "work"), ("archives", "archives")] {
            mine.iter().for_each(|name| put(disk.path(), &format!("{folder}/{name}"), "mine"));
            std::fs::create_dir_all(home.join(link).parent().unwrap()).unwrap();
            symlink(disk.path().join(folder), home.join(link)).unwrap();
        }
        let server = install.serve().await;
        server.post("/api/retention/archive", json!({"before": crate::harness::now() + 60_000})).await;
        let mission = json!({"goal": "fix it", "repoPath": repo.path()});
        server.task_becomes(&server.start_mission(mission).await.0, "done").await;
        stop(server).await;
        let left = || [link, "archives"].map(|link| names_in(&home.join(link)));
        assert!(left().iter().all(|names| names.len() > mine.len()), "{:?}", left());

        install.cli(&["reset", "--yes"]).await.ok();
        assert_eq!(left(), [mine; 2]);
        assert!(home.join(link).is_symlink() && home.join("archives").is_symlink());
        assert_eq!(install.cli(&["tasks", "--json"]).await.json()["tasks"], json!([]));
    }
}
