//! Invitations, tokens and their end, who is named, and the commands.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use tugline_testkit::{Backend, Turn, on_both_databases};

use super::Caller;
use crate::harness::{Install, Server, TOKEN, column, rows, shell, text};

on_both_databases!(a_change_of_access_holds_at_once_on_streams_too);

const STREAMS: [&str; 3] = ["/api/obs/stream", "/api/obs/socket", "/ledger/events"];

/// On PostgreSQL the person is on another node than the owner.
async fn a_change_of_access_holds_at_once_on_streams_too(backend: Backend) {
    let install =
        Install::on(backend, |_| Turn::say("Unreached.")).await.with("TUGLINE_VAULT_KEY", &"ab".repeat(32));
    let (server, second_home) = (install.serve().await, tempfile::tempdir().unwrap());
    let mut second = None;
    if install.database.postgres_url.is_some() {
        let mut command = install.command(second_home.path(), &["serve", "--port", "0", "--json"]);
        command.env("TUGLINE_HOME", second_home.path());
        second = Some(Server::start(command).await);
    }
    let node = second.as_ref().unwrap_or(&server);
    let nobody = Caller { server: node, token: None };
    let redeem =
        async |code: &Value| nobody.ok("POST /api/session", json!({"code": code})).await["token"].take();
    let is_dead = async |code: &Value| nobody.status("POST /api/session", json!({"code": code})).await == 401;

    let invited = server.post("/api/people", json!({"name": "Ann", "role": "owner", "allTeams": true})).await;
    let offer = nobody.ok("POST /api/invitation", json!({"code": invited["code"]})).await;
    assert_eq!((&offer["name"], &offer["role"]), (&json!("Ann"), &json!("owner")));
    assert_eq!(Caller::with(node, &text(&invited["code"])).status("GET /api/me", Value::Null).await, 401);
    let ann = Caller::with(node, &text(&redeem(&invited["code"]).await));
    assert!(is_dead(&invited["code"]).await);

    // Only the home's own token can be traded for itself.
    assert_eq!(redeem(&server.post("/api/session/codes", json!({})).await["code"]).await, TOKEN);
    let owners = Caller::with(node, &text(&server.post("/api/tokens", json!({"name": "CI"})).await["token"]));
    for caller in [&ann, &owners] {
        let session = redeem(&caller.ok("POST /api/session/codes", json!({})).await["code"]).await;
        assert_ne!(session, TOKEN);
        assert_eq!(
            Caller::with(node, &text(&session)).get("/api/me").await["person"],
            caller.get("/api/me").await["person"]
        );
    }

    let back_door =
        ann.ok("POST /api/people", json!({"name": "Bo", "role": "owner", "allTeams": true})).await;
    let minted = ann.ok("POST /api/tokens", json!({"name": "Script", "expiresInDays": 1})).await;
    let script = Caller::with(node, &text(&minted["token"]));
    let hook = json!({"name": "Hook", "teamId": "Starter", "schedule": "webhook", "task": "tidy"});
    script.ok("POST /api/routines", hook).await;
    for (route, body) in [
        ("POST /api/tokens", json!({"name": "Lasting"})),
        ("POST /api/session/codes", json!({})),
        ("POST /api/people", json!({"name": "Cy", "role": "owner", "allTeams": true})),
        ("PATCH /api/people/Bo", json!({"role": "owner"})),
        ("POST /api/people/Ann/invitation", json!({})),
        ("POST /api/teams/Starter/tokens", json!({"name": "Editor"})),
        ("GET /api/routines/Hook/secret", Value::Null),
        ("POST /api/routines/Hook/secret", json!({})),
        ("PUT /api/attached/codex", json!({})),
    ] {
        assert_eq!(script.status(route, body).await, 403, "{route}");
    }
    let revocation = format!("/api/tokens/{}", text(&minted["kept"]["id"]));
    let changes = [
        (&ann, Method::PATCH, "/api/people/ann", json!({"role": "viewer", "teamIds": ["Night shift"]}), 403),
        (&script, Method::DELETE, &revocation, Value::Null, 401),
        (&ann, Method::DELETE, "/api/people/Ann", Value::Null, 401),
    ];
    let team = server.post("/api/teams", json!({"name": "Night shift"})).await["team"]["id"].take();
    let report = async |name: String| {
        let call = json!({"kind": "tool_call", "agentId": "a", "teamId": team, "data": {"name": name}});
        server.post("/api/obs/ingest", json!({"events": [call]})).await;
    };
    for (round, (caller, method, path, body, status)) in changes.into_iter().enumerate() {
        let mut streams = Vec::new();
        for path in STREAMS {
            streams.push(caller.follow(path).await);
        }
        report(format!("before{round}")).await;
        for stream in &mut streams {
            assert!(stream.read(&format!("before{round}")).await.contains("before"));
        }
        let mut late = hold_back_body(caller).await;
        server.ok(method, path, body).await;
        late.write_all(b"{\"until\":1}").await.unwrap();
        assert_eq!(status_line(&mut late).await, "HTTP/1.1 403 Forbidden", "{path}");
        report(format!("after{round}")).await;
        assert_eq!(caller.status("GET /api/people", Value::Null).await, status, "{path}");
        for stream in &mut streams {
            assert!(!stream.read("after").await.contains("after"), "{path}");
        }
        assert!(is_dead(&back_door["code"]).await);
    }
    assert_eq!(
        column(&rows(&server.get("/api/tokens?everyone=true").await["tokens"]), "/name"),
        ["Sign-in", "CI"]
    );

    let invited = server.post("/api/people", json!({"name": "Cy", "role": "viewer", "allTeams": true})).await;
    let mut stream = owners.follow(STREAMS[1]).await;
    report(format!("https://mail.example/?to=%2Fjoin%23{}", text(&invited["code"]))).await;
    let quoted = stream.read("mail.example").await;
    assert!(quoted.contains("mail.example") && !quoted.contains(&text(&invited["code"])), "{quoted}");
    for table in ["person_tokens", "sign_in_codes"] {
        install.database.sql(&format!("UPDATE {table} SET expires_at = 1")).await;
    }
    report("expired".into()).await;
    assert!(!stream.read("expired").await.contains("expired"));
    assert_eq!(owners.status("GET /api/me", Value::Null).await, 401);
    assert!(is_dead(&invited["code"]).await);
}

