//! An unknown outcome puts a MessageID in doubt. Doubt sticks, and giving it up is marked.

use crate::support::{Hub, Task, Workspace, documents};

#[test]
fn a_reset_a_cut_off_reply_and_a_proxys_page_count_as_time_outs() {
    for step in ["reset-before", "reset-after", "truncate", "http:200", "http:408", "http:429", "http:500", "http:502"]
    {
        let hub = Hub::start(step);
        let task = Workspace::new(hub.url()).run("send move-in.xml --json").exits(0).task().is("ready");
        assert_eq!(task.outcomes(), ["timeout", "reply"], "{step}");
        assert_eq!(task["in_doubt"], false, "{step}");
        assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AA", 1), "{step}");
    }
}

#[test]
fn the_time_out_covers_a_reply_that_keeps_trickling() {
    let hub = Hub::start("drip:10s");
    let task = Workspace::new(hub.url()).configure("hub.timeout = '1500ms'").run("send move-in.xml --json");
    assert_eq!(task.exits(0).task().is("ready").outcomes(), ["timeout", "reply"]);
    assert_eq!(hub.id_pattern(), "AA");
}

#[test]
fn a_slow_reply_within_the_time_out_is_a_reply() {
    let hub = Hub::start("drip:300ms");
    Workspace::new(hub.url()).run("send move-in.xml").exits(0);
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn doubt_outlasts_a_connection_failure() {
    let hub = Hub::start("reset-after, down:1h");
    let workspace = Workspace::new(hub.url());
    let sending = workspace.spawn("send move-in.xml --json");
    let waiting = workspace.wait_for_task(|task| task.outcomes().contains(&"connection-failure"));
    assert_eq!(waiting["in_doubt"], true);
    hub.set_script("ok");

    let task = sending.wait().exits(0).task().is("ready");
    assert!(task.message_ids().iter().all(|id| *id == hub.message_ids()[0]), "{task}");
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AA", 1));
}

#[test]
fn doubt_outlasts_an_error_and_its_retry() {
    let (hub, workspace, task) = error_in_doubt();
    workspace.run(&format!("tasks retry {}", task.id())).exits(0);
    workspace.run("run").exits(0);
    workspace.task().is("ready");
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AAA", 1));
}

#[test]
fn a_resend_is_the_same_bytes_after_a_change_of_configuration_and_schemas() {
    let (hub, workspace, task) = error_in_doubt();
    workspace.write_schemas("edsn", |text| text.replace(r#"maxLength value="60""#, r#"maxLength value="2""#));
    workspace.configure("schemas = 'edsn'\nparty.role = 'DDQ_M'");
    workspace.run("validate move-in.xml").says("ExternalReference");

    workspace.run(&format!("tasks retry {}", task.id())).exits(0);
    workspace.run("run").exits(0);
    assert_eq!(hub.id_pattern(), "AAA");
}

#[test]
fn a_fault_that_asks_for_a_new_id_marks_a_task_in_doubt() {
    let hub = Hub::start("reset-after, fault:3, ok");
    Workspace::new(hub.url()).run("send move-in.xml --json").exits(0).task().marked_and("ready");
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AAB", 2));
}

#[test]
fn a_retry_with_a_new_id_marks_a_task_in_doubt() {
    let (hub, workspace, task) = error_in_doubt();
    workspace.run(&format!("tasks retry {} --new-id", task.id())).exits(0);
    workspace.run("run").exits(0);
    workspace.task().marked_and("ready");
    assert_eq!(hub.id_pattern(), "AAB");
}

#[test]
fn a_corrected_document_marks_a_task_in_doubt() {
    let (hub, workspace, task) = error_in_doubt();
    workspace.write("fixed.xml", documents::move_in("corrected"));
    workspace.run(&format!("tasks retry {} --document fixed.xml", task.id())).exits(0);
    workspace.run("run").exits(0);
    workspace.task().marked_and("ready");
    assert_eq!(hub.id_pattern(), "AAB");
    assert_eq!(
        documents::body_element(&hub.requests()[2].request).find("ExternalReference").unwrap().text,
        "corrected"
    );
}

#[test]
fn cancelling_marks_a_task_in_doubt() {
    let (hub, workspace, task) = error_in_doubt();
    workspace.run(&format!("tasks cancel {}", task.id())).exits(0);
    workspace.run("run").exits(0);
    workspace.task().marked_and("cancelled");
    assert_eq!(hub.id_pattern(), "AA");
}

#[test]
fn a_resend_after_the_replay_window_keeps_the_id_and_marked_and() {
    let hub = Hub::start("reset-after");
    let workspace = Workspace::new(hub.url());
    workspace.configure("hub.replay_window = '1ms'\nhub.retry = { first = '100ms', max = '100ms' }");
    workspace.run("send move-in.xml --json").exits(0).task().marked_and("ready");
    assert_eq!(hub.id_pattern(), "AA");
}

#[test]
fn a_replayed_rejection_ends_the_doubt() {
    let hub = Hub::start("reset-before, reject:227");
    let task = Workspace::new(hub.url()).run("send move-in.xml --json").exits(1).task().is("rejected");
    assert_eq!(task["in_doubt"], false);
    assert_eq!(hub.id_pattern(), "AA");
}

/// The hub has processed the request, and the gateway does not know that.
fn error_in_doubt() -> (Hub, Workspace, Task) {
    let hub = Hub::start("reset-after, fault:4");
    let workspace = Workspace::new(hub.url());
    let task = workspace.run("send move-in.xml --json").exits(1).task().is("error");
    assert_eq!(task["in_doubt"], true);
    (hub, workspace, task)
}
