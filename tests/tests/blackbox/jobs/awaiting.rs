//! The `await` route.

use super::bench::assert_holds;
use super::operator::{EACH_MOVE_IN, Operator, order, with_hub};
use crate::support::documents::{EAN, ean, sample};
use crate::support::{Hub, Job, Workspace, heavy_turn, wait_for};

const SEND: &str = "type = 'edsn'";
const GAIN: &str = "name = 'gain', type = 'await', operation = 'GainResult', within = '2d'";
const LOSS: &str = "name = 'loss', type = 'await', operation = 'LossResult', within = '2d'";
const GAINS: &str = "input = { type = 'poll', operation = 'GainResult', cron = '* * * * * *' }";

fn poll(workspace: &Workspace, operation: &str) {
    workspace.write("poll.xml", sample(operation)).run("send poll.xml").exits(0);
}

/// An item for the process of this connection and reference.
fn queue(hub: &Hub, operation: &str, ean: &str, reference: &str) {
    let mutation = format!(
        "<Portaal_Mutation><ExternalReference>{reference}</ExternalReference><Dossier><ID>{}</ID></Dossier></Portaal_Mutation>",
        &ean[9..]
    );
    let mut item = format!("<Portaal_MeteringPoint><EANID>{ean}</EANID>{mutation}</Portaal_MeteringPoint>");
    if operation == "RejectionResult" {
        item = format!(
            "<Portaal_Rejection><Rejection><RejectionCode>227</RejectionCode></Rejection>{item}</Portaal_Rejection>"
        );
    }
    hub.queue_item(operation, &item);
}

fn waiting(workspace: &Workspace, input: &str) -> Job {
    workspace.after_run(&workspace.enqueue(&format!("orders {input}"))).is("running")
}

