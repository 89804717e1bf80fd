//! When the tasks that wait for a service will have gone.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::config::Config;
use crate::model::{Lane, Target};

/// Under a rate it follows from that. Otherwise it is judged by `per_minute`, the answers that have lately come.
pub fn done_at(
    config: &Config,
    service: &str,
    waiting: &HashMap<Lane, u64>,
    start: Timestamp,
    per_minute: u64,
) -> Option<Timestamp> {
    let (pace, live) =
        (config.service(service).pace, || waiting.iter().filter(|(lane, _)| lane.target == Target::Live));
    let own = || live().filter(|(lane, _)| lane.service == service);
    let limited = own().map(|(lane, count)| {
        let others = live().filter(|(other, _)| other.party == lane.party && other.service != service);
        pace.time_for(*count, others.map(|(_, count)| *count))
    });
    let count: u64 = own().map(|(_, count)| count).sum();
    let observed = || Duration::try_from_secs_f64(count as f64 * 60.0 / per_minute as f64).ok();
    pace.closed.after_open_time(start, limited.max()?.or_else(observed)?)
}
