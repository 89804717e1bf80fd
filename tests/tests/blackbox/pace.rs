//! `rate`, `closed` and a pause with an end.

use jiff::{SignedDuration, Timestamp};

use crate::support::documents::{move_in, move_ins, sample};
use crate::support::{Hub, Workspace, heavy_turn};

fn most_in_a_second(hub: &Hub, service: Option<&str>) -> usize {
    let entries =
        hub.requests().into_iter().filter(|entry| service.is_none_or(|name| entry.service.as_deref() == Some(name)));
    let times: Vec<_> = entries.map(|entry| entry.time).collect();
    let within = |start: &Timestamp| {
        times.iter().filter(|time| (*start..*start + SignedDuration::from_secs(1)).contains(time)).count()
    };
    times.iter().map(within).max().unwrap()
}

#[test]
fn three_nodes_share_one_rate_with_retries_included() {
    let (_turn, hub) = (heavy_turn(), Hub::start("fault:3*30"));
    let workspace = Workspace::new(hub.url());
    let mut nodes =
        workspace.configure("lease = '2s'\nhub.rate = '20/s'\nservices.MasterData.rate = '4/s'").serve_on(3);

    nodes[0].post_sheet("operation=MoveIn", &move_ins(0..70, "A")).is(202);
    nodes[1].post_all("/v1/tasks", (0..10).map(|number| sample("MasterData").replace("order-1", &number.to_string())));
    hub.wait_for_requests(60);
    nodes.pop().unwrap().process.kill();
    nodes[0].wait_for_tasks("ready", 80);

    let (all, own) = (most_in_a_second(&hub, None), most_in_a_second(&hub, Some("MasterData")));
    assert!(all <= 22 && own <= 5, "{all} and {own}");
}

#[test]
fn single_requests_and_a_second_batch_take_turns_with_a_backlog() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let served = workspace.configure("hub.rate = '10/s'").serve();
    served.post_sheet("operation=MoveIn", &move_ins(0..600, "A")).is(202);
    served.post_sheet("operation=MoveIn", &move_ins(1000..1200, "B")).is(202);

    for document in [move_in("urgent"), sample("MasterData")] {
        served.post("/v1/tasks?wait=20s", document).is(200).task().is("ready");
    }
    workspace.run("send move-in.xml --wait 20s").exits(0);

    assert!(hub.references().contains(&"row-1000".to_owned()));
    workspace.run("status").says("A backlog for MoveIn").says("limited to 10/s").says("done at about");
    let services = workspace.run("services list --json").json_lines();
    let move_in = services.iter().find(|view| view["service"] == "MoveIn").unwrap();
    let left = Timestamp::now().duration_until(move_in["done_at"].as_str().unwrap().parse().unwrap());
    assert!((left.as_secs() - move_in["waiting"].as_i64().unwrap() / 10).abs() < 10, "{move_in}");
}

#[test]
fn work_waits_visibly_while_the_hub_is_closed() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let clock = |hours| {
        (Timestamp::now() + SignedDuration::from_hours(hours))
            .in_tz("Europe/Amsterdam")
            .unwrap()
            .strftime("%a %H:00")
            .to_string()
    };
    workspace.configure(&format!("hub.closed = ['{}-{}']\nservices.MasterData.closed = []", clock(-2), clock(3)));

    workspace.run("send move-in.xml --wait 1s").exits(3).says("the hub is closed until");
    workspace.run("status").says("Closed: MoveIn, with 1 task waiting");
    assert_eq!(hub.requests().len(), 0);
    workspace.write("data.xml", sample("MasterData")).run("send data.xml").exits(0);

    workspace.configure(&format!("hub.closed = ['{}-{}']", clock(-4), clock(-2))).run("run").exits(0);
    assert_eq!(hub.effects(), 2);
}

#[test]
fn a_pause_with_an_end_resumes_by_itself_and_a_second_moves_that_end() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    for name in ["MoveIn", ""] {
        workspace.run(&format!("services pause {name} --until yesterday")).exits(2).says("give a later time");
        workspace.run(&format!("services pause {name} --until 1h")).exits(0).says("until");
        workspace.run("send move-in.xml --wait 0s").exits(3);
        workspace.run("status").says("resumes by itself");
        let earliest = Timestamp::now() + SignedDuration::from_secs(1);

        workspace.run(&format!("services pause {name} --until 1s")).exits(0);
        workspace.run("run").exits(0);

        assert!(hub.requests().pop().unwrap().time >= earliest);
        workspace.run("status").says("nothing needs attention");
    }
}

#[test]
fn a_rate_or_time_that_cannot_be_read_names_its_line() {
    for (setting, advice) in
        [("hub.rate = '10'", "like \"10/s\""), ("hub.closed = ['Zondag']", "like \"Sun 22:00-06:00\"")]
    {
        Workspace::new("http://127.0.0.1:1")
            .configure(setting)
            .run("check")
            .exits(2)
            .says("gateway.toml:")
            .says(advice);
    }
}
