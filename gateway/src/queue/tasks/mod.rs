//! The commands for tasks, one a file.

mod accept;
mod cancel;
mod change;
mod claim;
mod correlation;
mod end_delays;
mod intake;
mod page;
mod poll;
mod processes;
mod relay;
mod rows;
mod settle;
mod turns;

pub use accept::Acceptance;
#[cfg(test)]
pub use cancel::CancelAll;
pub use change::{ActionReport, ChangeTasks, TaskAction};
pub use claim::{Begin, Claim, Claimed, Claims, Draw, QuickStamp};
pub use end_delays::EndDelays;
pub use intake::{SLICE_WEIGHT, Slices, Submitted};
pub use poll::{AskAgain, Draining, PollNext};
pub use relay::{MarkUnfetched, Reception, Relay, Relayed, Told};
pub use settle::Settle;
