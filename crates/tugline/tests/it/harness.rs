//! A scratch home, the binary with a cleared environment, and a client for its API.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::{Instant, sleep, timeout},
};
use tugline_testkit::{Backend, Bug, Database, ModelServer, Repo, Seen, Turn, Wire};

pub const KEY: &str = "dummy-key-0123456789";
pub const TOKEN: &str = "test-token-0123456789";
/// $3 in, $0.30 cache read, $3.75 cache write and $15 out, for a million tokens.
pub const MODEL: &str = "anthropic/claude-sonnet-4-5";
/// How long a wait may take before it fails the test instead of hanging it.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Install {
    pub database: Database,
    pub model: ModelServer,
    pub variables: BTreeMap<&'static str, String>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{}{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }
}

impl Install {
    pub async fn new(script: impl Fn(&Seen) -> Turn + Send + Sync + 'static) -> Self {
        Self::on(Backend::Sqlite, script).await
    }

    pub async fn on(backend: Backend, script: impl Fn(&Seen) -> Turn + Send + Sync + 'static) -> Self {
        let (database, model) = (Database::new(backend).await, ModelServer::start(script).await);
        let home = database.folder.path().display().to_string();
        let mut variables = BTreeMap::from([
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", home.clone()),
            ("TUGLINE_HOME", home),
            ("TUGLINE_TOKEN", TOKEN.into()),
            ("TUGLINE_MODEL", MODEL.into()),
            // A script that does not expect the critic would answer it as if it were a builder.
            ("TUGLINE_REVIEW", "off".into()),
            ("ANTHROPIC_BASE_URL", model.base_url(Wire::Anthropic)),
            ("OPENAI_BASE_URL", model.base_url(Wire::Responses)),
            ("OPENROUTER_BASE_URL", model.base_url(Wire::OpenRouter)),
            ("OLLAMA_BASE_URL", model.base_url(Wire::Ollama)),
        ]);
        variables.extend(
            ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"].map(|name| (name, KEY.into())),
        );
        variables.extend(database.postgres_url.clone().map(|url| ("TUGLINE_DATABASE_URL", url)));
        Self { database, model, variables }
    }

    pub fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.variables.insert(variable, value.into());
        self
    }

    pub fn home(&self) -> &Path {
        self.database.folder.path()
    }

    pub fn command(&self, folder: &Path, arguments: &[&str]) -> Command {
        let binary = std::env::var_os("TUGLINE_BINARY").unwrap_or(env!("CARGO_BIN_EXE_tugline").into());
        let mut command = Command::new(binary);
        command.env_clear().envs(&self.variables).args(arguments).current_dir(folder).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn cli(&self, arguments: &[&str]) -> Ran {
        finish(self.command(self.home(), arguments).spawn().unwrap()).await
    }

    pub async fn cli_in(&self, repo: &Repo, arguments: &[&str]) -> Ran {
        finish(self.command(repo.path(), arguments).spawn().unwrap()).await
    }

    pub async fn serve(&self) -> Server {
        Server::start(self.command(self.home(), &["serve", "--port", "0", "--json"])).await
    }

    /// Every file that Tugline has written, outside the agents' own folders.
    pub fn stored_bytes(&self) -> String {
        let files = self.home().read_dir().unwrap().map(|entry| entry.unwrap().path());
        let files: Vec<PathBuf> = files.filter(|path| path.is_file() && !path.ends_with("token")).collect();
        files
            .iter()
            .map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned())
            .collect()
    }
}

