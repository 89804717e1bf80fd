//! The commands for jobs and their profiles, one a file.

mod accept;
mod change;
mod claim;
mod keep_item;
mod load_profile;
mod note_append;
#[cfg(test)]
mod races_test;
mod refusals;
mod step;
mod take_rows;

pub use accept::{AcceptJob, AcceptPage, Notes, Started};
pub use change::{ChangeJob, JobAction};
pub use claim::ClaimJobs;
pub use keep_item::KeepItem;
pub use load_profile::LoadProfile;
pub use note_append::NoteAppend;
pub use step::{Effect, Step, StepJobs};
pub use take_rows::{RowChange, TakeRows};
