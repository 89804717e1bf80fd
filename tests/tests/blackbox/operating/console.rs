//! The console, as plain pages.

use reqwest::Method;

use crate::support::documents::{self, MOVE_IN};
use crate::support::{Answer, Hub, Served, Workspace};

fn act(served: &Served, fields: &[(&str, &str)]) -> Answer {
    let mut form = reqwest::Url::parse("http://localhost").unwrap();
    form.query_pairs_mut().extend_pairs(fields);
    let request = served.request(Method::POST, "/act").header("Content-Type", "application/x-www-form-urlencoded");
    Answer::to(request.body(form.query().unwrap().to_owned()))
}

#[test]
fn operators_who_act_at_once_send_each_task_once_and_no_more_than_they_confirmed() {
    let hub = Hub::start("fault:4*30");
    let workspace = Workspace::new(hub.url());
    workspace.write_move_ins("in", 30).run("send in").exits(1);
    let nodes = [workspace.serve(), workspace.serve()];
    let order = [("verb", "retry-tasks"), ("filter", "fault=4")];
    let form = act(&nodes[0], &order).is(409).says("confirm again").says("Retry: 30 tasks").text;
    let confirmation = &form[form.find("confirmation_").unwrap()..][.."confirmation_".len() + 32];
    let retry = |served| act(served, &[order[0], order[1], ("confirmation", confirmation)]);
    std::thread::scope(|scope| nodes.iter().cycle().take(6).for_each(|node| _ = scope.spawn(|| retry(node).is(303))));
    crate::support::wait_until("all to be ready", || nodes[0].count("tasks/count?state=ready") == 30);
    assert_eq!((hub.requests().len(), hub.effects()), (60, 30));
    assert_eq!(workspace.run("audit --json").json_lines().len(), 1);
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
