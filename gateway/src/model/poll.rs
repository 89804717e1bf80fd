use edsn_schemas::Rejection;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{JobId, Name, ProcessId, TaskId};
use super::task::Subject;
use super::term::fold;

/// What a task knows when it is a poll.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Poll {
    /// The profile that gets a job for each item.
    pub profile: Option<Name>,
    /// How many items its page held.
    pub items: u32,
    /// The poll whose MessageID in doubt this one asks for again.
    pub recovers: Option<TaskId>,
    pub recovered_by: Vec<TaskId>,
    /// Whether it comes from a restored backup, so that its items may have had their jobs.
    #[serde(default)]
    pub restored: bool,
}

/// A hub queue that a profile reads. One poll is under way at most.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HubQueue {
    pub key: String,
    pub last_poll: TaskId,
    /// The latest time on the schedule that has had its polls.
    pub tick: Timestamp,
}

/// One item of a page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolledItem {
    pub task: TaskId,
    /// Its place on the page, from 1.
    pub number: u32,
    pub operation: String,
    pub process: ProcessId,
    pub received_at: Timestamp,
    /// Its place in the order of acceptance, which shows whether it came after a request.
    #[serde(default)]
    pub sequence: i64,
    pub subject: Subject,
    pub rejections: Vec<Rejection>,
    /// Whether it is the result for one connection of a request with many.
    pub is_of_batch: bool,
    pub job: Option<JobId>,
}

/// Tells the engine that a page has items without jobs. It commits with the page, and goes with those jobs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub task: TaskId,
    pub profile: Name,
}

/// What a job knows of the item that started it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Polled {
    pub task: TaskId,
    pub party: Name,
    pub service: String,
    pub operation: String,
    pub process: ProcessId,
    pub is_of_batch: bool,
}

/// One connection of a request with many.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestItem {
    pub task: TaskId,
    /// Its place in the request, from 1.
    pub number: u32,
    pub subject: Subject,
    /// Tells apart items with one topic, such as those about two days.
    pub query: String,
    pub answer: ItemAnswer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemAnswer {
    /// Under this topic: its party, EAN and reference.
    Awaited(String),
    /// It has no reference, or its service polls no results.
    Untraceable,
    Received {
        dossier: Option<String>,
        rejections: Vec<Rejection>,
        /// The ID of the polled item.
        #[serde(default)]
        item: Option<String>,
    },
    AskedAgain,
    /// An operator has accepted that no result has come.
    Checked,
}

/// Remembers a result that has answered a connection, so that a repeat of it answers no other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeenResult {
    pub key: String,
    /// The request that it answered.
    pub task: TaskId,
}

impl RequestItem {
    /// Of a task's items. A search that names some of them means only those.
    pub fn awaited(mut all: Vec<Self>, search: Option<&str>) -> Vec<Self> {
        if let Some(term) = search.map(fold).filter(|term| all.iter().any(|item| item.subject.has(term, false))) {
            all.retain(|item| item.subject.has(&term, false));
        }
        all.retain(Self::is_awaited);
        all
    }

    pub fn is_awaited(&self) -> bool {
        matches!(self.answer, ItemAnswer::Awaited(_))
    }
}
