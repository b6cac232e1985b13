//! A user who starts one mission after another, approves, merges, and remembers all that was acknowledged. They act
//! on what they see, so they can be cut off anywhere. They help only where a full disk or an outage calls for it.

use std::{collections::HashSet, sync::Arc};

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tugline_testkit::Repo;

use super::agents::{Agents, NEEDS_APPROVAL, verify_command};
use crate::harness::{PATIENCE, TOKEN, column, rows, text};

const NEWS: &str =
    "/api/obs/stream?kinds=tool_result,execution_parked,execution_completed,merge_changed,merged";

pub struct Api {
    pub url: String,
    pub http: Client,
}

#[derive(Debug)]
pub enum Cut {
    Gone,
    /// With a status of 500 or more.
    Refused(Value),
    Silence,
}

impl From<reqwest::Error> for Cut {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() { Self::Silence } else { Self::Gone }
    }
}

impl Api {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(TOKEN)
    }

    async fn send(request: RequestBuilder) -> Result<Value, Cut> {
        let response = request.timeout(PATIENCE).send().await?;
        let (status, reply) = (response.status(), response.json().await?);
        if status.is_server_error() { Err(Cut::Refused(reply)) } else { Ok(reply) }
    }

    pub async fn get(&self, path: &str) -> Result<Value, Cut> {
        Self::send(self.request(Method::GET, path)).await.inspect(|reply| assert_accepted(path, reply))
    }

    async fn try_post(&self, path: &str, body: Value) -> Result<Value, Cut> {
        Self::send(self.request(Method::POST, path).json(&body)).await
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value, Cut> {
        self.try_post(path, body).await.inspect(|reply| assert_accepted(path, reply))
    }

    async fn events_after(&self, seq: usize) -> Result<Vec<Value>, Cut> {
        let mut events = Vec::new();
        loop {
            let path = format!("/api/obs/events?order=asc&limit=500&afterSeq={}", seq + events.len());
            let page = rows(&self.get(&path).await?["events"]);
            let is_last = page.len() < 500;
            events.extend(page);
            if is_last {
                return Ok(events);
            }
        }
    }
}

fn assert_accepted(path: &str, reply: &Value) {
    assert!(reply["error"].is_null(), "{path}: {reply}");
}

/// What has gone wrong during this mission, beside kills.
#[derive(Default)]
pub struct Excuses {
    pub outage: bool,
    pub full_disk: bool,
    pub clock: bool,
}

pub struct User {
    repo: Repo,
    agents: Arc<Agents>,
    /// Every event that a server has shown.
    pub log: Vec<Value>,
    /// Each acknowledged write, as the kind of its event and a text in that event.
    acknowledged: Vec<(&'static str, String)>,
    pub writes_found: usize,
    notes: usize,
    pub merged: usize,
    pub excuses: Excuses,
}

impl User {
    pub fn new(agents: Arc<Agents>) -> Self {
        let repo = Repo::empty();
        repo.write("latest", "Nothing yet.\n");
        repo.commit("Start");
        Self {
            repo,
            agents,
            log: Vec::new(),
            acknowledged: Vec::new(),
            writes_found: 0,
            notes: 0,
            merged: 0,
            excuses: Excuses::default(),
        }
    }

    fn title(&self) -> String {
        format!("mission {}", self.merged)
    }

    fn logged(&self, kind: &'static str) -> impl DoubleEndedIterator<Item = &Value> {
        self.log.iter().filter(move |event| event["kind"] == kind)
    }

    /// That of the mission under way, if there is one.
    pub fn mission_id(&self) -> Option<String> {
        let title = self.title();
        let created = self.logged("task_created").find(|event| event["data"]["title"] == title.as_str());
        created.map(|event| text(&event["taskId"]))
    }

