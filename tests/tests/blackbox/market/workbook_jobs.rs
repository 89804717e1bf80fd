//! Workbooks as a job's input, as a table and as a route's results.

use serde_json::json;
use wiremock::ResponseTemplate;

use crate::support::documents::{ean, move_ins};
use crate::support::workbook::rows_of;
use crate::support::{Hub, Mock, Workspace, wait_until};

const HUB: &str = "name = 'hub', type = 'edsn', operation = 'MoveIn', bad_rows = 'report'";
const RESULTS: &str = "type = 'file', path = 'out/results.xlsx', content = 'routes.hub.sheet'";

fn routed(routes: &[&str]) -> String {
    format!("routes = [{{ {} }}]\n", routes.join(" }, { "))
}

#[test]
#[ignore = "needs Python with openpyxl"]
fn a_dropped_workbook_becomes_move_ins_and_its_results_a_workbook_that_a_retry_renews() {
    let hub = Hub::start("ok, reject:201");
    let workspace = Workspace::new(hub.url());
    let input = "[input]\ntype = 'folder'\npath = 'in'\nsettle = '10ms'\nsheet = 'Moves'";
    workspace.configure("hub.concurrency = 1").write_profile("orders", routed(&[HUB, RESULTS]) + input);
    let rows = rows_of(&move_ins(0..3, "A").replace("row-0", "-1+1").replace("row-2", "#REF!"));
    let sheets = json!([{ "name": "Notes", "rows": [["none"]] }, { "name": "Moves", "rows": rows }]);
    workspace.write_described_workbook("in/moves.xlsx", json!({ "sheets": sheets }));

    let served = workspace.serve();
    served.wait_for_jobs("success", 1);

    let results = workspace.read_workbook("out/results.xlsx");
    let column = |index: usize| Vec::from_iter(results.iter().map(|row| row[index].as_str()));
    assert_eq!(column(0), ["row", "2", "3", "4"]);
    assert_eq!(column(1), ["ean", &ean(0), &ean(1), &ean(2)]);
    assert_eq!(column(2), ["state", "ready", "rejected", "error"]);
    assert!(results[2][3] == "201" && results[1][5] == "-1+1" && results[3][9].contains("#REF!"), "{results:?}");
    workspace.run(&format!("jobs retry {}", workspace.jobs("")[0].id())).exits(0);
    wait_until("the new results", || workspace.read_workbook("out/results.xlsx")[2][2] == "ready");
    assert_eq!(hub.references(), ["-1+1", "row-1", "row-1"]);
}

#[test]
#[ignore = "needs Python with openpyxl"]
fn cells_and_tables_are_text_as_people_saw_it_and_are_written_back_as_text() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let rows = json!([
        ["zip", "at", "time", "price", "yes", "name"],
        ["1011", { "date": "2027-03-01T09:30:00" }, { "time": "23:59:00" }, { "number": 1.5, "format": "0.00" }, true, "<r>&</r>"]
    ]);
    let grid = json!([["zip", "operator"], [1011, 8_719_999_000_039_u64]]);
    workspace.write_described_workbook("orders.xlsx", json!({ "sheets": [{ "rows": rows }] }));
    workspace.write_described_workbook("profiles/grid.xlsx", json!({ "sheets": [{ "rows": grid }] }));
    let cells = "{{ row.at }},{{ row.time }},{{ row.price }},{{ row.yes }},{{ row.name }},{{ '=1+1' }}";
    let operator = "{{ (tables.grid | lookup(zip=row.zip)).operator }}";
    workspace
        .write("profiles/out.csv", format!("a,b,c,d,e,f,g\n{{% for row in input %}}{cells},{operator}{{% endfor %}}"));
    let route = "type = 'file', path = 'out.xlsx', template = 'out.csv'";
    workspace.write_profile("orders", routed(&[route]) + "tables = { grid = 'grid.xlsx' }");

    workspace.run("jobs start orders orders.xlsx").exits(0);

    let expected = ["2027-03-01T09:30:00", "23:59:00", "1.50", "true", "<r>&</r>", "=1+1", "8719999000039"];
    assert_eq!(workspace.read_workbook("out.xlsx")[1], expected);
    assert!(workspace.read_workbook_cells("out.xlsx")[1].as_array().unwrap().iter().all(|cell| cell["type"] == "s"));
}

