//! `/_sim/`.

use edsn_simulator::Simulator;
use serde_json::{Value, json};

use crate::client::{Request, ask, http, read_all, simulator, steps, write};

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
async fn only_its_own_page_changes_it_and_not_under_a_strangers_name() {
    let simulator = Simulator::builder().host("team.invalid").start().await.unwrap();
    for (host, origin, status) in [
        ("127.0.0.1:1", "http://127.0.0.1:1", "200"),
        ("team.invalid", "http://team.invalid", "200"),
        ("127.0.0.1:1", "http://127.0.0.1:2", "403"),
        ("rebound.invalid", "http://rebound.invalid", "403"),
    ] {
        let head = format!(
            "POST /_sim/reset HTTP/1.0\r\nHost: {host}\r\nOrigin: {origin}\r\nContent-Type: application/json\r\n\r\n"
        );
        assert_eq!(&read_all(write(&simulator, &head).await.unwrap()).await.unwrap()[9..12], status, "{origin}");
    }
    assert!(http(&simulator, "GET /_sim/", "", "").await.contains("frame-ancestors 'none'"));
}

#[tokio::test]
async fn the_clock_stands_still_once_it_is_set_and_advances_by_dutch_days() {
    let simulator = simulator("").await;
    ask(&simulator, "POST /_sim/clock", r#"{"now": "2027-03-27T09:00"}"#).await;
    assert_eq!(ask(&simulator, "POST /_sim/clock", r#"{"advance": "2d"}"#).await["now"], "2027-03-29T07:00:00Z");
    assert_eq!(
        Request::new("GainResult").reply(&simulator).await.find("CreationTimestamp").unwrap().text,
        "2027-03-29T07:00:00Z"
    );
}

#[tokio::test]
async fn bad_calls_are_told_why() {
    let simulator = simulator("").await;
    let item = |item: &str| format!(r#"{{"party": "8719999000015", "operation": "GainResult", "item": {item}}}"#);
    for (line, body, cause) in [
        ("GET /_sim/reset", "", "POST to"),
        ("GET /_sim/helth", "", "GET health"),
        ("POST /_sim/reset?sender=1", "", "takes no parameter"),
        ("POST /_sim/reset", r#"{"sender": "1"}"#, "`sender`"),
        ("POST /_sim/sessions", r#"{"scrip": ""}"#, "`scrip`"),
        ("POST /_sim/clock", "{}", "either"),
        ("POST /_sim/clock", r#"{"advance": "-1d"}"#, "ahead"),
        ("POST /_sim/clock", r#"{"now": "9999-01-01"}"#, "2200"),
        ("GET /_sim/ledger?field=EAN:1", "", "no known element"),
        ("GET /_sim/ledger?violation=path", "", "wrong_path"),
        ("GET /_sim/ledger?ean=8719999000015", "", "18 digits"),
        ("GET /_sim/ledger?wait=1d", "", "at most"),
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
