//! What retention purges, and what it never touches.

use crate::support::documents::{EAN, move_in};
use crate::support::{Hub, Workspace, wait_until};

fn purge(workspace: &Workspace, keys: &str) -> String {
    workspace.configure(&format!("retention = {{ finished = '1ms', keys = '{keys}' }}")).run("purge").exits(0).stdout
}

#[test]
fn finished_work_goes_and_errors_marks_and_pending_work_stay() {
    let hub = Hub::start("ok, reject:201, fault:4, reset-after, ok, ok, reject:201");
    let workspace = Workspace::new(hub.url());
    workspace.write_move_ins("in", 6).write_profile("orders", "routes = [{ type = 'edsn' }]");
    workspace.run("purge").exits(2).says("retention");
    for command in [
        "send in/000.xml",
        "send in/001.xml",
        "send in/002.xml",
        "send tmr.xml",
        "jobs start orders in/003.xml",
        "jobs start orders in/004.xml",
        "send in/005.xml --wait 0s",
    ] {
        workspace.run(command);
    }
    assert_eq!(purge(&workspace, "1y"), "3 tasks, 1 job and 0 processes purged\n");
    let states = || workspace.tasks("").iter().map(|task| task.text("state")).collect::<Vec<_>>().join(" ");
    assert_eq!((states(), workspace.jobs("--state error").len()), ("error ready rejected pending".into(), 1));
    assert_eq!(workspace.tasks("--search in-2").len(), 1);

    workspace.run("tasks check --marked --yes").exits(0);
    workspace.run("jobs check --state error --yes").exits(0);
    assert_eq!(purge(&workspace, "1ms"), "2 tasks, 1 job and 5 processes purged\n");
    assert_eq!(states(), "error pending");
    workspace.run("tasks retry --state error --yes").exits(0);
    workspace.run("run").exits(0);
}

#[test]
fn keys_and_correlation_ids_outlast_their_tasks_and_then_nothing_is_left() {
    let hub = Hub::start("");
    let workspace = Workspace::on_sqlite(hub.url());
    let first = workspace.run("send move-in.xml --key k --json").exits(0).task();
    purge(&workspace, "1y");
    let holds =
        |text: &str| String::from_utf8_lossy(&std::fs::read(workspace.path("gateway.db")).unwrap()).contains(text);
    assert!(!holds("Voorbeeld") && !holds(first.message_ids()[0]) && holds(EAN));
    workspace.run("send move-in.xml --key k").exits(0).says("was purged");
    workspace.run("send move-in.xml").exits(0);
    assert_eq!(
        (hub.requests().len(), hub.requests()[1].correlation_id.clone()),
        (2, Some(first.text("correlation_id")))
    );

    purge(&workspace, "1ms");
    assert!(!holds(EAN));
    workspace.run("send move-in.xml --key k --json").exits(0).task().is("ready");
}

#[test]
fn serve_purges_by_itself() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let served = workspace.configure("retention.finished = '1s'").serve();
    served.post("/v1/tasks?key=k", move_in("a")).is(202);
    wait_until("the task to be purged", || served.count("tasks/count") == 0);
    served.post("/v1/tasks?key=k", move_in("a")).is(410);
    assert_eq!(hub.effects(), 1);
}

#[test]
fn a_restart_needs_force_when_a_job_that_it_led_to_is_purged() {
    let hub = Hub::start("reject:201");
    let workspace = Workspace::new(hub.url());
    let routes =
        "routes = [{ type = 'message', profile = 'orders', mode = 'asynchronous' }, { type = 'fail', message = 'no' }]";
    workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").write_profile("caller", routes);
    let caller = workspace.run("jobs start caller move-in.xml --json").job().is("error");
    workspace.run("run");
    workspace.run(&format!("jobs restart {}", caller["routes"][0]["job"].as_str().unwrap())).exits(0);
    workspace.run("run");
    assert_eq!(purge(&workspace, "1y"), "1 task, 1 job and 0 processes purged\n");
    workspace.run(&format!("jobs restart {}", caller.id())).exits(2).says("is purged");
}