#[test]
fn it_waits_across_restarts_and_its_reply_is_the_item_with_or_without_its_name() {
    let content = "[routes.gain.reply.EANID, routes.gain.reply.Portaal_MeteringPoint.EANID, routes[1].reply.Portaal_Content is defined]";
    let (_hub, workspace) = with_hub("", &[SEND, GAIN, &format!("type = 'file', path = 'out', content = '{content}'")]);
    let job = waiting(&workspace, "move-in.xml").has_routes("success running pending");
    assert_holds(&job["waits_for"], "route 2 (gain) waits for a GainResult, until 20");
    assert_holds(&job["waits_for"], "no profile polls that");

    let _served = workspace.write_profile("gains", GAINS).serve();

    workspace.once_ended(&job).is("success");
    assert_eq!(workspace.read("out"), format!(r#"["{EAN}","{EAN}",true]"#));
}

#[test]
fn an_item_counts_if_it_came_before_the_route_but_not_before_the_request() {
    let (hub, workspace) = with_hub("", &[SEND, LOSS, GAIN]);
    let first = waiting(&workspace, "move-in.xml");
    poll(&workspace, "GainResult");
    queue(&hub, "LossResult", EAN, "order-1001");
    poll(&workspace, "LossResult");

    workspace.after_run(&first).is("success");
    waiting(&workspace, "move-in.xml").has_routes("success running pending");
}

#[test]
fn the_deadline_fires_the_alert_and_a_retry_finds_what_came_late() {
    let alert = "type = 'file', path = 'alert', content = 'routes.gain.error', on_error = 'gain'";
    let (hub, workspace) = with_hub("", &[SEND, &GAIN.replace("2d", "1s"), alert]);
    let job = workspace.start("orders move-in.xml").has_routes("success error success");
    assert_eq!(workspace.read("alert"), "no GainResult came within 1s");

    poll(&workspace, "GainResult");
    workspace.act("retry", &job);

    workspace.after_run(&job).has_routes("success success skipped");
    assert_eq!(hub.effects(), 2, "the move-in and the poll");
}

#[test]
fn each_connection_of_a_shared_process_waits_for_its_own_item_or_rejection() {
    let report = "type = 'file', path = 'out', content = \"routes.loss.rejections | map(attribute='code') | list\"";
    let (hub, workspace) = with_hub("", &[&format!("{EACH_MOVE_IN}, process = 'order'"), LOSS, report]);
    let job = waiting(order(&workspace, [ean(0), ean(1), ean(2), "123".into()]), "order.json");

    queue(&hub, "LossResult", &ean(2), "line-2");
    poll(&workspace, "LossResult");
    workspace.after_run(&job).has_items(2, "running running success error");
    queue(&hub, "RejectionResult", &ean(0), "line-0");
    queue(&hub, "LossResult", &ean(1), "line-1");
    ["RejectionResult", "LossResult"].into_iter().for_each(|operation| poll(&workspace, operation));

    let job = workspace.after_run(&job).has_routes("error error success").has_items(2, "error success success error");
    assert_holds(&job["routes"][1]["error"], "2 of 4 items failed; item 1: a rejection came instead: 227");
    assert_eq!(workspace.read("out"), r#"["227"]"#);
}

#[test]
fn it_follows_the_route_that_it_names_and_is_skipped_with_it() {
    let skipped = "type = 'edsn', run = 'test-only'";
    let named = GAIN.replace("name = 'gain'", "of = 1");
    let (_hub, workspace) = with_hub("", &[SEND, skipped, GAIN, &named]);
    waiting(&workspace, "move-in.xml").has_routes("success skipped skipped running");
}

#[test]
fn what_has_come_outlasts_the_purge_of_its_page() {
    let report = "type = 'file', path = 'out', content = \"routes.loss.items | map(attribute='reply.EANID') | join\"";
    let (hub, workspace) = with_hub("", &[EACH_MOVE_IN, LOSS, report]);
    let job = waiting(order(&workspace, (0..2).map(ean)).configure("retention.finished = '1ms'"), "order.json");
    for number in 0..2 {
        workspace.run("purge").exits(0);
        queue(&hub, "LossResult", &ean(number), &format!("line-{number}"));
        poll(&workspace, "LossResult");
        workspace.after_run(&job);
    }
    assert_eq!(workspace.read("out"), ean(0) + &ean(1));
}

#[test]
fn a_test_job_polls_its_own_hub() {
    let (hub, workspace) = with_hub("", &[SEND, GAIN]);
    workspace.start("orders move-in.xml --test").has_routes("success success");
    assert_eq!(hub.requests().len(), 0);
}

#[test]
fn check_refuses_a_wait_that_cannot_end_well() {
    let (_hub, workspace) = with_hub("", &[SEND, GAIN]);
    workspace.run("check").exits(2).says("orders.toml:3: operation: no profile polls GainResult");
    workspace.write_profile("gains", GAINS).run("check").exits(0);
    for (routes, refusal) in [
        (format!("{{ {GAIN} }}"), "put an edsn route before it"),
        (format!("{{ {SEND} }}, {{ {} }}", GAIN.replace("GainResult", "MoveIn")), "not a poll"),
        (format!("{{ {SEND} }}, {{ {} }}", GAIN.replace("2d", "soon")), "not a duration"),
        (format!("{{ {SEND} }}, {{ type = 'fail' }}, {{ {GAIN}, of = 2 }}"), "no edsn route"),
    ] {
        workspace.write_profile("orders", format!("routes = [{routes}]")).run("check").exits(2).says(refusal);
    }
}

#[test]
fn many_jobs_on_two_nodes_each_get_their_own_gain() {
    const JOBS: usize = 150;
    let report = "type = 'file', path = 'out', append = true, content = 'input.lines[0].ean ~ routes.gain.reply.EANID'";
    let (_turn, (_hub, workspace)) = (heavy_turn(), with_hub("", &[EACH_MOVE_IN, GAIN, report]));
    let nodes = order(&workspace, []).write_profile("gains", GAINS).serve_on(2);
    let order = |number| format!(r#"{{"lines": [{{"ean": "{}", "number": 0}}]}}"#, ean(number));

    nodes[0].post_all("/v1/profiles/orders/jobs", (0..JOBS).map(order));

    wait_for("all gains", || (nodes[1].count("jobs/count?profile=orders&state=success") == JOBS).then_some(()));
    let mut lines = Vec::from_iter(workspace.read("out").lines().map(str::to_owned));
    lines.sort();
    assert_eq!(lines, Vec::from_iter((0..JOBS).map(|number| ean(number).repeat(2))));
}

#[test]
fn the_console_shows_the_items_and_what_is_awaited_until_when() {
    let (_hub, workspace) = with_hub("", &[EACH_MOVE_IN, GAIN]);
    let job = waiting(order(&workspace, [ean(0), "<b>".into()]), "order.json");

    let page = workspace.serve().get(&format!("/jobs/{}", job.id())).is(200);

    let page = page.says("Items of route 1 (hub)").says("2 items: 1 error, 1 running").says("Waits until");
    assert!(page.text.contains(&ean(0)) && page.text.contains("&lt;b&gt;") && !page.text.contains("<b>"));
}

#[test]
fn a_restarted_job_awaits_the_rows_that_it_skips() {
    let ask = "type = 'edsn', operation = 'P4CollectedDataBatchRequest', receiver = '8719999000039'";
    let wait = "type = 'await', operation = 'P4CollectedDataBatchResultRequest', within = '1d', on_success = 1";
    let rows = "type = 'file', path = 'out', append = true, for_each = 'routes[2].items', content = 'item.item.eanid ~ item.reply.EANID'";
    let (hub, workspace) = with_hub("", &[ask, wait, rows]);
    workspace.write("list.csv", format!("EANID,ExternalReference,QueryReason\n{},a,DAY\n{},b,DAY\n", ean(0), ean(1)));

    let job = workspace.after_run(&workspace.act("restart --force", &waiting(&workspace, "list.csv")));

    let job = job.has_routes("success running pending");
    workspace
        .write("poll.xml", sample("P4CollectedDataBatchResultRequest"))
        .run("send poll.xml --receiver 8719999000039");
    workspace.after_run(&job).is("success");
    assert_eq!((workspace.read("out"), hub.effects()), (format!("{0}{0}\n{1}{1}\n", ean(0), ean(1)), 2));
}

#[test]
fn a_deadline_that_passed_while_no_gateway_ran_lets_the_polls_catch_up() {
    let (_hub, workspace) = with_hub("", &[SEND, &GAIN.replace("2d", "4s")]);
    let job = waiting(workspace.write_profile("gains", GAINS), "move-in.xml");
    let until: jiff::Timestamp = job["routes"][1]["until"].as_str().unwrap().parse().unwrap();
    wait_for("the deadline", || (jiff::Timestamp::now() > until).then_some(()));

    let _served = workspace.serve();

    workspace.once_ended(&job).has_routes("success success");
}
