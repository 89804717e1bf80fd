//! The console in a browser. Each test sets the scene for a script in `python/console`.

use edsn_schemas::{Fault, FaultCode};
use wiremock::ResponseTemplate;

use super::searching::with_rejected_reading;
use super::token;
use crate::support::documents::{self, EAN, MOVE_IN, ean, move_ins};
use crate::support::{Hub, Mock, Program, Served, Workspace, heavy_turn};

const MARKUP: &str = "<b>x</b><script>f()";

#[track_caller]
fn browse(script: &str, workspace: &Workspace, served: &Served, arguments: &[&str]) {
    let (_turn, script) = (heavy_turn(), format!("{}/python/console/{script}.py", env!("CARGO_MANIFEST_DIR")));
    let python = Program::new("python3", &workspace.path(""), "-B").arg(script).arg(&served.url);
    arguments.iter().fold(python, Program::arg).run_long().exits(0);
}

#[test]
#[ignore = "needs Chromium, and Python with playwright"]
fn an_operator_finds_a_task_retries_in_bulk_and_suspends_a_profile() {
    let fault = Mock::xml(500, Fault::standard(FaultCode(4), Some(MARKUP.into())).envelope());
    let replies = ["a", "b", "c"]
        .map(|reference| Mock::xml(200, edsn_schemas::soap::envelope(&documents::reply_element("MoveIn", reference))));
    let hub = Mock::answering([&[fault.clone(), fault.clone(), fault], &replies[..]].concat());
    let (workspace, ean) = (Workspace::new(hub.url()), documents::ean(7));
    let marked_up = MOVE_IN.replace(EAN, &ean).replace("Voorbeeld", &MARKUP.replace('<', "&lt;"));
    workspace.write_move_ins("in", 2).write("in/markup.xml", marked_up).run("send in").exits(1);
    let (token, served) = (token(&workspace, "ann", "operate"), workspace.write_profile("orders", "").serve());

    browse("tour", &workspace, &served, &[&token, &ean, MARKUP]);

    assert_eq!(
        (workspace.tasks("--state ready").len(), hub.requests().len(), workspace.jobs("--state success").len()),
        (3, 6, 1)
    );
    workspace
        .run("audit")
        .says("ann (console)  tasks retry state=error fault=4: 3 tasks retried; why: the certificate is renewed");
}

#[test]
#[ignore = "needs Chromium, and Python with playwright"]
fn an_action_does_exactly_what_was_confirmed_once() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write_profile("orders", "routes = [{ type = 'edsn' }]");
    (0..2).for_each(|_| _ = workspace.run("jobs start orders move-in.xml").exits(0));

    browse("actions", &workspace, &workspace.serve(), &[MOVE_IN]);

    assert_eq!(hub.effects(), 4);
}

#[test]
#[ignore = "needs Chromium, and Python with playwright"]
fn there_is_one_clock() {
    for (setting, zone) in [("", "Europe/Amsterdam"), ("time_zone = 'Asia/Tokyo'", "Asia/Tokyo")] {
        let hub = Hub::start("");
        let workspace = Workspace::new(hub.url());
        workspace.configure(setting).write_profile("orders", "").run("send move-in.xml").exits(0);
        let served = Served::start(workspace.gateway("serve").env("TZ", "America/New_York"));

        browse("clock", &workspace, &served, &[zone]);
    }
}

#[test]
#[ignore = "needs Chromium, and Python with playwright"]
fn a_connection_is_found_and_has_its_own_outcome() {
    let (hub, workspace) = with_rejected_reading();
    hub.set_script("fault:4");
    workspace.configure("hub.concurrency = 1").write("moves.csv", move_ins(100..160, "A"));
    workspace.run("send --operation MoveIn moves.csv").exits(1);

    browse("connections", &workspace, &workspace.serve(), &[&ean(1), &ean(2)]);
}

#[test]
#[ignore = "needs Chromium, Python with playwright, and LibreOffice"]
fn exports_keep_their_identifiers_in_a_spreadsheet() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let references = ["00123", "1-3", "1E5", "=1+1", "Zoë"];
    let sheet = references
        .iter()
        .zip(0..)
        .fold(move_ins(0..60, "A"), |sheet, (own, row)| sheet.replace(&format!("row-{row},"), &format!("{own},")));
    workspace.write("moves.csv", sheet).run("send --operation MoveIn moves.csv").exits(0);

    browse("exports", &workspace, &workspace.serve(), &[]);

    for file in ["--infilter=CSV:59,34,76 tasks.csv", "tasks.xlsx"] {
        let profile = format!("-env:UserInstallation=file://{}", workspace.path("office").display());
        let office = Program::new("soffice", &workspace.path(""), "--headless").arg(profile);
        let convert = ["--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "--outdir", "opened"];
        convert.into_iter().chain(file.split(' ')).fold(office, Program::arg).run_long().exits(0);
        let opened = workspace.read("opened/tasks.csv");
        let rows: Vec<Vec<_>> = opened.lines().map(|line| line.split(',').collect()).collect();
        assert!(rows[1..].iter().map(|row| row[1]).eq((0..60).map(ean)), "{opened}");
        assert!(
            rows[1..6].iter().map(|row| row[5]).eq(references) && rows[0][13..] == ["submitted", "ended"],
            "{opened}"
        );
        std::fs::remove_file(workspace.path("opened/tasks.csv")).unwrap();
    }
}

#[test]
#[ignore = "needs Chromium, and Python with playwright"]
fn history_is_whole_and_true() {
    let (hub, webhook) = (Hub::start("fault:2*2"), Mock::with(ResponseTemplate::new(503).set_body_string("Onderhoud")));
    let (workspace, wrong) = (Workspace::new(hub.url()), "871999900000000012");
    workspace
        .write_profile("orders", format!("routes = [{{ type = 'http', url = '{}/hook?key=geheim' }}]", webhook.url()));
    let task = workspace.write("wrong.xml", MOVE_IN.replace(EAN, wrong)).run("send wrong.xml --json").task();
    assert!(task.text("warnings").contains("check digit"), "{task}");
    workspace.run("send move-in.xml").exits(1);
    let served = workspace.serve();

    browse("history", &workspace, &served, &[&task.id(), wrong, &ean(5)]);

    workspace.run("status").says("POST /hook: Onderhoud").never_says("geheim");
    assert!(!served.process.log().contains("Onderhoud") && !served.process.log().contains("/hook"));
}
