//! The `poll` input: every item becomes exactly one job.

use std::collections::BTreeSet;

use edsn_simulator::{Chaos, Effect, Simulator};

use super::polling;
use crate::support::documents::{ean, sample};
use crate::support::{Hub, Workspace, heavy_turn, wait_until};

fn gains(hub: &Hub, count: usize) -> Workspace {
    hub.queue("GainResult", (0..count).map(ean));
    let workspace = Workspace::new(hub.url());
    workspace.write_profile("gains", polling("GainResult", "")).write("poll.xml", sample("GainResult"));
    workspace
}

#[track_caller]
fn assert_one_job_each(workspace: &Workspace, count: usize) {
    let mut sources: Vec<_> = workspace.jobs("").iter().map(|job| job["source"].as_str().unwrap().to_owned()).collect();
    sources.sort();
    assert!(
        sources.iter().cloned().eq((0..count).map(|number| format!("GainResult {}", ean(number)))),
        "{} jobs",
        sources.len()
    );
}

#[test]
fn an_item_is_a_jobs_input_and_starts_a_process_if_it_has_none() {
    let hub = Hub::with(Simulator::builder().page_size(2));
    let workspace = gains(&hub, 5);
    let route = "[[routes]]\ntype = 'file'\npath = '{{ input.EANID }}'\ncontent = 'input.Portaal_Mutation.Dossier.ID'";
    workspace.write_profile("gains", polling("GainResult", "") + route).serve().wait_for_jobs("success", 5);
    assert_one_job_each(&workspace, 5);
    let (dossier, job) = (workspace.read(&ean(3)), &workspace.jobs("")[3]);
    let process = &workspace.run(&format!("processes show {dossier} --json")).exits(0).json_lines()[0];
    assert_eq!([&process["id"], &process["results"][0]["job"]], [&job["process"], &job["id"]]);
}

#[test]
fn a_message_id_that_a_fault_takes_away_is_asked_for_by_a_task_of_its_own() {
    let hub = Hub::with(Simulator::builder().page_size(2).script("reset-after, fault:3, ok, fault:3".parse().unwrap()));
    let workspace = gains(&hub, 4);
    workspace.serve().wait_for_jobs("success", 4);
    assert!(hub.id_pattern().starts_with("AABAA"), "{}", hub.id_pattern());
    assert_one_job_each(&workspace, 4);
    let tasks = workspace.tasks("");
    assert_eq!(tasks[1]["recovers"], tasks[0]["id"]);
    assert_eq!(workspace.tasks("--marked"), []);
}

#[test]
fn a_poll_by_hand_shows_the_recovered_page_too_and_a_page_that_never_comes_is_a_possible_loss() {
    let hub = Hub::start("reset-after, fault:3, ok, ok, reset-after, fault:3, ok, fault:3*10");
    hub.queue("LossResult", [ean(1)]);
    let workspace = gains(&hub, 0);
    workspace.write("poll.xml", sample("LossResult")).run("send poll.xml").exits(0).says(&ean(1));
    workspace.run("send poll.xml").exits(1).says("possible loss");
    assert_eq!(workspace.tasks("--marked")[0]["possible_loss"], true);
}

#[test]
fn a_queue_belongs_to_one_profile() {
    let hub = Hub::start("");
    let workspace = gains(&hub, 1);
    workspace.run("send poll.xml").exits(2).says("belongs to the profile gains");
    workspace
        .write_profile("second", polling("GainResult", ""))
        .run("check")
        .exits(2)
        .says("second.toml:3")
        .says("gains also polls");
    workspace.write_profile("second", polling("MoveIn", "")).run("check").exits(2).says("not a poll");
    workspace
        .write_profile("second", polling("P4CollectedDataBatchResultRequest", ""))
        .run("check")
        .exits(2)
        .says("receivers");
    assert_eq!(hub.queued(), 1);
}

#[test]
fn a_poll_in_error_stops_the_draining_visibly_and_a_suspension_stops_it_too() {
    let hub = Hub::start("fault:4");
    let workspace = gains(&hub, 1);
    let served = workspace.serve();
    wait_until("the problem", || {
        served.get("/v1/profiles/gains")["input_problem"].as_str().is_some_and(|text| text.contains("in error"))
    });
    workspace.run("profiles suspend gains").exits(0);
    workspace.run("tasks retry --state error --yes").exits(0);
    served.wait_for_jobs("suspended", 1);
    hub.queue("GainResult", [ean(1)]);
    workspace.run("profiles unsuspend gains").exits(0);
    served.wait_for_jobs("success", 2);
}

#[test]
fn two_nodes_have_one_poll_under_way() {
    let hub = Hub::with(Simulator::builder().page_size(1).script("delay:100ms*1000".parse().unwrap()));
    let workspace = gains(&hub, 15);
    let nodes = [workspace.serve(), workspace.serve()];
    nodes[0].wait_for_jobs("success", 15);
    assert_one_job_each(&workspace, 15);
    let times: Vec<_> = hub.requests().iter().map(|entry| entry.time).collect();
    assert!(times.windows(2).all(|pair| pair[1].duration_since(pair[0]).as_millis() >= 100), "{times:?}");
}

#[test]
#[ignore = "runs 10,000 jobs"]
fn ten_thousand_gains_survive_lost_pages_and_kills() {
    const COUNT: usize = 10_000;
    let _turn = heavy_turn();
    let hub = Hub::with(Simulator::builder().chaos(Chaos::new(0.3, Some(1)).unwrap()));
    let workspace = gains(&hub, COUNT);
    workspace.configure("lease = '1s'\nhub.timeout = '1s'");
    for round in 1..8 {
        let served = workspace.serve();
        wait_until("more pages to leave", || hub.queued() <= COUNT - round * COUNT / 8);
        served.process.kill();
    }
    let served = workspace.serve();
    served.wait_for_jobs("success", COUNT);
    assert_one_job_each(&workspace, COUNT);
    let replayed: BTreeSet<_> = hub
        .requests()
        .iter()
        .filter(|entry| entry.effect == Effect::Replayed)
        .map(|entry| entry.message_id.clone())
        .collect();
    println!("{} pages were lost and asked for again", replayed.len());
    assert!(replayed.len() >= 5 && served.count("tasks/count?marked=true") == 0);
}

#[test]
fn the_items_of_a_restored_poll_send_marked_requests() {
    let hub = Hub::start("delay:10m");
    let workspace = gains(&hub, 1);
    let profile = polling("GainResult", "") + "[[routes]]\ntype = 'edsn'\ntemplate = '../move-in.xml'";
    let served = workspace.write_profile("gains", &profile).serve();
    hub.wait_for_requests(1);
    workspace.run("backup copy.db").exits(0);
    served.process.kill();

    let hub = Hub::start("");
    let restored = gains(&hub, 1);
    restored.write_profile("gains", profile).write("copy.db", std::fs::read(workspace.path("copy.db")).unwrap());
    restored.run("restore copy.db").exits(0).says("tokens");
    restored.run("hub moved").exits(0);
    restored.run("services resume").exits(0);
    restored.serve().wait_for_jobs("success", 1);
    assert_eq!(restored.tasks("--service MoveIn --marked").len(), 1);
}
