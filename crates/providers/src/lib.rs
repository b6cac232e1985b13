//! One streamed model call in each provider's wire format, with model lists and prices.
//!
//! A call that another program has written can be relayed too, under the same limits and with the same bill.
//! Nothing here retries, since the caller meters each attempt, and nothing reads a setting from the environment.

mod catalog;
mod client;
mod conversation;
mod endpoint;
mod http;
mod image;
mod model;
mod outcome;
mod provider;
mod refusal;
mod relay;
mod request;
mod settle;
mod stream;
mod wait;
mod wire;

pub use catalog::{catalog_price, price_at_seller};
pub use client::Client;
pub use conversation::{Letter, Message, Reply, Stop, ToolCall, ToolSpec};
pub use endpoint::is_loopback;
pub use http::{Deadlines, loopback_client, read_up_to, root_cause, upgrading_client};
pub use image::Image;
pub use model::{Model, ModelName};
pub use outcome::{Bill, Called, Failure, Retry};
pub use provider::{BUILT_IN, BuiltIn, Format, Provider};
pub use relay::{Counted, Dialect, Passed, Relayed, Returned, Sent};
pub use request::{Allowance, Bound, Request};
pub use stream::read_pieces;
pub use wait::retry_after;
