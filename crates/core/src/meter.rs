//! Charges, and the rule that decides whether a model call may start.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Price, Usage, Usd, names::word_enum};

word_enum!(
    /// How far a cost can be trusted, from best to worst. A sum is as good as its worst charge.
    #[derive(Default)]
    Accuracy {
        #[default]
        Exact,
        Estimated,
        /// The model has no price, so the cost shown leaves these tokens out.
        Unpriced,
    }
);

/// One charge, or a sum of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    pub cost_usd: Usd,
    pub cost_accuracy: Accuracy,
    pub usage: Usage,
}

impl Spend {
    pub fn add(&mut self, other: &Self) {
        let (usage, more) = (&mut self.usage, &other.usage);
        self.cost_usd = self.cost_usd + other.cost_usd;
        self.cost_accuracy = self.cost_accuracy.max(other.cost_accuracy);
        usage.input_tokens = usage.input_tokens.saturating_add(more.input_tokens);
        usage.cache_read_tokens = usage.cache_read_tokens.saturating_add(more.cache_read_tokens);
        usage.cache_write_tokens = usage.cache_write_tokens.saturating_add(more.cache_write_tokens);
        usage.output_tokens = usage.output_tokens.saturating_add(more.output_tokens);
    }
}

word_enum!(
    /// Who pays for a charge.
    Billing {
        /// One of the user's keys.
        Key,
        /// The cost is only the tokens' value at list price.
        Subscription,
        /// An attached session made it. It was reported afterwards, and counts towards caps.
        Attached,
        /// It was reported from outside. It is shown everywhere, but counts towards no cap.
        Observed,
    }
);

/// What a hard cap has left. One that counts tokens is given a price of one unit for each.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub unspent: Usd,
    /// Held by calls in flight.
    pub reserved: Usd,
    pub price: Price,
}

impl Room {
    /// What the smallest call that is admitted would reserve.
    pub fn least_needed(&self, prompt_tokens: u64, wanted_output: u64) -> Usd {
        self.price.worst_case(prompt_tokens, LEAST_USEFUL_OUTPUT.min(wanted_output))
    }
}

/// Below this an agent cannot finish a thought, so the call would be wasted.
pub const LEAST_USEFUL_OUTPUT: u64 = 512;
/// A limit this high rarely cuts a reply short, so it beats waiting for other calls to settle.
const ROOMY_OUTPUT: u64 = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Admit {
        output_limit: u64,
    },
    /// Calls in flight hold the money, and will give most of it back.
    Wait,
    /// The cap at this index cannot pay for the call.
    Refuse(usize),
}

/// Admits a call only if its worst case fits under every cap beside the calls in flight.
pub fn admit(rooms: &[Room], prompt_tokens: u64, wanted_output: u64) -> Admission {
    let affordable = |room: &Room, amount| {
        room.price.affordable_output(prompt_tokens, amount).unwrap_or(0).min(wanted_output)
    };
    let least = LEAST_USEFUL_OUTPUT.min(wanted_output);
    if let Some(index) = rooms.iter().position(|room| affordable(room, room.unspent) < least) {
        return Admission::Refuse(index);
    }
    let at_best = rooms.iter().map(|room| affordable(room, room.unspent)).min().unwrap_or(wanted_output);
    let now = rooms
        .iter()
        .map(|room| affordable(room, room.unspent - room.reserved))
        .min()
        .unwrap_or(wanted_output);
    if now >= at_best.min(ROOMY_OUTPUT) { Admission::Admit { output_limit: now } } else { Admission::Wait }
}
