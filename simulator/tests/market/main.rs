//! The market, as the parties see it over the wire.

#[allow(dead_code, reason = "the hub's tests use the rest")]
#[path = "../hub/client.rs"]
mod client;
mod correlation;
mod polls;
mod register;
mod smart_meters;
mod supply;
mod support;
