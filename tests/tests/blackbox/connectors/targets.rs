//! `[targets.NAME]`.

use wiremock::ResponseTemplate;

use super::without_hub;
use crate::support::Mock;

const ROUTE: &str =
    "[[routes]]\ntype = 'http'\ntarget = 'office'\npath = 'orders/{{ input.id }}'\nheaders = { B = 'route' }";

#[test]
fn real_jobs_go_to_the_url_and_test_and_simulated_jobs_to_the_test_url() {
    let [live, test] = [(); 2].map(|()| Mock::with(ResponseTemplate::new(200)));
    let target = format!("url = '{}/api/?code=1'\nheaders = {{ A = 'target', B = 'target' }}", live.url());
    let workspace = without_hub();
    workspace
        .configure(&format!("[targets.office]\n{target}"))
        .write_profile("orders", ROUTE)
        .write("in.json", r#"{"id": "../a b"}"#);
    let start = |flag: &str| workspace.run(&format!("jobs start orders in.json --json {flag}")).exits(0).job();

    start("--test").has_routes("skipped");
    workspace.configure(&format!("targets.office.test_url = '{}'", test.url()));
    workspace.run("check").exits(0).says("ok: target office's test_url");
    start("").has_routes("success");
    start("--test").has_routes("success");
    let simulated = crate::support::Served::start(workspace.gateway("serve --simulate"));
    simulated.post("/v1/profiles/orders/jobs?wait=1m", r#"{"id": 2}"#).job().has_routes("success");

    let [real] = &live.requests()[..] else { panic!("expected one real call") };
    assert_eq!((real.url.path(), real.url.query()), ("/api/orders/..%2Fa%20b", Some("code=1")));
    assert_eq!((&real.headers["a"], &real.headers["b"]), (&"target".parse().unwrap(), &"route".parse().unwrap()));
    assert_eq!(Vec::from_iter(test.requests().iter().map(|call| call.url.path())), ["/orders/..%2Fa%20b", "/orders/2"]);
}

#[test]
fn a_profiles_test_answers_for_a_target_by_its_name() {
    let workspace = without_hub();
    workspace.configure("targets.office.url = 'http://127.0.0.1:1'").write_profile("orders", ROUTE);
    let test =
        "profile = 'orders'\ninput = 'in.json'\nanswers = { office = { status = 404 } }\nexpect = { state = 'error' }";
    workspace.write("profiles/tests/in.json", r#"{"id": 1}"#).write("profiles/tests/refused.toml", test);

    workspace.run("profiles test").exits(0);
}

#[test]
fn a_mistake_names_its_place_and_remedy() {
    let url = "url = 'http://127.0.0.1:1'";
    for (target, route, expected) in [
        ("[targets.office]\nulr = 'x'".into(), "", "unknown field `ulr`"),
        ("[targets.office]\ntimeout = '1s'".into(), "", "add url"),
        (format!("[targets.other]\n{url}"), "", "add [targets.office] to gateway.toml, or use one of: other"),
        (format!("[targets.office]\n{url}"), url, "takes the place of `url`"),
        (format!("[targets.office]\n{url}"), "", "check the url, and that the server runs"),
        (format!("[targets.office]\n{url}\ntest_{url}"), "", "test jobs would reach the real system"),
        (
            format!("[targets.office]\n{url}\nhost_key = 'x'"),
            "",
            "has `host_key`, which this type of connection does not use",
        ),
        (
            format!("[targets.office]\n{url}\noauth2 = {{ client_id = 'a' }}"),
            "",
            "targets.office.oauth2: it needs token_url",
        ),
        ("[targets.office]\nurl = 'http://me:hidden@127.0.0.1:1'".into(), "", "may not hold a password"),
    ] {
        let workspace = without_hub();
        workspace.configure(&target).write_profile("orders", format!("{ROUTE}\n{route}"));
        workspace.run("check").exits(2).says(expected).never_says("hidden");
    }
}

#[test]
fn a_simulation_takes_no_input_from_another_machine() {
    // A connection to this address would stay on this machine, and nothing listens there.
    let workspace = without_hub();
    workspace.write_profile("orders", "input = { type = 'ftp', url = 'ftp://0.0.0.0:1', cron = '0 0 1 1 *' }");
    crate::support::Served::start(workspace.gateway("serve --simulate"))
        .process
        .wait_for_log("takes nothing from the real ftp input");
}
