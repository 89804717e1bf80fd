//! The console, in a browser and as plain pages.

use edsn_schemas::{Fault, FaultCode};
use reqwest::Method;

use super::token;
use crate::support::documents::{self, EAN, MOVE_IN};
use crate::support::{Answer, Hub, Mock, Program, Served, Workspace, heavy_turn};

const MARKUP: &str = "<b>x</b><script>f()";

fn act(served: &Served, fields: &[(&str, &str)]) -> Answer {
    let mut form = reqwest::Url::parse("http://localhost").unwrap();
    form.query_pairs_mut().extend_pairs(fields);
    let request = served.request(Method::POST, "/act").header("Content-Type", "application/x-www-form-urlencoded");
    Answer::to(request.body(form.query().unwrap().to_owned()))
}

#[test]
#[ignore = "needs Chromium, and Python with playwright"]
fn an_operator_finds_a_task_retries_in_bulk_and_suspends_a_profile() {
    let _turn = heavy_turn();
    let fault = Mock::xml(500, Fault::standard(FaultCode(4), Some(MARKUP.into())).envelope());
    let replies = ["a", "b", "c"]
        .map(|reference| Mock::xml(200, edsn_schemas::soap::envelope(&documents::reply_element("MoveIn", reference))));
    let hub = Mock::answering([&[fault.clone(), fault.clone(), fault], &replies[..]].concat());
    let (workspace, ean) = (Workspace::new(hub.url()), documents::ean(7));
    let marked_up = MOVE_IN.replace(EAN, &ean).replace("Voorbeeld", &MARKUP.replace('<', "&lt;"));
    workspace.write_move_ins("in", 2).write("in/markup.xml", marked_up).run("send in").exits(1);
    let (token, served) = (token(&workspace, "ann", "operate"), workspace.write_profile("orders", "").serve());

    let script =
        Program::new("python3", &workspace.path(""), "").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/console.py"));
    script.arg(&served.url).arg(token).arg(ean).arg(MARKUP).run_long().exits(0);

    assert_eq!(
        (workspace.tasks("--state ready").len(), hub.requests().len(), workspace.jobs("--state success").len()),
        (3, 6, 1)
    );
    workspace
        .run("audit")
        .says("ann (console)  tasks retry state=error fault=4: 3 tasks retried; why: the certificate is renewed");
}

#[test]
fn operators_who_act_at_once_send_each_task_once_and_no_more_than_they_confirmed() {
    let hub = Hub::start("fault:4*30");
    let workspace = Workspace::new(hub.url());
    workspace.write_move_ins("in", 30).run("send in").exits(1);
    let nodes = [workspace.serve(), workspace.serve()];
    let retry = |served, count| act(served, &[("verb", "retry-tasks"), ("filter", "fault=4"), ("count", count)]);
    retry(&nodes[0], "29").is(409).says("confirm again").says("Retry: 30 tasks");
    std::thread::scope(|scope| {
        nodes.iter().cycle().take(6).for_each(|node| _ = scope.spawn(|| retry(node, "30").is(303)))
    });
    crate::support::wait_until("all to be ready", || nodes[0].count("tasks/count?state=ready") == 30);
    assert_eq!((hub.requests().len(), hub.effects()), (60, 30));
}

#[test]
fn a_document_is_corrected_once_and_a_mark_is_checked() {
    let hub = Hub::start("reset-before, fault:2, fault:2");
    let workspace = Workspace::new(hub.url());
    let (task, served) = (workspace.run("send move-in.xml --json").exits(1).task(), workspace.serve());
    let (id, seen) = (task.id(), task.text("updated_at"));
    served
        .get(&format!("/act?verb=correct&subject={id}"))
        .is(200)
        .says("&lt;Surname&gt;Voorbeeld")
        .says("will be marked");
    let correct = |document: &str| {
        act(&served, &[("verb", "correct"), ("subject", &id), ("seen", &seen), ("document", document)])
    };
    correct(&documents::invalid_move_in()).is(409).says("EANID").says("&lt;EANID&gt;123");
    correct(&MOVE_IN.replace("Voorbeeld", "Verbeterd")).is(303);
    workspace.wait_for_task(|task| task.outcomes().len() == 3);
    correct(MOVE_IN).is(409).says("has changed");
    assert_eq!(hub.id_pattern(), "AAB");

    served.get("/").says("1 task marked as a possible duplicate");
    act(&served, &[("verb", "check-tasks"), ("subject", &id), ("reason", "asked the hub")]).is(303);
    assert_eq!(workspace.tasks("--marked"), []);
    served.get(&format!("/tasks/{id}")).is(200).says("possible duplicate, checked").says("asked the hub");
}

#[test]
fn a_test_job_shows_why_its_route_was_skipped_and_every_page_answers() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let served = workspace
        .write_profile("orders", "routes = [{ type = 'edsn' }, { type = 'fail', run = 'not-in-test' }]")
        .serve();
    let started = act(&served, &[("verb", "test-job"), ("subject", "orders"), ("document", MOVE_IN)]).is(303);
    served.wait_for_jobs("success", 1);
    served.get(started.headers["location"].to_str().unwrap()).is(200).says("it does not run in test jobs");
    served.get(&format!("/processes/{}", workspace.task().text("process"))).is(200).says("MoveIn");
    for page in [
        "/",
        "/?period=day",
        "/tasks?state=&since=2h",
        "/jobs?unchecked=true",
        "/processes?held=true",
        "/profiles",
        "/services",
        "/audit",
        "/search",
    ] {
        assert!(served.get(page).is(200).headers.contains_key("content-security-policy"), "{page}");
    }
    served.get("/tasks/<b>").is(404).says("no task &lt;b&gt;");
    served.get("/tasks?since=soon").is(422).says("is not a time");
}
