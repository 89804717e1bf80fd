//! A large sheet is accepted whole, in little memory, and holds up nobody.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{SHEET, with_one_node_and_three};
use crate::support::documents::{ean, move_in, move_ins};
use crate::support::postgres::{new_schema, sql};
use crate::support::{Hub, Workspace, heavy_turn, size, wait_until};

#[test]
fn a_sheet_joins_processes_that_are_being_delivered_while_others_are_served() {
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("delay:20ms*3000");
        let workspace = Workspace::new(hub.url());
        let nodes = workspace.configure("hub.concurrency = 2").serve_on(nodes);
        nodes[0].post_sheet(SHEET, &move_ins(0..3000, "First"));
        let (is_stored, mut counts) = (AtomicBool::new(false), Vec::new());

        std::thread::scope(|scope| {
            scope.spawn(|| {
                let stored = nodes[0].post_sheet(SHEET, &move_ins(0..3000, "Second"));
                is_stored.store(true, Ordering::SeqCst);
                assert_eq!(stored["tasks"].as_array().unwrap().len(), 3000);
            });
            while !is_stored.load(Ordering::SeqCst) && counts.len() < 2000 {
                nodes[0].post("/v1/tasks", move_in(&counts.len().to_string())).task().id();
                counts.push(nodes[0].count("tasks/count") - counts.len() - 1);
            }
        });

        assert!(counts.iter().any(|count| (3001..6000).contains(count)), "nobody was served meanwhile: {counts:?}");
    });
}

#[test]
fn a_sheet_is_accepted_whole_also_if_its_gateway_is_killed_halfway() {
    let (_turn, workspace) = (heavy_turn(), Workspace::new("http://127.0.0.1:1"));
    let watcher = workspace.write("all.csv", move_ins(0..4000, "A")).serve();
    watcher.post("/v1/services/pause", "").is(200);
    let sender = workspace.spawn("send --operation MoveIn all.csv --wait 0s");
    wait_until("the first tasks", || watcher.count("tasks/count") > 0);

    sender.kill();

    watcher.wait_for_tasks("pending", 4000);
    workspace.run("send --operation MoveIn all.csv --wait 0s").says("4000 rows skipped");
    assert_eq!(watcher.count("tasks/count"), 4000);
}

#[test]
#[ignore = "stores 25,000 rows"]
fn a_large_sheet_takes_little_memory() {
    let rows = size(25_000, 100_000);
    let (_turn, workspace) = (heavy_turn(), Workspace::new("http://127.0.0.1:1"));
    let served = workspace.serve();

    served.post_sheet(SHEET, &move_ins(0..rows, "A"));

    let peak = served.process.status_figure("VmHWM");
    assert!(served.count("tasks/count") == rows && peak < 150_000, "{peak} kB");
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn a_lease_on_postgres_is_renewed_while_a_large_sheet_is_stored() {
    let rows = size(20_000, 150_000);
    with_one_node_and_three(|nodes| {
        let (hub, url) = (Hub::start("timeout-after"), new_schema());
        let workspace = Workspace::on_sqlite(hub.url());
        let first = workspace.store_at(&url).configure("lease = '2s'").serve();
        let call = first.post("/v1/tasks", move_in("in a call")).task().id();
        hub.wait_for_requests(1);
        let _others = workspace.serve_on(nodes.max(2) - 1);
        first.post("/v1/services/pause?service=P4", "").is(200);
        let list: String = (0..rows).map(|number| format!("{},m-{number},2026-03-01,DAY\n", ean(number))).collect();

        let query = "operation=P4CollectedDataBatchRequest&receiver=8719999000039";
        first.post_sheet(query, &format!("EANID,ExternalReference,QueryDate,QueryReason\n{list}"));

        assert_eq!(first.get(&format!("/v1/tasks/{call}")).task().outcomes(), [""; 0]);
    });
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn a_writer_that_freezes_during_its_turn_loses_it() {
    let (hub, url) = (Hub::start(""), new_schema());
    let workspace = Workspace::on_sqlite(hub.url());
    let served = workspace.store_at(&url).serve();
    let freeze = "BEGIN; SELECT pg_advisory_xact_lock('edsn_format'::regclass::oid::bigint);\n\\! sleep 40\n";
    let _frozen =
        crate::support::Program::new("psql", std::path::Path::new("."), &format!("-X -d {url}")).stdin(freeze).spawn();
    let holders = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE objid = 'edsn_format'::regclass AND application_name = 'psql'";
    wait_until("the lock", || sql(&url, holders) == "1\n");

    served.post("/v1/tasks?wait=1m", move_in("next")).is(200).task().is("ready");
}
