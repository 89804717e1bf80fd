//! Times that a schedule has missed.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::operator::routed;
use crate::support::{Hub, Workspace, documents, wait_until};

#[test]
fn a_time_that_was_missed_runs_once_and_late_unless_catch_up_is_off() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    hub.queue("GainResult", [documents::ean(1)]);
    let route = routed(&["type = 'file', path = 'time', content = 'input.time'"]);
    // It must have run before that time, which a busy machine may not manage at the first try.
    let time = [3, 10, 30].into_iter().find_map(|seconds| {
        let time = Timestamp::from_second(Timestamp::now().as_second()).unwrap() + SignedDuration::from_secs(seconds);
        let daily = format!("cron = '{} * * *', time_zone = 'UTC'", time.strftime("%-S %-M %-H"));
        workspace
            .write_profile("daily", format!("{route}input = {{ type = 'schedule', {daily} }}"))
            .write_profile("skipping", format!("input = {{ type = 'schedule', catch_up = false, {daily} }}"))
            .write_profile("gains", format!("input = {{ type = 'poll', operation = 'GainResult', {daily} }}"));
        let served = workspace.serve();
        wait_until("the schedules", || served.process.log().matches("its schedule starts at").count() == 3);
        served.process.kill();
        (Timestamp::now() < time).then_some(time)
    });
    let time = time.expect("a start before the time");
    wait_until("the time to pass", || Timestamp::now() > time + Duration::from_secs(1));

    let served = workspace.serve();
    served.wait_for_jobs("success", 2);
    served.process.wait_for_log("it is skipped");
    assert_eq!(workspace.read("time").parse::<Timestamp>().unwrap(), time);
    served.process.kill();

    workspace.write_profile("clock", "input = { type = 'schedule', cron = '* * * * * *' }");
    workspace.serve().wait_for_jobs("success", 4);
    let counts = ["daily", "gains", "skipping"].map(|name| workspace.jobs(&format!("--profile {name}")).len());
    assert_eq!(counts, [1, 1, 0]);
}

#[test]
#[cfg(unix)]
fn time_zones_need_no_database_on_the_machine() {
    let workspace = super::operator::without_hub();
    workspace.write("zones/UTC", "").write_profile("clock", "input = { type = 'schedule', cron = '0 6 * * *' }");
    workspace.gateway("profiles reload").env("TZDIR", workspace.path("zones").to_str().unwrap()).run().exits(0);
}
