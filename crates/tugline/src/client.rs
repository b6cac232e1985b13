//! How commands reach the API: on the running server, on one started in the background, in this process, or
//! on another machine.

use std::{env, fs::File, process::Stdio, time::Duration};

use reqwest::{Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    time::sleep,
};
use tugline_core::{Code, Error, Result};

use crate::{home::Home, lock::Occupant, remote::Remote, serve::Direct};

/// Enough for a server that went away, or two that started together, and no more.
const CONNECTION_ATTEMPTS: usize = 3;
const LOOK_AGAIN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Records,
    /// The change comes first, so that a stopped run does not start again, and may wake other runs.
    Change,
    /// The command sets agents to work, which must go on after it has returned.
    Agents,
}

pub struct Client {
    home: Home,
    need: Need,
    http: reqwest::Client,
    url: String,
    token: String,
    direct: Option<Direct>,
    started_server: bool,
    /// See [`Home::hold_server`].
    hold: Option<File>,
    is_remote: bool,
}

/// A path and a query. Each part is encoded, so a name stays a name.
pub struct Route {
    segments: Vec<String>,
    query: Vec<(&'static str, String)>,
}

/// Under `/api`.
pub fn route(segments: &[&str]) -> Route {
    let segments = ["api"].iter().chain(segments).map(|segment| (*segment).to_owned()).collect();
    Route { segments, query: Vec::new() }
}

impl Route {
    /// From the root, for a path that holds nothing of the user's.
    pub fn at(path: &str) -> Self {
        Self {
            segments: path.trim_start_matches('/').split('/').map(str::to_owned).collect(),
            query: Vec::new(),
        }
    }

    pub fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|value| (name, value.to_string())));
        self
    }
}

/// A reply, kept as JSON so that `--json` prints all of it.
pub struct Answer(pub Value);

impl Answer {
    pub fn whole<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.0).map_err(unreadable)
    }

    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        T::deserialize(&self.0[name]).map_err(unreadable)
    }
}

impl Client {
    /// To the server that the user has logged in to, or else to the home's.
    pub async fn reach(home: Home, need: Need) -> Result<Self> {
        match Remote::of(&home)? {
            Some(remote) => Self::to(home, remote),
            None => Self::connect(home, need).await,
        }
    }

    pub fn to(home: Home, Remote { url, token }: Remote) -> Result<Self> {
        let http = tugline_providers::upgrading_client(&Url::parse(&url).map_err(Error::internal)?)?;
        Ok(Self { url, token, is_remote: true, ..Self::unlocated(home, Need::Records, http) })
    }

    pub async fn connect(home: Home, need: Need) -> Result<Self> {
        let mut client = Self::unlocated(home, need, tugline_providers::loopback_client()?);
        client.locate().await.map(|()| client)
    }

