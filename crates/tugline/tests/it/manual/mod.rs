//! The README and the docs: their commands work, their links lead somewhere, and their references are current.

mod blocks;
mod markdown;
mod mentions;
mod plan;
mod terminal;

use std::fs;

use tugline_testkit::Turn;

use crate::harness::Install;
use markdown::{Page, checkout};

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

#[tokio::test]
async fn the_references_are_current() {
    let install = Install::new(|_| Turn::say("Unreached.")).await;
    install.cli(&["manual", "--markdown", "."]).await.ok();
    for name in ["cli.md", "routes.md", "settings.md"] {
        let made = fs::read_to_string(install.home().join(name)).unwrap();
        let is_current = made == Page::read(&format!("docs/{name}")).text;
        assert!(is_current, "{name} is out of date: run `cargo run -- manual --markdown docs`");
        let unexplained =
            made.lines().filter(|row| row.split(" | ").nth(1) == Some("") && name != "settings.md");
        assert_none(&Vec::from_iter(unexplained.map(|row| format!("{name}: {row} has no help text"))));
    }
    assert_eq!(install.cli(&["settings"]).await.ok().stdout, Page::read("docs/settings.md").text);
}

#[test]
fn links_lead_to_a_file_and_a_heading() {
    let mut faults = Vec::new();
    for page in Page::all() {
        for link in page.links().into_iter().filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let own = checkout().join(&page.name);
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            let has_anchor = || Page::read(target.to_str().unwrap()).anchors().iter().any(|it| it == anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                faults.push(format!("{}: {link} leads nowhere", page.name));
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn the_readme_lists_every_page() {
    let listed = Page::read("README.md").links();
    let names = Page::all().into_iter().map(|page| page.name);
    assert_none(&Vec::from_iter(names.filter(|name| name != "README.md" && !listed.contains(name))));
}
