//! Outcomes that no client of the SOAP front has been given yet.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{NodeId, TaskId};
use super::time;

/// A client that has timed out tries again within this.
const RENEWS_WITHIN: Duration = Duration::from_secs(15 * 60);

/// The tasks for one content. A request with that content joins one of them, whatever its MessageID.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Untold {
    pub key: String,
    /// Oldest first.
    pub tasks: Vec<TaskId>,
    /// Those of which a client has been given the error. They count again once they have been retried.
    pub reported: Vec<TaskId>,
    /// Where clients have asked, and when last.
    pub askers: Vec<NodeId>,
    pub asked_at: Timestamp,
    /// How often an outcome was written to a connection that then broke.
    pub broken_off: u8,
    /// It took effect, and its client may have timed out just as the reply came.
    pub maybe_missed: Option<TaskId>,
}

impl Untold {
    /// The task that a new request with this content may be repeating.
    pub fn repeated(&self, now: Timestamp) -> Option<TaskId> {
        self.maybe_missed.filter(|_| now < time::after(self.asked_at, RENEWS_WITHIN))
    }

    pub fn is_spent(&self, now: Timestamp) -> bool {
        self.tasks.is_empty() && self.repeated(now).is_none()
    }
}
