//! The `file` route.

use std::fs;

use serde_json::json;

use super::bench::{Bench, assert_holds, routes};

fn to(path: &str) -> String {
    routes(&[format!("type = 'file', path = '{path}'")])
}

#[test]
fn it_creates_folders_replaces_the_file_and_leaves_nothing_else() {
    let bench = Bench::new();
    for input in ["[\"a b\", \"the longer one\"]", "[\"a b\"]"] {
        bench.start(&to("out/{{ input[0] }}/order.json"), input).is("success");
        assert_eq!(bench.read("out/a b/order.json"), input);
    }
    assert_eq!(fs::read_dir(bench.path("out/a b")).unwrap().count(), 1);
}

#[test]
fn it_fails_at_once() {
    let bench = Bench::new();
    bench.write("out/taken/file", "");
    for path in ["out/taken", "out/taken/file/below"] {
        assert_holds(&bench.start(&to(path), "{}").is("error")["error"], "cannot write");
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
