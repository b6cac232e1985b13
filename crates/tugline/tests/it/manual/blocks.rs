//! Types each page's code blocks into a shell, in order, as a reader with a fresh installation would.
//!
//! A command must exit 0, or 1 if its comment says "exits 1". Whatever else it needs is in `plan.toml`.

use std::{env, fs, os::unix::fs::symlink, path::Path};

use axum::Router;
use rustix::process::Signal;
use serde_json::json;
use tokio::net::TcpListener;
use tugline_testkit::{Backend, Bug, Database, Repo, Seen, Turn};

use super::{
    assert_none,
    markdown::{Block, Line, Page, checkout},
    plan::{Need, Plan},
    terminal::{Job, Outcome, Terminal, quote},
};
use crate::{
    gateway::{GATEWAY_TOKEN, Gateway},
    harness::{Install, PATIENCE, Server, asked, eventually, finish, send_signal},
    programs::{self, NATIVE, claude, openclaw::OPENCLAW},
};

#[tokio::test]
async fn the_commands_work() {
    follow(|need| need != Some(Need::Gateway)).await;
}

/// Apart, since it may wait long for its turn.
#[tokio::test]
async fn those_of_the_gateway_work() {
    follow(|need| need == Some(Need::Gateway)).await;
}

async fn follow(is_chosen: impl Fn(Option<Need>) -> bool) {
    let is_run = |page: &Page| page.commands().any(|it| Plan::rule(page, &it.command).not_run.is_none());
    let pages = Vec::from_iter(Page::all().into_iter().filter(|it| is_run(it) && is_chosen(Plan::need(it))));
    assert!(!pages.is_empty());
    let mut faults = Vec::new();
    for page in &pages {
        let outcome = Reader::new(page).await.follow().await;
        faults.extend(outcome.err().map(|fault| format!("{}: {fault}", page.name)));
    }
    assert_none(&faults);
}

/// Unless it is told to ask or to review, an agent fixes the repository's bugs and changes one more file.
fn model(seen: &Seen, teammate: &programs::Teammate) -> Turn {
    let fixes = [Bug::ADD, Bug::GREET].map(|bug| format!("printf %s {} > {}", quote(&bug.fixed()), bug.file));
    let work = format!("{}; mkdir -p src; seq 20 >> src/cart.js", fixes.join("; "));
    match programs::step(seen) {
        0 if seen.has_tool("submit_review") => {
            Turn::call("submit_review", json!({"summary": "Sound.", "findings": []}))
        }
        0 if asked(seen).starts_with("Ask") && seen.has_tool("ask_user") => {
            Turn::call("ask_user", json!({"question": "Which cart?"}))
        }
        0 if seen.has_tool("exec_command") => Turn::call("exec_command", json!({"cmd": work})),
        0 if seen.has_tool("Bash") => claude::bash(&work),
        0 => (teammate.shell)(seen, &work),
        _ => Turn::say("Done."),
    }
}

struct Reader<'a> {
    page: &'a Page,
    terminal: Terminal,
    server: Option<Server>,
    install: Install,
    _repo: Repo,
    /// It comes last, so that the server has gone when the next test gets it.
    _gateway: Option<Gateway>,
}

