//! On whose behalf, and on what terms, requests become tasks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::body::BodyId;
use super::id::{BatchId, IntakeId, Name, ProcessId, TaskId};
use super::item::SentBefore;
use super::job::JobLink;
use super::lane::{Lane, Target};
use super::request::Request;
use super::seed::Seed;
use super::wording::{counted, ranges};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub batch: BatchId,
    pub target: Target,
    pub party: Name,
    pub process: Option<Name>,
    /// The process for requests that name none.
    pub within: Option<ProcessId>,
    pub not_after: Option<Timestamp>,
    pub job: Option<JobLink>,
    /// The profile whose input these polls are.
    pub polls_for: Option<Name>,
    /// A job's, for the MessageIDs.
    pub seed: Option<Seed>,
    /// Whether to send rows that were sent before.
    pub again: bool,
    /// Whether its job comes from a restored backup.
    pub restored: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accepted {
    pub task: TaskId,
    /// `false` when the request's key, or its rows, had made this task before.
    pub is_new: bool,
    pub skipped_rows: Vec<u32>,
    /// For a job: the same rows, as its items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_items: Vec<SentBefore>,
}

/// A large submission that is stored in packed slices, and whose tasks are still being made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intake {
    pub id: IntakeId,
    pub submission: Submission,
    pub slices: u32,
    pub done: u32,
    pub touched_at: Timestamp,
    /// The filters of the cancels since it was stored, as query strings. They hold for its later tasks too.
    pub cancels: Vec<String>,
}

/// What became of one slice, for its submitter, whichever node made the tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SliceReport {
    pub intake: IntakeId,
    pub number: u32,
    pub accepted: Vec<Accepted>,
    pub cancelled: Vec<TaskId>,
}

impl Submission {
    /// Live traffic, in a batch of its own.
    pub fn new(party: Name) -> Self {
        let (process, within, not_after, job, polls_for, seed, again, restored) = Default::default();
        let (batch, target) = (BatchId::generate(), Target::Live);
        Self { batch, target, party, process, within, not_after, job, polls_for, seed, again, restored }
    }

    pub fn lane(&self, request: &Request) -> Lane {
        Lane { target: self.target, party: self.party.clone(), service: request.service.clone() }
    }

    pub fn process_keys(&self, request: &Request) -> Vec<String> {
        request.marks.keys(&self.lane(request), self.process_of(request))
    }

    pub fn process_of<'a>(&'a self, request: &'a Request) -> Option<&'a Name> {
        request.process.as_ref().or(self.process.as_ref())
    }
}

impl Accepted {
    /// Says which rows were not sent again, if any.
    pub fn skipped(accepted: &[Self]) -> Option<String> {
        let mut rows: Vec<_> = accepted.iter().flat_map(|one| one.skipped_rows.clone()).collect();
        rows.sort_unstable();
        let count = counted(rows.len(), "row");
        (!rows.is_empty()).then(|| format!("{count} skipped as already sent ({:.300})", ranges(&rows)))
    }
}

impl IntakeId {
    pub fn slice(self, number: u32) -> BodyId {
        BodyId::new(self, number)
    }
}

/// Names a hub's queue for all parties.
pub fn queue_key(party: &Name, queue: &str) -> String {
    format!("{queue} of party {party}")
}

pub fn is_queue_of(key: &str, poll: &str) -> bool {
    key.split(' ').next() == Some(poll)
}
