//! One store, shared by processes and guarded by its format version.

use std::fs;

use crate::support::{Hub, Workspace};

#[test]
fn two_processes_share_the_work_without_repeating_any() {
    const TASKS: usize = 40;
    // Each process has two places, so the fourth silent call shows that both are at work.
    let hub = Hub::start("timeout-before*4");
    let workspace = Workspace::new(hub.url());
    workspace.configure("hub.concurrency = 2").write_move_ins("in", TASKS).run("send in --wait 0s").exits(3);
    let workers = [workspace.spawn("run"), workspace.spawn("run")];
    hub.wait_for_requests(4);
    assert_eq!(hub.id_pattern(), "ABCD");
    hub.set_script("down:200ms");
    for worker in workers {
        worker.wait().exits(0);
    }
    assert_eq!(workspace.tasks("").into_iter().map(|task| task.is("ready")).collect::<Vec<_>>().len(), TASKS);
    assert_eq!((hub.effects(), hub.id_pattern().chars().count()), (TASKS, TASKS + 4));
}

#[test]
fn a_living_process_keeps_its_call_for_longer_than_the_lease() {
    let hub = Hub::start("delay:4s");
    let workspace = Workspace::new(hub.url());
    let sending = workspace.configure("lease = '2s'").spawn("send move-in.xml");
    hub.wait_for_requests(1);
    workspace.run("run").exits(0);
    sending.wait().exits(0);
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn processes_that_create_the_store_together_store_one_task_for_one_key() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let senders = [(); 4].map(|()| workspace.spawn("send move-in.xml --key k --json"));
    let ids = senders.map(|sender| sender.wait().exits(0).task().is("ready").id());
    assert_eq!(ids, [(); 4].map(|()| workspace.task().id()));
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn a_store_of_a_newer_format_is_refused_and_left_alone() {
    let hub = Hub::start("");
    let workspace = Workspace::on_sqlite(hub.url());
    workspace.run("send move-in.xml --wait 0s").exits(3);
    let mut store = fs::read(workspace.path("gateway.db")).unwrap();
    // SQLite keeps `PRAGMA user_version` here.
    store[60..64].copy_from_slice(&9999_u32.to_be_bytes());
    workspace.write("gateway.db", &store);

    for command in ["run", "tasks list", "send move-in.xml"] {
        workspace.run(command).exits(2).says("newer").says("gateway.db");
    }
    assert!(fs::read(workspace.path("gateway.db")).unwrap() == store);
    assert_eq!(hub.id_pattern(), "");
}

#[test]
fn a_file_that_is_no_store_is_refused_and_left_alone() {
    let hub = Hub::start("");
    let workspace = Workspace::on_sqlite(hub.url());
    workspace.write("gateway.db", "notes\n".repeat(200)).run("send move-in.xml").exits(2).says("gateway.db");
    assert_eq!(workspace.read("gateway.db"), "notes\n".repeat(200));
    assert_eq!(hub.id_pattern(), "");
}

#[test]
fn a_damaged_store_is_named_and_left_alone() {
    let hub = Hub::start("");
    let workspace = Workspace::on_sqlite(hub.url());
    workspace.write_move_ins("in", 50).run("send in --wait 0s").exits(3);
    let whole = fs::read(workspace.path("gateway.db")).unwrap();
    let overwritten = [&whole[..4096], &vec![0x55; whole.len() - 4096]].concat();
    for damaged in [&overwritten[..], &whole[..whole.len() / 2]] {
        for command in ["run --wait 2s", "tasks list", "send move-in.xml", "check"] {
            workspace.write("gateway.db", damaged).run(command).exits(2).says("damaged").says("gateway.db");
            assert!(fs::read(workspace.path("gateway.db")).unwrap() == damaged, "{command}");
        }
    }
    assert_eq!(hub.id_pattern(), "");
}
