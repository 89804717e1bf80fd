//! Mapping steps, constants and the dictionary.

use serde_json::json;

use super::bench::{Bench, assert_holds, routes};
use crate::support::PARTY;

const RESULT: &str = "dictionary.result = { type = 'any', output = true }\n";

#[test]
fn steps_and_their_assignments_run_in_the_order_written() {
    let steps = r#"mapping = [
        { set = { z = "input.n + 1", a = "z * 10" } },
        { if = "a > 100", set = { a = 0, late = 1 } },
        { if = "input.absent.too", set = { a = 0 } },
        { if = "a == 30", set = { z = "z + a" } },
        { set = { day = 2026-03-01, flag = true } },
        { set = { result = "[z, a, late, day, flag]" } },
    ]"#;
    let job = Bench::new().start(&format!("{RESULT}{steps}"), r#"{"n": 2}"#).is("success");
    assert_eq!(job["dictionary"], json!({ "result": [33, 30, null, "2026-03-01", true] }));
}

#[test]
fn the_constants_describe_the_job() {
    let bench = Bench::new();
    let constants = "[job.id, job.test, job.restarted, profile.name, party.id, now]";
    let profile = format!("{RESULT}mapping = [{{ set.result = '{constants}' }}]");
    for (option, test) in [("", false), ("--test", true)] {
        let before = jiff::Timestamp::now().as_second();
        let job = bench.start_with(&profile, "{}", option).job();
        let result = job["dictionary"]["result"].as_array().unwrap();
        assert_eq!(json!(result[..5]), json!([job.id(), test, false, "main", PARTY]));
        let now: jiff::Timestamp = result[5].as_str().unwrap().parse().unwrap();
        assert_eq!(result[5], now.to_string(), "it is in UTC, and in whole seconds");
        assert!((before..=jiff::Timestamp::now().as_second()).contains(&now.as_second()));
    }
}

#[test]
fn a_step_that_cannot_be_worked_out_ends_the_job() {
    let profile = format!("mapping = [{{ set.a = 1 }}, {{ set.b = 'input.absent' }}]\n{}", routes(&["GOOD"]));
    let job = Bench::new().start(&profile, "{}").is("error").has_routes("skipped");
    assert_holds(&job["error"], "mapping step 2: `input.absent` is undefined");
}

#[test]
fn dictionary_entries_are_typed() {
    let bench = Bench::new();
    for (kind, given, stored, wrong) in [
        ("string", "007", json!("007"), None),
        ("integer", "007", json!(7), Some("1.5")),
        ("decimal", "12.50", json!("12.50"), Some("12,50")),
        ("boolean", "TRUE", json!(true), Some("ja")),
        ("date", "2026-03-01", json!("2026-03-01"), Some("31-2-2026")),
    ] {
        let entry = |more: &str| format!("dictionary.x = {{ type = '{kind}', input = true, output = true {more} }}");
        assert_eq!(bench.start_with(&entry(""), "{}", &format!("--set x={given}")).job()["dictionary"]["x"], stored);
        if let Some(wrong) = wrong {
            let refusal = format!("{wrong} is no {kind}; write it like");
            bench.start_with(&entry(""), "{}", &format!("--set x={wrong}")).exits(2).says(&refusal);
            let assigning = format!("{}\nmapping = [{{ set.x = 'input' }}]", entry(""));
            assert_holds(&bench.start(&assigning, &format!("{wrong:?}")).is("error")["error"], &refusal);
        }
        if matches!(kind, "decimal" | "date") {
            assert_eq!(bench.start(&entry(&format!(", default = {given}")), "{}")["dictionary"]["x"], stored);
        }
    }
}

#[test]
fn only_input_entries_are_given_and_only_output_entries_returned() {
    let profile = "mapping = [{ set.total = 'count * dictionary.price' }]\n[dictionary]\n\
        count = { type = 'integer', input = true, required = true }\n\
        price = { type = 'integer', input = true, default = 5 }\n\
        total = { type = 'integer', output = true }\nunset = { type = 'date', output = true }";
    let bench = Bench::new();
    let start = |options| bench.start_with(profile, "{}", options);
    assert_eq!(start("--set count=3").job()["dictionary"], json!({ "total": 15, "unset": null }));
    start("").exits(2).says("count is required");
    start("--set count=3 --set total=1").exits(2).says("total is no input entry");
    assert_eq!(bench.jobs("").len(), 1);
}
