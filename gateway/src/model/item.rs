//! A route that runs once for each record, or for each row of a sheet.

use edsn_schemas::Charset;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::body::BodyId;
use super::id::{JobId, TaskId};
use super::job::RouteRun;

/// What a route knows of all its items. Each one's result is its task, or else a [`RouteItem`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Items {
    pub list: BodyId,
    pub form: ListForm,
    pub count: usize,
    /// Counts the retries by hand. A result from an earlier pass is looked at again.
    pub pass: u32,
    /// How many could not become a task.
    pub flawed: usize,
    /// Whether they depend on earlier routes, so that a retry may bring more.
    pub follow_routes: bool,
    /// Whether the route had succeeded before that retry.
    pub had_succeeded: bool,
    /// Since when every call has had a passing failure.
    pub failing_since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ListForm {
    Records,
    Sheet(Option<Charset>),
    /// With the name of its sheet.
    Workbook(Option<String>),
}

/// Tells an item from the others by its content, so it stays itself when a retry changes the list.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ItemKey(pub String);

/// What became of one item.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteItem {
    pub job: JobId,
    /// Its route's index.
    pub route: usize,
    pub key: ItemKey,
    pub pass: u32,
    pub run: RouteRun,
}

/// An item that was skipped, because this task has its row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentBefore {
    pub key: ItemKey,
    pub task: TaskId,
    /// Which of the task's connections it is.
    pub place: Option<u32>,
}

impl Items {
    /// For a route that may have had others before a retry.
    pub fn after(earlier: Option<&Self>, list: BodyId, form: ListForm, count: usize, follow_routes: bool) -> Self {
        let (pass, failing_since) = earlier.map_or((0, None), |earlier| (earlier.pass, earlier.failing_since));
        Self { list, form, count, pass, flawed: 0, follow_routes, had_succeeded: false, failing_since }
    }
}

impl ItemKey {
    pub fn of_line(line: u32) -> Self {
        Self(line.to_string())
    }
}

impl std::fmt::Display for ItemKey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

/// How a route ends, from the name and cause of each item that has failed.
pub fn verdict_of_items(count: usize, mut failures: impl Iterator<Item = (String, String)>) -> Result<(), String> {
    match failures.next() {
        None => Ok(()),
        Some((_, cause)) if count == 1 => Err(cause),
        Some((name, cause)) => Err(format!("{} of {count} items failed; {name}: {cause}", failures.count() + 1)),
    }
}
