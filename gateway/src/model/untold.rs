//! Outcomes that no client of the SOAP front has been given yet.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{NodeId, TaskId};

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
}
