//! The list of routes in the docs, made from the schema and the table of needs.

use axum::http::Method;
use tugline_engine::LedgerSettings;

use crate::{needs, schema};

const INTRODUCTION: &str = "# Routes

`tugline manual --markdown docs` writes this page from the OpenAPI schema. That schema, which `tugline openapi` prints and
`/api/openapi.json` serves, also has each route's parameters and bodies. [API](api.md) covers what the routes have in common.

*Needs* is the least [role](people.md#roles) that may call the route, and some fields need more. The home's own token has every role.

| Route | Does | Needs |
| --- | --- | --- |
";

/// The page, in Markdown.
pub fn reference() -> String {
    let (schema, ledger_prefix) = (schema(), LedgerSettings::default().path_prefix);
    let mut page = INTRODUCTION.to_owned();
    for (path, operations) in schema["paths"].as_object().into_iter().flatten() {
        for method in [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE] {
            let Some(operation) = operations.get(method.as_str().to_lowercase()) else { continue };
            let needs = match (needs::is_open(path, &ledger_prefix), operation.get("security")) {
                (true, Some(_)) => "no token".to_owned(),
                (true, None) => "an agent's token".to_owned(),
                (false, _) => needs::right_for(&method, path, &ledger_prefix).to_string(),
            };
            let summary = operation["summary"].as_str().unwrap_or_default();
            page += &format!("| `{method} {path}` | {summary} | {needs} |\n");
        }
    }
    page
}
