//! Limits on how far work may go, and the breakers that notice a run which has stopped getting anywhere.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
    num::NonZeroU32,
};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Usage, Usd, names::word_enum, time::MINUTE_MS};

macro_rules! caps {
    ($($(#[doc = $meaning:literal])+ $name:ident = $default:literal,)+) => {
        /// What is left out takes its default.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "camelCase", default, deny_unknown_fields)]
        pub struct Caps {
            $($(#[doc = $meaning])+ #[schema(value_type = u32, minimum = 1, required)] pub $name: NonZeroU32,)+
            /// A hard cap that each new run gets for itself.
            pub run_ceiling_usd: Option<Usd>,
        }

        impl Default for Caps {
            fn default() -> Self {
                Self { $($name: const { NonZeroU32::new($default).unwrap() },)+ run_ceiling_usd: None }
            }
        }
    };
}

caps! {
    /// How far below a mission a delegation may go.
    delegation_depth = 2,
    /// Delegations that one run may have open at once.
    fan_out = 8,
    /// Subtasks that may be delegated from one task in all.
    children_of_task = 50,
    /// Runs that one request or message may cause, however indirectly.
    runs_in_chain = 100,
    /// How many of those may be answers to one agent's question to another.
    questions_in_chain = 20,
    /// Model calls in one run.
    model_calls = 1000,
    /// Failures of one and the same call, with nothing new achieved in between.
    repeated_failures = 8,
    /// Tool calls in a row that only repeat an earlier call and its result.
    calls_without_progress = 30,
    /// Denied calls with no stretch of real work, and no word from a person, in between.
    denials = 10,
    /// Tokens that one run writes or adds to its prompt within a minute.
    tokens_per_minute = 1_000_000,
    /// How long an agent may give no sign of life. It should be longer than its longest command.
    silence_seconds = 2700,
    /// How long an approval waits before the call is denied.
    approval_seconds = 86_400,
}

word_enum!(Breaker { RepeatedFailure, NoProgress, RepeatedDenials, TokenVelocity, ModelCalls, Silence });

impl Breaker {
    pub fn explain(self, caps: &Caps) -> String {
        match self {
            Self::RepeatedFailure => {
                format!("The same call failed {} times with nothing new in between.", caps.repeated_failures)
            }
            Self::NoProgress => {
                format!("{} calls in a row only repeated earlier ones.", caps.calls_without_progress)
            }
            Self::RepeatedDenials => format!("{} of the agent's calls were denied.", caps.denials),
            Self::TokenVelocity => {
                format!("The run used over {} new tokens in a minute.", caps.tokens_per_minute)
            }
            Self::ModelCalls => format!("The run made {} model calls without finishing.", caps.model_calls),
            Self::Silence => format!("The agent gave no sign of life for {} seconds.", caps.silence_seconds),
        }
    }
}

/// A loop longer than this looks like progress, and is left to the ceiling on model calls.
const CALLS_REMEMBERED: usize = 64;
/// So many new, successful calls show that the agent has moved on from what was denied.
const STRETCH_OF_WORK: u32 = 5;

/// What the breakers remember of one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vitals {
    /// Fingerprints of recent calls, each with its result.
    seen: VecDeque<u32>,
    /// Fingerprints of the calls that have failed since one last achieved something.
    failed: Vec<u32>,
    repeats: u32,
    denials: u32,
    achieved_since_denial: u32,
    prompt_tokens: Option<u64>,
    minute_start: i64,
    minute_tokens: u64,
    pub outage: Option<Outage>,
}

/// How a run has fared since its provider began to fail. It lasts until a model answers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Outage {
    /// Counted and not timed, so that a laptop's sleep uses none of them up.
    pub pauses: u32,
    /// The tries since it first parked in which something was charged.
    pub charged_tries: u32,
    /// How many calls had been charged when it last parked.
    pub model_calls: u64,
}

fn fingerprint(value: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() as u32
}

impl Vitals {
    pub fn on_result(
        &mut self,
        caps: &Caps,
        call: (&str, &str),
        output: &str,
        is_error: bool,
    ) -> Option<Breaker> {
        let (asked, whole) = (fingerprint(call), fingerprint((call, output)));
        let is_new = !self.seen.contains(&whole);
        if is_new {
            self.seen.truncate(CALLS_REMEMBERED - 1);
            self.seen.push_front(whole);
        }
        self.repeats = if is_new { 0 } else { self.repeats + 1 };
        match (is_error, is_new) {
            (true, _) => self.failed.push(asked),
            (false, true) => self.on_achievement(),
            (false, false) => {}
        }
        let failures = self.failed.iter().filter(|failed| **failed == asked).count();
        [
            (self.denials >= caps.denials.get(), Breaker::RepeatedDenials),
            (failures >= caps.repeated_failures.get() as usize, Breaker::RepeatedFailure),
            (self.repeats >= caps.calls_without_progress.get(), Breaker::NoProgress),
        ]
        .into_iter()
        .find_map(|(trips, breaker)| trips.then_some(breaker))
    }

    /// It counts once the agent has the denied call's result.
    pub fn on_denial(&mut self) {
        self.denials += 1;
        self.achieved_since_denial = 0;
    }

    fn on_achievement(&mut self) {
        self.failed.clear();
        self.achieved_since_denial += 1;
        if self.achieved_since_denial >= STRETCH_OF_WORK {
            self.denials = 0;
        }
    }

    /// Reading the same prompt again is what every healthy run does, so only what is new counts.
    pub fn on_call(&mut self, usage: &Usage, now: i64) {
        if !(0..MINUTE_MS).contains(&(now - self.minute_start)) {
            (self.minute_start, self.minute_tokens) = (now, 0);
        }
        let growth = self.prompt_tokens.map_or(0, |before| usage.prompt_tokens().saturating_sub(before));
        self.minute_tokens = self.minute_tokens.saturating_add(growth).saturating_add(usage.output_tokens);
        self.prompt_tokens = Some(usage.prompt_tokens());
        // Some programs report an empty usage for a call that failed.
        self.outage.take_if(|_| usage.output_tokens > 0);
    }

    pub fn before_call(&self, caps: &Caps, model_calls: u64) -> Option<Breaker> {
        let is_racing = self.minute_tokens > caps.tokens_per_minute.get().into();
        (model_calls >= caps.model_calls.get().into())
            .then_some(Breaker::ModelCalls)
            .or(is_racing.then_some(Breaker::TokenVelocity))
    }

    /// A person has spoken, so what comes next may well repeat what came before.
    pub fn forgive(&mut self) {
        (self.repeats, self.denials) = (0, 0);
        self.failed.clear();
    }
}