/// Starts a request, and returns once the server has admitted it and waits for its 11 bytes.
async fn hold_back_body(caller: &Caller<'_>) -> BufReader<TcpStream> {
    let (address, token) = (caller.server.url.trim_start_matches("http://"), caller.token.as_ref().unwrap());
    let mut connection = BufReader::new(TcpStream::connect(address).await.unwrap());
    let head = format!(
        "POST /api/digest/seen HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
         Content-Length: 11\r\nExpect: 100-continue\r\n\r\n"
    );
    connection.write_all(head.as_bytes()).await.unwrap();
    assert_eq!(status_line(&mut connection).await, "HTTP/1.1 100 Continue");
    connection
}

async fn status_line(connection: &mut BufReader<TcpStream>) -> String {
    let mut line = String::new();
    while line.trim().is_empty() && connection.read_line(&mut line).await.unwrap() > 0 {}
    line.trim().to_owned()
}

#[tokio::test]
async fn a_person_works_from_another_machine_and_is_named_in_what_they_do() {
    let install =
        Install::new(
            |seen| if seen.turn() == 0 { shell("git push origin main") } else { Turn::say("Done.") },
        )
        .await
        .with("TUGLINE_PUBLIC_URL", "https://tugline.example.org");
    let server = install.serve().await;
    assert_eq!(server.get("/api/me").await, json!({"person": null, "token": null, "isAlone": true}));
    let team = text(&server.get("/api/teams").await["teams"][0]["name"]);
    let unclear = install.cli(&["person", "invite", "Ann", "--role", "operator"]).await;
    assert!(unclear.code == 1 && unclear.stderr.contains("which teams"), "{unclear:?}");
    let link =
        install.cli(&["person", "invite", "Ann", "--role", "operator", "--team", &team]).await.ok().stdout;
    let code = link.trim().strip_prefix("https://tugline.example.org/join#").unwrap();
    assert!(install.cli(&["people"]).await.ok().stdout.contains("invited"));
    assert_eq!(
        server
            .refusal(Method::POST, "/api/people", json!({"name": " ann", "role": "viewer", "allTeams": true}))
            .await
            .0,
        409
    );

    let mut laptop = Install::new(|_| Turn::say("Unreached.")).await;
    laptop.variables.remove("TUGLINE_TOKEN");
    let greeting = laptop.cli(&["login", &format!("{}/join#{code}", server.url)]).await.ok().stdout;
    assert_eq!(greeting.trim(), format!("Ann is an operator of {team}, at {}.", server.url));
    let (task, _) = server.start_mission(json!({"goal": "push", "teamId": team})).await;
    server.task_waits_for(&task, "approval").await;
    let refused = laptop.cli(&["approve", &task, "--always"]).await;
    assert!(refused.code == 1 && refused.stderr.contains("an owner of all teams"), "{refused:?}");
    laptop.cli(&["approve", &task]).await.ok();
    laptop.cli(&["task", "comment", &task, "Looks fine"]).await.ok();
    assert!(!laptop.home().join("tugline.db").exists());

    assert_eq!(server.get("/api/tools/approvals").await["approvals"][0]["resolvedBy"], "Ann");
    assert!(install.cli(&["task", "show", &task]).await.ok().stdout.contains("Ann: Looks fine"));
    let forged =
        json!({"kind": "tool_call", "agentId": "a", "data": {"name": "forged", "person": {"name": "Ann"}}});
    server.post("/api/obs/ingest", json!({"events": [forged]})).await;
    let mut audit = rows(&server.get("/api/governance/audit").await["audit"]);
    audit.retain(|entry| entry["personName"] == "Ann");
    assert_eq!(column(&audit, "/summary"), ["Allowed once: git push origin main", "Accepted the invitation"]);

    let token = laptop.cli(&["token", "create", "Nightly"]).await.ok().stdout.trim().to_owned();
    laptop.cli(&["logout"]).await.ok();
    assert_eq!(
        column(&rows(&install.cli(&["tokens", "--everyone", "--json"]).await.json()["tokens"]), "/name"),
        ["Nightly"]
    );
    let laptop = laptop.with("TUGLINE_URL", &server.url).with("TUGLINE_TOKEN", &token);
    assert_eq!(laptop.cli(&["whoami", "--json"]).await.json()["person"]["name"], "Ann");
    laptop.cli(&["token", "revoke", "nightly"]).await.ok();
    assert_eq!(laptop.cli(&["tasks", "--json"]).await.json()["error"], "unauthorized");
    assert!(![code, &token].iter().any(|secret| install.stored_bytes().contains(secret)));

    // The name is part of what the chain covers.
    install.cli(&["audit", "verify"]).await.ok();
    server.task_becomes(&task, "done").await;
    server.kill().await;
    install
        .database
        .sql(r#"UPDATE events SET data = replace(data, '"Ann"', '"Bob"') WHERE data LIKE '%"allowed"%'"#)
        .await;
    assert_eq!(install.cli(&["audit", "verify"]).await.code, 1);
}