/// Runs a script with the packages of `xtask/programs/python.txt`, and a cleared environment.
pub fn python(script: &str) -> Command {
    let programs = std::env::var("TUGLINE_TEST_PROGRAMS").expect("run the tests with `cargo xtask test`");
    let python = Path::new(&programs).with_file_name("python/bin/python");
    assert!(python.is_file(), "{} is not installed", python.display());
    let mut command = Command::new(python);
    command.env_clear().args(["-I", "-c", script]).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub async fn finish(child: Child) -> Ran {
    let output = timeout(PATIENCE, child.wait_with_output()).await.expect("the command ends").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub struct Server {
    pub url: String,
    pub process: Child,
    pub http: reqwest::Client,
}

impl Server {
    pub async fn start(command: Command) -> Self {
        Self::start_logging_to(command, Stdio::inherit()).await
    }

    pub async fn start_logging_to(mut command: Command, log: impl Into<Stdio>) -> Self {
        let mut process = command.stderr(log).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        let url = serde_json::from_str::<Value>(&line).unwrap()["url"]
            .as_str()
            .unwrap_or_else(|| panic!("{line}"))
            .to_owned();
        Self { url, process, http: tugline_providers::loopback_client().unwrap() }
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(TOKEN).timeout(PATIENCE)
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> (u16, Value) {
        let request = self.request(method, path);
        let response = if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    pub async fn ok(&self, method: Method, path: &str, body: Value) -> Value {
        let (status, reply) = self.call(method, path, body).await;
        assert!(status < 300, "{path}: {status} {reply}");
        reply
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok(Method::GET, path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.ok(Method::POST, path, body).await
    }

    /// The status and error code of a request that should be refused.
    pub async fn refusal(&self, method: Method, path: &str, body: Value) -> (u16, String) {
        let (status, reply) = self.call(method, path, body).await;
        assert!(
            !text(&reply["message"]).is_empty() && !text(&reply["hint"]).is_empty(),
            "{path}: {status} {reply}"
        );
        (status, text(&reply["error"]))
    }

    pub async fn add_task(&self, new: Value) -> String {
        text(&self.post("/api/board", new).await["task"]["id"])
    }

    pub async fn task(&self, id: &str) -> Value {
        self.get(&format!("/api/board/{id}")).await["task"].take()
    }

    /// Gives the ids of the task and of its run.
    pub async fn start_mission(&self, mission: Value) -> (String, String) {
        let started = self.post("/api/missions", mission).await;
        (text(&started["task"]["id"]), text(&started["run"]["id"]))
    }

    pub async fn events(&self, query: &str) -> Vec<Value> {
        rows(&self.get(&format!("/api/obs/events?limit=5000&{query}")).await["events"])
    }

    /// Asks again after each new event, until the reply is as wanted.
    pub async fn until(&self, path: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut stream = self.request(Method::GET, "/api/obs/stream").send().await.unwrap();
        loop {
            let reply = self.get(path).await;
            if is_wanted(&reply) {
                return reply;
            }
            assert!(matches!(stream.chunk().await, Ok(Some(_))), "{path} stayed at {reply:#}");
        }
    }

    pub async fn task_becomes(&self, id: &str, status: &str) -> Value {
        self.until(&format!("/api/board/{id}"), |reply| reply["task"]["status"] == status).await
    }

    pub async fn task_waits_for(&self, id: &str, kind: &str) -> Value {
        self.until(&format!("/api/board/{id}"), |reply| reply["task"]["waitingOn"]["kind"] == kind).await
    }

    pub async fn runs_end(&self) {
        self.until("/api/runs?active=true", |reply| reply["runs"] == json!([])).await;
    }

    pub async fn kill(mut self) {
        self.process.kill().await.unwrap();
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

#[track_caller]
pub fn rows(value: &Value) -> Vec<Value> {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list")).clone()
}

pub fn column(rows: &[Value], pointer: &str) -> Vec<Value> {
    rows.iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

pub fn fix(bug: Bug) -> Value {
    json!({"path": bug.file, "old_string": bug.wrong, "new_string": bug.right})
}

pub fn fix_both() -> Turn {
    Turn::call("edit_file", fix(Bug::ADD)).and_call("edit_file", fix(Bug::GREET))
}

pub fn shell(command: &str) -> Turn {
    Turn::call("shell", json!({"command": command}))
}

pub fn delegate(task: &str) -> Value {
    json!({"assignee": "Builder", "task": task})
}

/// What the agent was first asked, which tells the runs of one test apart.
pub fn asked(seen: &Seen) -> &str {
    seen.messages[0].text.lines().next().unwrap_or_default()
}

/// For what happens outside Tugline and so has no event, such as a process ending.
pub async fn eventually(within: Duration, what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + within;
    while !holds() {
        assert!(Instant::now() < deadline, "it did not happen within {within:?}: {what}");
        sleep(Duration::from_millis(10)).await;
    }
}

pub fn is_alive(pid: &str) -> bool {
    let state =
        std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// A folder outside the agent's own that a test and a sandboxed command can both write.
pub fn shared_folder() -> tempfile::TempDir {
    tempfile::TempDir::new_in("/dev/shm").unwrap()
}

/// Waits for a command to have written the ids of its processes to a file, and gives them.
pub async fn process_ids(file: &Path, count: usize) -> Vec<String> {
    let read =
        || std::fs::read_to_string(file).unwrap_or_default().lines().map(str::to_owned).collect::<Vec<_>>();
    eventually(PATIENCE, "the command starts", || read().len() >= count).await;
    read()
}

pub fn send_signal(process: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(process.id().unwrap() as i32).unwrap(),
        signal,
    )
    .unwrap();
}

/// Epoch milliseconds.
pub fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}
