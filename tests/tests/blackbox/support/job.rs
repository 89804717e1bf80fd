//! A job as `--json` prints it, and the commands that give one.

use std::fmt;
use std::ops::Deref;

use serde_json::Value;

use super::{Output, Workspace, poll};

/// Index it as the JSON that it is: `job["state"]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Job(pub Value);

impl Job {
    pub fn id(&self) -> &str {
        self["id"].as_str().unwrap()
    }

    pub fn route_states(&self) -> Vec<&str> {
        self["routes"].as_array().unwrap().iter().map(|route| route["state"].as_str().unwrap()).collect()
    }

    /// Checks the states of the items of the route with this number.
    #[track_caller]
    pub fn has_items(self, route: usize, states: &str) -> Self {
        let items = self["routes"][route - 1]["items"].as_array().into_iter().flatten();
        let found = Vec::from_iter(items.map(|item| item["state"].as_str().unwrap())).join(" ");
        assert!(found == states, "expected items {states}: {self}");
        self
    }

    #[track_caller]
    pub fn is(self, state: &str) -> Self {
        assert!(self["state"] == state, "expected {state}: {self}");
        self
    }

    /// Checks the states of the routes, given as in `success skipped`.
    #[track_caller]
    pub fn has_routes(self, states: &str) -> Self {
        assert!(self.route_states().join(" ") == states, "expected routes {states}: {self}");
        self
    }
}

impl Output {
    #[track_caller]
    pub fn jobs(&self) -> Vec<Job> {
        self.json_lines().into_iter().map(Job).collect()
    }

    #[track_caller]
    pub fn job(&self) -> Job {
        let mut jobs = self.jobs();
        assert!(jobs.len() == 1, "expected one job from {self}");
        jobs.remove(0)
    }
}

impl Workspace {
    pub fn write_profile(&self, name: &str, profile: impl AsRef<[u8]>) -> &Self {
        self.write(&format!("profiles/{name}.toml"), profile)
    }

    /// The stored jobs that match the filter of `jobs list`, oldest first.
    #[track_caller]
    pub fn jobs(&self, filter: &str) -> Vec<Job> {
        self.run(&format!("jobs list --json {filter}")).exits(0).jobs()
    }

    /// Waits for a stored job that meets `condition`.
    #[track_caller]
    pub fn wait_for_job(&self, condition: impl Fn(&Job) -> bool) -> Job {
        let found = poll(|| self.jobs("").into_iter().find(&condition));
        let Some(job) = found else { panic!("no job came to meet the condition: {}", self.run("jobs list --json")) };
        job
    }
}

impl Deref for Job {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
