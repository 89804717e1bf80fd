//! What became of a row's last task decides whether it goes again.

use crate::support::documents::{ean, move_in, move_ins};
use crate::support::{Hub, Workspace};

const SEND: &str = "send --operation MoveIn moves.csv";
const ROUTE: &str = "routes = [{ type = 'edsn', operation = 'MoveIn' }]";

fn three_rows(script: &str) -> (Hub, Workspace) {
    let hub = Hub::start(script);
    let workspace = Workspace::new(hub.url());
    workspace.configure("hub.concurrency = 1").write("moves.csv", move_ins(0..3, "A"));
    (hub, workspace)
}

#[test]
#[ignore = "needs libfaketime at TEST_FAKETIME"]
fn move_ins_are_skipped_thirteen_hours_later_whether_pending_ready_or_purged() {
    let (hub, workspace) = three_rows("");
    workspace.configure("retention = { finished = '1h' }").run(&format!("{SEND} --wait 0s")).exits(3);

    workspace.gateway_at("+13h", SEND).run().exits(0).says("3 rows skipped");
    workspace.gateway_at("+26h", SEND).run().exits(0).says("3 rows skipped");
    workspace.gateway_at("+200d", "purge").run().says("3 tasks");
    workspace.gateway_at("+200d", SEND).run().exits(0).says("3 rows skipped");

    assert_eq!((hub.requests().len(), hub.effects()), (3, 3));
}

#[test]
#[ignore = "needs libfaketime at TEST_FAKETIME"]
fn a_list_that_only_reads_goes_again_after_twelve_hours_unless_it_is_still_pending() {
    let (hub, workspace) = three_rows("");
    let send = "send --operation MasterData list.csv";
    workspace.write("list.csv", workspace.run("sample MasterData --format csv").stdout);
    workspace.run(&format!("{send} --wait 0s")).exits(3);
    workspace.gateway_at("+13h", &format!("{send} --wait 0s")).run().says("1 row skipped");
    workspace.run("run").exits(0);

    workspace.gateway_at("+11h", send).run().says("1 row skipped");
    workspace.gateway_at("+13h", send).run().exits(0).never_says("skipped");
    assert_eq!(hub.id_pattern(), "AB");

    workspace.configure("services.MasterData.reads = []").gateway_at("+30h", send).run().says("1 row skipped");
    workspace.configure("services.MasterData.reads = ['MoveIn']").run("check").exits(2).says("reads");
}

#[test]
fn rows_that_were_rejected_or_never_went_out_go_and_the_others_do_not() {
    for (key, purges) in [("", false), ("--key week-9", false), ("", true), ("--key week-9", true)] {
        let (hub, workspace) = three_rows("ok, reject:201, fault:4, fault:4");
        workspace.configure("retention = { finished = '1ms' }");
        workspace.write("moves.csv", move_ins(0..4, "A")).run(&format!("{SEND} {key}")).exits(1);
        let [unsent, stuck] = [0, 1].map(|index| workspace.tasks("--state error")[index].id());
        workspace.run(&format!("tasks cancel {unsent}")).exits(0);
        if purges {
            workspace.run("purge").says("3 tasks");
        }

        let sent = workspace.write("moves.csv", move_ins(0..5, "A")).run(&format!("{SEND} {key}"));

        sent.exits(1).says("2 rows skipped as already sent (2, 5)").says(&stuck);
        assert_eq!(hub.references()[4..], ["row-1", "row-2", "row-4"]);
        assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("ABCDEFG", 4));
    }
}

#[test]
fn a_row_that_was_cancelled_in_doubt_is_skipped() {
    let (hub, workspace) = three_rows("fault:6, fault:4");
    workspace.write("moves.csv", move_ins(0..1, "A")).run(SEND).exits(1);
    workspace.run("tasks cancel --state error --yes").says("marked");

    workspace.run(SEND).says("1 row skipped");

    assert_eq!(hub.id_pattern(), "AA");
}

#[test]
fn repeating_a_sheet_under_its_key_does_not_undo_its_cancel() {
    let (hub, workspace) = three_rows("");
    workspace.run(&format!("{SEND} --key k --wait 0s")).exits(3);
    workspace.run("tasks cancel --state pending --yes").exits(0);

    workspace.run(&format!("{SEND} --key k")).exits(1).says("3 rows skipped");

    assert_eq!(hub.id_pattern(), "");
}

#[test]
fn a_route_skips_what_came_by_any_way_and_its_job_says_so() {
    let (hub, workspace) = three_rows("");
    workspace.write_profile("moves", ROUTE).write_profile("anyway", ROUTE.replace(" }", ", again = true }"));
    let start = |profile| workspace.run(&format!("jobs start {profile} moves.csv --json")).exits(0).job().is("success");
    workspace.run(SEND).exits(0);

    let repeated = start("moves").has_routes("skipped");
    workspace.write("moves.csv", move_ins(0..5, "A"));
    let longer = start("moves").has_routes("success");

    assert!(
        repeated["routes"][0]["reason"].to_string().contains("3 rows skipped as already sent (2-4)"),
        "{repeated:?}"
    );
    assert!(longer["notes"].to_string().contains("3 rows skipped"), "{longer:?}");
    workspace.run(SEND).says("5 rows skipped");
    assert_eq!(hub.effects(), 5);
    start("anyway");
    assert_eq!(hub.effects(), 10);
    (0..2).for_each(|_| _ = workspace.run("jobs start moves moves.csv --test --json").job().has_routes("success"));
}

#[test]
fn a_large_sheet_that_is_dropped_twice_at_once_goes_once() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write_profile("moves", format!("input = {{ type = 'folder', path = 'in', settle = '50ms' }}\n{ROUTE}"));
    workspace.write("in/a.csv", move_ins(0..600, "A")).write("in/b.csv", move_ins(0..600, "A"));

    workspace.serve_on(2)[0].wait_for_jobs("success", 2);

    assert_eq!((hub.requests().len(), hub.effects()), (600, 600));
}

#[test]
fn what_a_template_makes_of_a_sheet_goes_once() {
    let (hub, workspace) = three_rows("");
    workspace
        .write("profiles/one.xml", move_in("{{ input[0].order }}"))
        .write("one.csv", format!("order,ean\n7,{}\n", ean(1)));
    workspace.write_profile("moves", "routes = [{ type = 'edsn', template = 'one.xml' }]");

    let states = [(); 2].map(|()| workspace.run("jobs start moves one.csv --json").job().route_states().concat());

    assert_eq!((states, hub.effects()), (["success", "skipped"].map(String::from), 1));
}
