//! Reads `plan.toml`, which says what each page's commands need beyond a fresh installation.

use std::{collections::BTreeMap, fs, sync::LazyLock};

use serde::Deserialize;

use super::{assert_none, markdown::Page};

const EVERY_PAGE: &str = "*";

static PLANS: LazyLock<BTreeMap<String, Plan>> = LazyLock::new(|| {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/manual/plan.toml");
    toml::from_str(&fs::read_to_string(file).unwrap()).unwrap()
});

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    pub needs: Option<Need>,
    /// A script that makes what the page takes for granted.
    pub before: String,
    /// A script that fails unless the commands did what the page says.
    pub after: String,
    /// What to put for an example's id, path or address. The shell expands it just before each use.
    pub stand_ins: BTreeMap<String, String>,
    rules: Vec<Rule>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Postgres,
    Subscription,
    Gateway,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// A command as the page has it, with `*` for any start or any end.
    of: String,
    /// Why no test can run it.
    pub not_run: Option<String>,
    /// The line to run, with `{}` for the command. This is how its questions are answered.
    pub within: Option<String>,
    /// No server runs, from this command to the end of its block.
    pub alone: bool,
    /// It goes on to the end of its block, and is at work once it has printed this.
    pub prints: Option<String>,
    /// A script that gives it something to print.
    pub meanwhile: Option<String>,
}

impl Rule {
    fn is_of(&self, command: &str) -> bool {
        match (self.of.strip_prefix('*'), self.of.strip_suffix('*')) {
            (Some(end), _) => command.ends_with(end),
            (_, Some(start)) => command.starts_with(start),
            _ => command == self.of,
        }
    }
}

impl Plan {
    /// The page's own, if it has one, and then that of every page.
    pub fn of(page: &Page) -> impl DoubleEndedIterator<Item = &'static Self> + use<> {
        [PLANS.get(&page.name), PLANS.get(EVERY_PAGE)].into_iter().flatten()
    }

    pub fn need(page: &Page) -> Option<Need> {
        Self::of(page).find_map(|plan| plan.needs)
    }

    pub fn rule(page: &Page, command: &str) -> Rule {
        let mut rules = Self::of(page).flat_map(|plan| &plan.rules);
        rules.find(|rule| rule.is_of(command)).cloned().unwrap_or_default()
    }
}

#[test]
fn the_plan_has_nothing_left_over() {
    let (all, mut faults) = (Page::all(), Vec::new());
    for (name, plan) in &*PLANS {
        let pages = || all.iter().filter(|page| name == EVERY_PAGE || page.name == *name);
        let has_command =
            |rule: &Rule| pages().flat_map(Page::commands).any(|line| rule.is_of(&line.command));
        let has_text = |text: &str| pages().flat_map(|page| &page.blocks).any(|it| it.text.contains(text));
        let rules = plan.rules.iter().filter(|rule| !has_command(rule)).map(|rule| &rule.of);
        let stand_ins = plan.stand_ins.keys().filter(|example| !has_text(example));
        faults.extend(rules.chain(stand_ins).map(|unused| format!("{name} no longer has {unused}")));
        if pages().flat_map(Page::commands).next().is_none() {
            faults.push(format!("{name} has no commands"));
        }
    }
    assert_none(&faults);
}
