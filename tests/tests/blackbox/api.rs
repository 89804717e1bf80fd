//! The HTTP API of `serve`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, Hub, Served, Workspace, documents, wait_until};

fn keyed(served: &Served, path: &str, key: &str, body: &str) -> Answer {
    Answer::to(served.request(Method::POST, path).header("Idempotency-Key", key).body(body.to_owned()))
}

#[track_caller]
fn refused(answer: Answer, status: u16, detail: &str) -> Answer {
    let answer = answer.is(status).says(detail);
    assert_eq!(answer.headers["content-type"], "application/problem+json");
    assert_eq!(answer["status"], status);
    answer
}

#[test]
fn a_task_is_accepted_once_stored_and_answered_once_ended() {
    let hub = Hub::start("down:10m");
    let workspace = Workspace::new(hub.url());
    let served = workspace.serve();
    let accepted = keyed(&served, "/v1/tasks?process=p1", "k", documents::MOVE_IN).is(202);
    let location = accepted.headers["location"].to_str().unwrap().to_owned();
    let id = accepted.task().is("pending").id();

    hub.set_script("ok");
    let task = served.get(&format!("{location}?wait=1m")).is(200).task().is("ready");
    assert_eq!(task, workspace.task());
    assert_eq!(keyed(&served, "/v1/tasks", "\"k\"", documents::MOVE_IN).is(200).task().id(), id);
    refused(keyed(&served, "/v1/tasks", "k", &documents::move_in("other")), 409, &id);
    assert_eq!(served.get("/v1/processes/p1").is(200)["tasks"][0]["id"], id);
    assert_eq!(hub.effects(), 1);
}

#[test]
fn lists_are_paged_and_actions_take_filters() {
    let hub = Hub::start("fault:4*5, ok");
    let workspace = Workspace::new(hub.url());
    let served = workspace.serve();
    let mut ids = Vec::new();
    for number in 0..5 {
        ids.push(served.post("/v1/tasks?wait=1m", documents::move_in(&format!("r{number}"))).is(200).task().id());
    }
    let (mut listed, mut path) = (Vec::new(), Some("/v1/tasks?fault=4&limit=2".to_owned()));
    while let Some(page) = path.map(|path| served.get(&path).is(200)) {
        listed.extend(page["items"].as_array().unwrap().iter().map(|task| task["id"].clone()));
        path = page["next"].as_str().map(|next| format!("/v1/tasks?fault=4&limit=2&after={next}"));
    }
    assert_eq!(listed, ids);

    served.post(&format!("/v1/tasks/{}/cancel", ids[0]), "").is(200).task().is("cancelled");
    refused(served.post(&format!("/v1/tasks/{}/retry", ids[0]), ""), 409, "final");
    served.post(&format!("/v1/tasks/{}/retry", ids[1]), documents::move_in("corrected")).is(200).says("corrected");
    refused(served.post("/v1/tasks/retry", ""), 422, "give a filter");
    assert_eq!(served.post("/v1/tasks/retry?state=error&dry_run=true", "").is(200)["changed"], json!(ids[2..]));
    assert_eq!(served.get("/v1/tasks/count?state=error&since=1h")["count"], 3);
    served.get("/metrics").says("edsn_tasks{state=\"error\"} 3");
    served.post("/v1/tasks/retry?state=error", "").is(200);
    wait_until("the retries", || served.get("/v1/tasks/count?state=ready")["count"] == 4);
}

#[test]
fn wrong_calls_get_problem_details_and_store_nothing() {
    let workspace = Workspace::new(Hub::start("ok").url());
    let served = workspace.serve();
    let invalid = served.post("/v1/tasks", documents::MOVE_IN.replace("871999900000000011", "12"));
    assert!(refused(invalid, 422, "EANID")["errors"][0]["line"].is_u64());
    for (path, status, detail) in [
        ("/v1/tasks?wiat=1s", 400, "no query parameter wiat"),
        ("/v1/tasks?wait=soon", 400, "wait: this is not a duration"),
        ("/v1/tasks?party=nobody", 422, "no party nobody"),
        ("/v1/tasks/12/retry", 400, "not such an ID"),
        ("/v1/tasks/task_01a2af4cdc8e72d9af219b271d55b3cc/retry", 404, "no task"),
        ("/v1/profiles/absent/jobs", 404, "no profile absent"),
        ("/v1/jobs", 405, "/openapi.json"),
        ("/v2", 404, "/openapi.json"),
    ] {
        refused(served.post(path, documents::MOVE_IN), status, detail);
    }
    for (header, value, status) in
        [("Origin", "https://other.example", 403), ("Host", "other.example", 403), ("Content-Encoding", "gzip", 415)]
    {
        let request = served.request(Method::POST, "/v1/tasks").header(header, value);
        refused(Answer::to(request.body(documents::MOVE_IN)), status, "");
    }
    served.post("/v1/validate", documents::MOVE_IN).is(200).says("MoveIn");
    assert!(workspace.tasks("").is_empty());
}

