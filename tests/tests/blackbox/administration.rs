//! `tasks list`, `show`, `retry` and `cancel`.

use jiff::Timestamp;

use crate::support::{Hub, Task, Workspace, documents};

/// One task of each kind, oldest first.
struct Scene {
    hub: Hub,
    workspace: Workspace,
    ids: Vec<String>,
}

const READY: usize = 0;
const REJECTED: usize = 1;
const FAULT_2: usize = 2;
const FAULT_4: usize = 3;
const MARKED_TMR: usize = 4;
const PENDING: usize = 5;

#[test]
fn each_filter_selects_its_tasks() {
    let scene = Scene::new();
    let lists = |filter: &str, expected: &[usize]| {
        let listed: Vec<_> = scene.workspace.tasks(filter).iter().map(Task::id).collect();
        assert_eq!(listed, expected.iter().map(|index| scene.ids[*index].as_str()).collect::<Vec<_>>(), "{filter}");
    };
    let all = [READY, REJECTED, FAULT_2, FAULT_4, MARKED_TMR, PENDING];
    lists("", &all);
    lists("--state error", &[FAULT_2, FAULT_4]);
    lists("--state pending", &[PENDING]);
    lists("--service TMR", &[MARKED_TMR]);
    lists("--state ready --service MoveIn", &[READY]);
    lists("--fault 4", &[FAULT_4]);
    lists("--marked", &[MARKED_TMR]);
    lists("--search in-1", &[REJECTED]);
    lists(&format!("--search {}", scene.hub.message_ids()[FAULT_2]), &[FAULT_2]);
    lists("--search %", &[]);
    lists("--since 2020-01-01T00:00:00Z", &all);
    lists(&format!("--since {}", Timestamp::now()), &[]);
    let cause = scene.show(FAULT_4).text("cause");
    lists(&format!("--cause {cause} --fault 4"), &[FAULT_4]);
    lists(&format!("--cause {cause} --state ready"), &[]);

    assert_eq!(scene.workspace.run("tasks list --json --limit 2").exits(0).tasks().len(), 2);
    scene.workspace.run("tasks list").exits(0).says(&scene.ids[PENDING]).says("rejected");
    scene.workspace.run("tasks list --state eror").exits(2).says("pending");
}

#[test]
fn show_has_the_bytes_of_each_attempt_on_request() {
    let hub = Hub::start("fault:3");
    let workspace = Workspace::new(hub.url());
    let id = workspace.run("send move-in.xml --json").exits(0).task().id();
    assert!(workspace.run(&format!("tasks show {id} --json")).exits(0).task().of_attempts("sent").is_empty());

    let task = workspace.run(&format!("tasks show {id} --json --bodies")).exits(0).task();
    let requests = hub.requests();
    let sent: Vec<_> = requests.iter().map(|entry| entry.request.clone()).collect();
    let received: Vec<_> = requests.iter().map(|entry| entry.reply.clone().unwrap()).collect();
    assert_eq!(sent, task.of_attempts("sent"));
    assert_eq!(received, task.of_attempts("received"));
    workspace.run(&format!("tasks show {id}")).exits(0).says(&hub.message_ids()[0]).says("System error");
}

#[test]
fn an_unknown_task_is_refused() {
    let hub = Hub::start("");
    let gone = Workspace::new(hub.url()).run("send move-in.xml --json").exits(0).task().id();
    let workspace = Workspace::new(hub.url());
    for command in ["show", "retry", "cancel"] {
        workspace.run(&format!("tasks {command} {gone}")).exits(2).says(&gone);
        workspace.run(&format!("tasks {command} nonsense")).exits(2).says("nonsense");
    }
}

#[test]
fn a_bulk_action_needs_yes_and_touches_only_its_filter() {
    let scene = Scene::new();
    let (workspace, sent) = (&scene.workspace, scene.hub.requests().len());
    let before = workspace.tasks("");
    workspace.run("tasks retry --state error").exits(2).says("2 ").says("--yes");
    workspace.run("tasks cancel --state error").exits(2).says("2 ").says("--yes");
    workspace.run("tasks cancel").exits(2);
    assert_eq!(workspace.tasks(""), before);

    workspace.run("tasks cancel --state pending --yes").exits(0);
    workspace.run("tasks retry --fault 4 --yes").exits(0);
    assert_eq!(scene.hub.requests().len(), sent);
    workspace.run("run").exits(0);
    scene.show(PENDING).is("cancelled");
    scene.show(FAULT_4).is("ready");
    scene.show(FAULT_2).is("error");
    assert_eq!(&scene.hub.id_pattern()[sent - 1..], "FG", "a retry that is not in doubt has a new ID");
}

#[test]
fn a_finished_task_is_neither_retried_nor_cancelled() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let id = workspace.run("send move-in.xml --json").exits(0).task().id();
    for command in ["retry", "cancel"] {
        workspace.run(&format!("tasks {command} {id}")).exits(2).says("ready");
    }
    workspace.run("run").exits(0);
    workspace.task().is("ready");
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn a_corrected_document_is_validated_and_then_sent() {
    let hub = Hub::start("fault:2");
    let workspace = Workspace::new(hub.url());
    let id = workspace.run("send move-in.xml --json").exits(1).task().id();
    let retry =
        |document| workspace.write("fixed.xml", document).run(&format!("tasks retry {id} --document fixed.xml"));
    retry(documents::invalid_move_in()).exits(2).says("EANID");
    workspace.task().is("error");

    retry(documents::move_in("corrected")).exits(0);
    workspace.run("run").exits(0);
    assert!(workspace.task().is("ready").text("reply_xml").contains("corrected"));
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn cancelling_stops_a_task_that_another_process_is_retrying() {
    let hub = Hub::start("fault:3");
    let workspace = Workspace::new(hub.url());
    let sending = workspace.configure("hub.retry = { first = '1h', max = '1h' }").spawn("send move-in.xml --json");
    let id = workspace.wait_for_task(|task| task.outcomes() == ["fault"]).id();
    workspace.run(&format!("tasks cancel {id}")).exits(0);
    sending.wait().task().is("cancelled");
    assert_eq!(hub.id_pattern(), "A");
}

impl Scene {
    fn new() -> Self {
        let hub = Hub::start("ok, reject:201, fault:2, fault:4, fault:6, ok");
        let workspace = Workspace::new(hub.url());
        workspace.write_move_ins("in", 5);
        let sends = ["in/000.xml", "in/001.xml", "in/002.xml", "in/003.xml", "tmr.xml", "in/004.xml --wait 0s"];
        let ids = sends.iter().map(|send| workspace.run(&format!("send {send} --json")).task().id()).collect();
        Self { hub, workspace, ids }
    }

    fn show(&self, index: usize) -> Task {
        self.workspace.run(&format!("tasks show {} --json", self.ids[index])).task()
    }
}
