//! The real Claude Code and Codex under their hooks.

use std::process::Stdio;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};
use tugline_testkit::{Backend, Seen, Turn, Wire};

use super::{User, answer, held, ledger};
use crate::{
    harness::{KEY, Ran, Server, finish, rows, send_signal, text},
    programs::step,
};

/// Pushing reaches outside, which the standard preset asks about.
const PUSH: &str = "touch pushed; git push nowhere";

impl User {
    fn by_hand(&self, program: &str, words: &[&str]) -> Child {
        let mut command = Command::new(program);
        command.args(words).current_dir(self.path("project")).kill_on_drop(true).env_clear();
        command.env("PATH", &self.install.variables["PATH"]).env("HOME", self.home.path());
        command
            .env("ANTHROPIC_BASE_URL", self.install.model.base_url(Wire::Anthropic))
            .env("ANTHROPIC_API_KEY", KEY);
        command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("DISABLE_AUTOUPDATER", "1");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// By itself it would run any command, and write no file unasked.
    fn claude(&self, prompt: &str) -> Child {
        let output = ["--output-format", "stream-json", "--verbose"];
        let words = [
            "--print",
            prompt,
            "--model",
            "claude-sonnet-4-5",
            "--permission-mode",
            "manual",
            "--allowed-tools",
            "Bash",
        ];
        self.by_hand("claude", &[&output[..], &words].concat())
    }

    fn codex(&self, model: &str, prompt: &str) -> Child {
        self.by_hand(
            "codex",
            &["exec", "--skip-git-repo-check", "-s", "workspace-write", "-m", model, prompt],
        )
    }

    fn told(&self, words: &str) -> bool {
        self.install.model.requests().last().unwrap().results().any(|result| result.output.contains(words))
    }

    async fn assert_all_spend_counts(&self, server: &Server) {
        let tokens = self.install.model.billed().tokens;
        let all = tokens.input + tokens.cache_read + tokens.cache_write + tokens.output;
        server.until("/api/governance/budgets", |reply| reply["budgets"][0]["spentTokens"] == all).await;
    }
}

async fn set_cap(server: &Server, tokens: u64) {
    let cap = json!({"scope": "tenant", "scopeId": "default", "limitTokens": tokens, "mode": "cap"});
    server.post("/api/governance/budgets", cap).await;
}

fn claude_script(seen: &Seen) -> Turn {
    let bash = |command| Turn::call("Bash", json!({"command": command}));
    match step(seen) {
        0 if seen.mentions("Ship it") => bash(PUSH),
        1 if seen.mentions("Ship it") => Turn::call("Write", json!({"file_path": "unasked", "content": "x"})),
        2 if seen.mentions("Ship it") => bash("touch built"),
        3 if seen.mentions("Ship it") => bash("touch approved; git push elsewhere"),
        0..50 if seen.mentions("Keep going") => bash("true"),
        0 => bash("touch again"),
        _ => Turn::say("Done."),
    }
}

#[tokio::test]
async fn claude_code_is_held_denied_capped_and_set_free() {
    let user = User::new(Backend::Sqlite, claude_script).await;
    let server = user.install.serve().await;
    user.tugline(&["attach", "claude-code", "--yes"]).await;
    set_cap(&server, 1 << 40).await;

    let session = user.claude("Ship it");
    let approval = held(&server, PUSH).await;
    assert_eq!((&approval["agentName"], &approval["runId"]), (&json!("Claude Code"), &Value::Null));
    answer(&server, &approval, "deny").await;
    // A held call outlasts the server, and does not slip through meanwhile.
    let approval = held(&server, "elsewhere").await;
    server.kill().await;
    let server = user.install.serve().await;
    assert!(!user.has("approved"));
    answer(&server, &approval, "allow_once").await;
    finish(session).await.ok();
    assert!(user.told("Not on a Friday"));
    // Our rules allow the write, and Claude Code's own still refuse it.
    assert_eq!(
        ["pushed", "unasked", "built", "approved"].map(|file| user.has(file)),
        [false, false, true, true]
    );
    let calls = ["touch built: ok", "touch approved; git push elsewhere: error"];
    assert_eq!(
        ledger(&server, 4).await,
        [&*format!("{PUSH}: denied"), "write unasked: error", calls[0], calls[1]]
    );
    assert_eq!(server.events("kinds=tool_call").await.len(), 4);
    assert_eq!(server.get("/ledger/api/recent").await[0]["session"]["label"], "Ship it");
    user.assert_all_spend_counts(&server).await;

    // The next reply uses the cap up, which shows once Claude Code has written it down.
    let spent = server.get("/api/governance/budgets").await["budgets"][0]["spentTokens"].as_u64().unwrap();
    set_cap(&server, spent + 1).await;
    finish(user.claude("Keep going")).await;
    let last = server.get("/ledger/api/recent?n=1").await[0]["details"].take();
    assert!(last["result"] == "denied" && text(&last["error"]).contains("budget cannot pay"), "{last}");
    assert!(!user.told("budget cannot pay"));
    let before = user.install.model.billed().calls;
    assert!(finish(user.claude("Again")).await.stdout.contains("budget cannot pay"));
    assert_eq!(user.install.model.billed().calls, before);

    // One of our own runs, on the same program in the same home, meets the gate once.
    set_cap(&server, 1 << 40).await;
    let mission = json!({"goal": "Again", "runtime": "claude-code", "expectsChanges": false});
    server.task_becomes(&server.start_mission(mission).await.0, "done").await;
    assert_eq!(server.events("kinds=tool_call&q=again").await.len(), 1);

    server.kill().await;
    user.tugline(&["attach", "claude-code", "--block", "--yes"]).await;
    finish(user.claude("Again")).await.ok();
    assert!(!user.has("again") && user.told("The server is not running."));
    user.tugline(&["attach", "claude-code", "--yes"]).await;
    let said = finish(user.claude("Again")).await.ok().stdout;
    assert!(user.has("again") && said.contains("Tugline cannot check this session."), "{said}");
}

fn codex_script(seen: &Seen) -> Turn {
    let patch = "*** Begin Patch\n*** Add File: notes\n+a\n*** Add File: docs/.env\n+b\n*** End Patch\n";
    let script =
        |command| json!({"input": format!("text(await tools.exec_command({}))", json!({"cmd": command}))});
    match (seen.mentions("In a script"), step(seen)) {
        (false, 0) => Turn::call("exec_command", json!({"cmd": PUSH})),
        (false, 1) => Turn::call("apply_patch", json!({"input": patch})),
        (false, 2) => Turn::call("exec_command", json!({"cmd": "touch .env", "workdir": "docs"})),
        (false, 3) => Turn::call("exec_command", json!({"cmd": "touch built; false"})),
        (true, 0) => Turn::call("exec", script("touch docs/.env")),
        (true, 1) => Turn::call("exec", script("touch scripted; false")),
        _ => Turn::say("Done."),
    }
}

#[tokio::test]
async fn codex_trusts_the_hooks_and_is_governed_on_postgres() {
    let user = User::new(Backend::Postgres, codex_script).await;
    let config = format!(
        "model_provider = 'scripted'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
         feedback.enabled = false\nfeatures.plugins = false\nfeatures.apps = false\n\
         [model_providers.scripted]\nname = 'Scripted'\nbase_url = '{}'\nenv_key = 'ANTHROPIC_API_KEY'\n",
        user.install.model.base_url(Wire::Responses)
    );
    user.write(".codex/config.toml", &config);
    user.write(
        ".codex/hooks.json",
        r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#,
    );
    let server = user.install.serve().await;
    user.tugline(&["attach", "codex", "--block", "--yes"]).await;
    user.tugline(&["rule", "add", "deny", "--path", "/docs/.env"]).await;
    set_cap(&server, 1 << 40).await;

    let session = user.codex("gpt-5.5", "Ship it");
    answer(&server, &held(&server, PUSH).await, "deny").await;
    finish(session).await.ok();
    assert!(user.told("Not on a Friday"));
    let calls = ledger(&server, 4).await;
    assert_eq!(calls[2..], ["cd docs && touch .env: denied", "touch built; false: error"]);
    finish(user.codex("gpt-6.3-astra", "In a script")).await.ok();
    let files = ["pushed", "notes", "docs/.env", "built", "scripted"];
    assert_eq!(files.map(|file| user.has(file)), [false, false, false, true, true]);
    assert!(ledger(&server, 8).await.contains(&"touch scripted; false: error".to_owned()));
    user.assert_all_spend_counts(&server).await;

    user.tugline(&["halt"]).await;
    let before = user.install.model.billed().calls;
    finish(user.codex("gpt-5.5", "Ship it")).await;
    assert_eq!(user.install.model.billed().calls, before);

    server.kill().await;
    finish(user.codex("gpt-5.5", "Ship it")).await.ok();
    assert!(!user.has("pushed") && user.told("The server is not running."));
    let request = user.install.model.requests().last().unwrap().body.to_string();
    assert!(request.contains("Tugline cannot check this session."));
}

async fn hook(user: &User, report: &impl ToString) -> Child {
    let mut command =
        user.install.command(user.install.home(), &["hook", "codex", user.install.home().to_str().unwrap()]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(report.to_string().as_bytes()).await.unwrap();
    child
}

fn denial(ran: Ran) -> String {
    text(&ran.ok().json()["hookSpecificOutput"]["permissionDecisionReason"])
}

#[tokio::test]
async fn a_hook_can_only_ask() {
    let user = User::new(Backend::Sqlite, |_| Turn::say("Done.")).await;
    let server = user.install.serve().await;
    user.tugline(&["attach", "codex", "--yes"]).await;
    let token = std::fs::read_to_string(user.install.home().join("hooks/codex.token")).unwrap();
    let post = async |path: &str, token: &str, body: &Value| {
        let request = server.http.post(format!("{}{path}", server.url)).bearer_auth(token);
        request.json(body).send().await.unwrap().status().as_u16()
    };
    let outside = user.path("elsewhere.jsonl");
    let message = json!({"id": "m", "model": "claude-sonnet-4-5", "content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 9}});
    let record = json!({"type": "assistant", "sessionId": "s", "timestamp": "2026-09-21T14:13:20Z", "message": message});
    user.write("elsewhere.jsonl", &format!("{record}\n"));
    let call = |id: &str, command: &str| {
        json!({
            "hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/work/shop", "transcript_path": outside,
            "tool_use_id": id, "tool_name": "Bash", "tool_input": {"command": command},
        })
    };
    assert_eq!(finish(hook(&user, &call("a", "ls")).await).await.ok().stdout, "");
    assert_eq!(server.get("/api/obs/traces").await["traces"].as_array().unwrap().len(), 1);

    let mut waiting = hook(&user, &call("b", "git push")).await;
    let approval = held(&server, "git push").await;
    assert_eq!(approval["sessionLabel"], "shop");
    let resolve = format!("/api/tools/approvals/{}/resolve", text(&approval["id"]));
    for path in [&*resolve, "/api/obs/ingest", "/api/mcp", "/api/gate", "/ledger/api/note"] {
        assert_eq!(
            post(path, &token, &json!({"decision": "allow_once", "name": "x", "input": {}})).await,
            401,
            "{path}"
        );
    }
    assert_eq!(post("/api/hook", crate::harness::TOKEN, &call("c", "ls")).await, 401);
    assert_eq!(post("/api/hook", &token, &call("", "ls")).await, 400);
    assert!(!user.install.stored_bytes().contains(&token));

    // The user interrupts the session.
    waiting.kill().await.unwrap();
    server.until("/api/tools/approvals", |reply| reply["approvals"][0]["status"] == "withdrawn").await;
    // It may do so the moment that the call is held.
    assert_eq!(post("/api/hook", &token, &call("b2", "git push at-once")).await, 202);
    server.until("/api/tools/approvals?status=withdrawn", |reply| rows(&reply["approvals"]).len() == 2).await;
    let waiting = hook(&user, &call("d", "git push origin")).await;
    answer(&server, &held(&server, "origin").await, "allow_always").await;
    assert_eq!(finish(waiting).await.ok().stdout, "");
    assert_eq!(finish(hook(&user, &call("e", "git push origin")).await).await.ok().stdout, "");
    user.tugline(&["caps", "approvalSeconds=1"]).await;
    assert!(
        denial(finish(hook(&user, &call("f", "git push upstream")).await).await)
            .contains("Nobody approved it")
    );

    // Only what an attached session spends counts, and a model with no price cannot be held to dollars.
    let cap = json!({"scope": "agent", "scopeId": "Codex", "limitUsdCents": 100, "mode": "cap"});
    server.post("/api/governance/budgets", cap).await;
    let cost = |session, data| {
        let trace = tugline_core::session_trace_id("codex", session);
        json!({"kind": "cost", "agentId": "codex", "runtime": "codex", "traceId": trace, "data": data})
    };
    let events = [
        cost("unattached", json!({"costUsd": 5})),
        cost("s", json!({"costUsd": 0.25})),
        cost("s", json!({"model": "openai/unheard-of", "inputTokens": 7})),
    ];
    server.post("/api/obs/ingest", json!({"events": events})).await;
    assert_eq!(rows(&server.get("/api/governance/budgets").await["budgets"])[0]["spentUsdCents"], 25.0);
    assert!(denial(finish(hook(&user, &call("g", "ls")).await).await).contains("has no known price"));
    let with_half_an_emoji = call("i", "echo HALF").to_string().replace("HALF", r"\ud83d");
    assert!(denial(finish(hook(&user, &with_half_an_emoji).await).await).contains("has no known price"));

    user.tugline(&["detach", "codex"]).await;
    assert_eq!(post("/api/hook", &token, &call("h", "ls")).await, 401);
    assert_eq!(finish(hook(&user, &call("h", "git push")).await).await.ok().stdout, "");
    assert_eq!(
        server.refusal(Method::PUT, "/api/attached/hermes", json!({"folder": "/", "blocks": false})).await.0,
        404
    );
}

#[tokio::test]
async fn a_call_stays_held_while_the_server_is_stopped() {
    let user = User::new(Backend::Sqlite, |_| Turn::say("Done.")).await;
    let mut server = user.install.serve().await;
    user.tugline(&["attach", "codex", "--yes"]).await;
    let call = json!({
        "hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/work/shop",
        "tool_use_id": "a", "tool_name": "Bash", "tool_input": {"command": "git push"},
    });
    let waiting = hook(&user, &call).await;
    let approval = held(&server, "git push").await;
    send_signal(&server.process, Signal::TERM);
    assert!(server.process.wait().await.unwrap().success());
    let server = user.install.serve().await;
    answer(&server, &approval, "deny").await;
    assert!(denial(finish(waiting).await).contains("Not on a Friday"));
}
