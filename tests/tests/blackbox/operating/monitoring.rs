//! The overview, pauses, metrics and logs.

use std::time::{Duration, SystemTime};

use crate::support::documents::{MOVE_IN, move_in};
use crate::support::{Hub, PARTY, Served, Tls, Workspace, wait_until};

#[test]
fn the_status_groups_what_needs_attention_by_cause() {
    let tls = Tls::start("fault:4*2, fault:2");
    let soon = SystemTime::now() + Duration::from_secs(5 * 86_400);
    tls.write_identity("party", &tls.authority.issue_party_until(&PARTY.parse().unwrap(), soon).unwrap());
    let workspace = &tls.workspace;
    workspace.write_move_ins("in", 3).run("send in").exits(1);
    workspace.run("send in/000.xml").exits(3);
    workspace
        .run("status")
        .exits(0)
        .says("2 tasks in error: fault 4")
        .says("1 task in error: fault 2")
        .says("1 process held back")
        .says("The certificate of party default expires");
    assert_eq!(workspace.run("processes list --held --json").json_lines().len(), 1);
}

#[test]
fn a_paused_service_accepts_tasks_and_sends_none_until_it_is_resumed() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let served = workspace.serve();
    served.post("/v1/tasks?wait=1m", move_in("before")).is(200);
    workspace.gateway("services pause movein --reason maintenance").env("SUDO_USER", "ann").run().exits(0);
    served.post("/v1/tasks?wait=500ms", move_in("during")).is(202).says("paused (maintenance)");
    workspace.run("send move-in.xml").exits(3).says("paused");
    workspace.run("run").exits(3).says("paused");
    workspace.run("send tmr.xml").exits(0);
    assert_eq!(hub.requests().len(), 2);
    served.post("/v1/services/resume?service=MoveIn&reason=over", "").is(200);
    hub.wait_for_requests(4);
    let audit = served.get("/v1/audit?subject=MoveIn");
    let told = |index: usize| ["who", "action", "why"].map(|key| audit["items"][index][key].as_str().unwrap());
    assert_eq!(
        [told(0), told(1)],
        [["ann (command line)", "services pause", "maintenance"], ["anonymous (API)", "services resume", "over"]]
    );
}

#[test]
fn the_example_alerts_use_metrics_that_exist_and_logs_are_json_with_ids() {
    let Tls { workspace, .. } = &Tls::start("fault:3, fault:4");
    let served = Served::start(
        workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").gateway("serve --log-format json"),
    );
    let job = served.post("/v1/profiles/orders/jobs?wait=1m", MOVE_IN).is(200).job().is("error");
    wait_until("both attempts to be counted", || {
        served.get("/metrics").text.contains("edsn_faults_total{code=\"4\",service=\"MoveIn\"} 1")
    });
    let metrics = served.get("/metrics").says("edsn_jobs{state=\"error\"} 1").text;
    let alerts = include_str!("../../../../examples/alerts.yml")
        .split(|character: char| !character.is_alphanumeric() && character != '_');
    let used: Vec<_> = alerts.filter(|word| word.starts_with("edsn_")).collect();
    assert!(
        used.len() > 5 && used.iter().all(|name| metrics.contains(&format!("# TYPE {name} "))),
        "{used:?} in {metrics}"
    );

    let lines: Vec<serde_json::Value> =
        served.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines
            .iter()
            .any(|line| line["job"] == job["id"] && line["task"] == job["routes"][0]["task"] && line["fault"] == 3),
        "{lines:?}"
    );
    workspace.run("jobs check --state error --yes").exits(0);
    served.get("/metrics").says("edsn_jobs{state=\"error\"} 0");
}

#[test]
fn completions_know_the_commands() {
    Workspace::empty().run("completions bash").exits(0).says("unsuspend").says("--group-by");
}
