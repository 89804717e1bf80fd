//! Commands, the writer that applies them, and this process as one of those that work on the store.
//!
//! Whatever depends on what is stored is decided by a [`Command`], inside the writer's transaction. So nothing races,
//! and nothing is tried again for having lost.

mod command;
mod endings;
mod erase;
mod follow_up;
mod jobs;
mod known_hub;
mod lease;
mod meter;
mod node;
mod purge;
#[cfg(test)]
mod simulation;
mod take_over;
mod tasks;
mod try_write;
mod writer;

pub use command::{AddAll, Command, Order};
pub use erase::{Erase, Traces};
pub use jobs::{
    AcceptJob, AcceptPage, ChangeJob, ClaimJobs, Effect, JobAction, KeepItem, LoadProfile, NoteAppend, Notes,
    RowChange, Started, Step, StepJobs, TakeRows,
};
pub use known_hub::{CheckHub, MoveHub};
pub use lease::InHand;
pub use meter::Meter;
pub use node::Node;
pub use purge::{PurgeJobs, PurgeKeys, PurgeTasks, PurgeTerms, PurgeUnchanged};
pub use tasks::{
    Acceptance, ActionReport, AskAgain, Begin, ChangeTasks, Claim, Claimed, Claims, Draining, Draw, MarkUnfetched,
    PollNext, QuickStamp, Reception, Relay, Relayed, SLICE_WEIGHT, Settle, Slices, TaskAction, Told,
};
pub use try_write::TryWrite;
pub use writer::{POLL_INTERVAL, Workers, Writer};
