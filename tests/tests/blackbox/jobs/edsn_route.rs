//! The `edsn` route.

use edsn_schemas::Header;
use serde_json::{Value, json};

use super::bench::{Bench, assert_holds, routes};
use crate::support::documents::{self, MOVE_IN};
use crate::support::{Hub, OTHER_PARTY};

const HUB: &str = "type = 'edsn', name = 'hub'";

#[test]
fn later_routes_read_the_reply_and_the_codes() {
    let reader = r#"type = 'file', path = 'read', overwrite = true, content = '''[routes.hub.task.state, routes.hub.fault,
        routes.hub.rejections | map(attribute='code') | list, 'order-1001' in routes.hub.reply | default('') | tojson]'''"#;
    let profile = routes(&[HUB, "GOOD, on_success = 'hub'", "GOOD, on_error = 'hub'", reader]);
    let bench = Bench::new();
    for (script, states, expected) in [
        ("http:502, fault:3, ok", "success success skipped success", json!(["ready", null, [], true])),
        ("reject:201", "error skipped success success", json!(["rejected", null, ["201"], true])),
        ("fault:4", "error skipped success success", json!(["error", 4, [], false])),
    ] {
        bench.hub.set_script(script);
        let job = bench.start(&profile, MOVE_IN).has_routes(states);
        let mut read: Value = bench.read("read").parse().unwrap();
        read[1] = read[1]["code"].clone();
        assert_eq!(read, expected, "{script}");
        assert_eq!(bench.tasks("").pop().unwrap()["id"], job["routes"][0]["task"]);
    }
    assert_eq!(bench.tasks("").len(), 3);
}

#[test]
fn a_cancelled_task_is_an_error() {
    let bench = Bench::new();
    bench.hub.set_script("fault:3*10000");
    bench.configure("hub.retry = { first = '1h', max = '1h' }");
    bench.start_with(&routes(&[HUB, "GOOD, on_error = 1"]), MOVE_IN, "--wait 0s");
    let running = bench.spawn("run");
    let task = bench.wait_for_task(|task| task["attempts"][0]["outcome"] == "fault");
    bench.jobs("").remove(0).is("running").has_routes("running pending");
    bench.run(&format!("tasks cancel {}", task["id"].as_str().unwrap())).exits(0);
    let job = bench.wait_for_job(|job| job["state"] == "success").has_routes("error success");
    assert_holds(&job["routes"][0]["error"], "cancelled");
    running.kill();
}

#[test]
fn it_sets_party_process_and_receiver() {
    let bench = Bench::new();
    bench.configure(&format!("parties.other = {{ id = '{OTHER_PARTY}', role = 'DDQ_O' }}"));
    bench.write("profiles/a.xml", MOVE_IN.replace("order-1001", "{{ input.reference }}"));
    let keys =
        "template = 'a.xml', party = '{{ input.party }}', process = 'p-{{ input.n }}', receiver = '8719999000039'";
    let profile = routes(&[format!("{HUB}, {keys}")]);
    bench.start(&profile, r#"{"party": "other", "n": 7, "reference": "<a&b>"}"#).is("success");
    let (task, message) = (bench.task(), documents::body_element(&bench.hub.requests()[0].request));
    assert_eq!(json!([task["party"], task["process"], task["reference"]]), json!(["other", "p-7", "<a&b>"]));
    let header = Header::of(&message);
    assert_eq!((header.sender, header.receiver), (Some(OTHER_PARTY), Some("8719999000039")));

    let job = bench.start(&profile, r#"{"party": "nobody", "n": 7, "reference": "a"}"#).is("error");
    assert_holds(&job["error"], "nobody");
}

#[test]
fn an_invalid_request_fails_the_route_without_a_task() {
    let bench = Bench::new();
    let job = bench.start(&routes(&[HUB]), &documents::invalid_move_in()).is("error");
    assert_holds(&job["error"], "EANID");
    assert_eq!((bench.tasks("").len(), bench.hub.requests().len()), (0, 0));
}

#[test]
fn a_test_job_never_reaches_the_real_hub() {
    let (bench, service, test) = (Bench::new(), Hub::start(""), Hub::start(""));
    bench.write_profile("callee", routes(&[HUB]));
    let profile = routes(&[HUB, "type = 'message', profile = 'callee', mode = 'synchronous'"]);
    for (setting, at_test_url) in [
        (String::new(), 0),
        (format!("services.MoveIn.url = '{}'", service.url()), 0),
        (format!("hub.test_url = '{}'", test.url()), 2),
    ] {
        bench.configure(&setting);
        bench.start_with(&profile, MOVE_IN, "--test").job().has_routes("success success");
        assert_eq!([&bench.hub, &service, &test].map(|hub| hub.requests().len()), [0, 0, at_test_url], "{setting}");
    }
    bench.start(&profile, MOVE_IN).has_routes("success success");
    assert_eq!([&bench.hub, &service, &test].map(|hub| hub.requests().len()), [0, 2, 2]);
}
