//! The commands for jobs and their profiles, one a file.

mod accept;
mod change;
mod claim;
mod load_profile;
#[cfg(test)]
mod races_test;
mod refusals;
mod step;

pub use accept::{AcceptJob, AcceptPage, Notes, Started};
pub use change::{ChangeJob, JobAction};
pub use claim::ClaimJobs;
pub use load_profile::LoadProfile;
pub use step::{Effect, Step, StepJobs};
