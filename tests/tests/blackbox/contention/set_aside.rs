//! What is purged or lost blocks nothing.

use super::{JOBS, with_one_node_and_three};
use crate::support::documents::{EAN, move_in, move_ins, sample};
use crate::support::{Hub, Workspace, wait_until};

#[test]
fn tasks_whose_documents_are_missing_are_in_error_and_the_rest_go() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("");
        let workspace = Workspace::new(hub.url());
        workspace.write("all.csv", move_ins(0..40, "A")).run("send --operation MoveIn all.csv --wait 0s").exits(3);
        workspace.sql("DELETE FROM bodies WHERE id IN (SELECT id FROM bodies ORDER BY id LIMIT 16)");

        let nodes = workspace.serve_on(nodes);

        nodes[0].wait_for_tasks("ready", 24);
        nodes[0].wait_for_tasks("error", 16);
        workspace.run("status").says("16 tasks in error");
        let lost = workspace.tasks("--state error")[0].id();
        nodes[0].post(&format!("/v1/tasks/{lost}/retry"), move_in("corrected")).is(200);
        nodes[0].get(&format!("/v1/tasks/{lost}?wait=1m")).task().is("ready");
    });
}

#[test]
fn jobs_that_were_restarted_and_purged_while_they_waited_leave_no_trace() {
    with_one_node_and_three(|nodes| {
        let workspace = Workspace::new("http://127.0.0.1:1");
        let busy = crate::support::Mock::with(wiremock::ResponseTemplate::new(503).insert_header("retry-after", "5"));
        workspace.write_profile("orders", format!("routes = [{{ type = 'http', url = '{}' }}]", busy.url()));
        let nodes = workspace.configure("retention = { finished = '1ms' }").serve_on(nodes);
        let old = nodes[0].post_all(JOBS, (0..40).map(|number| format!("[{number}]")));
        let next_try =
            |id: &String| nodes[0].get(&format!("/v1/jobs/{id}"))["routes"][0]["next_try_at"].as_str()?.parse().ok();
        let last_try: jiff::Timestamp = crate::support::wait_for("their tries", || {
            old.iter().map(next_try).collect::<Option<Vec<_>>>()?.into_iter().max()
        });

        workspace.write_profile("orders", "").run("profiles reload").exits(0);
        nodes[0].post("/v1/jobs/restart?state=running", "").is(200);
        wait_until("the purge", || nodes[0].count("jobs/count") == 0);

        wait_until("their next tries", || jiff::Timestamp::now() > last_try + jiff::SignedDuration::from_secs(1));
        nodes[0].post(&format!("{JOBS}?wait=1m"), "{}").is(200).job().is("success");
        assert!(nodes.iter().all(|node| !node.process.log().contains("damaged")));
    });
}

#[test]
fn an_item_of_a_process_that_was_merged_and_purged_makes_its_job() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("");
        let workspace = Workspace::new(hub.url());
        workspace.run("send move-in.xml").exits(0);
        // This process is known by a dossier of its own, and then merges into the move-in's by its reference.
        let item = |reference: &str| {
            let mutation = format!("<Portaal_Mutation>{reference}<Dossier><ID>young</ID></Dossier></Portaal_Mutation>");
            format!("<Portaal_MeteringPoint><EANID>{EAN}</EANID>{mutation}</Portaal_MeteringPoint>")
        };
        for reference in ["", "<ExternalReference>order-1001</ExternalReference>"] {
            hub.queue_item("LossResult", &item(reference));
            workspace.write("poll.xml", sample("LossResult")).run("send poll.xml").exits(0);
        }
        // What an earlier release's purge left: the survivor is gone, and the keys of the other are not.
        workspace.configure("retention = { finished = '1ms', keys = '1y' }").run("purge").exits(0);
        workspace.sql("DELETE FROM processes WHERE merged = 0");

        hub.queue_item("LossResult", &item(""));
        workspace.configure("retention = { finished = '1y', keys = '1y' }");
        let nodes = workspace
            .write_profile("losses", "input = { type = 'poll', operation = 'LossResult', cron = '* * * * * *' }")
            .serve_on(nodes);

        nodes[0].wait_for_jobs("success", 1);
    });
}

#[test]
fn an_unreadable_task_or_process_holds_up_no_other() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write_move_ins("one", 3).run("send one --process one --wait 0s").exits(3);
    workspace.run("send move-in.xml --process other --wait 0s").exits(3);
    workspace.sql("UPDATE tasks SET data = 'x' WHERE id = (SELECT min(id) FROM tasks)");
    workspace.sql("UPDATE processes SET data = 'x' WHERE id = (SELECT max(id) FROM processes)");

    let served = workspace.serve();

    served.wait_for_tasks("ready", 2);
    served.wait_for_tasks("error", 2);
    assert_eq!(hub.references(), ["one-1", "one-2"]);
}
