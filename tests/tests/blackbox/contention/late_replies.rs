//! A reply counts whenever it comes, also after its call was taken over.

use edsn_simulator::Simulator;
use rustix::process::Signal;

use super::with_one_node_and_three;
use crate::support::documents::{ean, move_in};
use crate::support::{Hub, Served, Tls, Workspace, wait_until};

/// The first node freezes during the first call, until the others have taken that over.
fn thaw_after_take_over(hub: &Hub, workspace: &Workspace, first: &Served, others: usize) -> Vec<Served> {
    hub.wait_for_requests(1);
    first.post("/v1/services/pause", "").is(200);
    // A node that freezes during a write holds up a SQLite store.
    let is_free =
        || rusqlite::Connection::open(workspace.path("gateway.db")).unwrap().execute_batch("BEGIN IMMEDIATE").is_ok();
    wait_until("a moment without a write", || {
        [Signal::CONT, Signal::STOP].into_iter().for_each(|signal| first.process.signal(signal));
        is_free()
    });
    let others = workspace.serve_on(others);
    workspace.wait_for_task(|task| task.outcomes() == ["timeout"]);
    first.process.signal(Signal::CONT);
    others
}

#[test]
fn a_late_page_makes_its_jobs_once() {
    with_one_node_and_three(|nodes| {
        let Tls { hub, workspace, .. } = &Tls::signing(Simulator::builder().script("delay:3s".parse().unwrap()));
        hub.queue("P4CollectedDataBatchResultRequest", (0..5).map(ean));
        let input = "input = { type = 'poll', operation = 'P4CollectedDataBatchResultRequest', cron = '* * * * * *', \
                     receivers = ['8719999000039'] }";
        let first = workspace.configure("lease = '2s'").write_profile("readings", input).serve();

        let _others = thaw_after_take_over(hub, workspace, &first, nodes.max(2) - 1);

        workspace.wait_for_task(|task| task.outcomes() == ["reply"]);
        first.post("/v1/services/resume", "").is(200);
        first.wait_for_jobs("success", 5);
        hub.wait_for_requests(3);
        assert_eq!(first.count("jobs/count"), 5);
    });
}

#[test]
fn a_late_reply_ends_its_task_and_reaches_its_process() {
    let hub = Hub::start("delay:3s");
    let workspace = Workspace::new(hub.url());
    let first = workspace.configure("lease = '2s'").serve();
    first.post("/v1/tasks?process=one", move_in("late"));

    let _others = thaw_after_take_over(&hub, &workspace, &first, 1);

    let task = workspace.wait_for_task(|task| task["state"] == "ready").is("ready");
    assert_eq!(first.get("/v1/processes/one")["correlation_id"], task.text("correlation_id"));
    assert_eq!(hub.id_pattern(), "A");
}
