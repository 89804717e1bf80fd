//! EDSN's table of what follows an attempt, row by row.

use edsn_simulator::Effect;
use serde_json::json;

use crate::support::{Hub, Task, Workspace, documents};

#[test]
fn a_reply_is_ready() {
    let (hub, task) = send("move-in.xml", "ok", 0);
    let task = task.is("ready");
    assert_eq!(task.outcomes(), ["reply"]);
    assert_eq!(hub.id_pattern(), "A");
    assert!(task["reply"].to_string().contains(documents::EAN), "{task}");
    let reply = edsn_schemas::Element::parse(task.text("reply_xml").as_bytes()).unwrap();
    assert_eq!(reply, documents::body_element(hub.requests()[0].reply.as_ref().unwrap()));
}

#[test]
fn a_rejection_is_final() {
    let (hub, task) = send("move-in.xml", "reject:201", 1);
    let task = task.is("rejected");
    assert_eq!(task.outcomes(), ["rejection"]);
    assert_eq!(task["rejections"], json!([{"code": "201", "text": "Unknown connection"}]));
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn a_connection_failure_renews_the_id() {
    let hub = Hub::start("down:1h");
    let workspace = Workspace::new(hub.url());
    let sending = workspace.spawn("send move-in.xml --json");
    workspace.wait_for_task(|task| task.outcomes().len() >= 2).is("pending");
    hub.set_script("ok");

    let task = sending.wait().exits(0).task().is("ready");
    let mut ids = task.message_ids();
    assert_eq!(hub.message_ids(), [ids[ids.len() - 1]]);
    ids.dedup();
    assert_eq!(task.outcomes(), [vec!["connection-failure"; ids.len() - 1], vec!["reply"]].concat());
}

#[test]
fn a_time_out_keeps_the_id() {
    let (hub, task) = send("move-in.xml", "timeout-before, timeout-after, ok", 0);
    assert_eq!(task.is("ready").outcomes(), ["timeout", "timeout", "reply"]);
    assert_eq!(hub.id_pattern(), "AAA");
    let effects: Vec<_> = hub.requests().iter().map(|entry| entry.effect).collect();
    assert_eq!(effects, [Effect::None, Effect::TookEffect, Effect::Replayed]);
}

#[test]
fn a_time_out_on_tmr_renews_the_id() {
    let (hub, task) = send("tmr.xml", "timeout-after, ok", 0);
    assert_eq!(task.marked_and("ready").outcomes(), ["timeout", "reply"]);
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn faults_1_3_and_5_renew_the_id() {
    for code in [1, 3, 5] {
        let (hub, task) = send("move-in.xml", &format!("fault:{code}, ok"), 0);
        assert_eq!(task.is("ready").outcomes(), ["fault", "reply"]);
        assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AB", 1), "fault {code}");
    }
}

#[test]
fn faults_2_and_4_need_an_administrator() {
    for (code, text) in [(2, "XML Schema validation error"), (4, "Security error")] {
        let (hub, task) = send("move-in.xml", &format!("fault:{code}"), 1);
        let task = task.is("error");
        assert_eq!((&task["fault"]["code"], &task["fault"]["text"]), (&json!(code), &json!(text)));
        assert_eq!(task["in_doubt"], false);
        assert_eq!(hub.id_pattern(), "A");
    }
}

#[test]
fn fault_6_keeps_the_id() {
    let (hub, task) = send("move-in.xml", "fault:6, ok", 0);
    assert_eq!(task.is("ready").outcomes(), ["fault", "reply"]);
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AA", 1));
}

#[test]
fn fault_6_on_tmr_renews_the_id() {
    let (hub, task) = send("tmr.xml", "fault:6, ok", 0);
    task.marked_and("ready");
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn each_attempt_is_numbered_and_explains_the_next() {
    let (hub, task) = send("move-in.xml", "fault:3, fault:6, ok", 0);
    assert_eq!(hub.id_pattern(), "ABB");
    assert_eq!([0, 1, 2].map(|index| &task["attempts"][index]["number"]), [&json!(1), &json!(2), &json!(3)]);
    let reasons = task.of_attempts("next");
    assert_ne!(reasons[0], reasons[1]);
}

/// Also checks that the task's MessageIDs are the ones on the wire.
#[track_caller]
fn send(file: &str, script: &str, status: i32) -> (Hub, Task) {
    let hub = Hub::start(script);
    let workspace = Workspace::new(hub.url());
    if script.contains("timeout") {
        workspace.configure("hub.timeout = '1500ms'");
    }
    let task = workspace.run(&format!("send {file} --json")).exits(status).task();
    assert_eq!(task.message_ids(), hub.message_ids());
    (hub, task)
}
