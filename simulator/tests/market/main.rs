//! The market, as the parties see it over the wire.

mod batches;
#[allow(dead_code, reason = "the hub's tests use the rest")]
#[path = "../hub/client.rs"]
mod client;
mod clock;
mod correlation;
mod polls;
mod register;
mod search;
mod smart_meters;
mod subscriptions;
mod supply;
mod support;
