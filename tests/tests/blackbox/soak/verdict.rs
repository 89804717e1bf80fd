//! Judges from the hub's ledger, the webhook and the acknowledgements. The gateway is asked only for its marks.

use std::collections::HashSet;
use std::fmt;
use std::time::{Duration, Instant};

use edsn_simulator::Effect;

use crate::support::documents::body_element;
use crate::support::{Hub, Mock, Workspace};

/// Work that makes no progress for this long counts as lost.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Verdict {
    requests: usize,
    /// For each message, how often it took effect.
    effects: Vec<usize>,
    marked: HashSet<usize>,
    unfinished_jobs: Vec<String>,
}

impl Verdict {
    pub fn reach(acknowledged: &[String], hub: &Hub, webhook: &Mock, workspace: &Workspace) -> Self {
        let jobs: Vec<_> = acknowledged.iter().filter(|id| id.starts_with("job_")).cloned().collect();
        let reported = || webhook.requests().into_iter().map(|call| call.body).collect::<HashSet<_>>();
        wait_for_effects(hub, acknowledged.len());
        wait_while_rising(jobs.len(), Duration::from_secs(1), || reported().len());
        // What is still pending could yet take effect a second time.
        workspace.gateway("run --wait 1m").run_long();

        let (requests, mut effects) = (hub.requests(), vec![0; acknowledged.len()]);
        assert_eq!(requests.len() as u64, hub.totals().requests, "the ledger is full; use fewer messages");
        for entry in requests.iter().filter(|entry| entry.effect == Effect::TookEffect) {
            effects[body_element(&entry.request).find("ExternalReference").unwrap().text.parse::<usize>().unwrap()] +=
                1;
        }
        let marked = workspace.run("tasks list --marked --json").exits(0).tasks();
        let reported = reported();
        Self {
            requests: requests.len(),
            effects,
            marked: marked.iter().map(|task| task.text("reference").parse().unwrap()).collect(),
            unfinished_jobs: jobs.into_iter().filter(|id| !reported.contains(id.as_bytes())).collect(),
        }
    }

    pub fn failures(&self) -> Vec<String> {
        let messages = self.effects.iter().enumerate().filter_map(|(number, effects)| match effects {
            0 => Some(format!("message {number} was lost")),
            2.. if !self.marked.contains(&number) => Some(format!("message {number} took effect twice, unmarked")),
            _ => None,
        });
        messages.chain(self.unfinished_jobs.iter().map(|id| format!("{id} did not finish"))).collect()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let count = |fits: fn(&usize) -> bool| self.effects.iter().filter(|effects| fits(effects)).count();
        let (lost, doubled, marked) =
            (count(|effects| *effects == 0), count(|effects| *effects > 1), self.marked.len());
        let (requests, unfinished) = (self.requests, self.unfinished_jobs.len());
        write!(
            formatter,
            "{requests} requests, {lost} lost, {doubled} doubled, {marked} marked, {unfinished} jobs unfinished"
        )
    }
}

pub fn wait_for_effects(hub: &Hub, count: usize) {
    wait_while_rising(count, Duration::from_millis(50), || hub.totals().effects as usize);
}

fn wait_while_rising(wanted: usize, interval: Duration, count: impl Fn() -> usize) {
    let (mut reached, mut rose) = (count(), Instant::now());
    while reached < wanted && rose.elapsed() < PATIENCE {
        std::thread::sleep(interval);
        let now = count();
        if now > reached {
            (reached, rose) = (now, Instant::now());
        }
    }
}
