//! Where each server of a sweep meets its end, and what else goes wrong meanwhile.

use fastrand::Rng;
use tugline_core::EventKind::{
    self, ApprovalRequested, ApprovalResolved, ExecutionStarted, MergeChanged, Merged, SpanEnd, TaskClaimed,
    ToolCall, ToolResult, Verification,
};

use super::agents::ATTEMPTS;

const DAY: i64 = 86_400;

/// A durable step, known by a row that its transaction inserts.
pub struct Step {
    pub name: &'static str,
    pub table: &'static str,
    kind: Option<EventKind>,
    condition: &'static str,
    /// How often an undisturbed mission takes it.
    times: u32,
}

impl Step {
    pub fn condition(&self) -> String {
        let of_kind = self.kind.map(|kind| format!("NEW.kind = {} AND ", kind as i64));
        of_kind.unwrap_or_default() + self.condition
    }
}

const fn logging(name: &'static str, times: u32, kind: EventKind, condition: &'static str) -> Step {
    Step { name, table: "events", kind: Some(kind), condition, times }
}

/// In the order in which a mission first takes them.
pub static STEPS: [Step; 12] = [
    logging("claim", 2, TaskClaimed, "1 = 1"),
    logging("spawn", 2, ExecutionStarted, "1 = 1"),
    Step { name: "reserve", table: "reservations", kind: None, condition: "1 = 1", times: 5 },
    Step { name: "charge", table: "charges", kind: None, condition: "NEW.accuracy = 0", times: 5 },
    logging("tool call", 2, ToolCall, r#"NEW.data LIKE '%"shell"%'"#),
    logging(
        "tool result",
        2,
        ToolResult,
        r#"NEW.data LIKE '%"shell"%' AND NEW.data LIKE '%"isError":false%'"#,
    ),
    logging("approval asked", 1, ApprovalRequested, "1 = 1"),
    logging("approval given", 1, ApprovalResolved, r#"NEW.data LIKE '%"allowed"%'"#),
    logging("verify", 2, SpanEnd, r#"NEW.data LIKE '%"verify"%'"#),
    logging("verdict", 2, Verification, "1 = 1"),
    logging("merge step", 3, MergeChanged, "1 = 1"),
    logging("merged", 1, Merged, "NEW.data LIKE '%mergeId%'"),
];

pub struct Child {
    name: &'static str,
    /// Part of its command line.
    pub arguments: &'static str,
    times: u32,
}

static COMMAND: Child = Child { name: "command", arguments: "sh -c ", times: 3 };
static ANY_GIT: Child = Child { name: "any git call", arguments: "/git ", times: 40 };
static FETCH: Child = Child { name: "git fetch", arguments: "/git fetch ", times: 2 };
static UPDATE_REF: Child = Child { name: "git update-ref", arguments: "/git update-ref ", times: 3 };
pub static CHECKOUT: Child = Child { name: "user's checkout", arguments: "/git read-tree -m -u ", times: 1 };

#[derive(Clone, Copy)]
pub enum Place {
    Step(&'static Step),
    AnyCommit,
    /// One of the first commits after a start.
    Recovery,
    Child(&'static Child),
}

impl Place {
    pub fn name(self) -> &'static str {
        match self {
            Self::Step(step) => step.name,
            Self::AnyCommit => "any commit",
            Self::Recovery => "recovery",
            Self::Child(child) => child.name,
        }
    }

    fn times(self) -> u32 {
        match self {
            Self::Step(step) => step.times,
            Self::AnyCommit => 8,
            Self::Recovery => 3,
            Self::Child(child) => child.times,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blow {
    /// Just before the commit, or the start of the child.
    KillBefore,
    /// Just after the commit, or some time into the child's life.
    KillAfter,
    /// Room is made while the same server runs, which then has to finish the mission.
    FillDisk,
    FillDiskAndKill,
}

pub struct Trap {
    pub place: Place,
    /// How often the place is passed unharmed first.
    pub passes: u32,
    pub blow: Blow,
    pub delay_us: u32,
}

#[derive(Clone, Copy)]
pub enum Upset {
    /// So many model calls fail.
    Outage(usize),
    /// The wall clock is from now on so many seconds ahead of the truth.
    Clock(i64),
}

/// One server, from its start to its kill.
pub struct Life {
    pub trap: Trap,
    pub upset: Option<Upset>,
}

impl Life {
    fn new(random: &mut Rng, place: Place, passes: u32, blow: Blow) -> Self {
        let is_timed = matches!((place, blow), (Place::Child(_), Blow::KillAfter));
        let delay_us = if is_timed { random.u32(..20_000) } else { 0 };
        Self { trap: Trap { place, passes, blow, delay_us }, upset: None }
    }

    fn anywhere_in(random: &mut Rng, place: Place) -> Self {
        let blow = match random.u32(..40) {
            0 | 1 if !matches!(place, Place::Recovery) => {
                [Blow::FillDisk, Blow::FillDiskAndKill][random.usize(..2)]
            }
            roll => [Blow::KillBefore, Blow::KillAfter][roll as usize % 2],
        };
        // A pass too many costs a whole mission, so the first time is the likeliest.
        let passes = random.u32(..place.times()).min(random.u32(..place.times() * 2));
        let upset = match random.u32(..30) {
            0 => Some(Upset::Outage([2, ATTEMPTS, 2 * ATTEMPTS][random.usize(..3)])),
            1 | 2 => Some(Upset::Clock(random.i64(-40 * DAY..40 * DAY))),
            _ => None,
        };
        Self { upset, ..Self::new(random, place, passes, blow) }
    }
}

/// Both sides of every step in one mission, with each kind of upset.
pub fn quick(seed: u64) -> Vec<Life> {
    let (random, mut lives) = (&mut Rng::with_seed(seed), Vec::new());
    for step in &STEPS {
        let at = Place::Step(step);
        let mut add =
            |place, passes, blow, upset| lives.push(Life { upset, ..Life::new(random, place, passes, blow) });
        let (first_upset, second_upset) = match step.name {
            "reserve" => (None, Some(Upset::Clock(6 * DAY))),

            "tool result" => (Some(Upset::Clock(3 * DAY)), None),
            _ => (None, None),
        };
        if step.name == "merged" {
            add(Place::Child(&CHECKOUT), 0, Blow::FillDiskAndKill, None);
        }
        add(at, 0, Blow::KillBefore, first_upset);
        add(at, 0, Blow::KillAfter, second_upset);
        match step.name {
            "reserve" => add(Place::Recovery, 0, Blow::KillBefore, None),
            // The approved command has run, and nothing records that.
            "approval given" => add(Place::Step(&STEPS[5]), 0, Blow::KillBefore, None),
            "verdict" => add(Place::Child(&FETCH), 0, Blow::KillAfter, None),
            _ => {}
        }
    }
    // A second mission, which by the clock comes before the first. Its leader fails, is retried, and then recovers.
    let claim = Life::new(random, Place::Step(&STEPS[0]), 0, Blow::KillAfter);
    lives.push(Life { upset: Some(Upset::Clock(-3 * DAY)), ..claim });
    let disk_fills = Life::new(random, Place::Step(&STEPS[3]), 0, Blow::FillDisk);
    lives.push(Life { upset: Some(Upset::Outage(ATTEMPTS + 2)), ..disk_fills });
    lives
}

pub fn random(seed: u64, kills: usize) -> Vec<Life> {
    let (random, mut lives) = (&mut Rng::with_seed(seed), Vec::new());
    let [command, git, fetch, update_ref] = [&COMMAND, &ANY_GIT, &FETCH, &UPDATE_REF].map(Place::Child);
    let others = [Place::AnyCommit, Place::Recovery, command, git, git, fetch, update_ref];
    while lives.len() < kills {
        for step in &STEPS {
            let checkout = (step.name == "merged" && random.bool()).then_some(Place::Child(&CHECKOUT));
            let other = (random.u32(..3) == 0).then(|| others[random.usize(..others.len())]);
            for place in [checkout, Some(Place::Step(step)), other].into_iter().flatten() {
                lives.push(Life::anywhere_in(random, place));
            }
        }
    }
    lives.truncate(kills);
    lives
}
