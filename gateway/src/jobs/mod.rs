//! Takes jobs through their profiles.
//!
//! A job is claimed in one of its profile's [`lanes`]. A [`step`] then runs its mapping and its routes
//! ([`routing`]) as far as they go without waiting, and hands the writer all that this has come to.

mod awaiting;
mod call;
mod item_calls;
mod items;
mod lanes;
mod messages;
mod outcomes;
mod pages;
mod results;
pub mod results_sheet;
mod routing;
mod sending;
mod step;

pub use lanes::run_jobs;
pub use outcomes::{ItemOutcome, outcomes};