    fn unlocated(home: Home, need: Need, http: reqwest::Client) -> Self {
        let (url, token) = (String::new(), String::new());
        Self {
            home,
            need,
            http,
            url,
            token,
            direct: None,
            started_server: false,
            hold: None,
            is_remote: false,
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn is_remote(&self) -> bool {
        self.is_remote
    }

    /// Where people reach the server from elsewhere, if they can.
    pub async fn public_url(&mut self) -> Result<Option<String>> {
        self.get(route(&["status"])).await?.field("publicUrl")
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Whether no server is running, and this process stands in for one.
    pub fn is_direct(&self) -> bool {
        self.direct.is_some()
    }

    pub async fn get(&mut self, route: Route) -> Result<Answer> {
        self.call(Method::GET, route, Value::Null).await
    }

    pub async fn post(&mut self, route: Route, body: Value) -> Result<Answer> {
        self.call(Method::POST, route, body).await
    }

    pub async fn post_bytes(&self, route: Route, bytes: Vec<u8>) -> Result<Answer> {
        let sent = self.request(Method::POST, &route, &Value::Null)?.body(bytes).send().await;
        self.accepted(sent).await?.json().await.map(Answer).map_err(|cause| self.lost(&cause))
    }

    pub async fn call(&mut self, method: Method, route: Route, body: Value) -> Result<Answer> {
        self.send(method, &route, &body).await?.json().await.map(Answer).map_err(|cause| self.lost(&cause))
    }

    pub async fn send(&mut self, method: Method, route: &Route, body: &Value) -> Result<Response> {
        let mut sent = self.request(method.clone(), route, body)?.send().await;
        // The server may have been stopped. A read, or a connection that was refused, has changed nothing.
        if sent.as_ref().is_err_and(|cause| cause.is_connect() || method == Method::GET)
            && self.direct.is_none()
        {
            self.locate().await?;
            sent = self.request(method, route, body)?.send().await;
        }
        self.accepted(sent).await
    }

    async fn accepted(&self, sent: reqwest::Result<Response>) -> Result<Response> {
        let response = sent.map_err(|cause| self.lost(&cause))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let message = format!("The server at {} answered {}.", self.url, response.status());
        let hint = "If a proxy stands in front of Tugline, check its log, and the address in TUGLINE_URL.";
        Err(response.json().await.unwrap_or_else(|_| Error::new(Code::Environment, message, hint)))
    }

    /// Waits for the server to come back after a stream has broken. One that we started is started again, but
    /// the place of the user's own is left free for them.
    pub async fn await_server(&mut self, patience: Duration) -> Result<()> {
        for _ in 0..=patience.div_duration_f32(LOOK_AGAIN) as u32 {
            sleep(LOOK_AGAIN).await;
            if self.is_remote {
                let health = self.request(Method::GET, &Route::at("healthz"), &Value::Null)?.send().await;
                if health.is_ok_and(|reply| reply.status().is_success()) {
                    return Ok(());
                }
            } else if self.started_server || matches!(self.home.enter().await?, Occupant::Server(_)) {
                return self.locate().await;
            }
        }
        Err(Error::new(
            Code::Environment,
            "The server has stopped.",
            "Nothing is lost. Unfinished runs go on with `tugline serve` or `tugline follow TASK`.",
        ))
    }

    pub async fn close(mut self) -> Result<()> {
        if let Some(direct) = self.direct.take() {
            let has_work = self.need == Need::Change && !direct.engine.is_idle().await?;
            direct.close().await?;
            self.need = Need::Agents;
            return if has_work { self.locate().await } else { Ok(()) };
        }
        // A background server keeps the settings that it started with, so it should not outstay its use. If
        // it cannot be asked, it has gone already.
        self.let_go();
        if self.need == Need::Agents && !self.is_remote {
            let release = self.request(Method::POST, &route(&["server", "release"]), &Value::Null)?;
            drop(release.send().await);
        }
        Ok(())
    }

    /// Lets a background server exit, until the next [`Self::locate`].
    pub fn let_go(&mut self) {
        self.hold = None;
    }

    pub async fn locate(&mut self) -> Result<()> {
        if self.is_remote {
            return Ok(());
        }
        if self.hold.is_none() {
            self.hold = Some(self.home.hold_server().await?);
        }
        let mut attempts = 0;
        self.url = loop {
            match (self.home.enter().await?, self.need) {
                (Occupant::Server(url), _) => break url,
                (Occupant::Us(lock), Need::Records | Need::Change) => {
                    break self.direct.insert(Direct::start(&self.home, lock).await?).url.clone();
                }
                (Occupant::Us(lock), Need::Agents) => drop(lock),
            }
            attempts += 1;
            match self.start_server().await {
                Ok(url) => break url,
                // Another command's server got the home first.
                Err(error) if error.code == Code::Conflict && attempts < CONNECTION_ATTEMPTS => {}
                Err(error) => return Err(error),
            }
        };
        self.token = self.home.token()?;
        Ok(())
    }

    /// The one child that does not go through the launcher, since it must outlive this process.
    async fn start_server(&mut self) -> Result<String> {
        let log = self.home.path.join("server.log");
        let first_line = async {
            let mut server = Command::new(env::current_exe()?)
                .args(["serve", "--background", "--json", "--host", "127.0.0.1", "--port", "0"])
                .env("TUGLINE_HOME", &self.home.path)
                .current_dir(&self.home.path)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(File::options().create(true).append(true).open(&log)?)
                .spawn()?;
            let Some(stdout) = server.stdout.take() else { return Ok(None) };
            BufReader::new(stdout).lines().next_line().await
        };
        let line = first_line.await.map_err(|cause| Error::io("start a server in the background", &cause))?;
        let answer = Answer(line.and_then(|line| serde_json::from_str(&line).ok()).unwrap_or_default());
        self.started_server = true;
        answer.field("url").map_err(|_| {
            let silent =
                Error::new(Code::Environment, "The server did not start.", format!("See {}.", log.display()));
            answer.whole().unwrap_or(silent)
        })
    }

    fn request(&self, method: Method, route: &Route, body: &Value) -> Result<RequestBuilder> {
        let mut url = Url::parse(&self.url).map_err(Error::internal)?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(&route.segments);
        }
        let request = self.http.request(method, url).query(&route.query).bearer_auth(&self.token);
        Ok(if body.is_null() { request } else { request.json(body) })
    }

    pub fn lost(&self, cause: &reqwest::Error) -> Error {
        Error::new(
            Code::Environment,
            format!("The server at {} did not answer: {}.", self.url, tugline_providers::root_cause(cause)),
            "Check that it is running, then look at `tugline tasks` before you try again.",
        )
    }
}

fn unreadable(cause: serde_json::Error) -> Error {
    Error::new(
        Code::Environment,
        format!("The server's reply cannot be read: {cause}."),
        "It may be another version of Tugline. Restart it.",
    )
}
