//! `kill -9` loses nothing and repeats no effect unmarked.

use std::collections::HashSet;

use crate::support::{Hub, Task, Workspace};

#[test]
fn after_a_kill_during_a_call_run_resends_the_same_bytes() {
    let (hub, task) = kill_during_the_call("move-in.xml");
    assert_eq!(task.is("ready").outcomes(), ["timeout", "reply"]);
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AA", 1));
}

#[test]
fn a_kill_during_a_tmr_call_renews_the_id_and_marks_the_task() {
    let (hub, task) = kill_during_the_call("tmr.xml");
    task.marked_and("ready");
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn a_batch_that_is_killed_again_and_again_takes_effect_once_each() {
    const TASKS: usize = 60;
    let hub = Hub::start("delay:20ms*1000");
    let workspace = Workspace::new(hub.url());
    workspace.configure("lease = '1s'\nhub.concurrency = 4").write_move_ins("in", TASKS);
    for (command, requests) in [("send in", 5), ("run", 20), ("run", 40)] {
        let working = workspace.spawn(command);
        hub.wait_for_requests(requests);
        working.kill();
    }
    workspace.run("run").exits(0);

    assert_eq!(workspace.tasks("").into_iter().map(|task| task.is("ready")).collect::<Vec<_>>().len(), TASKS);
    assert_eq!(hub.effects(), TASKS);
    assert_eq!(hub.id_pattern().chars().collect::<HashSet<_>>().len(), TASKS);
}

fn kill_during_the_call(file: &str) -> (Hub, Task) {
    let hub = Hub::start("timeout-after");
    let workspace = Workspace::new(hub.url());
    let sending = workspace.configure("lease = '1s'").spawn(&format!("send {file}"));
    hub.wait_for_requests(1);
    sending.kill();
    assert_eq!(workspace.task().message_ids(), hub.message_ids(), "the ID is stored before it is sent");

    workspace.run("run").exits(0);
    (hub, workspace.task())
}
