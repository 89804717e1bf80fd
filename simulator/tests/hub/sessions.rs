//! Sessions.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use edsn_simulator::Simulator;
use serde_json::json;

use crate::client::{Request, ask, http, simulator, steps};

pub async fn session(simulator: &Simulator, script: &str) -> (String, SocketAddr) {
    let answer = ask(simulator, "POST /_sim/sessions", &json!({ "script": script }).to_string()).await;
    let address = answer["url"].as_str().unwrap().trim_start_matches("http://").parse().unwrap();
    (answer["id"].as_str().unwrap().into(), address)
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_run_their_own_scripts_at_once() {
    let simulator = &simulator("fault:4*forever").await;
    let request = &Request::new("MoveIn");
    let run = |number: u32| async move {
        let own = [format!("fault:{}", 100 + number), "fault:6".into(), format!("fault:{}", 200 + number), "ok".into()];
        let (_, hub) = session(simulator, &own.join(", ")).await;
        for _ in &own {
            request.send(&hub).await.unwrap();
        }
        let ledger = ask(&hub, "GET /_sim/ledger", "").await;
        assert_eq!(
            Vec::from_iter(ledger["entries"].as_array().unwrap().iter().map(|entry| entry["step"].as_str().unwrap())),
            own
        );
        assert_eq!(
            (&ledger["totals"]["effects"], &ask(&hub, "GET /_sim/queues", "").await["queues"][0]["items"]),
            (&json!(1), &json!(1))
        );
    };

    futures_util::future::join_all((0..50).map(run)).await;

    assert_eq!((steps(simulator).len(), simulator.queued().len()), (0, 0));
}

#[tokio::test]
async fn an_outage_a_clock_and_a_reset_concern_one_alone() {
    let simulator = simulator("").await;
    let [(_, down), (_, busy), (_, other)] =
        [session(&simulator, "down:1h").await, session(&simulator, "").await, session(&simulator, "").await];
    let request = Request::new("MoveIn");
    request.reply(&busy).await;

    ask(&other, "POST /_sim/reset", "").await;
    ask(&simulator, "POST /_sim/reset", "").await;
    ask(&other, "POST /_sim/clock", r#"{"now": "2031-01-01"}"#).await;

    assert_eq!(request.send(&down).await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    assert_eq!(ask(&busy, "GET /_sim/ledger", "").await["totals"]["requests"], 1);
    assert_eq!(ask(&busy, "GET /_sim/clock", "").await["set"], false);
}

#[tokio::test]
async fn one_ends_when_it_is_deleted_from_either_side_or_has_idled() {
    let simulator = Simulator::builder().session_idle(Duration::from_secs(2)).start().await.unwrap();
    let [first, second, _] =
        [session(&simulator, "").await, session(&simulator, "").await, session(&simulator, "").await];

    for ((id, hub), at) in [(&first, simulator.address()), (&second, second.1)] {
        ask(&at, &format!("DELETE /_sim/sessions/{id}"), "").await;
        assert!(Request::new("MoveIn").send(hub).await.is_err());
        assert!(http(&simulator, &format!("DELETE /_sim/sessions/{id}"), "", "").await.starts_with("HTTP/1.1 404"));
    }
    let idled = async {
        while ask(&simulator, "GET /_sim/sessions", "").await["sessions"] != json!([]) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), idled).await.unwrap();
}