    /// The last `count` events that were shown are still there, and so is each write that was acknowledged.
    pub async fn assert_nothing_is_lost(&mut self, api: &Api, count: usize) -> Result<(), Cut> {
        let from = self.log.len().saturating_sub(count);
        let stored = api.events_after(from).await?;
        for (index, shown) in self.log[from..].iter().enumerate() {
            assert_eq!(stored.get(index), Some(shown), "an event that was shown is lost");
        }
        self.log.splice(from.., stored);
        for (kind, words) in std::mem::take(&mut self.acknowledged) {
            let is_kept = self.logged(kind).rev().any(|event| event.to_string().contains(&words));
            assert!(is_kept, "the acknowledged {kind} with {words} is lost");
            self.writes_found += 1;
        }
        Ok(())
    }

    /// A write that no mission depends on, and that may share a commit with one that does.
    pub async fn add_note(&mut self, api: &Api) -> Result<(), Cut> {
        self.notes += 1;
        let words = format!("note-{}.", self.notes);
        let note = json!({"kind": "note", "agentId": "watched", "data": {"text": words}});
        api.post("/api/obs/ingest", json!({"events": [note]})).await?;
        self.acknowledged.push(("note", words));
        Ok(())
    }

    pub async fn finish_mission(&mut self, api: &Api) -> Result<(), Cut> {
        let mut news = api.request(Method::GET, NEWS).send().await?;
        loop {
            self.add_note(api).await?;
            self.assert_nothing_is_lost(api, 0).await?;
            if self.look_and_act(api).await? {
                return Ok(());
            }
            let chunk = async {
                // The stream's own signs of life are no news.
                while !news.chunk().await?.ok_or(Cut::Gone)?.windows(5).any(|bytes| bytes == b"data:") {}
                Ok::<_, Cut>(())
            };
            tokio::time::timeout(PATIENCE, chunk).await.map_err(|_| Cut::Silence)??;
        }
    }

    /// Says whether the mission is merged.
    async fn look_and_act(&mut self, api: &Api) -> Result<bool, Cut> {
        let Some(id) = self.mission_id() else {
            let mission = json!({
                "goal": self.title(),
                "teamId": "Starter",
                "repoPath": self.repo.path(),
                "verifyCommand": verify_command(&self.merged.to_string()),
                "budgetUsd": 100,
            });
            let id = text(&api.post("/api/missions", mission).await?["task"]["id"]);
            self.acknowledged.push(("task_created", id));
            return Ok(false);
        };
        let task = api.get(&format!("/api/board/{id}")).await?["task"].take();
        if task["status"] == "done" {
            return self.merge(api, &id).await;
        }
        assert!(!text(&task["waitingOn"]["reason"]).is_empty(), "{task:#}");
        assert_ne!(task["status"], "blocked", "{task:#}");
        for run in rows(&api.get("/api/runs?status=parked").await?["runs"]) {
            if run["wait"] == "resume" {
                assert!(self.excuses.full_disk && text(&run["waitNote"]).contains("disk is full"), "{run:#}");
                api.post(&format!("/api/runs/{}/resume", text(&run["id"])), json!({})).await?;
            } else if run["wait"] == "quota" {
                assert!(self.excuses.outage && text(&run["waitNote"]).contains("anthropic"), "{run:#}");
                // This only spares the pause, which may have ended meanwhile.
                api.try_post(&format!("/api/runs/{}/resume", text(&run["id"])), json!({})).await?;
            } else if run["wait"] == "approval" {
                self.approve(api).await?;
            }
        }
        Ok(false)
    }

    async fn approve(&mut self, api: &Api) -> Result<(), Cut> {
        for id in column(&rows(&api.get("/api/tools/approvals?status=pending").await?["approvals"]), "/id") {
            let path = format!("/api/tools/approvals/{}/resolve", text(&id));
            let reply = api.try_post(&path, json!({"decision": "allow_once"})).await?;
            match reply["message"].as_str() {
                None => self.acknowledged.push(("approval_resolved", text(&id))),
                Some(refusal) => assert!(self.excuses.clock && refusal.contains("expired"), "{reply}"),
            }
        }
        Ok(())
    }

