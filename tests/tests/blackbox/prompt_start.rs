//! `serve` stores a task together with its first attempt when nothing would make it wait, and only then.

use crate::support::documents::move_in;
use crate::support::{Hub, Served, Task, Workspace};

const JOBS: &str = "/v1/profiles/orders/jobs";

/// The first task opens the lane.
fn serving(workspace: &Workspace) -> Served {
    let served = workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").serve();
    served.post("/v1/tasks?wait=1m", move_in("first")).is(200);
    served
}

fn post(served: &Served, query: &str, reference: &str) -> Task {
    served.post(&format!("/v1/tasks?{query}"), move_in(reference)).task()
}

#[test]
fn an_attempt_that_came_with_its_task_is_resent_after_a_kill() {
    let hub = Hub::start("ok, timeout-after");
    let workspace = Workspace::new(hub.url());
    let served = serving(workspace.configure("lease = '1s'"));
    let accepted = post(&served, "process=named", "second").is("pending");
    hub.wait_for_requests(2);
    assert_eq!((accepted.message_ids(), accepted.text("process")), (vec![&*hub.message_ids()[1]], "named".into()));
    served.process.kill();

    workspace.run("run").exits(0);
    assert_eq!((hub.id_pattern(), hub.effects()), ("ABB".into(), 2));
}

#[test]
fn new_tasks_wait_in_order_for_a_slot() {
    let hub = Hub::start("ok, delay:2s");
    let workspace = Workspace::new(hub.url());
    let served = serving(workspace.configure("hub.concurrency = 1"));
    post(&served, "", "slow");
    hub.wait_for_requests(2);
    let waiting = ["0", "1", "2"].map(|reference| post(&served, "", reference));
    assert!(waiting[0].message_ids().is_empty());
    hub.wait_for_requests(2 + waiting.len());
    let sent = |task: &Task| served.get(&format!("/v1/tasks/{}", task.id())).task().message_ids()[0].to_owned();
    assert_eq!(waiting.iter().map(sent).collect::<Vec<_>>(), hub.message_ids()[2..]);
}

#[test]
fn a_new_task_waits_for_its_process_and_for_a_pause() {
    let hub = Hub::start("ok, timeout-after");
    let workspace = Workspace::new(hub.url());
    let served = serving(&workspace);
    post(&served, "process=one", "unanswered");
    assert!(post(&served, "process=one", "behind").text("held").contains("earlier in its process"));
    served.post("/v1/services/pause?service=MoveIn", "").is(200);
    assert!(post(&served, "", "paused").text("held").contains("paused"));
}

#[test]
fn a_job_starts_at_once_unless_its_profile_is_suspended_or_all_is_paused() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let served = serving(&workspace);
    let job = served.post(JOBS, move_in("at once")).is(202).job().is("running");
    assert!(job["started_at"] == job["created_at"]);
    served.get(&format!("/v1/jobs/{}?wait=1m", job.id())).job().is("success");

    served.post("/v1/services/pause", "").is(200);
    served.post(JOBS, move_in("paused")).job().is("queued");
    served.post("/v1/profiles/orders/suspend", "").is(200);
    served.post("/v1/services/resume", "").is(200);
    served.post(JOBS, move_in("suspended")).job().is("suspended");
    assert_eq!(hub.effects(), 2);
}

#[test]
fn a_job_whose_first_route_is_skipped_goes_on_to_act_outside_the_store() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let profile = "mapping = [{ set = { go = 'false' } }]\n\
        routes = [{ type = 'edsn', when = { variable = 'go', equals = true } }, { type = 'file', path = 'out.xml' }]";
    let served = workspace.write_profile("orders", profile).serve();
    served.post(&format!("{JOBS}?wait=1m"), move_in("kept")).is(200).job().is("success").has_routes("skipped success");
    assert_eq!(workspace.read("out.xml"), move_in("kept"));
}

#[test]
fn a_job_does_not_pass_one_that_was_just_queued() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let served = serving(&workspace);
    served.post(JOBS, move_in("early")).job().is("running");
    served.post("/v1/profiles/orders/suspend", "").is(200);
    let queued = served.post(JOBS, move_in("queued")).job();
    served.post("/v1/profiles/orders/unsuspend", "").is(200);
    let later = served.post(JOBS, move_in("later")).job();
    let [queued, later] = [queued, later].map(|job| {
        let job = served.get(&format!("/v1/jobs/{}?wait=1m", job.id())).job().is("success");
        job["started_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
    });
    assert!(queued <= later);
}
