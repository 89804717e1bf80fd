//! The `message` route.

use super::bench::{Bench, assert_holds, routes};

const CALLEE: &str = "input.type = 'message'\n\
    dictionary = { factor = { type = 'integer', input = true }, total = { type = 'integer', output = true } }\n\
    mapping = [{ set.total = 'input[0].n | int * factor' }, { if = 'total > 99', fail.message = 'too much' }]";

fn call(keys: &str) -> String {
    let call = format!("type = 'message', profile = 'callee', {keys}");
    routes(&[&call, "type = 'file', path = 'read', overwrite = true, content = 'routes[1].reply'"])
}

fn bench() -> Bench {
    let bench = Bench::new();
    bench.write_profile("callee", CALLEE).write("profiles/a.csv", "n\n{{ input.n }}\n");
    bench
}

#[test]
fn a_synchronous_route_takes_the_result_and_the_output_dictionary() {
    let bench = bench();
    for content in ["content = '[input]'", "template = 'a.csv'"] {
        let profile = call(&format!("mode = 'synchronous', variables.factor = 10, {content}"));
        bench.start(&profile, r#"{"n": 4}"#).has_routes("success success");
        assert_eq!(bench.read("read"), r#"{"total":40}"#);
        let job = bench.start(&profile, r#"{"n": 40}"#).has_routes("error success");
        assert_eq!(job["routes"][0]["error"], "too much");
        assert_eq!(bench.read("read"), r#"{"total":400}"#);
    }
}

#[test]
fn an_asynchronous_route_succeeds_once_the_job_is_stored() {
    let bench = bench();
    let job = bench.start(&call("variables.factor = 'input[0].n'"), r#"[{"n": 40}]"#).has_routes("success error");
    assert_holds(&job["routes"][1]["error"], "`routes[1].reply` is undefined");
    bench.run("run");
    let started = bench.jobs("--profile callee").remove(0).is("error");
    assert_eq!((&started["id"], &started["dictionary"]["total"]), (&job["routes"][0]["job"], &1600.into()));
}

#[test]
fn what_the_other_profile_cannot_take_fails_the_route() {
    let bench = bench();
    for (keys, cause) in [
        ("variables.factor = 'input'", "x is no integer"),
        ("variables.total = 1", "total is no input entry"),
        ("content = 'input'", "not well-formed JSON"),
    ] {
        assert_holds(&bench.start(&call(keys), "\"x\"")["routes"][0]["error"], cause);
    }
    assert_eq!(bench.jobs("--profile callee"), []);
}

#[test]
fn a_loop_ends_at_the_depth_limit() {
    for mode in ["synchronous", "asynchronous"] {
        let bench = Bench::new();
        let route = routes(&[format!("type = 'message', profile = 'main', mode = '{mode}'")]);
        bench.start(&format!("concurrency = 1\n{route}"), "{}");
        bench.run("run");
        assert_eq!(bench.jobs("").len(), 16);
        let failed = bench.jobs("--state error");
        assert_eq!(failed.len(), if mode == "synchronous" { 16 } else { 1 });
        assert_holds(&failed[0]["error"], "depth limit of 16");
    }
}
