//! What each route needs of whoever calls it. One that is not listed is for an owner of all teams alone.
//!
//! Listing a route under a role with no `_OF_ALL` is a promise that it keeps to the asker's teams: its lists are
//! filtered in the store, and it finds what the request names through the engine's lookups.

use axum::http::Method;
use tugline_core::Right;

/// Public, or checking an agent's token or a signature themselves.
const OPEN: [&str; 8] = [
    "/healthz",
    "/api/session",
    "/api/invitation",
    "/api/mcp",
    crate::routes::routines::WEBHOOK,
    crate::routes::hooks::HOOK,
    crate::programs::PROXY,
    crate::programs::GATE,
];

/// Stands for the prefix that the user has chosen.
const LEDGER: &str = "{ledger}";

const ROUTES: [(Right, &[&str]); 5] = [
    (Right::VIEWER, VIEWER),
    (Right::OPERATOR, OPERATOR),
    (Right::OWNER, OWNER),
    (Right::VIEWER_OF_ALL, VIEWER_OF_ALL),
    (Right::OPERATOR_OF_ALL, OPERATOR_OF_ALL),
];

const VIEWER: &[&str] = &[
    "GET /api/openapi.json",
    "GET /api/status",
    "GET /api/me",
    "GET /api/tokens",
    "POST /api/tokens",
    "DELETE /api/tokens/{id}",
    "POST /api/session/codes",
    "GET /api/teams",
    "GET /api/teams/{id}",
    "GET /api/teams/{id}/chat",
    "GET /api/teams/{id}/file",
    "GET /api/teams/{id}/tokens",
    "GET /api/templates",
    "GET /api/agents",
    "GET /api/agents/{id}",
    "GET /api/agents/{id}/chat",
    "GET /api/agents/{id}/guarantee",
    "GET /api/attachments/{id}",
    "GET /api/board",
    "GET /api/board/{id}",
    "GET /api/board/{id}/comments",
    "GET /api/board/{id}/diff",
    "GET /api/board/{id}/review",
    "GET /api/merges",
    "GET /api/runs",
    "GET /api/runs/{id}",
    "GET /api/inbox",
    "GET /api/canvas",
    "GET /api/digest",
    "POST /api/digest/seen",
    "GET /api/governance",
    "GET /api/governance/audit",
    "GET /api/governance/budgets",
    "GET /api/tools/approvals",
    "GET /api/obs/events",
    "GET /api/obs/stream",
    "GET /api/obs/socket",
    "GET /api/obs/health",
    "GET /api/obs/errors",
    "GET /api/obs/graph",
    "GET /api/obs/traces",
    "GET /api/obs/traces/{id}",
    "GET /api/obs/traces/{id}/spans",
    "GET /api/spend",
    "GET /api/spend/export",
    "GET /api/ledger",
    "GET /api/ledger/choices",
    "GET {ledger}/events",
    "GET {ledger}/api/recent",
    "GET {ledger}/api/export",
    "GET /api/memories",
    "GET /api/memories/{id}",
    "GET /api/pipelines",
    "GET /api/pipelines/{id}",
    "GET /api/pipelines/{id}/file",
    "GET /api/pipeline-presets",
    "GET /api/launches",
    "GET /api/launches/{id}",
    "GET /api/routines",
    "GET /api/routines/{id}",
    "GET /api/routines/{id}/firings",
    "POST /api/schedules/preview",
];

