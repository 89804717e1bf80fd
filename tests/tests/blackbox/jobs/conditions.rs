//! A route's `when`.

use serde_json::json;

use super::bench::{Bench, routes};

#[test]
fn conditions_compare_as_text_booleans_or_patterns() {
    let cases = [
        (json!("nl"), "equals = 'NL'", true),
        (json!("ZOË"), "equals = 'zoë'", true),
        (json!("NL "), "equals = 'NL'", false),
        (json!(12), "equals = '12'", true),
        (json!("12.50"), "equals = 12.50", true),
        (json!("012"), "equals = 12", false),
        (json!(null), "equals = ''", true),
        (json!("TRUE"), "equals = true", true),
        (json!(true), "equals = 'true'", true),
        (json!(1), "equals = true", false),
        (json!("yes"), "equals = false", true),
        (json!(null), "equals = 'false'", true),
        (json!("True"), "equals = false", false),
        (json!("yes"), "equals_variable = 'false'", true),
        (json!("be"), "equals = 'regex:NL|BE'", true),
        (json!("NLD"), "equals = 'regex:NL|BE'", false),
        (json!("NL\n"), "equals = 'regex:NL'", false),
        (json!("ab"), "equals = 'regex:a|ab'", true),
        (json!("nl"), "equals = 'regex:(?-i)NL'", false),
        (json!("NL"), "equals = 'regex:(?-i)NL'", true),
        (json!("regex:.*"), "equals = 'NL'", false),
        (json!("NL"), "equals_variable = 'pattern'", false),
        (json!("REGEX:.*"), "equals_variable = 'pattern'", true),
        (json!("MAIN"), "equals_variable = 'profile.name'", true),
        (json!("False"), "equals_variable = 'job.test'", true),
        (json!("no"), "equals_variable = 'job.test'", false),
    ];
    let route = |(index, (_, keys, _)): (usize, &(_, &str, _))| {
        format!("GOOD, when = {{ variable = 'input[{index}]', {keys} }}")
    };
    let all: Vec<_> = cases.iter().enumerate().map(route).collect();
    let profile = format!("mapping = [{{ set.pattern = '\"regex:.*\"' }}]\n{}", routes(&all));
    let job = Bench::new().start(&profile, &json!(cases.each_ref().map(|case| &case.0)).to_string());
    for ((value, keys, holds), state) in cases.iter().zip(job.route_states()) {
        assert_eq!(state, if *holds { "success" } else { "skipped" }, "{value} {keys}");
    }
}

#[test]
fn a_condition_follows_the_name_of_its_route() {
    let (bench, label) = (Bench::new(), "alert [Variable: country = NL]");
    let alert = routes(&["BAD, name = 'alert', when = { variable = 'country', equals = 'NL' }"]);
    let output = bench.start_with(&format!("mapping = [{{ set.country = 'input' }}]\n{alert}"), "\"nl\"", "");
    let job = output.job();
    assert_eq!(job["routes"][0]["label"], label);
    assert!(output.stderr.contains(label) && job["error"].to_string().contains(label), "{output}");
    bench.run(&format!("jobs show {}", job.id())).says(label);
    bench.run("profiles show main").says(label);
}
