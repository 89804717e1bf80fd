use edsn_schemas::Rejection;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Subject;
use crate::id::{JobId, Name, ProcessId, TaskId};
use crate::store::row::{Record, Table, Value};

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

/// A hub queue that a profile reads. Whoever starts its next poll saves this, so one is under way at most.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Queue {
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
pub struct Question {
    pub task: TaskId,
    /// Its place in the request, from 1.
    pub number: u32,
    pub subject: Subject,
    /// Tells apart questions with one topic, such as those about two days.
    pub query: String,
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    /// Under this topic: its party, EAN and reference.
    Awaited(String),
    /// It has no reference, or its service polls no results.
    Untraceable,
    Received {
        dossier: Option<String>,
        rejections: Vec<Rejection>,
    },
    AskedAgain,
}

/// Remembers that a row of a sheet was sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowKey {
    pub key: String,
    pub task: TaskId,
    /// `None` under a caller's key.
    pub expires_at: Option<Timestamp>,
}

impl Record for Queue {
    const TABLE: &'static Table = &Table { name: "queues", columns: &["id", "version", "data"] };

    fn id(&self) -> String {
        self.key.clone()
    }
}

impl Record for PolledItem {
    const TABLE: &'static Table = &Table { name: "items", columns: &["id", "version", "process", "data"] };

    fn id(&self) -> String {
        self.task.part(self.number)
    }

    fn columns(&self) -> Vec<Value> {
        vec![Value::text(self.process)]
    }
}

impl Record for Arrival {
    const TABLE: &'static Table = &Table { name: "arrivals", columns: &["id", "version", "profile", "data"] };

    fn id(&self) -> String {
        self.task.to_string()
    }

    fn columns(&self) -> Vec<Value> {
        vec![Value::text(&self.profile)]
    }
}

impl Record for Question {
    const TABLE: &'static Table = &Table { name: "questions", columns: &["id", "version", "task", "topic", "data"] };

    fn id(&self) -> String {
        self.task.part(self.number)
    }

    fn columns(&self) -> Vec<Value> {
        let topic = if let Answer::Awaited(topic) = &self.answer { Some(topic.clone()) } else { None };
        vec![Value::text(self.task), topic.into()]
    }
}

impl Record for RowKey {
    const TABLE: &'static Table = &Table { name: "row_keys", columns: &["id", "version", "data"] };

    fn id(&self) -> String {
        self.key.clone()
    }
}
