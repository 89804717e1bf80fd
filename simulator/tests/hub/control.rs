//! `/_sim/`.

use edsn_simulator::Simulator;
use serde_json::{Value, json};

use crate::client::{Request, body_of, http, simulator, steps};

async fn ask(simulator: &Simulator, line: &str, body: &str) -> Value {
    let response = http(simulator, line, "", body).await;
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    serde_json::from_str(body_of(&response)).unwrap()
}

#[tokio::test]
async fn the_ledger_is_paged_and_filtered_and_counts_what_it_evicted() {
    let simulator = Simulator::builder().ledger_size(3).start().await.unwrap();
    ask(&simulator, "POST /_sim/script", r#"{"script": "ok, fault:3"}"#).await;
    let request = Request::new("MoveIn");
    for _ in 0..4 {
        request.call(&simulator).await;
    }
    let first = ask(&simulator, "GET /_sim/ledger?limit=2", "").await;
    assert_eq!(first["totals"], json!({"requests": 4, "effects": 1, "replays": 2, "refusals": 0, "violations": 0}));
    assert_eq!([&first["evicted"], &first["next"], &first["entries"][0]["number"]], [1, 3, 2]);
    assert_eq!(first["entries"][0].get("request"), None);

    let last = ask(&simulator, "GET /_sim/ledger?after=3&bodies=true", "").await;
    assert_eq!((&last["next"], &last["entries"][0]["request"]), (&Value::Null, &json!(request.body())));
    for (query, count) in [("effect=replayed", 2), ("effect=none&operation=movein", 1), ("sender=1", 0)] {
        let page = ask(&simulator, &format!("GET /_sim/ledger?{query}"), "").await;
        assert_eq!(page["entries"].as_array().unwrap().len(), count, "{query}");
    }
}

#[tokio::test]
async fn queued_items_are_counted_and_polled() {
    let simulator = simulator("").await;
    let xml = json!("<Portaal_MeteringPoint><EANID>871999900000000011</EANID></Portaal_MeteringPoint>");
    for item in [xml, json!({"Portaal_MeteringPoint": {"EANID": 871999900000000028_u64}})] {
        let body = json!({"party": "8719999000015", "operation": "GainResult", "item": item});
        ask(&simulator, "POST /_sim/queues", &body.to_string()).await;
    }
    assert_eq!(ask(&simulator, "GET /_sim/queues", "").await["queues"][0]["items"], 2);
    let page = Request::new("GainResult").reply(&simulator).await.to_xml();
    assert!(page.contains("871999900000000011") && page.contains("871999900000000028"), "{page}");
}

#[tokio::test]
async fn a_reset_forgets_all_and_starts_the_scenario_over() {
    let simulator = simulator("").await;
    ask(&simulator, "POST /_sim/scenario", "[[rule]]\nscript = 'fault:6'").await;
    let request = Request::new("MoveIn");
    request.fault(&simulator).await;
    simulator.set_script("fault:4".parse().unwrap()).await;
    assert_ne!(simulator.queued(), []);

    ask(&simulator, "POST /_sim/reset", "").await;
    assert_eq!(simulator.queued(), []);
    request.fault(&simulator).await;
    assert_eq!((steps(&simulator), simulator.ledger().totals.effects), (vec!["fault:6".into()], 1));
}

#[tokio::test]
async fn chaos_is_switched_on_and_off() {
    let simulator = simulator("").await;
    for (rate, count) in [(1, 1), (0, 2)] {
        assert!(ask(&simulator, "POST /_sim/chaos", &json!({"rate": rate}).to_string()).await["seed"].is_u64());
        let _stream = Request::new("MoveIn").start(&simulator).await;
        assert_eq!(simulator.wait_for_requests(count).await.entries.last().unwrap().by_chaos, rate == 1);
    }
}

#[tokio::test]
async fn a_web_page_changes_nothing() {
    let simulator = simulator("").await;
    let request = Request::new("MoveIn");
    for (path, body) in [("/_sim/script", r#"{"script": "fault:4"}"#), (&request.path, &request.body())] {
        for origin in ["https://site.invalid", "null", simulator.url()] {
            let response = http(&simulator, &format!("POST {path}"), &format!("Origin: {origin}\r\n"), body).await;
            assert!(response.starts_with("HTTP/1.1 403"), "{response}");
        }
    }
    request.reply(&simulator).await;
    assert_eq!(steps(&simulator), ["ok"]);
}

#[tokio::test]
async fn bad_calls_are_told_why() {
    let simulator = simulator("").await;
    let item = |item: &str| format!(r#"{{"party": "8719999000015", "operation": "GainResult", "item": {item}}}"#);
    for (line, body, cause) in [
        ("GET /_sim/reset", "", "POST to"),
        ("GET /_sim", "", "GET health"),
        ("GET /_sim/ledger?limit=0", "", "from 1"),
        ("GET /_sim/ledger?efect=none", "", "`effect`"),
        ("GET /_sim/ledger?operation=MoveInn", "", "MoveInn"),
        ("GET /_sim/ledger?service=MoveInn", "", "MoveInn"),
        ("POST /_sim/script", "{", "JSON"),
        ("POST /_sim/script", r#"{"script": "fualt"}"#, "timeout-before"),
        ("POST /_sim/chaos", r#"{"rate": 30}"#, "0.3"),
        ("POST /_sim/scenario", "\n[[rule]]", "scenario:2"),
        ("POST /_sim/queues", &item("{}"), "one element"),
        ("POST /_sim/queues", &item("\"<a\""), "cannot be read"),
        ("POST /_sim/queues", &item(&("{\"a\":".repeat(9999) + "1" + &"}".repeat(9999))), "deeper"),
    ] {
        let response = http(&simulator, line, "", body).await;
        assert!(response.starts_with("HTTP/1.1 4") && response.contains(cause), "{line}: {response}");
    }
    assert_eq!(ask(&simulator, "GET /_sim/health", "").await["status"], "ok");
}
