//! The hook that an attached program runs for each prompt and tool call. It relays one report to the running
//! server, and prints the answer as Claude Code and Codex read it.
//!
//! It reads no settings, opens no database and starts no server, since the user's session waits for it.

use std::{
    ffi::OsString,
    fs,
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use reqwest::{Response, StatusCode};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tugline_core::{Code, Error, Result};
use tugline_engine::{HookAnswer, without_half_characters};

use crate::{
    lock::running_server,
    output::{note, write_out},
};

pub const HOOK_COMMAND: &str = "hook";
pub const BLOCK_FLAG: &str = "--block";
/// How long a server that has hung may keep a session waiting.
pub const ANSWER_PATIENCE: Duration = Duration::from_secs(30);
/// A program lets a call run if its hook takes too long, so the hook gives up first, and denies.
pub const HOLD_PATIENCE: Duration = Duration::from_hours(24);
const TRY_AGAIN: Duration = Duration::from_millis(250);

pub fn token_file(home: &Path, runtime: &str) -> PathBuf {
    home.join("hooks").join(format!("{runtime}.token"))
}

struct Relay {
    home: PathBuf,
    token: String,
    report: Vec<u8>,
}

/// Takes the runtime, the home, and perhaps [`BLOCK_FLAG`].
pub fn run(arguments: &[OsString]) -> ExitCode {
    let [runtime, home, flags @ ..] = arguments else {
        note("error: `tugline attach` installs this command, which is not for use by hand.");
        return ExitCode::from(2);
    };
    let (runtime, home, mut report) = (runtime.to_string_lossy(), PathBuf::from(home), Vec::new());
    let read = io::stdin().read_to_end(&mut report);
    // The server would refuse a report with half an emoji in it, and its call would run unchecked.
    let parsed = serde_json::from_slice::<Value>(&report).ok();
    let parsed = parsed.unwrap_or_else(|| {
        report = without_half_characters(&String::from_utf8_lossy(&report)).into_owned().into_bytes();
        serde_json::from_slice(&report).unwrap_or_default()
    });
    let answer = match read.and_then(|_| fs::read_to_string(token_file(&home, &runtime))) {
        // A session may outlast its detaching, with the hooks that it loaded.
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(HookAnswer::Pass),
        token => token.map_err(|cause| Error::io("read the hook's input", &cause)).and_then(|token| {
            let executor = tokio::runtime::Builder::new_current_thread().enable_all().build();
            executor
                .map_err(|cause| Error::io("start", &cause))?
                .block_on(Relay { home, token, report }.ask())
        }),
    };
    // A report that cannot be read may well be of a call.
    let event = parsed["hook_event_name"].as_str().unwrap_or("PreToolUse");
    if let Some(reply) = reply(&runtime, event, answer, flags.iter().any(|flag| flag == BLOCK_FLAG)) {
        write_out(reply.to_string().as_bytes());
    }
    ExitCode::SUCCESS
}

impl Relay {
    async fn ask(&self) -> Result<HookAnswer> {
        let silent = |_| Error::new(Code::Timeout, "The server does not answer.", "");
        let response = timeout(ANSWER_PATIENCE, self.post()).await.map_err(silent)??;
        if response.status() != StatusCode::ACCEPTED {
            return timeout(ANSWER_PATIENCE, response.json()).await.map_err(silent)?.map_err(|_| down());
        }
        let unanswered = |_| HookAnswer::Deny { reason: "Nobody approved it in time.".into() };
        Ok(timeout(HOLD_PATIENCE, self.decision(response)).await.unwrap_or_else(unanswered))
    }

    /// A held call must not run because the server has gone, so there is no falling back.
    async fn decision(&self, held: Response) -> HookAnswer {
        let mut response = Ok(held);
        loop {
            let answer = match response {
                Ok(response) => response.json().await.map_err(|_| down()),
                Err(error) => Err(error),
            };
            match answer {
                Ok(answer) => return answer,
                Err(error) if error.code == Code::Unauthorized => {
                    return HookAnswer::Deny { reason: error.message };
                }
                Err(_) => sleep(TRY_AGAIN).await,
            }
            response = self.post().await;
        }
    }

    async fn post(&self) -> Result<Response> {
        let url = format!("{}/api/hook", running_server(&self.home).ok_or_else(down)?);
        let request = tugline_providers::loopback_client()?.post(url).bearer_auth(self.token.trim());
        let response = request.body(self.report.clone()).send().await.map_err(|_| down())?;
        match response.status().is_success() {
            true => Ok(response),
            false => Err(response.json().await.unwrap_or_else(|_| down())),
        }
    }
}

fn down() -> Error {
    Error::new(Code::Environment, "The server is not running.", "")
}

/// It never says `allow`, which would skip the program's own prompt.
fn reply(runtime: &str, event: &str, answer: Result<HookAnswer>, blocks: bool) -> Option<Value> {
    let deny = |reason: &str| {
        let reason = format!("Tugline denied this call. {reason}");
        json!({"hookSpecificOutput": {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": reason}})
    };
    Some(match (event, answer) {
        // Codex takes `continue` here for a broken hook, and runs the call.
        ("PreToolUse", Ok(HookAnswer::Stop { reason })) if runtime == "claude-code" => {
            let mut reply = deny(&reason);
            (reply["continue"], reply["stopReason"]) = (false.into(), format!("Tugline: {reason}").into());
            reply
        }
        ("PreToolUse", Ok(HookAnswer::Deny { reason } | HookAnswer::Stop { reason })) => deny(&reason),
        ("PreToolUse", Err(error)) if blocks => {
            deny(&format!("{} The user has chosen to block calls until it can check them.", error.message))
        }
        ("UserPromptSubmit", Ok(HookAnswer::Stop { reason })) => {
            json!({"decision": "block", "reason": format!("Tugline: {reason}")})
        }
        ("PreToolUse" | "UserPromptSubmit", Err(error)) => {
            let outcome =
                if blocks { "Tool calls are blocked" } else { "Only this program's own prompts apply" };
            let warning = format!("Tugline cannot check this session. {} {outcome}.", error.message);
            let mut reply = json!({"systemMessage": warning});
            // `codex exec` shows no warning of a hook's, so the agent is asked to pass it on.
            if runtime == "codex" && event == "UserPromptSubmit" {
                let context = format!("{warning} Tell the user so.");
                reply["hookSpecificOutput"] = json!({"hookEventName": event, "additionalContext": context});
            }
            reply
        }
        _ => return None,
    })
}
