//! Workbooks given to `send`, `validate` and the API, and the one that `sample` gives.

use serde_json::{Value, json};

use crate::support::documents::{ean, move_ins};
use crate::support::workbook::rows_of;
use crate::support::{Hub, Program, Workspace};

const SEND: &str = "send --operation MoveIn";
const VALIDATE: &str = "validate --operation MoveIn moves.xlsx";

fn with_hub() -> (Hub, Workspace) {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    (hub, workspace)
}

#[test]
fn the_sample_workbook_is_valid_whatever_its_name_and_way_in() {
    let (hub, workspace) = with_hub();
    workspace.gateway_after("mkdir in && exec > in/moves", "sample MoveIn --format xlsx").run().exits(0);
    workspace.write("in/~$moves.xlsx", "Excel's lock").run(&format!("{SEND} in")).exits(0);

    workspace.gateway_after("exec < in/moves", &format!("{SEND} -")).run().exits(0).says("1 row skipped");
    let workbook = std::fs::read(workspace.path("in/moves")).unwrap();
    workspace.serve().post("/v1/tasks?operation=MoveIn&again=true&wait=30s&sheet=sheet1", workbook).is(200);
    assert_eq!(hub.effects(), 2);
}

#[test]
#[ignore = "needs Python with openpyxl"]
fn the_sample_has_identifiers_as_text_and_a_real_date() {
    let workspace = Workspace::empty();
    workspace.gateway_after("exec > moves.xlsx", "sample MoveIn --format xlsx").run().exits(0);

    let rows = workspace.read_workbook_cells("moves.xlsx");

    let below =
        |name: &str| &rows[1][rows[0].as_array().unwrap().iter().position(|cell| cell["text"] == name).unwrap()];
    assert_eq!((&below("EANID")["type"], &below("EANID")["format"]), (&json!("s"), &json!("@")));
    assert_eq!(below("MutationDate")["type"], "d");
}

#[test]
#[ignore = "needs Python with openpyxl"]
fn typed_cells_below_a_title_are_the_same_rows_as_in_csv() {
    let (hub, workspace) = with_hub();
    let csv = move_ins(0..2, "A").replace("row-0", "00123").replace("row-1", "0.3");
    workspace.write("moves.csv", &csv).run(&format!("{SEND} moves.csv")).exits(0);
    let mut rows = rows_of(&csv);
    (rows[1][1], rows[1][5]) = (json!(8_719_999_000_039_u64), json!({ "number": 123, "format": "00000" }));
    (rows[1][6], rows[2][5]) = (json!({ "date": "2027-03-01" }), json!(0.1 + 0.2));
    rows.insert(2, vec![json!(" "), Value::Null]);
    rows.splice(..0, [vec![json!("Week 9")], vec![]]);

    for date1904 in [false, true] {
        workspace.write_described_workbook("moves.xlsx", json!({ "sheets": [{ "rows": rows }], "date1904": date1904 }));
        workspace.run(&format!("{SEND} moves.xlsx")).exits(0).says("2 rows skipped as already sent (4, 6)");
    }
    assert_eq!(hub.effects(), 2);
}

#[test]
#[ignore = "needs Python with openpyxl"]
fn cells_without_a_usable_value_are_refused_unless_their_column_is_ignored() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let mut rows = rows_of(&move_ins(0..4, "A"));
    (rows[1][0], rows[2][2], rows[3][5]) = (json!(ean(0).parse::<u64>().unwrap()), json!("#N/A"), json!("=A1"));
    rows[0].push(json!("Remarks"));
    rows[4].push(json!("#REF!"));

    workspace.write_described_workbook("moves.xlsx", json!({ "sheets": [{ "rows": rows }] }));

    workspace
        .run(&format!("{VALIDATE} --ignore-column Remarks"))
        .exits(2)
        .says("moves.xlsx:2: EANID: 8.7199991E+17 is in a numeric cell")
        .says("format the column as text")
        .says("moves.xlsx:3: Surname: the cell shows the error #N/A")
        .says("moves.xlsx:4: ExternalReference: the cell's formula has no value")
        .never_says("moves.xlsx:5");
}

#[test]
#[ignore = "needs Python with openpyxl"]
fn several_filled_sheets_need_a_name_but_hidden_and_empty_ones_do_not_count() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let sheet = |name: &str, rows, hidden: bool| json!({ "name": name, "rows": rows_of(&move_ins(0..rows, "A")), "hidden": hidden });
    let mut sheets = vec![json!({ "name": "Blad1", "rows": [] }), sheet("Old", 3, true), sheet("March", 1, false)];
    workspace.write_described_workbook("moves.xlsx", json!({ "sheets": sheets })).run(VALIDATE).says("1 valid row");
    sheets.push(sheet("April", 2, false));

    workspace.write_described_workbook("moves.xlsx", json!({ "sheets": sheets }));

    workspace.run(VALIDATE).exits(2).says("several filled sheets (March, April); name one with --sheet");
    workspace.run(&format!("{VALIDATE} --sheet april")).exits(0).says("2 valid rows");
    workspace.run(&format!("{VALIDATE} --sheet Old")).exits(0).says("3 valid rows");
    workspace.run(&format!("{VALIDATE} --sheet May")).exits(2).says("no sheet May; use one of: Blad1, Old, March");
}

#[test]
#[ignore = "needs LibreOffice, and Python with openpyxl"]
fn libreoffice_gives_formulas_their_values_and_its_other_formats_are_refused_by_name() {
    let (hub, workspace) = with_hub();
    let mut rows = rows_of(&move_ins(0..1, "A"));
    (rows[1][5], rows[1][6]) = (json!("=\"order-\"&6*7"), json!({ "number": "=DATE(2027,3,1)", "format": "d-m-yyyy" }));
    workspace.write_described_workbook("moves.xlsx", json!({ "sheets": [{ "rows": rows }] }));

    for format in ["xlsx", "xls", "ods"] {
        let arguments = format!("--headless --convert-to {format} --outdir saved moves.xlsx");
        let profile = format!("-env:UserInstallation=file://{}", workspace.path("office").display());
        Program::new("soffice", &workspace.path(""), &arguments).arg(profile).run_long().exits(0);
    }

    workspace.run(&format!("{SEND} saved/moves.xlsx")).exits(0);
    assert_eq!(hub.references(), ["order-42"]);
    workspace.run(&format!("{SEND} saved/moves.xls")).exits(2).says("(.xls); save it as .xlsx");
    workspace.run(&format!("{SEND} saved/moves.ods")).exits(2).says("(.ods); save it as .xlsx");
}
