//! Stopping starts no new attempt, and lets running ones end for a bounded time.

use crate::support::{Hub, Workspace};

#[test]
fn when_the_wait_runs_out_the_running_attempt_still_ends() {
    let hub = Hub::start("delay:3s");
    let workspace = Workspace::new(hub.url());
    workspace.configure("hub.concurrency = 1").write_move_ins("in", 2).run("send in --wait 2s").exits(3);
    one_is_done_and_run_does_the_other(&hub, &workspace);
}

#[cfg(unix)]
#[test]
fn a_signal_lets_the_running_attempt_end() {
    use rustix::process::Signal;
    for signal in [Signal::INT, Signal::TERM] {
        let hub = Hub::start("delay:1s");
        let workspace = Workspace::new(hub.url());
        let sending = workspace.configure("hub.concurrency = 1").write_move_ins("in", 2).spawn("send in");
        hub.wait_for_requests(1);
        sending.stop_with(signal).exits(3);
        one_is_done_and_run_does_the_other(&hub, &workspace);
    }
}

#[cfg(unix)]
#[test]
fn an_attempt_that_outlasts_the_grace_is_resent_by_the_next_run() {
    let hub = Hub::start("timeout-after");
    let workspace = Workspace::new(hub.url());
    // The lease is so long that only releasing it lets the next run in.
    let sending = workspace.configure("stop_grace = '200ms'\nlease = '10m'").spawn("send move-in.xml");
    hub.wait_for_requests(1);
    sending.stop_with(rustix::process::Signal::TERM).exits(3);

    workspace.run("run").exits(0);
    workspace.task().is("ready");
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AA", 1));
}

#[track_caller]
fn one_is_done_and_run_does_the_other(hub: &Hub, workspace: &Workspace) {
    assert_eq!(workspace.tasks("--state ready").len(), 1);
    assert_eq!(hub.id_pattern(), "A");
    workspace.run("run").exits(0);
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AB", 2));
}
