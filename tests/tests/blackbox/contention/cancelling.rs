//! A cancel holds from its first commit, and a call that is under way ends first.

use std::io::Write;
use std::net::TcpStream;

use super::{SHEET, with_one_node_and_three};
use crate::support::documents::{move_in, move_ins};
use crate::support::{Hub, Workspace, heavy_turn, wait_until};

#[test]
fn tasks_that_were_held_back_do_not_go_out_when_all_are_cancelled() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("fault:4*300");
        let workspace = Workspace::new(hub.url());
        let nodes = workspace.serve_on(nodes);
        nodes[0].post_sheet(SHEET, &move_ins(0..300, "First"));
        nodes[0].wait_for_tasks("error", 300);
        nodes[0].post_sheet(SHEET, &move_ins(0..300, "Second"));

        workspace.run("tasks cancel --service MoveIn --yes").exits(0).says("600 tasks cancelled");

        assert_eq!((nodes[0].count("tasks/count?state=cancelled"), hub.requests().len()), (600, 300));
    });
}

#[test]
fn a_batch_that_is_going_out_stops_and_the_answer_says_how_much_had_gone() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("delay:100ms*5000");
        let workspace = Workspace::new(hub.url());
        let nodes = workspace.configure("hub.concurrency = 4").serve_on(nodes);
        let batch = nodes[0].post_sheet(SHEET, &move_ins(0..5000, "A"))["batch"].as_str().unwrap().to_owned();
        hub.wait_for_requests(20);

        let report = nodes[0].post(&format!("/v1/tasks/cancel?batch={batch}"), "").is(200);

        let (cancelled, gone) =
            (report["changed"].as_array().unwrap().len(), report["gone"].as_u64().unwrap() as usize);
        wait_until("the last calls", || nodes[0].count("tasks/count?state=pending") == 0);
        assert_eq!(
            [cancelled + gone, hub.requests().len(), nodes[0].count("tasks/count?state=ready")],
            [5000, gone, gone]
        );
        assert!(cancelled > 0 && nodes[0].count("tasks/count?marked=true") == 0);
    });
}

#[test]
fn a_cancel_runs_to_its_end_after_a_hang_up_and_a_kill() {
    with_one_node_and_three(|count| {
        let hub = Hub::start("");
        let workspace = Workspace::new(hub.url());
        let nodes = workspace.serve_on(count);
        nodes[0].post("/v1/services/pause", "").is(200);
        nodes[0].post_sheet(SHEET, &move_ins(0..5000, "A"));

        let mut caller = TcpStream::connect(&nodes[0].url["http://".len()..]).unwrap();
        caller.write_all(b"POST /v1/tasks/cancel?state=pending HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
        wait_until("the first tasks", || nodes[0].count("tasks/count?state=cancelled") > 0);
        wait_until("its record", || nodes[0].get("/v1/audit").to_string().contains("5000 tasks cancelled"));
        drop(caller);
        nodes.into_iter().for_each(|node| node.process.kill());

        workspace.run("services resume").exits(0);
        workspace.serve_on(count)[0].wait_for_tasks("cancelled", 5000);
        assert_eq!(hub.requests().len(), 0);
    });
}

#[test]
fn a_call_that_is_under_way_ends_first_and_its_outcome_counts() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("delay:2s");
        let workspace = Workspace::new(hub.url());
        let nodes = workspace.serve_on(nodes);
        let post = |reference| nodes[0].post("/v1/tasks?process=one", move_in(reference)).task().id();
        let [first, second] = ["first", "second"].map(post);
        hub.wait_for_requests(1);

        nodes[nodes.len() - 1].post(&format!("/v1/tasks/{first}/cancel"), "").is(200);

        let [first, second] =
            [first, second].map(|id| nodes[0].get(&format!("/v1/tasks/{id}?wait=1m&bodies=true")).task().is("ready"));
        assert!(first.text("warnings").contains("too late"), "{first}");
        assert!(second.of_attempts("sent")[0].contains(&first.text("correlation_id")), "{second}");
    });
}

#[test]
fn only_an_outcome_that_would_be_retried_makes_it_cancelled() {
    let hub = Hub::start("timeout-after");
    let workspace = Workspace::new(hub.url());
    let served = workspace.configure("hub.timeout = '2s'").serve();
    let id = served.post("/v1/tasks", move_in("first")).task().id();
    hub.wait_for_requests(1);

    workspace.run(&format!("tasks cancel {id}")).exits(0).says("in a call");

    served.get(&format!("/v1/tasks/{id}?wait=1m")).task().marked_and("cancelled");
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn a_cancel_holds_for_the_rows_of_a_sheet_that_are_no_tasks_yet() {
    let (_turn, hub) = (heavy_turn(), Hub::start(""));
    let workspace = Workspace::new(hub.url());
    let served = workspace.write("all.csv", move_ins(0..8000, "A")).serve();
    served.post("/v1/services/pause", "").is(200);
    let sender = workspace.spawn("send --operation MoveIn all.csv --wait 0s");
    wait_until("the first tasks", || served.count("tasks/count") > 0);
    sender.kill();

    let canceller = workspace.spawn("tasks cancel --service MoveIn --yes");
    wait_until("the first cancels", || served.count("tasks/count?state=cancelled") > 0);
    canceller.kill();

    served.post("/v1/services/resume", "").is(200);
    served.wait_for_tasks("cancelled", 8000);
    assert_eq!(hub.requests().len(), 0);
}

#[test]
fn a_task_that_is_cancelled_after_the_retry_of_its_job_is_not_sent_anew() {
    let hub = Hub::start("fault:6, fault:4");
    let workspace = Workspace::new(hub.url());
    let job =
        workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").run("jobs start orders move-in.xml --json");
    workspace.run(&format!("jobs retry {}", job.exits(1).job().id())).exits(0);

    workspace.run(&format!("tasks cancel {}", workspace.task().id())).exits(0);

    workspace.run("run").exits(1);
    workspace.task().marked_and("cancelled");
    assert_eq!(hub.id_pattern(), "AA");
}
