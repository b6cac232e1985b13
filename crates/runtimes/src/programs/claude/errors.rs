//! Claude Code's typed errors as ours. Its wording is only quoted.

use serde_json::Value;
use tugline_core::{Code, Error, text::headline};

use crate::programs::protocol::{Signal, text};

const DETAIL_CHARS: usize = 400;

pub fn of_kind(kind: &str, detail: &str) -> Error {
    let (code, cause, hint) = match kind {
        "authentication_failed" | "oauth_org_not_allowed" | "account_on_hold" | "verification_required" => (
            Code::ProviderAuthentication,
            "is not signed in",
            "Sign in with `tugline runtime login claude-code`.",
        ),
        "billing_error" => {
            (Code::ProviderQuota, "is out of credit", "Add credit, or give the agent a fallback.")
        }
        "rate_limit" => {
            (Code::RateLimited, "is being rate limited", "Wait, or run fewer agents on the account.")
        }
        "model_not_found" => (Code::UnknownModel, "does not have that model", "Choose another model."),
        "prompt_too_long" => {
            (Code::ContextOverflow, "cannot fit the conversation", "Split the task into smaller ones.")
        }
        "max_output_tokens" => {
            (Code::OutputLimit, "ran into its output limit", "Split the task into smaller ones.")
        }
        "invalid_request" => (Code::ProgramFailed, "had its request refused", "Choose another model."),
        "" => {
            (Code::ProgramFailed, "failed", "`tugline runtimes` shows whether its version is the tested one.")
        }
        _ => (
            Code::ProviderError,
            "could not get a reply",
            "Try again, and check the provider's status if it lasts.",
        ),
    };
    Error::new(code, format!("Claude Code {cause}. {}", headline(detail, DETAIL_CHARS)).trim_end(), hint)
}

/// `of_reply` is what the reply before it said.
pub fn of_result(result: &Value, of_reply: Option<Error>) -> Error {
    let detail =
        result["result"].as_str().or(result["errors"][0].as_str()).unwrap_or(text(&result["subtype"]));
    match result["terminal_reason"] == "prompt_too_long" {
        true => of_kind("prompt_too_long", detail),
        false => of_reply.unwrap_or_else(|| of_kind("", detail)),
    }
}

/// A rejection that extra usage covers is no limit.
pub fn limit_in(info: &Value) -> Option<Option<i64>> {
    let is_limited = info["status"] == "rejected" && info["isUsingOverage"] != true;
    is_limited.then(|| info["resetsAt"].as_i64().map(|seconds| seconds.saturating_mul(1000)))
}

pub fn as_limit(error: &Error, limit: Option<Option<i64>>) -> Option<Signal> {
    let resets_at = match error.code {
        Code::RateLimited => limit?,
        Code::ProviderQuota => limit.flatten(),
        _ => return None,
    };
    let message = "Claude Code has reached the account's usage limit.";
    Some(Signal::Limited {
        error: Error::new(Code::ProviderQuota, message, "Wait for the reset."),
        resets_at,
    })
}
