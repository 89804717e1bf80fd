use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Target;
use crate::id::{Name, ProcessId, TaskId};
use crate::store::row::{Record, Table, Value};

/// Related messages of one party, which share a CorrelationID and go out one at a time.
///
/// Whoever changes the order of its tasks also saves this record, so its version guards that order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub id: ProcessId,
    pub target: Target,
    pub party: Name,
    /// The caller's name for it.
    pub name: Option<Name>,
    pub created_at: Timestamp,
    /// The latest CorrelationIDs from the hub, oldest first. The last one is in force.
    pub correlations: Vec<Correlation>,
    pub unfinished_tasks: u32,
    pub last_position: i64,
    pub merged_into: Option<ProcessId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Correlation {
    pub correlation_id: String,
    pub received_at: Timestamp,
    /// The task whose reply brought it.
    pub task: TaskId,
}

/// A name, dossier, reference or CorrelationID by which a process is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessKey {
    pub key: String,
    pub process: ProcessId,
}

impl Process {
    pub fn correlation_id(&self) -> Option<&str> {
        self.correlations.last().map(|correlation| correlation.correlation_id.as_str())
    }
}

impl Record for Process {
    const TABLE: &'static Table = &Table { name: "processes", columns: &["id", "version", "party", "merged", "data"] };

    fn id(&self) -> String {
        self.id.to_string()
    }

    fn columns(&self) -> Vec<Value> {
        vec![Value::text(&self.party), self.merged_into.is_some().into()]
    }
}

impl Record for ProcessKey {
    const TABLE: &'static Table = &Table { name: "process_keys", columns: &["id", "version", "data"] };

    fn id(&self) -> String {
        self.key.clone()
    }
}
