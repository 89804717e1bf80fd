//! An operator who never stops: retries, suspensions, pauses, reloads and purges.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::caller::Caller;
use super::work::write_profiles;
use crate::support::{Workspace, block_on};

const RETRY: &str = "tasks/retry?state=error";
const ROUND: [&str; 8] = [
    "profiles/orders/suspend",
    RETRY,
    "profiles/orders/unsuspend",
    RETRY,
    "reload",
    "services/pause?service=LossGainRejectUpdate",
    RETRY,
    "services/resume?service=LossGainRejectUpdate",
];
const PAUSE: Duration = Duration::from_millis(300);

pub struct Operator<'a> {
    pub caller: &'a Caller,
    pub workspace: &'a Workspace,
    pub webhook: String,
    pub is_over: &'a AtomicBool,
}

impl Operator<'_> {
    pub fn meddle(&self) {
        for version in (1..).take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            for action in ROUND {
                if action == "reload" {
                    write_profiles(self.workspace, &self.webhook, version);
                }
                block_on(self.caller.post(action));
                std::thread::sleep(PAUSE);
            }
        }
    }

    /// Returns how many tasks went. A purge reads the whole store, so it gets a tenth of the time.
    pub fn purge(&self) -> u64 {
        let (mut purged, mut next) = (0, Instant::now());
        while !self.is_over.load(Ordering::Relaxed) {
            std::thread::sleep(PAUSE);
            if next <= Instant::now() {
                let (started, output) = (Instant::now(), self.workspace.gateway("purge --json").run_long());
                // It fails while the database is away.
                purged += output.json_lines().iter().filter_map(|report| report["tasks"].as_u64()).sum::<u64>();
                next = started + started.elapsed() * 10;
            }
        }
        purged
    }
}
