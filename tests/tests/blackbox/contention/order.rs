//! The jobs of a profile make their tasks in the order of their acceptance.

use std::collections::HashMap;

use super::{JOBS, with_one_node_and_three};
use crate::support::documents::{ean, move_in, move_ins};
use crate::support::{Hub, Workspace};

const BY_CONNECTION: &str =
    "routes = [{ type = 'edsn', process = '{{ input.Portaal_Content.Portaal_MeteringPoint.EANID }}' }]";

#[test]
fn the_jobs_of_a_process_reach_the_hub_in_order_without_order_by() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("");
        let workspace = Workspace::new(hub.url());
        let nodes = workspace.write_profile("orders", BY_CONNECTION).serve_on(nodes);
        nodes[0].post("/v1/profiles/orders/suspend", "").is(200);
        for (number, node) in (0..300).zip(nodes.iter().cycle()) {
            let (process, step) = (number / 3, number % 3);
            let document = move_in(&format!("{process} {step}")).replace(crate::support::documents::EAN, &ean(process));
            // The first takes longest to read.
            node.post(JOBS, document + &"<!-- -->".repeat(2000 * (2 - step))).is(202);
        }

        nodes[0].post("/v1/profiles/orders/unsuspend", "").is(200);

        nodes[0].wait_for_jobs("success", 300);
        let mut steps = HashMap::<_, String>::new();
        for reference in hub.references() {
            let (process, step) = reference.split_once(' ').unwrap();
            *steps.entry(process.to_owned()).or_default() += step;
        }
        assert!(steps.len() == 100 && steps.values().all(|steps| steps == "012"), "{steps:?}");
    });
}

#[test]
fn a_job_with_a_large_sheet_keeps_its_rows_in_order_and_before_the_next_job() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("");
        let workspace = Workspace::new(hub.url());
        let profile = "input = { type = 'http', format = 'csv' }\nroutes = [{ type = 'edsn', operation = 'MoveIn', process = 'one' }]";
        let nodes = workspace.write_profile("orders", profile).serve_on(nodes);

        let job = nodes[0].post(JOBS, move_ins(0..1100, "A")).is(202).job();
        nodes[nodes.len() - 1].post(JOBS, move_ins(1100..1101, "A")).is(202);

        nodes[0].wait_for_tasks("ready", 1101);
        let job = nodes[0].get(&format!("/v1/jobs/{}?wait=1m", job.id())).job().is("success");
        assert_eq!(job["routes"][0]["tasks"].as_array().unwrap().len(), 1100);
        assert!(hub.references().into_iter().eq((0..1101).map(|number| format!("row-{number}"))));
    });
}
