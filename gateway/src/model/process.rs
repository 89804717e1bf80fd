use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::id::{Name, ProcessId, TaskId};
use super::lane::{Lane, Target};

/// A process remembers this many CorrelationIDs; each task also keeps its own.
const CORRELATIONS_KEPT: usize = 20;

/// Related messages of one party, which share a CorrelationID and go out one at a time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub id: ProcessId,
    pub target: Target,
    pub party: Name,
    /// The caller's name for it.
    pub name: Option<Name>,
    pub created_at: Timestamp,
    /// The latest CorrelationIDs from the hub, oldest first.
    pub correlations: Vec<Correlation>,
    pub unfinished_tasks: u32,
    /// When a message last joined it.
    #[serde(with = "jiff::fmt::serde::timestamp::microsecond::required")]
    pub used_at: Timestamp,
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
    /// For a dossier, the one that last came with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
}

impl Process {
    pub fn new(id: ProcessId, lane: &Lane, name: Option<Name>, now: Timestamp) -> Self {
        let (target, party, (correlations, unfinished_tasks, merged_into)) =
            (lane.target, lane.party.clone(), Default::default());
        Self { id, target, party, name, created_at: now, correlations, unfinished_tasks, used_at: now, merged_into }
    }

    /// The newest CorrelationID from the hub wins.
    pub fn correlate(&mut self, more: impl IntoIterator<Item = Correlation>) {
        self.correlations.extend(more);
        self.correlations.dedup_by(|later, earlier| later.correlation_id == earlier.correlation_id);
        self.correlations.drain(..self.correlations.len().saturating_sub(CORRELATIONS_KEPT));
    }

    /// Takes over all that a younger one has.
    pub fn absorb(&mut self, younger: Self) {
        self.name = self.name.take().or(younger.name);
        self.unfinished_tasks += younger.unfinished_tasks;
        self.correlations.extend(younger.correlations);
        self.correlations.sort_by_key(|correlation| correlation.received_at);
        self.correlate([]);
    }

    pub fn is_dormant(&self, since: Timestamp) -> bool {
        let is_old = self.created_at < since && self.used_at < since;
        is_old && self.unfinished_tasks == 0 && self.correlations.iter().all(|change| change.received_at < since)
    }

    pub fn correlation_id(&self) -> Option<&str> {
        self.correlations.last().map(|correlation| correlation.correlation_id.as_str())
    }
}
