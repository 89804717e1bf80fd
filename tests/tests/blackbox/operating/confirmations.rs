//! Commands and the API act on what was confirmed, and say what really happened.

use crate::support::documents::move_in;
use crate::support::{Hub, Mock, Workspace};

#[test]
fn a_confirmation_holds_for_what_its_dry_run_found_and_works_once() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let served = workspace.serve();
    served.post("/v1/services/pause", "").is(200);
    let seen = served.post("/v1/tasks", move_in("seen")).task().id();
    let confirmation =
        || served.post("/v1/tasks/cancel?state=pending&dry_run=true", "")["confirmation"].as_str().unwrap().to_owned();
    let first = confirmation();
    served.post("/v1/tasks", move_in("unseen")).is(202);

    served.post(&format!("/v1/tasks/retry?state=pending&confirmation={first}"), "").is(409).says("another action");
    served.post(&format!("/v1/tasks/cancel?search=unseen&confirmation={first}"), "").is(409).says("or filter");
    workspace.run(&format!("tasks cancel --state pending --confirm {first}")).says("1 task cancelled");
    served.post(&format!("/v1/tasks/cancel?state=pending&confirmation={first}"), "").is(409).says("has been used");

    assert_eq!(workspace.run("tasks list --state cancelled --json").task().id(), seen);
    workspace.run("tasks cancel --state pending").exits(2).says("1 task would").says("--confirm confirmation_");
    workspace.run(&format!("audit --subject {seen}")).says("tasks cancel state=pending");
}

#[test]
fn what_has_failed_anew_since_its_confirmation_is_left_alone() {
    for all in ["tasks", "jobs"] {
        let hub = Hub::start("fault:4*3");
        let workspace = Workspace::new(hub.url());
        workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").run("jobs start orders move-in.xml").exits(1);
        let (served, retry) = (workspace.serve(), format!("/v1/{all}/retry?state=error"));
        let shown = [(); 2].map(|()| served.post(&format!("{retry}&dry_run=true"), "").is(200));
        let [first, second] =
            shown.map(|one| format!("{retry}&confirmation={}", one["confirmation"].as_str().unwrap()));
        served.post(&first, "").is(200);
        hub.wait_for_requests(2);
        served.wait_for_jobs("error", 1);

        let late = served.post(&second, "").is(200).says("since it was shown");

        assert!(late["changed"][0].is_null() && hub.requests().len() == 2, "{late:?}");
    }
}

#[test]
fn a_job_whose_retry_was_removed_is_retried_without_a_second_send() {
    let (hub, webhook) = (Hub::start(""), Mock::answering([Mock::html(400), Mock::html(200)]));
    let workspace = Workspace::new(hub.url());
    let routes =
        format!("routes = [{{ type = 'edsn' }}, {{ type = 'http', name = 'tell', url = '{}' }}]", webhook.url());
    let job = workspace.write_profile("orders", routes).run("jobs start orders move-in.xml --json").job();
    let act = |verb| workspace.run(&format!("jobs {verb} {}", job.id())).exits(0);
    act("retry").says("run again: route 2 (tell)").never_says("route 1");
    act("remove").says("removed");

    act("retry");

    workspace.run("run").exits(0);
    workspace.run("jobs list --json").job().has_routes("success success");
    assert_eq!(hub.effects(), 1);
}

#[test]
fn a_task_that_is_held_back_is_not_called_retried() {
    let hub = Hub::start("fault:4");
    let workspace = Workspace::new(hub.url());
    workspace.write_move_ins("in", 2).run("send in --process one").exits(1);

    workspace.run(&format!("tasks retry {}", workspace.tasks("")[1].id())).exits(2).says("waits behind");
}

#[test]
fn a_refused_profile_is_not_called_done() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let served = workspace.write_profile("orders", "").serve();

    workspace.write_profile("orders", "wrong").run("profiles reload").exits(2);

    let entry = workspace.run("audit --json").json_lines().remove(0);
    let page = served.get(&format!("/profiles?done={}", entry["id"].as_str().unwrap())).says("orders refused");
    assert!(!page.text.contains("Done"));
}

#[test]
fn a_duration_in_until_counts_from_the_start() {
    let workspace = Workspace::new("http://127.0.0.1:1");

    let planned = workspace
        .write_profile("orders", "")
        .gateway("profiles suspend orders --until 8h --from")
        .arg("1-7-2099 22:00");

    planned.env("TZ", "UTC").run().exits(0).says("from 2099-07-01T22:00:00+02:00 until 2099-07-02T06:00:00+02:00");
}
