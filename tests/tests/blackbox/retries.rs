//! When a task is tried again, over which connection, and when that ends.

use std::collections::HashSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::support::{Hub, Workspace};

#[test]
fn an_unknown_fault_code_is_not_retried() {
    let hub = Hub::start("fault:99");
    let task = Workspace::new(hub.url()).run("send move-in.xml --json").exits(1).task().is("error");
    assert_eq!(task["fault"]["code"], 99);
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn retries_go_on_under_a_capped_backoff() {
    // Without the cap, twenty-five doublings of 20 ms would take days.
    let hub = Hub::start("fault:3*25");
    Workspace::new(hub.url()).run("send move-in.xml --json").exits(0).task().is("ready");
    assert_eq!(hub.id_pattern(), "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

#[test]
fn the_pause_between_attempts_grows() {
    let hub = Hub::start("fault:3*7");
    Workspace::new(hub.url()).configure("hub.retry = { first = '10ms', max = '1m' }").run("send move-in.xml").exits(0);
    let requests = hub.requests();
    assert!(requests[7].time.duration_since(requests[4].time) > SignedDuration::from_millis(300));
}

#[test]
fn the_pause_outlasts_the_process() {
    let hub = Hub::start("fault:3");
    let workspace = Workspace::new(hub.url());
    let sending = workspace.configure("hub.retry = { first = '1h', max = '1h' }").spawn("send move-in.xml");
    workspace.wait_for_task(|task| task.outcomes() == ["fault"]);
    sending.kill();
    workspace.run("run --wait 500ms").exits(3);
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn past_not_after_a_task_is_an_error() {
    let hub = Hub::start("fault:3*100000");
    let workspace = Workspace::new(hub.url());
    // The first command may have to build the binaries.
    workspace.run("check").exits(0);
    let not_after = Timestamp::now() + Duration::from_secs(2);
    let task = workspace.run(&format!("send move-in.xml --json --not-after {not_after}")).exits(1).task().is("error");
    assert!(Timestamp::now() >= not_after - Duration::from_millis(100), "it gave up early: {task}");
    assert_eq!(task.message_ids(), hub.message_ids());
}

#[test]
fn a_failing_task_does_not_hold_up_another() {
    let hub = Hub::start("fault:3");
    let workspace = Workspace::new(hub.url());
    workspace.configure("hub.concurrency = 1\nhub.retry = { first = '1h', max = '1h' }").write_move_ins("in", 3);
    let _sending = workspace.spawn("send in");
    crate::support::wait_until("the other two", || hub.effects() == 2);
    assert_eq!(hub.id_pattern(), "ABC");
}

#[test]
fn only_an_idempotent_service_reuses_its_connection() {
    for (file, is_fresh) in [("tmr.xml", true), ("move-in.xml", false)] {
        let hub = Hub::start("fault:3*3");
        Workspace::new(hub.url()).run(&format!("send {file}")).exits(0);
        let connections: HashSet<_> = hub.requests().iter().map(|entry| entry.connection).collect();
        assert_eq!(connections.len() == 4, is_fresh, "{file}: {connections:?}");
    }
}

#[test]
fn concurrency_bounds_the_calls_in_flight() {
    let hub = Hub::start("timeout-before, delay:400ms*3");
    let workspace = Workspace::new(hub.url());
    let _sending = workspace.configure("hub.concurrency = 2").write_move_ins("in", 4).spawn("send in");
    // One call never ends, so the others share the second place.
    hub.wait_for_requests(4);
    for pair in hub.requests()[1..].windows(2) {
        assert!(pair[1].time.duration_since(pair[0].time) >= SignedDuration::from_millis(400));
    }
}