#[test]
fn jobs_and_profiles_are_managed() {
    let workspace = Workspace::new(Hub::start("ok").url());
    let profile = "[dictionary]\nsum = { type = 'integer', input = true, output = true }\n\
                   [[mapping]]\nset = { sum = 'sum + input[0].n | int' }";
    let served = workspace.write_profile("add", profile).serve();
    let csv = served.request(Method::POST, "/v1/profiles/add/jobs?wait=1m&set=sum=40&test=true");
    let job = Answer::to(csv.header("Content-Type", "text/csv; charset=utf-8").body("n;m\r\n2;3\r\n")).is(200).job();
    assert_eq!((&job["dictionary"], &job["test"]), (&json!({ "sum": 42 }), &json!(true)));
    assert_eq!(served.get(&format!("/v1/jobs/{}/input", job.id())).text, "n;m\r\n2;3\r\n");
    refused(served.post("/v1/profiles/add/jobs", "{broken"), 422, "line");

    assert_eq!(served.post("/v1/profiles/add/suspend?reason=work&until=1h", "")["suspension"]["reason"], "work");
    let queued = keyed(&served, "/v1/profiles/add/jobs?set=sum=1", "k", r#"[{"n":1}]"#).is(202).job().is("suspended");
    served.post(&format!("/v1/jobs/{}/remove", queued.id()), "").is(200).job().is("removed");
    let restarted = served.post("/v1/jobs/restart?state=removed", "").is(200)["changed"][0].clone();
    served.post("/v1/profiles/add/unsuspend", "").is(200);
    served.get(&format!("/v1/jobs/{}?wait=1m", restarted.as_str().unwrap())).job().is("success");

    served.post("/v1/profiles/add/deactivate", "").is(200);
    refused(served.post("/v1/profiles/add/jobs", "{}"), 409, "inactive");
    workspace.write_profile("strict", "error_when_suspended = true");
    assert_eq!(served.post("/v1/reload", "").is(200)["items"][1]["change"], "loaded");
    served.post("/v1/profiles/strict/suspend", "").is(200);
    let kept = refused(served.post("/v1/profiles/strict/jobs", "{}"), 409, "suspended")["job"].clone();
    assert_eq!(served.get("/v1/jobs?profile=strict&state=error")["items"][0]["id"], kept);
}

#[test]
fn the_description_is_whole_and_its_plain_routes_answer() {
    fn references(value: &Value) -> Vec<&str> {
        match value {
            Value::Object(map) => {
                map.get("$ref").and_then(Value::as_str).into_iter().chain(map.values().flat_map(references)).collect()
            }
            Value::Array(items) => items.iter().flat_map(references).collect(),
            _ => Vec::new(),
        }
    }
    let workspace = Workspace::new(Hub::start("ok").url());
    let served = workspace.serve();
    let description = served.get("/openapi.json").is(200);
    assert!(references(&description).len() > 50);
    for reference in references(&description) {
        assert!(description.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let in_path = operation["parameters"].as_array().into_iter().flatten().filter(|one| one["in"] == "path");
            assert_eq!(in_path.count(), path.matches('{').count(), "{method} {path}");
            if method == "get" && !path.contains('{') {
                served.get(path).is(200);
            }
        }
    }
    let sample = served.get("/v1/operations/MoveIn/sample?format=json").is(200);
    served.post("/v1/validate", sample.text).is(200);
}

#[test]
fn serve_listens_on_loopback_only() {
    let workspace = Workspace::new(Hub::start("ok").url());
    workspace.configure("listen = '0.0.0.0:0'").run("serve").exits(2).says("use 127.0.0.1");
}

#[cfg(unix)]
#[test]
fn a_waiting_caller_gets_its_answer_when_the_gateway_stops() {
    let hub = Hub::start("down:10m");
    let workspace = Workspace::new(hub.url());
    let served = workspace.serve();
    let request = served.request(Method::POST, "/v1/tasks?wait=5m").body(documents::MOVE_IN);
    let caller = std::thread::spawn(|| Answer::to(request));
    workspace.wait_for_task(|_| true);
    served.process.stop_with(rustix::process::Signal::TERM).exits(0);
    caller.join().unwrap().is(202).task().is("pending");
}

#[test]
fn the_example_profiles_run_under_simulate() {
    let workspace = Workspace::empty();
    workspace.run("init").exits(0);
    let order = include_str!("../../../examples/order.json");
    let served = Served::start(workspace.gateway("serve --simulate=ok,reject:201"));
    let job = served.post("/v1/profiles/move-in/jobs?wait=1m", order).is(200).job().is("success");
    assert!(workspace.read(&format!("out/{}.json", job.id())).contains("Dossier"));
    let job = served.post("/v1/profiles/move-in/jobs?wait=1m", order).is(200).job().has_routes("error skipped success");
    assert!(workspace.read(&format!("out/alerts/{}.json", job.id())).contains("201"));
    assert!(!workspace.path("gateway.db").exists());
}

#[test]
fn the_example_webhook_hears_of_an_order_that_makes_no_task() {
    let (workspace, office) =
        (Workspace::empty(), crate::support::Mock::answering([wiremock::ResponseTemplate::new(200)]));
    workspace.run("init").exits(0);
    let profile = workspace.read("profiles/move-in-webhook.toml").replace("http://127.0.0.1:9000", &office.url());
    workspace.write_profile("move-in-webhook", profile).write("order.json", r#"{"order": "order-7"}"#);
    workspace.run("jobs start move-in-webhook order.json --simulate").exits(1);
    let heard: serde_json::Value = serde_json::from_slice(&office.requests()[0].body).unwrap();
    assert!(heard["order"] == "order-7" && heard["error"].is_string() && heard["task"].is_null(), "{heard}");
}