const OPERATOR: &[&str] = &[
    "GET /api/providers",
    "GET /api/providers/{name}/models",
    "GET /api/runtimes",
    "POST /api/teams/{id}/chat",
    "POST /api/teams/{id}/chat/stop",
    "POST /api/agents/{id}/chat",
    "POST /api/agents/{id}/chat/stop",
    "POST /api/attachments",
    "POST /api/missions",
    "POST /api/board",
    "PATCH /api/board/{id}",
    "POST /api/board/{id}/claim",
    "POST /api/board/{id}/comments",
    "POST /api/board/{id}/decide",
    "PUT /api/board/{id}/dependencies/{needed}",
    "DELETE /api/board/{id}/dependencies/{needed}",
    "POST /api/board/{id}/dismiss",
    "POST /api/board/{id}/follow-up",
    "POST /api/board/{id}/merge",
    "DELETE /api/board/{id}/merge",
    "POST /api/board/{id}/pull-request",
    "POST /api/board/{id}/reassign",
    "POST /api/board/{id}/review/comments",
    "DELETE /api/board/{id}/review/comments/{comment}",
    "POST /api/board/{id}/run",
    "POST /api/runs/{id}/steer",
    "POST /api/runs/{id}/stop",
    "POST /api/runs/{id}/pause",
    "POST /api/runs/{id}/resume",
    "POST /api/tools/approvals/{id}/resolve",
    "PUT /api/canvas/positions",
    "POST /api/memories",
    "PATCH /api/memories/{id}",
    "DELETE /api/memories/{id}",
    "POST /api/pipelines",
    "PUT /api/pipelines/{id}",
    "DELETE /api/pipelines/{id}",
    "POST /api/pipelines/{id}/run",
    "POST /api/pipeline-files",
    "POST /api/pipeline-presets/{id}",
    "POST /api/launches",
    "POST /api/launches/{id}/rerun",
    "POST /api/routines",
    "PUT /api/routines/{id}",
    "DELETE /api/routines/{id}",
    "POST /api/routines/{id}/run",
    "POST /api/routines/{id}/pause",
    "POST /api/routines/{id}/resume",
];

/// A webhook's secret and an agent's token outlive the account of whoever has read them.
const OWNER: &[&str] = &[
    "PATCH /api/teams/{id}",
    "POST /api/teams/{id}/tokens",
    "DELETE /api/teams/{id}/tokens/{agentId}",
    "POST /api/agents",
    "PATCH /api/agents/{id}",
    "GET /api/routines/{id}/secret",
    "POST /api/routines/{id}/secret",
    "POST /api/governance/budgets",
    "DELETE /api/governance/budgets/{scope}/{id}",
    "POST /api/governance/budgets/{scope}/{id}/resume",
];

/// These sum up or group across teams.
const VIEWER_OF_ALL: &[&str] = &[
    "GET /metrics",
    "GET /api/fleet/summary",
    "GET /api/nodes",
    "GET /api/alerts",
    "GET /api/alerts/counts",
    "GET /api/obs/chain",
    "GET /api/obs/errors/groups",
    "GET /api/obs/projects",
];

const OPERATOR_OF_ALL: &[&str] = &[
    "POST /api/coordinator",
    "POST /api/governance/halt",
    "POST /api/alerts/acknowledge",
    "POST /api/alerts/{id}/acknowledge",
    "POST /api/obs/ingest",
    "POST /v1/traces",
    "POST /v1/logs",
    "POST {ledger}/api/note",
];

/// These give a token, a link, a secret or a role, which could outlast the token that asks.
const GIVE_ACCESS: &[&str] = &[
    "POST /api/tokens",
    "POST /api/session/codes",
    "POST /api/people",
    "PATCH /api/people/{id}",
    "POST /api/people/{id}/invitation",
    "POST /api/teams/{id}/tokens",
    "GET /api/routines/{id}/secret",
    "POST /api/routines/{id}/secret",
    "PUT /api/attached/{runtime}",
];

pub(crate) fn gives_access(method: &Method, route: &str) -> bool {
    GIVE_ACCESS.iter().any(|entry| entry.split_once(' ') == Some((method.as_str(), route)))
}

/// Others choose among providers and runtimes, and are not shown the addresses and commands, which may hold secrets.
pub(crate) fn sets_up() -> bool {
    tugline_engine::asker().is_none_or(|person| person.has(Right::OWNER_OF_ALL))
}

/// The ledger's prefix alone only leads to the app's page.
pub(crate) fn is_open(route: &str, ledger_prefix: &str) -> bool {
    OPEN.contains(&route) || route == ledger_prefix
}

/// `route` is the pattern that the router matched.
pub(crate) fn right_for(method: &Method, route: &str, ledger_prefix: &str) -> Right {
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    let is_meant = |entry: &&str| {
        let path = entry.strip_prefix(method).and_then(|rest| rest.strip_prefix(' '));
        path.is_some_and(|path| match path.strip_prefix(LEDGER) {
            Some(rest) => route.strip_prefix(ledger_prefix) == Some(rest),
            None => path == route,
        })
    };
    ROUTES
        .iter()
        .find(|(_, entries)| entries.iter().any(is_meant))
        .map_or(Right::OWNER_OF_ALL, |found| found.0)
}
