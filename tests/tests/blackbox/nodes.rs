//! Three gateways on one store. With `TEST_STORE=postgres` that is PostgreSQL.

use std::collections::BTreeSet;

use edsn_schemas::Element;
use wiremock::ResponseTemplate;

use crate::support::documents::move_in;
use crate::support::{Hub, Mock, Workspace, wait_until};

fn with_webhook(input: &str) -> (Workspace, Mock) {
    let (workspace, webhook) = (Workspace::new("http://127.0.0.1:1"), Mock::answering([ResponseTemplate::new(200)]));
    workspace
        .write_profile("orders", format!("input = {input}\nroutes = [{{ type = 'http', url = '{}' }}]", webhook.url()));
    (workspace, webhook)
}

#[track_caller]
fn assert_no_repeats(webhook: &Mock) {
    let bodies: Vec<_> = webhook.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies.iter().collect::<BTreeSet<_>>().len(), bodies.len());
}

#[test]
fn a_schedule_fires_once() {
    let (workspace, webhook) = with_webhook("{ type = 'schedule', cron = '* * * * * *' }");
    let _nodes = workspace.serve_on(3);
    wait_until("four jobs", || webhook.requests().len() >= 4);
    assert_no_repeats(&webhook);
}

#[test]
fn a_file_makes_one_job() {
    let (workspace, webhook) = with_webhook("{ type = 'folder', path = 'in', settle = '100ms' }");
    let _nodes = workspace.serve_on(3);
    (0..40).for_each(|number| _ = workspace.write(&format!("in/{number}.json"), format!("[{number}]")));
    wait_until("the files to go", || workspace.names("in").is_empty());
    wait_until("the jobs to end", || workspace.jobs("").iter().all(|job| job["state"] == "success"));
    assert_eq!((workspace.jobs("").len(), webhook.requests().len()), (40, 40));
    assert_no_repeats(&webhook);
}

#[test]
fn a_process_stays_in_order() {
    let hub = Hub::start("delay:300ms, fault:3, reset-after, ok, fault:6, ok*4, delay:100ms, fault:1");
    let workspace = Workspace::new(hub.url());
    let nodes = workspace.serve_on(3);
    for (number, node) in (0..30).zip(nodes.iter().cycle()) {
        node.post("/v1/tasks?process=one", move_in(&number.to_string())).task().id();
    }
    wait_until("all replies", || workspace.tasks("--state ready").len() == 30);
    let number = |request| Element::parse(request).unwrap().find("ExternalReference").unwrap().text.parse().unwrap();
    let requests = hub.requests();
    let mut numbers: Vec<u32> = requests.iter().map(|entry| number(&entry.request)).collect();
    numbers.dedup();
    assert_eq!((numbers, hub.effects()), (Vec::from_iter(0..30), 30));
}

#[test]
fn a_suspension_applies_everywhere() {
    let (workspace, webhook) = with_webhook("{ type = 'http' }");
    let nodes = workspace.serve_on(3);
    nodes[0].post("/v1/profiles/orders/suspend", "").is(200);
    for (number, node) in nodes.iter().enumerate() {
        node.post("/v1/profiles/orders/jobs?wait=400ms", format!("[{number}]")).is(202).job().is("suspended");
    }
    assert!(webhook.requests().is_empty());
    nodes[2].post("/v1/profiles/orders/unsuspend", "").is(200);
    wait_until("the jobs to end", || workspace.jobs("--state success").len() == 3);
    assert_no_repeats(&webhook);
}
