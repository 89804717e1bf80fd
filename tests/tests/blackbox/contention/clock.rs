//! Setting the clock back stops nothing.

use super::{JOBS, with_one_node_and_three};
use crate::support::documents::move_in;
use crate::support::{Hub, Served, Workspace};

fn serve_with_its_own_clock(workspace: &Workspace) -> Served {
    let library = std::env::var("TEST_FAKETIME").expect("set TEST_FAKETIME to libfaketimeMT.so.1");
    let serve = workspace.gateway("serve").env("LD_PRELOAD", &library).env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    Served::start(serve.env("FAKETIME_TIMESTAMP_FILE", "clock").env("FAKETIME_NO_CACHE", "1"))
}

#[test]
#[ignore = "needs libfaketime at TEST_FAKETIME"]
fn delivery_goes_on_and_a_suspension_stays_when_the_clock_is_set_back_an_hour() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("fault:3, timeout-after");
        let workspace = Workspace::new(hub.url());
        workspace.write("clock", "+0").configure("lease = '2s'\nhub.retry = { first = '5s', max = '5s' }");
        workspace.write_profile("orders", "routes = [{ type = 'edsn' }]");
        let doomed = serve_with_its_own_clock(&workspace);
        for (reference, number) in ["backs off", "in a call"].into_iter().zip(1..) {
            doomed.post(&format!("/v1/tasks?process={number}"), move_in(reference)).is(202);
            hub.wait_for_requests(number);
        }
        doomed.post("/v1/profiles/orders/suspend", "").is(200);
        doomed.post("/v1/services/pause", "").is(200);
        doomed.post("/v1/tasks", move_in("due")).is(202);
        doomed.process.kill();
        let nodes: Vec<_> = (0..nodes).map(|_| serve_with_its_own_clock(&workspace)).collect();

        workspace.write("next", "-1h");
        std::fs::rename(workspace.path("next"), workspace.path("clock")).unwrap();

        nodes[0].post("/v1/tasks?process=1", move_in("later")).is(202);
        nodes[0].post("/v1/services/resume", "").is(200);
        nodes[0].wait_for_tasks("ready", 4);
        let order = hub.references();
        assert!(order.iter().rposition(|one| one == "backs off") < order.iter().position(|one| one == "later"));
        nodes[0].post(JOBS, move_in("suspended")).job().is("suspended");
    });
}
