//! The rows of a sheet as the items of an `edsn` route.

use serde_json::{Value, json};

use super::bench::assert_holds;
use super::operator::{Operator, with_hub};
use crate::support::documents::{ean, move_ins};

const SHEET: &str = "name = 'hub', type = 'edsn', operation = 'MoveIn'";
const REPORT: &str = "type = 'file', path = 'out', overwrite = true, content = 'routes.hub'";

#[test]
fn a_rejected_row_shows_and_is_the_only_one_that_a_retry_sends() {
    for setting in ["", ", again = true"] {
        let (hub, workspace) = with_hub("ok, reject:201", &[&format!("{SHEET}{setting}"), REPORT]);
        workspace.configure("hub.concurrency = 1").write("moves.csv", move_ins(0..3, "A"));
        let job = workspace.start("orders moves.csv").has_items(1, "success error success");
        let told: Value = workspace.read("out").parse().unwrap();
        assert_eq!(
            (&told["rejections"][0]["code"], &told["items"][1]["item"]["EANID"]),
            (&json!("201"), &json!(ean(1)))
        );
        assert!(told["reply"].is_null() && told["task"].is_null(), "{told}");
        assert_holds(&told["error"], "1 of 3 items failed; row 3: ");

        workspace.act("retry", &job);

        workspace.after_run(&job).has_routes("success success").has_items(1, "success success success");
        assert_eq!(hub.references(), ["row-0", "row-1", "row-2", "row-1"]);
    }
}

#[test]
fn bad_rows_refuse_the_sheet_unless_they_are_to_be_reported() {
    let sheet = move_ins(0..4, "A").replace(&ean(1), "8.72E+17").replace("row-3,2027-03-01", "row-3,31-2-2027");
    for (setting, items, effects) in [("", "", 0), (", bad_rows = 'report'", "success error success error", 2)] {
        let (hub, workspace) = with_hub("", &[&format!("{SHEET}{setting}"), REPORT]);

        let job = workspace.write("moves.csv", &sheet).start("orders moves.csv").has_routes("error success");

        assert_holds(&job.clone().has_items(1, items)["routes"][0]["error"], "scientific notation");
        workspace.act("retry", &job);
        workspace.after_run(&job).has_routes("error success").has_items(1, items);
        assert_eq!(hub.requests().len(), effects);
    }
}

#[test]
fn a_fault_that_is_not_a_rows_own_refuses_the_sheet_also_when_bad_rows_are_reported() {
    let (hub, workspace) = with_hub("", &[&format!("{SHEET}, bad_rows = 'report'")]);
    workspace.write("moves.csv", move_ins(0..2, "A").replace("Surname", "Surnaam"));
    assert_holds(&workspace.start("orders moves.csv").has_items(1, "")["error"], "Surnaam");
    assert_eq!(hub.requests().len(), 0);
}

#[test]
fn the_rows_of_one_packed_request_are_items_too() {
    let ask = "name = 'hub', type = 'edsn', operation = 'P4CollectedDataBatchRequest', receiver = '8719999000039', batch_size = 2";
    let (hub, workspace) = with_hub("", &[ask]);
    let rows = String::from_iter((0..3).map(|row| format!("{},meter,DAY\n", ean(row))));

    workspace.write("list.csv", format!("EANID,ExternalReference,QueryReason\n{rows}"));

    let job = workspace.start("orders list.csv").has_items(1, "success success success");
    let task = |index: usize| &job["routes"][0]["items"][index]["task"];
    assert!(task(0) == task(1) && task(1) != task(2) && hub.requests().len() == 2);
}