    async fn merge(&mut self, api: &Api, id: &str) -> Result<bool, Cut> {
        let merge = api.get(&format!("/api/board/{id}/review")).await?["merge"].take();
        match merge["status"].as_str() {
            Some("merged") => {
                self.assert_nothing_is_lost(api, 0).await?;
                let newest = api.get("/api/board?limit=1").await?["tasks"][0]["missionId"].take();
                assert_eq!(newest, id, "the newest task comes first, whatever the clock has done");
                self.assert_merged_once(id);
                self.assert_no_silent_repeat(id);
                self.merged += 1;
                let outage = self.agents.outage.load(std::sync::atomic::Ordering::SeqCst) > 0;
                self.excuses = Excuses { outage, ..Excuses::default() };
                return Ok(true);
            }
            Some("refused") => {
                assert!(self.excuses.full_disk && merge["error"]["error"] == "disk_full", "{merge:#}");
            }
            Some(_) => return Ok(false),
            None => {
                // With the branch moved on, the merge needs a commit and a check of its own.
                self.repo.write("mine", self.notes.to_string());
                self.repo.commit("Work meanwhile");
            }
        }
        let queued = api.post(&format!("/api/board/{id}/merge?wait=false"), json!({})).await?;
        self.acknowledged.push(("merge_changed", text(&queued["id"])));
        Ok(false)
    }

    fn assert_merged_once(&self, id: &str) {
        let repo = &self.repo;
        assert!(repo.passes(&verify_command(&self.merged.to_string())));
        assert_eq!(repo.git(&["status", "--porcelain"]), "");
        let subject = format!("Merge \"{}\"", self.title());
        assert_eq!(repo.git(&["log", "--format=%s"]).lines().filter(|line| *line == subject).count(), 1);
        assert_eq!(self.logged("merged").filter(|event| event["taskId"] == id).count(), 1);
        assert_eq!(repo.git(&["branch", "--list", "tugline*"]).lines().count(), self.merged + 1);
        repo.git(&["fsck", "--strict", "--no-dangling"]);
        assert!(
            repo.passes("test -z \"$(find .git -name '*.lock')\""),
            "a lock is left in the user's repository"
        );
    }

    fn assert_no_silent_repeat(&self, id: &str) {
        let of_mission = |kind| self.logged(kind).filter(move |event| event["missionId"] == id);
        assert_eq!(of_mission("task_created").count(), 2, "a delegation was repeated");
        let effects = self.agents.effects();
        assert_eq!(
            effects.iter().collect::<HashSet<_>>().len(),
            effects.len(),
            "a command ran twice: {effects:?}"
        );

        let mut succeeded = 0;
        for call in of_mission("tool_call").filter(|call| call["data"]["name"] == "shell") {
            let is_its = |event: &&Value| event["data"]["toolCallId"] == call["data"]["toolCallId"];
            let command = text(&call["data"]["input"]["command"]);
            let has_run = effects.iter().any(|effect| command.contains(effect));
            let [result] = of_mission("tool_result").filter(is_its).collect::<Vec<_>>()[..] else {
                panic!("this call does not have exactly one result: {call:#}")
            };
            let is_unknown = text(&result["data"]["output"]).contains("outcome is unknown");
            assert!(is_unknown || has_run == (result["data"]["isError"] == false), "{call:#} {result:#}");
            succeeded += usize::from(has_run && !is_unknown);
            if has_run && command.contains(NEEDS_APPROVAL) {
                let asked = of_mission("approval_requested").find(is_its).expect("it was asked for");
                let is_allowed = |event: &Value| {
                    event["data"]["approvalId"] == asked["data"]["approvalId"]
                        && event["data"]["status"] == "allowed"
                };
                assert!(of_mission("approval_resolved").any(is_allowed), "it ran unapproved: {call:#}");
            }
        }
        assert!(succeeded >= 2, "the builder's commands are not in the log");
        let calls = Vec::from_iter(self.logged("tool_call").map(|call| call["data"]["input"].to_string()));
        assert!(
            effects.iter().all(|effect| calls.iter().any(|call| call.contains(effect))),
            "a command ran unlogged"
        );
    }
}
