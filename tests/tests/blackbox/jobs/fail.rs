//! Fail, as a mapping step and as a route.

use serde_json::json;

use super::bench::{Bench, routes};
use crate::support::Job;

const DICTIONARY: &str = "dictionary.code = { type = 'integer', output = true }\n";

/// The same Fail as a step, and as a route between a success and two routes that handle errors.
fn both(bench: &Bench, keys: &str, input: &str) -> [Job; 2] {
    let step = format!("{DICTIONARY}mapping = [{{ fail = {{ {keys} }} }}, {{ set.code = 0 }}]\n{}", routes(&["GOOD"]));
    let route = format!("type = 'fail', {keys}");
    let around = routes(&["GOOD", route.trim_end_matches([',', ' ']), "GOOD, on_error = 2", "GOOD, on_error = '*'"]);
    [bench.start(&step, input), bench.start(&format!("{DICTIONARY}{around}"), input)]
}

#[test]
fn it_ends_the_job_at_once_whatever_came_before_or_comes_after() {
    let [step, route] = both(&Bench::new(), "", "{}");
    assert_eq!(step.is("error").has_routes("skipped")["dictionary"]["code"], json!(null));
    assert_eq!(route.is("error").has_routes("success error skipped skipped")["error"], "user abort");
}

#[test]
fn without_a_record_it_does_not_fire() {
    let bench = Bench::new();
    for input in ["{}", r#"{"problems": {"problem": []}}"#, "<a><problems/></a>"] {
        let [step, route] = both(&bench, "input = 'input.problems.problem'", input);
        step.is("success").has_routes("success");
        route.is("success").has_routes("success success skipped success");
    }
}

#[test]
fn the_message_is_the_first_that_is_set() {
    let bench = Bench::new();
    for (assigned, own, attribute, expected) in [
        ("mapped", "own", "attribute", "mapped"),
        ("", "own", "attribute", "own"),
        ("", "", "attribute", "attribute"),
        ("", "", "", "user abort"),
    ] {
        let keys = format!("input = 'input', message = '{attribute}', mapping.errorMessage = 'record.text'");
        let records = json!([{ "text": assigned, "errorMessage": own }, { "text": "late", "errorMessage": "late" }]);
        for job in both(&bench, &keys, &records.to_string()) {
            assert_eq!(job.is("error")["error"], expected);
        }
    }
}

#[test]
fn its_mapping_stores_entries_of_the_first_record_with_the_error() {
    let bench = Bench::new();
    let record = |code| format!("<problem><code>{code}</code><errorMessage>no {code}</errorMessage></problem>");
    for records in [record(7), record(7) + &record(8)] {
        for job in both(&bench, "input = 'input.problem', mapping.code = 'record.code'", &format!("<a>{records}</a>")) {
            let stored = bench.run(&format!("jobs show {} --json", job.id())).job().is("error");
            assert_eq!((&stored["error"], &stored["dictionary"]), (&json!("no 7"), &json!({ "code": 7 })));
        }
    }
}

#[test]
fn a_mistake_in_its_mapping_does_not_undo_it() {
    for job in both(&Bench::new(), "message = 'stop', mapping.code = 1.5", "{}") {
        assert!(job["notes"].to_string().contains("1.5 is no integer"), "{job}");
        assert_eq!(job.is("error")["error"], "stop");
    }
}
