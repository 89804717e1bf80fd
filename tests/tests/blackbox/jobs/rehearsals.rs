//! `profiles render` and `profiles test`.

use edsn_schemas::Element;

use super::operator::{EACH_MOVE_IN, calling, order, webhook, with_hub};
use crate::support::documents::ean;
use crate::support::{Hub, Mock, Workspace};

const CASE: &str = "profile = 'orders'\ninput = '../../order.json'\nnow = 2027-03-01T09:00:00Z\n";

fn with_outside_routes() -> (Hub, Mock, Workspace) {
    let office = webhook(&[200]);
    let call = format!(
        "name = 'office', {}, content = 'routes.hub.items', headers.Key = {{ env = 'ABSENT' }}",
        calling(&office)
    );
    let file = "name = 'file', type = 'file', path = 'out/{{ today }}', content = \"[now, routes.office.reply | default('')]\"";
    let (hub, workspace) = with_hub("", &[EACH_MOVE_IN, &call, file]);
    order(&workspace, (0..2).map(ean));
    (hub, office, workspace)
}

#[track_caller]
fn assert_untouched(hub: &Hub, office: &Mock, workspace: &Workspace) {
    assert_eq!((hub.requests().len(), office.requests().len()), (0, 0));
    assert!(workspace.names("").iter().all(|name| name != "out" && !name.contains(".db")), "{:?}", workspace.names(""));
}

#[test]
fn the_examples_pass_their_tests() {
    let (workspace, examples) = (Workspace::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/supplier"));
    let run = |command| workspace.gateway(command).arg("--config").arg(format!("{examples}/gateway.toml")).run();
    run("check").exits(0);
    run("profiles test").exits(0).says("5 of 5 cases passed");
    run("profiles test switch").exits(0).says("2 of 2 cases");
    run("profiles test no-gain").exits(0).says("1 of 1 case");
    run("profiles test absent").exits(2).says("no such case");
}

#[test]
fn render_prints_what_each_route_would_send_and_touches_nothing() {
    let (hub, office, workspace) = with_outside_routes();

    let output = workspace.run("profiles render orders order.json --now 2027-03-01").exits(0);

    let output = output.says(&format!("<EANID>{}</EANID>", ean(1))).says(&format!("POST {}", office.url()));
    output.says("key: (secret)").says("out/2027-03-01").says("MoveInResponseEnvelope");
    assert_untouched(&hub, &office, &workspace);
}

#[test]
fn render_names_an_undefined_value_with_its_line_and_what_exists() {
    let (_hub, _office, workspace) = with_outside_routes();
    workspace.write(
        "profiles/each.xml",
        "<a>\n{% for line in input.lines %}{{ line.x | default(1) }}\n{{ line.code }}{% endfor %}</a>",
    );
    let output = workspace.run("profiles render orders order.json").exits(1);
    output.says("each.xml, line 3").says("`line.code` is undefined: `line` has ean, number");
}

#[test]
fn update_writes_files_that_hold_in_the_next_run_and_are_compared_by_content() {
    let (hub, office, workspace) = with_outside_routes();
    let expect = "[expect.routes]\nhub.content = ['e/0.xml', 'e/1.xml']\noffice.content = 'e/office.json'\n3.content = 'e/file.json'";
    workspace.write("profiles/tests/order.toml", format!("{CASE}script = 'fault:3*40, reset-after'\n{expect}"));
    workspace.run("profiles test").exits(1).says("write it with --update");

    workspace.run("profiles test --update").exits(0).says("wrote");

    let (xml, json) = ("profiles/tests/e/1.xml", "profiles/tests/e/office.json");
    let compact = Element::parse(workspace.read(xml).as_bytes()).unwrap().to_xml();
    let mut sorted: serde_json::Value = workspace.read(json).parse().unwrap();
    sorted.sort_all_objects();
    workspace.write(xml, format!("\u{feff}<?xml version='1.0'?>\r\n{compact}")).write(json, sorted.to_string());
    workspace.run("profiles test").exits(0).says("pass  order");

    let output =
        workspace.write(xml, compact.replace("line-1", "line-<![CDATA[<]]>")).run("profiles test --junit junit.xml");
    output.exits(1).says("FAIL  order").says("+        <ExternalReference>line-1<");
    let report = Element::parse(workspace.read("junit.xml").as_bytes()).unwrap();
    assert!(report.attribute("failures") == Some("1") && report.find("failure").unwrap().text.contains("1.xml"));
    assert_untouched(&hub, &office, &workspace);
}

#[test]
fn answers_are_given_in_turn_and_the_clock_skips_the_retries() {
    let (_hub, _office, workspace) = with_outside_routes();
    let case = |name, rest: &str| _ = workspace.write(&format!("profiles/tests/{name}.toml"), format!("{CASE}{rest}"));
    case(
        "away",
        "answers.office.status = 503\n[expect.routes]\noffice = { state = 'error', error = 'gave up after 1h' }\nfile.content = 'away.json'",
    );
    case(
        "back",
        "script = 'down:1h'\nanswers.office = [{ status = 503 }, { body = '{\"id\": 7}' }]\nexpect.routes.file.content = 'back.json'",
    );

    workspace.run("profiles test --update").exits(0);

    assert!(workspace.read("profiles/tests/away.json").contains("2027-03-01T10:00:00Z"));
    assert!(workspace.read("profiles/tests/back.json").contains("\"id\": 7"));
}

#[test]
fn a_case_that_is_wrong_or_expects_something_else_fails_and_says_why() {
    let (_hub, _office, workspace) = with_outside_routes();
    for (rest, why) in [
        ("expect.state = 'error'\nexpect.routes.hub.content = 'no.xml'", "the job is success, not error"),
        (
            "script = 'reject:201'\nexpect.routes.hub.state = 'success'",
            "route hub is error, not success: 1 of 2 items failed",
        ),
        ("expect.routes.hub.items = ['success']", "is [success, success], not [success]"),
        ("expect.routes.hup.state = 'success'", "no route hup"),
        ("expect.routes.file.address = 'in/'", "does not hold \"in/\""),
        ("expect.dictionary.total = 1", "no output entry"),
        ("answers.ofice.status = 500", "no route that calls is named ofice"),
        ("answers.office.status = 99", "a status from 200 to 599"),
        ("expext = 1", "order.toml:4: unknown field `expext`"),
    ] {
        workspace
            .write("profiles/tests/order.toml", format!("{CASE}{rest}"))
            .run("profiles test --update")
            .exits(1)
            .says(why);
    }
    assert_eq!(workspace.names("profiles/tests"), ["order.toml"]);
}

#[test]
fn render_shows_attachments_and_fails_items_that_share_a_path() {
    let attaching = format!("{EACH_MOVE_IN}, attachments = [{{ name = 'a.csv', content = 'item.ean' }}]");
    let (_hub, workspace) = with_hub("", &[&attaching, "type = 'file', path = 'same', for_each = 'input.lines'"]);
    let output = order(&workspace, (0..2).map(ean)).run("profiles render orders order.json").exits(1);
    output.says("attachment: a.csv (18 bytes)").says("item 2: same exists already");
}
