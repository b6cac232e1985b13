//! Commands and routes that the docs only name, and commands that no test can run.

use std::{collections::BTreeMap, fs};

use serde_json::Value;
use tugline_testkit::Turn;

use super::{
    assert_none,
    markdown::{Page, checkout},
    plan::Plan,
};
use crate::harness::{Install, Ran};

/// Placeholders whose values the parser looks into.
const VALUES: [(&str, &str); 3] = [("USD", "2"), ("N", "4"), ("FILE:LINE", "main.rs:1")];
/// A sentence may name a command or an option without all that it needs.
const UNFINISHED: [&str; 3] =
    ["required arguments were not provided", "a value is required", "is not for use by hand"];
/// These are for Tugline's own programs, and in no schema.
const UNLISTED_ROUTES: [&str; 3] = ["/api/openapi.json", "/api/gate", "/api/hook"];

/// Of each `tugline` in a line, whatever wraps it.
fn arguments(line: &str) -> Vec<Vec<String>> {
    let words =
        shlex::split(&line.replace(['[', ']'], "")).unwrap_or_else(|| panic!("{line} has an open quote"));
    let value = |word: &String| VALUES.iter().find(|it| it.0 == word).map_or(word.clone(), |it| it.1.into());
    let after_name = |command: &[String]| {
        let start = command.iter().rposition(|word| word == "tugline")?;
        Some(command[start + 1..].iter().map(value).collect())
    };
    words.split(|word| ["&&", "|", "<", ">"].contains(&word.as_str())).filter_map(after_name).collect()
}

fn is_unfinished(Ran { stderr, .. }: &Ran) -> bool {
    let lists_subcommands = !stderr.starts_with("error:") && stderr.contains("<COMMAND>");
    lists_subcommands || UNFINISHED.iter().any(|words| stderr.contains(words))
}

#[tokio::test]
async fn the_parser_accepts_every_command_that_is_not_run() {
    let mut commands = BTreeMap::new();
    for page in Page::all() {
        // The usage lines of the reference are the parser's own.
        let named =
            page.code_spans().filter(|span| span.starts_with("tugline ") && !span.contains("[OPTIONS]"));
        let not_run = page.commands().filter(|line| Plan::rule(&page, &line.command).not_run.is_some());
        for (line, is_whole) in named.map(|span| (span, false)).chain(not_run.map(|it| (it.command, true))) {
            let place = format!("{}: {line}", page.name);
            commands.extend(arguments(&line).into_iter().map(|words| ((words, is_whole), place.clone())));
        }
    }
    assert!(!commands.is_empty());

    // With no folder to work in, a command ends as soon as it has been parsed.
    let install = Install::new(|_| Turn::say("Unreached.")).await;
    let install = install.with("TUGLINE_HOME", "/dev/null/home").with("TMPDIR", "/dev/null/tmp");
    let mut faults = Vec::new();
    for ((words, is_whole), place) in commands {
        let ran = install.cli(&Vec::from_iter(words.iter().map(String::as_str))).await;
        if ran.code > 1 && (is_whole || !is_unfinished(&ran)) {
            faults.push(format!("{place}\n{}", ran.stderr));
        }
    }
    assert_none(&faults);
}

#[test]
fn every_route_that_is_named_exists() {
    let schema: Value =
        serde_json::from_slice(&fs::read(checkout().join("web/openapi.json")).unwrap()).unwrap();
    let shape = |path: &str| {
        let is_parameter = |part: &str| part.starts_with([':', '{']) || part == "ID";
        Vec::from_iter(path.split('/').map(|part| if is_parameter(part) { "*" } else { part })).join("/")
    };
    let routes = schema["paths"].as_object().unwrap().iter().map(|(path, methods)| (shape(path), methods));
    let routes = BTreeMap::from_iter(routes);
    let mut faults = Vec::new();
    for page in Page::all() {
        for span in page.code_spans() {
            let (method, rest) = match span.split_once(' ') {
                Some((method @ ("GET" | "POST" | "PUT" | "PATCH" | "DELETE"), rest)) => (Some(method), rest),
                _ => (None, span.as_str()),
            };
            let path = rest.split([' ', '?']).next().unwrap();
            let takes_method =
                |methods: &&Value| method.is_none_or(|it| methods.get(it.to_lowercase()).is_some());
            let exists =
                routes.get(&shape(path)).is_some_and(takes_method) || UNLISTED_ROUTES.contains(&path);
            if path.starts_with("/api/") && !exists {
                faults.push(format!("{}: {span} is no route", page.name));
            }
        }
    }
    assert_none(&faults);
}
