//! A workspace with its own hub, for trying one profile after another.

use std::ops::Deref;

use crate::support::{Hub, Job, Output, Workspace};

/// The keys of a route that succeeds, and of one that fails.
pub const GOOD: &str = "type = 'file', path = 'out/{{ job.id }}'";
pub const BAD: &str = "type = 'file', path = 'out/{{ job.id }}', content = 'input.absent'";

pub struct Bench {
    workspace: Workspace,
    pub hub: Hub,
}

impl Bench {
    pub fn new() -> Self {
        let hub = Hub::start("");
        Self { workspace: Workspace::new(hub.url()), hub }
    }

    /// Runs a job of this profile, which is called `main`.
    #[track_caller]
    pub fn start(&self, profile: &str, input: &str) -> Job {
        self.start_with(profile, input, "").job()
    }

    #[track_caller]
    pub fn start_with(&self, profile: &str, input: &str, options: &str) -> Output {
        let start = format!("jobs start main input --json {options}");
        // Otherwise a refused profile would leave the one before it in force.
        self.write_profile("main", profile).write("input", input).run(&start).never_says("main.toml")
    }
}

impl Deref for Bench {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

/// A profile's routes, each given by its keys. `GOOD` and `BAD` stand for theirs.
pub fn routes(routes: &[impl AsRef<str>]) -> String {
    let table = |keys: &str| format!("  {{ {} }},\n", keys.replace("GOOD", GOOD).replace("BAD", BAD));
    format!("routes = [\n{}]\n", routes.iter().map(|keys| table(keys.as_ref())).collect::<String>())
}

#[track_caller]
pub fn assert_holds(text: &serde_json::Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "expected {part:?} in {text}");
}
