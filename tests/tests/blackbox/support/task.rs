//! A task as `--json` prints it.

use std::fmt;
use std::ops::Deref;

use serde_json::Value;

/// Index it as the JSON that it is: `task["state"]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Task(pub(super) Value);

impl Task {
    pub fn id(&self) -> String {
        self.text("id")
    }

    /// A field as it is typed on a command line.
    #[track_caller]
    pub fn text(&self, field: &str) -> String {
        match &self[field] {
            Value::Null => panic!("no {field} in {self}"),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// The outcomes of the attempts that have ended.
    pub fn outcomes(&self) -> Vec<&str> {
        self.of_attempts("outcome")
    }

    pub fn message_ids(&self) -> Vec<&str> {
        self.of_attempts("message_id")
    }

    /// A text field of each attempt that has it.
    pub fn of_attempts(&self, field: &str) -> Vec<&str> {
        self["attempts"].as_array().unwrap().iter().filter_map(|attempt| attempt[field].as_str()).collect()
    }

    /// Checks the state, and that the task is not marked as a possible duplicate.
    #[track_caller]
    pub fn is(self, state: &str) -> Self {
        self.check(state, false)
    }

    /// Checks the state, and that the task is marked as a possible duplicate.
    #[track_caller]
    pub fn marked_and(self, state: &str) -> Self {
        self.check(state, true)
    }

    #[track_caller]
    fn check(self, state: &str, marked: bool) -> Self {
        let fits = self["state"] == state && self["possible_duplicate"] == marked;
        assert!(fits, "expected {state} with possible_duplicate {marked}: {self}");
        self
    }
}

impl Deref for Task {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
