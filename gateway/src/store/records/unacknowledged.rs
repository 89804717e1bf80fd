use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::{JobId, Name};
use crate::store::row::{Record, Table, Value};

/// A broker's message without an ID that has its job, while the broker may not know that yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unacknowledged {
    pub job: JobId,
    pub profile: Name,
    pub digest: String,
    pub at: Timestamp,
}

impl Record for Unacknowledged {
    const TABLE: &'static Table = &Table { name: "unacknowledged", columns: &["id", "version", "profile", "data"] };

    fn id(&self) -> String {
        self.job.to_string()
    }

    fn columns(&self) -> Vec<Value> {
        vec![Value::text(&self.profile)]
    }
}
