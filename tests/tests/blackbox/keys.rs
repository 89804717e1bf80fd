//! Submitting twice: keys and batches.

use std::collections::BTreeSet;

use crate::support::{Hub, OTHER_PARTY, Task, Workspace, documents};

#[test]
fn the_same_key_and_document_return_the_existing_task() {
    let (hub, workspace) = start();
    let [first, second] = [(); 2].map(|()| workspace.run("send move-in.xml --key k --json").exits(0).task());
    assert_eq!(first.id(), second.id());
    assert_eq!(first["reply"], second["reply"]);
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn the_same_key_with_another_document_is_refused() {
    let (hub, workspace) = start();
    workspace.run("send move-in.xml --key order-7").exits(0);
    workspace.write("move-in.xml", documents::move_in("other"));
    workspace.run("send move-in.xml --key order-7").exits(2).says("order-7");
    assert_eq!((workspace.tasks("").len(), hub.id_pattern().as_str()), (1, "A"));
}

#[test]
fn sending_again_with_the_key_finishes_a_stored_task() {
    let (hub, workspace) = start();
    let stored = workspace.run("send move-in.xml --key k --wait 0s --json").exits(3).task().is("pending");
    assert_eq!(workspace.run("send move-in.xml --key k --json").exits(0).task().is("ready").id(), stored.id());
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn without_a_key_each_send_is_a_new_task() {
    let (hub, workspace) = start();
    workspace.run("send move-in.xml").exits(0);
    workspace.run("send move-in.xml").exits(0);
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn a_key_is_scoped_to_its_party() {
    let (hub, workspace) = start();
    workspace.configure(&format!("parties.other = {{ id = '{OTHER_PARTY}', role = 'DDQ_O' }}"));
    workspace.run("send move-in.xml --key k").exits(0);
    workspace.run("send move-in.xml --key k --party other").exits(0);
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn with_several_files_the_key_is_combined_with_each_name() {
    let (hub, workspace) = start();
    let first = ids(workspace.write_move_ins("in", 2).run("send in --key k --json").exits(0).tasks());
    let second = ids(workspace.write_move_ins("in", 3).run("send in --key k --json").exits(0).tasks());
    assert_eq!((first.len(), second.len()), (2, 3));
    assert!(first.is_subset(&second));
    assert_eq!(hub.id_pattern(), "ABC");
}

#[test]
fn one_conflicting_key_refuses_the_whole_batch() {
    let (hub, workspace) = start();
    workspace.write_move_ins("in", 2).run("send in --key k").exits(0);
    workspace.write_move_ins("in", 4).write("in/001.xml", documents::move_in("changed"));
    workspace.run("send in --key k").exits(2).says("001.xml");
    assert_eq!((workspace.tasks("").len(), hub.id_pattern().as_str()), (2, "AB"));
}

#[test]
fn one_invalid_file_refuses_the_whole_batch() {
    let (hub, workspace) = start();
    workspace.write_move_ins("in", 3).write("in/002.xml", documents::invalid_move_in());
    workspace.run("send in").exits(2).says("002.xml");
    assert_eq!((workspace.tasks("").len(), hub.id_pattern().as_str()), (0, ""));
}

#[test]
fn a_batch_is_listed_by_its_id() {
    let (_hub, workspace) = start();
    workspace.write_move_ins("earlier", 2).run("send earlier").exits(0);
    let batch = workspace.write_move_ins("in", 3).run("send in --json").exits(0).tasks();
    assert_eq!(ids(workspace.tasks(&format!("--batch {}", batch[0].text("batch")))), ids(batch));
}

fn start() -> (Hub, Workspace) {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    (hub, workspace)
}

fn ids(tasks: Vec<Task>) -> BTreeSet<String> {
    tasks.iter().map(Task::id).collect()
}

#[test]
fn a_file_is_known_whether_it_came_alone_or_with_others() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write_move_ins("in", 2);
    for files in ["in/000.xml", "in", "in/001.xml"] {
        workspace.run(&format!("send {files} --key k")).exits(0);
    }
    assert_eq!(hub.effects(), 2);
}

#[test]
fn a_correction_keeps_the_key_and_the_receiver() {
    let hub = Hub::start("fault:2");
    let workspace = Workspace::new(hub.url());
    let send = "send move-in.xml --key k --receiver 8719999000039 --json";
    let task = workspace.run(send).exits(1).task();
    workspace.write("move-in.xml", documents::move_in("corrected"));
    workspace.run(&format!("tasks retry {} --document move-in.xml", task.id())).exits(0);
    assert_eq!(workspace.run(send).exits(0).task().id(), task.id());
    let sent = documents::body_element(&hub.requests()[1].request);
    assert_eq!((edsn_schemas::Header::of(&sent).receiver, hub.effects()), (Some("8719999000039"), 1));
}
