//! CSV in and out.

use reqwest::Method;

use crate::support::documents::{EAN, body_element};
use crate::support::{Answer, Hub, Workspace};

const CLEAN: &str = include_str!("../../../../examples/move-ins.csv");
const SEND: &str = "send --operation MoveIn moves.csv";

fn sheet(script: &str) -> (Hub, Workspace) {
    let hub = Hub::start(script);
    let workspace = Workspace::new(hub.url());
    workspace.configure("hub.concurrency = 1").write("moves.csv", CLEAN);
    (hub, workspace)
}

#[test]
fn a_sheet_from_dutch_excel_sends_what_the_clean_one_does() {
    let (hub, workspace) = sheet("");
    let (heading, rows) = CLEAN.split_once('\n').unwrap();
    let rows = rows
        .replace("2027-03-01", "1-3-2027")
        .replace("2027-03-15", "15-03-2027 0:00")
        .replace(EAN, &format!("'{EAN}"));
    let saved = format!("\u{feff}Verhuizingen week 9,,\n\n{}\n,,,\n{rows}\n,,,\n", heading.to_uppercase());
    let saved = saved.replace(',', ";").replace("\"Proef; de\"", "Proef, de").replace('\n', "\r\n");
    workspace.run(SEND).exits(0);
    workspace.write("moves.csv", &saved).run(SEND).exits(0).says("3 rows skipped as already sent (5-7)");
    workspace.write("moves.csv", saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    workspace.run(&format!("{SEND} --again")).exits(0);

    let mut contents: Vec<_> =
        hub.requests().iter().map(|entry| body_element(&entry.request).children[1].to_xml()).collect();
    contents.sort();
    assert!(contents.len() == 6 && contents.chunks(2).all(|pair| pair[0] == pair[1]), "{contents:#?}");
    assert!(
        contents[2].contains("<Surname>Proef, de</Surname>") && contents[2].contains("2027-03-15"),
        "{contents:#?}"
    );
}

#[test]
fn all_bad_rows_are_reported_together_and_nothing_is_stored() {
    let (_hub, workspace) = sheet("");
    let bad = CLEAN
        .replace(EAN, "\"8,72E+17\"")
        .replace("871999900000000028", "871999900000001000")
        .replace("2027-04-01", "1/4/2027");
    let bad = bad + &CLEAN.lines().nth(1).unwrap().replace("Voorbeeld", "") + "\n" + CLEAN.lines().nth(1).unwrap();
    workspace
        .write("moves.csv", bad)
        .run(SEND)
        .exits(2)
        .says("moves.csv:2: EANID: a spreadsheet has shortened 8,72E+17")
        .says("moves.csv:3: EANID: a spreadsheet has turned the last digits")
        .says("moves.csv:4: MutationDate: 1/4/2027 may be 2027-04-01 or 2027-01-04")
        .says("moves.csv:5: ")
        .never_says("moves.csv:6");
    workspace.write("moves.csv", CLEAN.replace("Surname", "Surnme").replace("GridOperator_Company.ID", "ID"));
    workspace
        .run(SEND)
        .exits(2)
        .says("did you mean Surname?")
        .says("ID is ambiguous; name it one of: GridOperator_Company.ID");
    workspace.run("send moves.csv").exits(2).says("--operation");
    assert_eq!(workspace.tasks(""), []);
}

#[test]
fn sending_again_finishes_the_stored_rows_and_adds_only_new_ones() {
    let (hub, workspace) = sheet("");
    workspace.run(&format!("{SEND} --wait 0s")).exits(3);
    let mended = CLEAN.replace("Modèl", "Model") + CLEAN.lines().nth(1).unwrap();
    workspace.write("moves.csv", mended).run(SEND).exits(0).says("2 rows skipped as already sent (2-3)");
    assert_eq!((hub.requests().len(), workspace.tasks("--state ready").len()), (5, 5));
}

#[test]
fn only_the_new_rows_of_a_packed_sheet_are_sent_also_over_http() {
    let (hub, workspace) = sheet("");
    let served = workspace.serve();
    let post = |references: &[&str]| {
        let rows: String = references.iter().map(|reference| format!("{EAN},{reference},DAY\n")).collect();
        let request = served
            .request(Method::POST, "/v1/tasks?operation=P4CollectedDataBatchRequest&receiver=8719999000039&wait=1m");
        Answer::to(
            request.header("Content-Type", "text/csv").body(format!("EANID,ExternalReference,QueryReason\n{rows}")),
        )
        .is(200)
    };
    post(&["a", "b"]);
    assert_eq!(post(&["c", "b", "d", "a"])["skipped_rows"], serde_json::json!([3, 5]));
    let second = body_element(&hub.requests()[1].request);
    assert!(edsn_schemas::page_items(&second).map(|item| item.text_at(&["ExternalReference"]).unwrap()).eq(["c", "d"]));
    assert_eq!(workspace.tasks("")[1]["rows"], serde_json::json!([2, 4]));
}

#[test]
fn the_results_come_back_by_row_and_stay_text() {
    let (_hub, workspace) = sheet("reject:201*3");
    workspace.write("moves.csv", CLEAN.replace("order-1001", "=1+1")).run(SEND).exits(1);
    let listed = workspace.run("tasks list --format csv").exits(0).stdout;
    let lines: Vec<_> = listed.lines().collect();
    assert!(lines.len() == 4 && lines[0].starts_with("row,ean,state,rejection,"), "{listed}");
    assert!(lines[1].starts_with(&format!("2,{EAN},rejected,201,Unknown connection,'=1+1,")), "{listed}");
}

#[test]
fn every_sample_sheet_is_valid_and_an_edsn_route_sends_one() {
    let (hub, workspace) = sheet("");
    for operation in workspace.run("operations --json").json_lines().iter().filter(|line| line["poll"] == false) {
        let name = operation["operation"].as_str().unwrap();
        let sample = workspace.run(&format!("sample {name} --format csv --separator ;")).exits(0).stdout;
        workspace.gateway(&format!("validate --operation {name} -")).stdin(&sample).run().exits(0).says("1 valid row");
    }
    workspace.write_profile(
        "list",
        "routes = [{ type = 'edsn', operation = 'P4CollectedDataBatchRequest', batch_size = 2, group_by = 'net' }]",
    );
    let rows = ["1", "2", "3"].map(|reference| format!("{EAN},{reference},INT,8719999000039\n")).concat();
    workspace
        .write("list.csv", format!("EANID,ExternalReference,QueryReason,net\n{rows}"))
        .run("jobs start list list.csv")
        .exits(0);
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn the_batch_services_pack_their_rows() {
    for operation in ["MoveInBatch", "ChangeOfSupplierBatch"] {
        let workspace = Workspace::empty();
        workspace.write("rows.csv", crate::support::documents::move_ins(0..3, "Voorbeeld"));
        let sent = workspace.run(&format!("send --operation {operation} rows.csv --simulate --json")).exits(0);
        assert_eq!(sent.task().is("ready")["rows"], serde_json::json!([2, 3, 4]));
    }
}
