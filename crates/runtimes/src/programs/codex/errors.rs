//! Codex's typed errors as ours.

use serde_json::Value;
use tugline_core::{Code, Error};

use super::hooks;
use crate::programs::protocol::{Outbox, Signal, text};

/// The kinds that an outage causes.
const PASSING: [&str; 6] = [
    "serverOverloaded",
    "internalServerError",
    "httpConnectionFailed",
    "responseStreamConnectionFailed",
    "responseStreamDisconnected",
    "responseTooManyFailedAttempts",
];

pub(super) fn not_started(message: &str) -> Error {
    Error::new(
        Code::ProgramFailed,
        format!("Codex could not start its work: {}.", message.trim_end_matches('.')),
        "Check with `tugline runtimes` that the tested version is installed.",
    )
}

/// The error that ends the agent's own turn is not signalled here, since it comes again with that end.
pub(super) fn noticed(params: &Value, is_own: bool, out: &mut Outbox) {
    let error = &params["error"];
    if kind(error) == ("responseStreamDisconnected", None) || is_cut_off(error) {
        out.signal(Signal::Used(hooks::uncounted()));
    }
    if params["willRetry"] == true || !is_own {
        out.signal(Signal::Retrying(read(error)));
    }
}

pub(super) fn read(error: &Value) -> Error {
    let (code, hint) = match kind(error) {
        ("contextWindowExceeded", _) => (Code::ContextOverflow, "Split the task, or use a larger model."),
        ("unauthorized", _) | (_, Some(401 | 403)) => {
            (Code::ProviderAuthentication, "Check the key, or sign the account in again.")
        }
        (
            "usageLimitExceeded"
            | "apiKeySpendLimitExceeded"
            | "projectSpendLimitExceeded"
            | "organizationSpendLimitExceeded",
            _,
        )
        | (_, Some(402)) => {
            (Code::ProviderQuota, "Wait for the limit to reset, or raise it with the provider.")
        }
        ("rateLimitExceeded", _) | (_, Some(429)) => (Code::RateLimited, "Run fewer agents at once."),
        ("modelNotFound", _) => {
            (Code::UnknownModel, "Check the model's name, and that the account may use it.")
        }
        ("cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation", _) => {
            (Code::Refused, "Reword the task, or use another model.")
        }
        ("sessionBudgetExceeded" | "tooManyDenials", _) => {
            (Code::LimitReached, "This is a limit of Codex's own. Run the task again to go on.")
        }
        ("sandboxError", _) => (Code::Environment, "Check the account's config.toml for sandbox settings."),
        _ if is_cut_off(error) => (Code::OutputLimit, "Ask for the work in smaller pieces."),
        (name, None | Some(408 | 500..)) if PASSING.contains(&name) => {
            (Code::ProviderError, "Try again later.")
        }
        _ => (Code::ProgramFailed, "`tugline runtimes` shows whether its version is the tested one."),
    };
    let said = [&error["message"], &error["additionalDetails"]].map(text).join(" ");
    Error::new(code, format!("Codex: {}", said.trim()), hint)
}

pub(super) fn is_usage_limit(error: &Value) -> bool {
    kind(error).0 == "usageLimitExceeded"
}

/// The reply ran into its output limit. Codex gives this no type, but passes on the provider's code.
pub(super) fn is_cut_off(error: &Value) -> bool {
    kind(error).0 == "other" && text(&error["message"]).ends_with("reason: max_output_tokens")
}

/// The name, and the provider's HTTP status where there was one.
fn kind(error: &Value) -> (&str, Option<u64>) {
    let info = &error["codexErrorInfo"];
    match info.as_object().and_then(|fields| fields.iter().next()) {
        Some((name, detail)) => (name, detail["httpStatusCode"].as_u64()),
        None => (text(info), None),
    }
}

/// An account has a short window and a long one, and works again once neither is used up.
pub(super) fn reset_time(limits: &Value) -> Option<i64> {
    [&limits["primary"], &limits["secondary"]]
        .into_iter()
        .filter(|window| window["usedPercent"].as_f64().is_some_and(|used| used >= 100.0))
        .filter_map(|window| window["resetsAt"].as_i64()?.checked_mul(1000))
        .max()
}
