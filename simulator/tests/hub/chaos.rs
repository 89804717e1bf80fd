//! Seeded chaos.

use std::collections::BTreeSet;

use edsn_simulator::{Chaos, Effect, Simulator};
use futures_util::future::join_all;

use crate::client::{Request, steps};

async fn with(rate: f64, seed: u64) -> Simulator {
    Simulator::builder().chaos(Chaos::new(rate, Some(seed)).unwrap()).start().await.unwrap()
}

/// Sends them together, without reading the answers, some of which never come.
async fn send_all(simulator: &Simulator, requests: &[Request]) {
    let before = simulator.ledger().requests();
    let _streams = join_all(requests.iter().map(|request| request.start(simulator))).await;
    simulator.wait_for_requests(before + requests.len() as u64).await;
}

/// The steps that each of 40 requests meets in three tries.
async fn run(seed: u64, reversed: bool) -> Vec<Vec<String>> {
    let simulator = with(0.3, seed).await;
    let operation = Request::new("MoveIn").operation;
    let mut met = vec![Vec::new(); 40];
    for _ in 0..3 {
        let request = |number| Request::of(operation.clone()).with("ExternalReference", &format!("order-{number}-"));
        let mut requests: Vec<_> = (0..met.len()).map(request).collect();
        if reversed {
            requests.reverse();
            requests.insert(7, request(99));
        }
        send_all(&simulator, &requests).await;
    }
    for entry in simulator.ledger().entries {
        let body = String::from_utf8_lossy(&entry.request);
        if let Some(number) = (0..met.len()).find(|number| body.contains(&format!("order-{number}-"))) {
            met[number].push(entry.step.to_string());
        }
    }
    met
}

#[tokio::test]
async fn the_seed_decides_whatever_the_ids_and_the_order() {
    let first = run(7, false).await;
    assert_eq!(first, run(7, true).await);
    assert_ne!(first, run(8, false).await);
    let failures = first.iter().flatten().filter(|step| *step != "ok").count();
    assert!((20..55).contains(&failures), "{failures} of 120");
}

#[tokio::test]
async fn a_processed_message_id_is_never_told_that_it_was_not() {
    let simulator = with(1.0, 1).await;
    simulator.set_script("ok".parse().unwrap()).await;
    send_all(&simulator, &vec![Request::new("MoveIn"); 80]).await;
    assert!(steps(&simulator).iter().all(|step| !step.starts_with("fault") || step == "fault:6"));
    assert_eq!(simulator.ledger().effects(), 1);
}

#[tokio::test]
async fn each_service_gets_only_what_its_clients_survive() {
    for (operation, expected, replays) in [
        ("MoveIn", &["fault:1", "fault:3", "fault:5", "fault:6"][..], true),
        ("P4CollectedDataBatchResultRequest", &["fault:37"], false),
    ] {
        let simulator = with(1.0, 1).await;
        let operation = Request::new(operation).operation;
        send_all(&simulator, &(0..80).map(|_| Request::of(operation.clone())).collect::<Vec<_>>()).await;
        let faults: BTreeSet<_> = steps(&simulator).into_iter().filter(|step| step.starts_with("fault")).collect();
        assert_eq!(Vec::from_iter(faults), expected);
        let loses_a_reply =
            simulator.ledger().entries.iter().any(|entry| entry.effect == Effect::TookEffect && entry.reply.is_none());
        assert!(replays || !loses_a_reply);
    }
}
