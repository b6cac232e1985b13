//! The real agent programs, at the versions that `cargo xtask test` installs, against the scripted model.

mod acp;
pub mod claude;
mod codex;
mod connectors;
mod contract;
mod diamond;
mod handoff;
mod loopholes;
mod memory;
mod mixed;
pub mod openclaw;
mod proxy;
mod settings;
mod transcripts;

use std::{io::Write, path::Path};

use serde_json::{Value, json};
use tugline_testkit::{Backend, Repo, Seen, Turn};

use crate::{
    gateway::Gateway,
    harness::{Install, KEY, MODEL, Server, finish},
};

/// A runtime, and how its model calls its tools.
pub struct Teammate {
    pub runtime: &'static str,
    pub program: Option<&'static str>,
    pub model: &'static str,
    pub shell: fn(&Seen, &str) -> Turn,
    /// Makes a new file, from its path in the working folder and its contents.
    pub write: fn(&Seen, &str, &str) -> Turn,
    /// The model's name for one of the team's tools.
    pub team_tool: fn(&str) -> String,
    /// The commands that give Tugline the provider of `model`. `{url}` stands for the model server's.
    /// Each has the key on its standard input.
    pub set_up: &'static [&'static [&'static str]],
}

pub const NATIVE: Teammate = Teammate {
    runtime: "native",
    program: None,
    model: MODEL,
    shell: |_, command| Turn::call("shell", json!({"command": command})),
    write: |_, path, content| Turn::call("write_file", json!({"path": path, "content": content})),
    team_tool: str::to_owned,
    set_up: &[],
};

contract::suite!(native, super::NATIVE);

/// With the pinned programs first on the PATH. A request that offers no tools is a side call, such as for a title.
pub async fn install(
    backend: Backend,
    teammates: &[&Teammate],
    script: impl Fn(&Seen) -> Turn + Send + Sync + 'static,
) -> Install {
    let folder = std::env::var("TUGLINE_TEST_PROGRAMS").expect("run the tests with `cargo xtask test`");
    for program in teammates.iter().filter_map(|teammate| teammate.program) {
        assert!(Path::new(&folder).join(program).is_file(), "{program} is not installed in {folder}");
    }
    let has_gateway = teammates.iter().any(|teammate| teammate.runtime == openclaw::OPENCLAW.runtime);
    let script = move |seen: &Seen| match (seen.tools.is_empty(), has_gateway) {
        (true, _) => Turn::say("A title"),
        (false, true) => openclaw::as_told(seen, script(seen)),
        (false, false) => script(seen),
    };
    let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
    let install = Install::on(backend, script).await.with("PATH", &path);
    for command in teammates.iter().flat_map(|teammate| teammate.set_up) {
        let words: Vec<_> = command.iter().map(|word| word.replace("{url}", &install.model.url())).collect();
        let (input, mut writer) = std::io::pipe().unwrap();
        writer.write_all(KEY.as_bytes()).unwrap();
        drop(writer);
        let mut command = install.command(install.home(), &Vec::from_iter(words.iter().map(String::as_str)));
        finish(command.stdin(input).spawn().unwrap()).await.ok();
    }
    install
}

/// A server with a team on a repository, whose leader, Ada, is on the runtime.
pub struct Stage {
    pub install: Install,
    pub server: Server,
    pub repo: Repo,
    pub team: String,
    /// For OpenClaw. It comes last, so that the server has gone when the next test gets it.
    pub gateway: Option<Gateway>,
}

impl Stage {
    pub async fn new(teammate: &Teammate, script: impl Fn(&Seen) -> Turn + Send + Sync + 'static) -> Self {
        Self::on(install(Backend::Sqlite, &[teammate], script).await, teammate.runtime, teammate.model).await
    }

    pub async fn on(install: Install, runtime: &str, model: &str) -> Self {
        let (server, repo) = (install.serve().await, Repo::with_failing_test());
        let mut gateway = None;
        if runtime == openclaw::OPENCLAW.runtime {
            openclaw::connect(&server, &gateway.insert(Gateway::lease(&install.model).await).address()).await;
        }
        let team = json!({"name": "Crew", "repoPath": repo.path(), "verifyCommand": ""});
        let team = crate::harness::text(&server.post("/api/teams", team).await["team"]["id"]);
        let stage = Self { install, server, repo, team, gateway };
        stage.hire(json!({"name": "Ada", "role": "leader", "runtime": runtime, "model": model})).await;
        stage
    }

    pub async fn hire(&self, mut agent: Value) {
        agent["teamId"] = json!(self.team);
        self.server.post("/api/agents", agent).await;
    }

    /// Gives the ids of the task and of its run. Unless `more` says so, the task need change nothing.
    pub async fn start(&self, more: Value) -> (String, String) {
        let mut mission = json!({"goal": "Do the chore", "teamId": self.team, "expectsChanges": false});
        more.as_object().unwrap().iter().for_each(|(name, value)| mission[name] = value.clone());
        self.server.start_mission(mission).await
    }

    /// Gives the task once its run has ended, or waits for a person or a limit.
    pub async fn rests(&self, task: &str) -> Value {
        let is_busy = |task: &Value| {
            ["slot", "agent", "verification", "subtasks"]
                .map(Value::from)
                .contains(&task["waitingOn"]["kind"])
        };
        self.server.until(&format!("/api/board/{task}"), |reply| !is_busy(&reply["task"])).await["task"]
            .take()
    }

    /// Also checks that every request was well formed, and that the program said nothing unknown.
    pub async fn done(&self, task: &str) -> Value {
        let task = self.rests(task).await;
        assert_eq!(task["status"], "done", "{task:#}\n{:#?}", self.install.model.rejections());
        assert_eq!(self.install.model.rejections(), [""; 0]);
        assert_eq!(self.data("program_message").await, [Value::Null; 0]);
        task
    }

    /// Of each event of one kind, oldest first.
    pub async fn data(&self, kind: &str) -> Vec<Value> {
        crate::harness::column(&self.server.events(&format!("kinds={kind}&order=asc")).await, "/data")
    }

    #[track_caller]
    pub fn assert_all_tokens_recorded(&self, task: &Value) {
        let tokens = self.install.model.billed().tokens;
        let handed_out = json!({
            "inputTokens": tokens.input,
            "cacheReadTokens": tokens.cache_read,
            "cacheWriteTokens": tokens.cache_write,
            "outputTokens": tokens.output,
        });
        assert_eq!((&task["usage"], &task["costAccuracy"]), (&handed_out, &json!("exact")));
    }

    pub async fn restart(self) -> Self {
        self.server.kill().await;
        Self { server: self.install.serve().await, ..self }
    }
}

/// How many tool calls the conversation holds, which tells a script where it is.
pub fn step(seen: &Seen) -> usize {
    seen.calls().count()
}