impl<'a> Reader<'a> {
    async fn new(page: &'a Page) -> Self {
        let teammate = if Plan::need(page) == Some(Need::Gateway) { &OPENCLAW } else { &NATIVE };
        let install =
            programs::install(Backend::Sqlite, &[teammate], move |seen| model(seen, teammate)).await;
        let search_path = search_path(&install.home().join("bin"));
        let mut install = install.with("PATH", &search_path).with("TUGLINE_PORT", "0");
        install.variables.remove("TUGLINE_HOME");

        let (repo, sink) = (Repo::with_failing_test(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let mut given = vec![
            ("PWD", repo.path().display().to_string()),
            ("CHECKOUT", checkout().display().to_string()),
            ("MODEL_URL", install.model.url()),
            ("SINK_URL", format!("http://{}", sink.local_addr().unwrap())),
        ];
        tokio::spawn(axum::serve(sink, Router::new().fallback(async || "")).into_future());
        let mut gateway = None;
        match Plan::need(page) {
            Some(Need::Postgres) => {
                given.push(("POSTGRES_URL", Database::new(Backend::Postgres).await.postgres_url.unwrap()));
            }
            Some(Need::Subscription) => claude::sign_in(&install).await,
            Some(Need::Gateway) => {
                let address = gateway.insert(Gateway::lease(&install.model).await).address();
                given.extend([("GATEWAY", address), ("GATEWAY_TOKEN", GATEWAY_TOKEN.into())]);
            }
            None => {}
        }
        let variables = install.variables.iter().chain(given.iter().map(|(name, value)| (name, value)));
        let terminal = Terminal::new(variables.map(|(name, value)| (*name, value.as_str())));
        Self { page, terminal, server: None, install, _repo: repo, _gateway: gateway }
    }

    async fn follow(mut self) -> Outcome {
        let page = self.page;
        self.start_server().await?;
        for plan in Plan::of(page).rev() {
            self.terminal.run(&plan.before).await.map_err(|fault| format!("`before` failed. {fault}"))?;
        }
        for Block { file, text, .. } in &page.blocks {
            let Some(file) = file else { continue };
            let (file, text) = (quote(file), quote(&self.made_real(text).await?));
            self.terminal.run(&format!("mkdir -p \"$(dirname {file})\"; printf %s {text} > {file}")).await?;
        }
        for block in &page.blocks {
            let (mut lasting, mut is_alone) = (Vec::new(), false);
            for line in block.commands() {
                let job = self.enter(&line, &mut is_alone).await;
                lasting.extend(job.map_err(|fault| format!("{}\n{fault}", line.command))?);
            }
            for job in lasting {
                job.stop().await?;
            }
        }
        for plan in Plan::of(page) {
            self.terminal.run(&plan.after).await.map_err(|fault| format!("`after` failed. {fault}"))?;
        }
        self.stop_server().await;
        Ok(())
    }

    /// Gives the job of a command that goes on.
    async fn enter(&mut self, line: &Line, is_alone: &mut bool) -> Outcome<Option<Job>> {
        let rule = Plan::rule(self.page, &line.command);
        if let Some(reason) = rule.not_run {
            println!("{}: `{}` is not run. {reason}", self.page.name, line.command);
            return Ok(None);
        }
        if rule.alone {
            *is_alone = true;
            self.stop_server().await;
        } else if !*is_alone && self.server.is_none() {
            self.start_server().await?;
        }
        let command = self.made_real(&line.command).await?;
        let command = rule.within.map_or(command.clone(), |within| within.replace("{}", &command));
        if let Some(sign) = rule.prints {
            return self.terminal.keep(&command, &sign, rule.meanwhile.as_deref()).await.map(Some);
        }
        let printed = self.terminal.start(&command).exits(line.comment.contains("exits 1").into()).await?;
        println!("{}$ {command}\n{}", self.page.name, printed.trim_end());
        Ok(None)
    }

    /// Puts in the stand-ins: the longest, and of those the page's own.
    /// No address may be left that is not one of the test's own.
    async fn made_real(&self, mut text: &str) -> Outcome<String> {
        let mut real = String::new();
        while let Some(letter) = text.chars().next() {
            let stand_ins = Plan::of(self.page).rev().flat_map(|plan| &plan.stand_ins);
            let found =
                stand_ins.filter(|(example, _)| text.starts_with(*example)).max_by_key(|it| it.0.len());
            let Some((example, stand_in)) = found else {
                real.push(letter);
                text = &text[letter.len_utf8()..];
                continue;
            };
            real += &self.terminal.run(&format!("value=\"{stand_in}\"; printf %s \"$value\"")).await?;
            text = &text[example.len()..];
        }
        let is_own =
            |rest: &str| ["127.0.0.1:", "tugline@127.0.0.1:", "/"].iter().any(|it| rest.starts_with(it));
        let is_safe = real.split("://").skip(1).all(is_own) && !real.contains("localhost:");
        is_safe.then_some(real).ok_or_else(|| "An address in it has no stand-in in plan.toml.".to_owned())
    }

    async fn start_server(&mut self) -> Outcome {
        self.stop_server().await;
        let server = self.server.insert(self.install.serve().await);
        self.terminal.run(&format!("SERVER={}", server.url.trim_start_matches("http://"))).await.map(drop)
    }

    /// Also waits for one that a command started in the background.
    async fn stop_server(&mut self) {
        if let Some(Server { process, .. }) = self.server.take() {
            send_signal(&process, Signal::TERM);
            finish(process).await.ok();
        }
        let lock = self.install.home().join(".tugline/server.lock");
        let is_free = || fs::File::open(&lock).map_or(true, |file| file.try_lock().is_ok());
        eventually(PATIENCE, "the home is free", is_free).await;
    }
}

/// Has the binary, the agent programs that the docs name, and a browser that does nothing.
fn search_path(folder: &Path) -> String {
    let pinned = env::var("TUGLINE_TEST_PROGRAMS").unwrap();
    fs::create_dir(folder).unwrap();
    for (name, target) in [
        ("tugline", env!("CARGO_BIN_EXE_tugline")),
        ("claude", &*format!("{pinned}/claude")),
        ("codex", &*format!("{pinned}/codex")),
        ("xdg-open", "/usr/bin/true"),
    ] {
        symlink(target, folder.join(name)).unwrap();
    }
    format!("{}:{}", folder.display(), env::var("PATH").unwrap())
}
