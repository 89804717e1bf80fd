//! What is stored. These are plain data; their JSON form is part of the store's format.

mod attempt;
mod input;
mod job;
mod lane;
mod operator;
mod poll;
mod process;
mod profile;
mod task;
mod unacknowledged;

use std::fmt::{self, Write};

pub use attempt::{Attempt, AttemptEnd, OutcomeKind};
pub use input::{FileName, LastTick, TakenFile};
pub use job::{
    Format, Job, JobKey, JobLink, JobPhase, JobState, Line, PathClaim, RouteKind, RouteRun, RouteState, Variables,
    Wakeup,
};
pub use lane::{Condition, Lane, LaneStatus, Target};
pub use operator::{Attempts, AuditEntry, Pause, Role, Session, Token, Traffic};
pub use poll::{Answer, Arrival, Poll, Polled, PolledItem, Question, Queue, RowKey};
pub use process::{Correlation, Process, ProcessKey};
pub use profile::{InputHealth, ProfileStatus, ProfileVersion, Suspension, VersionId};
use serde::{Deserialize, Serialize};
pub use task::{Cause, Doubt, Phase, StoredFile, Subject, SubmissionKey, Task, TaskState, Trouble};
pub use unacknowledged::Unacknowledged;

/// Names a message in the table of bodies. It starts with the ID of what it belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BodyId(String);

impl BodyId {
    pub fn new(owner: impl fmt::Display, part: impl fmt::Display) -> Self {
        let mut id = String::with_capacity(64);
        _ = write!(id, "{owner}/{part}");
        Self(id)
    }
}

impl fmt::Display for BodyId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
