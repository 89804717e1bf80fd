//! The `file` route.

use std::fs;

use serde_json::json;

use super::bench::{Bench, assert_holds, routes};
use super::operator::Operator;

fn to(path: &str) -> String {
    routes(&[format!("type = 'file', path = '{path}'")])
}

#[test]
fn it_creates_folders_replaces_a_file_only_with_overwrite_and_leaves_nothing_else() {
    let (bench, route) = (Bench::new(), "type = 'file', path = 'out/{{ input[0] }}/order.json'");
    let (first, second) = ("[\"a b\", \"the longer one\"]", "[\"a b\"]");
    bench.start(&routes(&[route]), first).is("success");
    assert_holds(&bench.start(&routes(&[route]), second).is("error")["error"], "overwrite = true");
    assert_eq!(bench.read("out/a b/order.json"), first);

    bench.start(&routes(&[format!("{route}, overwrite = true")]), second).is("success");
    assert_eq!(bench.read("out/a b/order.json"), second);
    assert_eq!(bench.names("out/a b"), ["order.json"]);
}

#[test]
fn of_many_jobs_with_one_path_only_the_one_whose_file_is_there_succeeds() {
    let bench = Bench::new();
    let served = bench.write_profile("main", to("out/all.json")).serve();
    served.post_all("/v1/profiles/main/jobs", (0..300).map(|number| format!("[{}]", number % 2)));
    served.wait_for_jobs("error", 299);
    let winner = bench.wait_for_job(|job| job["state"] == "success");
    assert_eq!(bench.run(&format!("jobs show --input {}", winner.id())).stdout, bench.read("out/all.json"));
}

#[test]
fn a_retried_job_replaces_its_own_file() {
    let bench = Bench::new();
    let profile =
        routes(&["type = 'file', path = 'blocked/a'", "type = 'file', path = 'state', content = 'routes[1].state'"]);
    bench.write("blocked", "");
    let job = bench.start(&profile, "{}").has_routes("error success");
    fs::remove_file(bench.path("blocked")).unwrap();
    bench.act("retry", &job);
    bench.after_run(&job).has_routes("success success");
    assert_eq!(bench.read("state"), "success");
}

#[test]
fn a_reply_that_does_not_exist_is_an_error_that_names_it() {
    let bench = Bench::new();
    bench
        .write("profiles/a.json", "{{ routes.hub.reply }}")
        .write("profiles/b.json", "{{ routes.hub.reply | tojson }}");
    for content in
        ["content = 'routes.hub.reply'", "content = '[routes.hub.reply]'", "template = 'a.json'", "template = 'b.json'"]
    {
        let profile = routes(&["name = 'hub', type = 'edsn'", &format!("type = 'file', path = 'reply', {content}")]);
        assert_holds(&bench.start(&profile, "{}").has_routes("error error")["routes"][1]["error"], "routes.hub.reply");
    }
    assert!(!bench.path("reply").exists());
}

#[test]
fn it_fails_at_once() {
    let bench = Bench::new();
    bench.write("out/taken/file", "");
    for (path, cause) in [("out/taken", "exists already"), ("out/taken/file/below", "cannot write")] {
        assert_holds(&bench.start(&to(path), "{}").is("error")["error"], cause);
    }
    assert_eq!(fs::read_dir(bench.path("out")).unwrap().count(), 1);
}

#[test]
fn the_author_may_write_any_path() {
    let (bench, other) = (Bench::new(), tempfile::tempdir().unwrap());
    let folder = other.path().display();
    for (path, file) in [
        (format!("{folder}/a/../{{{{ input }}}}"), "1"),
        (format!("{{% if job.test %}}test{{% else %}}{folder}/a/..{{% endif %}}/b-{{{{ input }}}}"), "b-1"),
    ] {
        bench.start(&to(&path), "1").is("success");
        assert!(other.path().join(file).is_file(), "{path}");
    }
}

#[test]
fn input_cannot_leave_the_folder() {
    let bench = Bench::new();
    let absolute = bench.path("stray").display().to_string();
    for (path, value) in [
        ("out/{{ input }}", "../stray"),
        ("out/{{ input }}", "..\\stray"),
        ("out/{{ input }}/stray", ".."),
        ("out/..{{ input }}/stray", ""),
        ("out/{{ input }}", "a\0"),
        ("out/{{ input | safe }}", "a/../../stray"),
        ("out/{{ input | tojson }}", "/../../stray"),
        ("out/{% set x %}{{ input | safe }}{% endset %}{{ x }}", "../stray"),
        ("{{ input }}", &absolute),
        ("{{ input | safe }}", &absolute),
    ] {
        assert_holds(&bench.start(&to(path), &json!(value).to_string()).is("error")["error"], "folder");
        assert!(!bench.path("out").exists() && !bench.path("stray").exists(), "{path} {value}");
    }
}
