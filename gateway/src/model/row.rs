//! Whether a row of a sheet goes to the hub again.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{Dated, TaskId};
use super::task::{Task, TaskState};
use super::time;

/// How long the answer to a request that only reads is fresh: long enough to mend a sheet, and short enough for tomorrow's identical list.
pub const READING_STANDS_FOR: Duration = Duration::from_secs(12 * 3600);

/// Remembers a row's last task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowKey {
    pub key: String,
    pub task: TaskId,
    /// Whether it may go again after some hours: it only reads, and is under no caller's key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lapses: bool,
    /// Under a caller's key, the sheet that it last came in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// Which of the task's connections it is, if that has many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<u32>,
}

impl RowKey {
    /// Stays behind when a task is purged whose rows, or whose request from the SOAP front, may go again.
    pub fn left_by(task: &Task) -> Option<Self> {
        let goes_again = (!task.rows.is_empty() || task.from_client.is_some()) && holds_rows(task) == Some(false);
        goes_again.then(|| Self { key: task.id.to_string(), task: task.id, lapses: false, sheet: None, place: None })
    }

    /// Whether the same row is skipped. `last` is its task, unless that has been purged and left nothing.
    pub fn stands(&self, last: Option<&Task>, now: Timestamp) -> bool {
        last.and_then(holds_rows).unwrap_or(!self.has_lapsed(now))
    }

    pub fn has_lapsed(&self, now: Timestamp) -> bool {
        self.lapses && time::after(self.task.made_at(), READING_STANDS_FOR) <= now
    }
}

/// `None` where that depends on the operation.
fn holds_rows(task: &Task) -> Option<bool> {
    match task.state() {
        TaskState::Pending | TaskState::Error => Some(true),
        TaskState::Cancelled => Some(task.possible_duplicate),
        TaskState::Rejected => Some(false),
        TaskState::Ready => None,
    }
}
