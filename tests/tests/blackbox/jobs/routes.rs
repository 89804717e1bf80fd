//! What routes send, when they run, and the result of their job.

use serde_json::json;

use super::bench::{Bench, assert_holds, routes};

#[test]
fn content_is_the_input_or_a_template_or_an_expression() {
    let (bench, input) = (Bench::new(), "\u{feff}{ \"a\" : [1, \"b\"] }\r\n");
    bench.write("profiles/a.txt", "first {{ input.a[0] }}\n");
    let contents = ["", ", template = 'a.txt'", ", content = 'input.a'", ", content = 'input.a[1]'"];
    let files: Vec<_> =
        contents.iter().zip(0..).map(|(keys, n)| format!("type = 'file', path = '{n}'{keys}")).collect();
    bench.start(&routes(&files), input).is("success");
    assert_eq!(["0", "1", "2", "3"].map(|file| bench.read(file)), [input, "first 1\n", "[1,\"b\"]", "b"]);
}

#[test]
fn a_route_reads_earlier_ones_by_name_and_by_number() {
    let bench = Bench::new();
    let reader = "type = 'file', path = 'read', \
        content = '[routes.first.state, routes[1].error, routes[2].state, routes[3].state, routes[3].error, routes[3].task]'";
    let job = bench.start(&routes(&["BAD, name = 'first'", "GOOD", "GOOD, on_success = 1", reader]), "{}");
    assert_holds(&job["routes"][0]["error"], "undefined");
    let expected = json!(["error", job["routes"][0]["error"], "success", "skipped", null, null]);
    assert_eq!(bench.read("read"), expected.to_string());
}

#[test]
fn dependencies_decide_whether_a_route_runs() {
    let cases = [
        ("on_success = '1, 4'", "success"),
        ("on_success = ['good', 4]", "success"),
        ("on_success = '1,2'", "skipped"),
        ("on_success = 3", "skipped"),
        ("on_error = 'bad'", "success"),
        ("on_error = 1", "skipped"),
        ("on_error = 3", "skipped"),
        ("on_error = '*'", "success"),
        ("on_success = 1, on_error = 2", "success"),
        ("on_success = 2, on_error = '*'", "skipped"),
        ("on_success = '{{ target }}'", "success"),
        ("on_success = [2, '{{ target }}']", "skipped"),
        ("on_success = '{{ input.list }}'", "success"),
        ("on_error = '{{ target }}'", "skipped"),
        ("on_error = '{{ input.star }}'", "success"),
        ("on_error = '{{ input.list }}'", "error"),
        ("on_success = '{{ input.later }}'", "error"),
        ("on_success = '{{ input.absent }}'", "error"),
        ("name = 'last'", "success"),
    ];
    let first = ["GOOD, name = 'good'", "BAD, name = 'bad'", "GOOD, on_error = 1", "GOOD"].map(String::from);
    let all: Vec<_> = first.into_iter().chain(cases.map(|(keys, _)| format!("GOOD, {keys}"))).collect();
    let profile = format!("mapping = [{{ set.target = 'input.list[0]' }}]\n{}", routes(&all));
    let job = Bench::new().start(&profile, r#"{"list": ["good", 4], "star": "*", "later": "last"}"#);
    for ((keys, expected), state) in cases.iter().zip(&job.route_states()[4..]) {
        assert_eq!(state, expected, "{keys}");
    }
    assert_holds(&job["routes"][20]["error"], "\"last\" names no earlier route");
    assert_eq!(job["routes"][6]["reason"], "route 2 is error, not success");
}

#[test]
fn run_modes_tell_test_jobs_from_real_ones() {
    let bench = Bench::new();
    let profile = routes(&["GOOD, run = 'always'", "GOOD, run = 'test-only'", "GOOD, run = 'not-in-test'"]);
    bench.start(&profile, "{}").has_routes("success skipped success");
    bench.start_with(&profile, "{}", "--test").job().has_routes("success success skipped");
}

#[test]
fn the_result_of_the_job_by_default_and_with_the_stricter_setting() {
    let benches = [Bench::new(), Bench::new()];
    benches[1].configure("handle_responses_without_dependencies_as_error = true");
    for (profile, results) in [
        (&[][..], ["success", "success"]),
        (&["BAD, run = 'test-only'"], ["success", "success"]),
        (&["BAD", "GOOD, run = 'test-only'"], ["error", "error"]),
        (&["BAD", "GOOD"], ["success", "error"]),
        (&["BAD", "GOOD, on_error = '*'"], ["success", "success"]),
        (&["BAD", "GOOD", "GOOD, on_success = 1"], ["success", "success"]),
        (&["BAD, fail_job = true", "GOOD, on_error = 1"], ["error", "error"]),
        (&["GOOD", "BAD, fail_job = true, on_error = 1"], ["success", "success"]),
    ] {
        for (bench, result) in benches.iter().zip(results) {
            bench.start_with(&routes(profile), "{}", "").exits((result == "error").into()).job().is(result);
        }
    }
}

#[test]
fn a_failure_is_logged_and_later_routes_go_on() {
    let output = Bench::new().start_with(&routes(&["BAD, fail_job = true", "GOOD"]), "{}", "");
    assert!(output.stderr.contains("route 1 failed"), "{output}");
    output.job().is("error").has_routes("error success");
}
