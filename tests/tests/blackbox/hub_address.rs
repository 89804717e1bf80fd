//! A store belongs to one hub.

use crate::support::documents::{move_in, sample};
use crate::support::{Hub, Workspace};

fn two_hubs() -> (Hub, Hub, Workspace) {
    let (test, live) = (Hub::start(""), Hub::start(""));
    let workspace = Workspace::new(test.url());
    workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").write("move-out.xml", sample("MoveOut"));
    (test, live, workspace)
}

fn point_at(workspace: &Workspace, key: &str, hub: &Hub) {
    workspace.configure(&format!("{key} = '{}'", hub.url()));
}

#[test]
fn with_another_address_nothing_is_accepted_or_sent_until_the_hub_has_moved() {
    for (first, key) in [("send", "hub.url"), ("jobs start orders", "hub.url"), ("send", "services.MoveIn.url")] {
        let (test, live, workspace) = two_hubs();
        workspace.run(&format!("{first} move-in.xml --wait 0s")).exits(3);

        point_at(&workspace, key, &live);

        for command in ["send move-out.xml", "run", "serve", "check", "jobs start orders move-in.xml"] {
            workspace.run(command).exits(2).says(&test.url()["http://".len()..]).says("new store").says("hub moved");
        }
        workspace.run("status").says("hub moved");
        workspace.run("tasks list").exits(0);
        assert_eq!((test.requests().len(), live.requests().len()), (0, 0));
        workspace.run("hub moved").exits(0).says(&live.url()["http://".len()..]);
        workspace.run("run").exits(0);
        workspace.run("audit").says("hub moved");
        assert_eq!((test.effects(), live.effects()), (0, 1));
    }
}

#[test]
fn an_address_that_has_had_no_live_work_may_change() {
    let (_test, live, workspace) = two_hubs();
    workspace.write_profile("local", "").run("check").exits(0);
    workspace.run("jobs start orders move-in.xml --test").exits(0);
    workspace.run("jobs start local").exits(0);

    point_at(&workspace, "hub.url", &live);
    workspace.run("send move-in.xml").exits(0);
    workspace.configure("services.P4.url = 'http://127.0.0.1:1'").run("send move-in.xml").exits(0);
}

#[test]
fn a_gateway_that_still_has_the_old_address_stops_accepting_and_sending() {
    let (old, new, workspace) = two_hubs();
    let stale = workspace.serve();
    stale.post("/v1/tasks?wait=1m", move_in("first")).is(200);

    point_at(&workspace, "hub.url", &new);
    workspace.run("hub moved").exits(0);

    stale.post("/v1/tasks", move_in("refused")).is(503).says("hub");
    stale.post("/v1/profiles/orders/jobs", move_in("refused")).is(503);
    workspace.write_move_ins("later", 20).run("send later --wait 0s").exits(3);
    std::thread::sleep(std::time::Duration::from_millis(600));
    workspace.run("run").exits(0);
    assert_eq!((old.effects(), new.effects()), (1, 20));
}