#[test]
#[ignore = "needs Python with openpyxl"]
fn a_posted_workbook_is_handed_on_to_a_profile_that_reads_another_sheet() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let first = |path| format!("type = 'file', overwrite = true, path = '{path}', content = 'input[0].name'");
    let call = "type = 'message', profile = 'extras', mode = 'synchronous'";
    workspace.write_profile("extras", routed(&[&first("extra")]) + "input = { type = 'message', sheet = 'B' }");
    let served = workspace.write_profile("orders", routed(&[&first("order"), call])).serve();
    let sheets = json!([{ "name": "A", "rows": rows_of("name\na") }, { "name": "B", "rows": rows_of("name\nb") }]);
    workspace.write_described_workbook("both.xlsx", json!({ "sheets": sheets })).write_workbook("one.xlsx", "name\nc");
    let post = |file, query| {
        served.post(&format!("/v1/profiles/orders/jobs?wait=30s{query}"), std::fs::read(workspace.path(file)).unwrap())
    };

    post("both.xlsx", "").is(422).says("several filled sheets");
    post("both.xlsx", "&sheet=A").is(200).job().has_routes("success success");

    assert_eq!([workspace.read("order"), workspace.read("extra")], ["a", "b"]);
    post("one.xlsx", "").is(200).job().has_routes("success error");
    assert_eq!(workspace.read("order"), "c");
}

#[test]
fn every_try_sends_the_same_workbook_with_its_media_type() {
    let (hub, later) = (Hub::start(""), ResponseTemplate::new(503).insert_header("Retry-After", "1"));
    let (workspace, office) = (Workspace::new(hub.url()), Mock::answering([later, ResponseTemplate::new(200)]));
    let upload = format!("type = 'http', url = '{}/results.xlsx?v=1', content = 'routes.hub.sheet'", office.url());
    workspace.write_profile("orders", routed(&[HUB, &upload])).write("moves.csv", move_ins(0..2, "A"));

    workspace.run("jobs start orders moves.csv").exits(0);

    let calls = office.requests();
    assert!(calls.len() == 2 && calls[0].body == calls[1].body && calls[0].body.starts_with(b"PK"));
    assert!(calls[0].headers["content-type"].to_str().unwrap().ends_with("spreadsheetml.sheet"));
}

#[test]
fn packed_and_skipped_rows_each_have_their_line_in_the_results() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let ask = "name = 'hub', type = 'edsn', operation = 'P4CollectedDataBatchRequest', receiver = '8719999000039'";
    let results = "type = 'file', path = 'results.csv', overwrite = true, content = 'routes.hub.sheet'";
    workspace.write_profile("orders", routed(&[ask, results]));

    for count in [1, 3] {
        let rows = String::from_iter((0..count).map(|row| format!("{},meter,DAY\n", ean(row))));
        workspace.write("list.csv", format!("EANID,ExternalReference,QueryReason\n{rows}"));
        workspace.run("jobs start orders list.csv").exits(0);
    }

    let results = workspace.read("results.csv");
    let starts = Vec::from_iter(results.lines().skip(1).map(|line| Vec::from_iter(line.split(',').take(3)).join(",")));
    assert_eq!(starts, [format!("2,{},skipped", ean(0)), format!("3,{},ready", ean(1)), format!("4,{},ready", ean(2))]);
}

#[test]
fn a_rehearsal_shows_and_compares_workbooks_by_their_rows() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let test = "profile = 'orders'\ninput = 'moves.xlsx'\nexpect.routes.2.content = 'results.xlsx'";
    workspace.write_profile("orders", routed(&[HUB, RESULTS])).write("profiles/tests/orders.toml", test);
    workspace.gateway_after("exec > profiles/tests/moves.xlsx", "sample MoveIn --format xlsx").run().exits(0);

    workspace.run("profiles render orders profiles/tests/moves.xlsx").exits(0).says("EANID,").says("row,ean,state");
    workspace.run("profiles test --update").exits(0);
    workspace.run("profiles test").exits(0);
    workspace.write("profiles/tests/orders.toml", format!("script = 'reject:201'\n{test}"));
    workspace.run("profiles test").exits(1).says(",rejected,201,");
}

#[test]
fn a_route_that_would_spoil_a_workbook_is_refused() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.write_profile("orders", routed(&["type = 'file', path = 'all.XLSX', append = true"]));
    workspace.run("check").exits(2).says("a workbook cannot be added to");

    workspace.write_profile("orders", routed(&["type = 'file', path = 'order.xlsx'"])).write("order.json", "{}");
    workspace.run("jobs start orders order.json").exits(1).says("needs a sheet");
}
