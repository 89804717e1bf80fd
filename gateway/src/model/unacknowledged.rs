use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{JobId, Name};

/// A broker's message without an ID that has its job, while the broker may not know that yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unacknowledged {
    pub job: JobId,
    pub profile: Name,
    pub digest: String,
    pub at: Timestamp,
}
