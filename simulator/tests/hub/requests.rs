//! Validation, replay, violations, limits and the ledger.

use edsn_schemas::{FaultCode, Header};
use edsn_simulator::{Effect, Simulator, Violation};
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::client::{Request, body_of, effects, read_all, simulator, write};

#[tokio::test]
async fn the_ledger_describes_a_request() {
    let simulator = simulator("").await;
    let request = Request::new("MoveIn");
    let response = request.send(&simulator).await.unwrap();

    let entry = &simulator.ledger().entries[0];
    assert_eq!((entry.service.as_deref(), entry.operation.as_deref()), (Some("MoveIn"), Some("MoveIn")));
    assert_eq!(entry.sender.as_deref(), Some("8719999000015"));
    assert_eq!(entry.message_id.as_deref(), Header::of(&request.message).message_id);
    assert_eq!((entry.connection, entry.soap_action.as_deref()), (1, Some("\"urn:MoveIn\"")));
    assert_eq!(entry.request, request.body());
    assert_eq!(entry.reply.as_deref(), Some(body_of(&response).as_bytes()));
    assert_eq!(entry.violations, []);
}

#[tokio::test]
async fn an_invalid_request_gets_fault_2_with_the_reason() {
    let simulator = simulator("").await;
    let fault = Request::new("MoveIn").with("EANID", "12\n3").fault(&simulator).await;
    assert_eq!(fault.code, Some(FaultCode(2)));
    assert!(fault.details.unwrap().contains("EANID"));
    assert!(!simulator.ledger().entries[0].to_string().contains('\n'));

    let mut unknown = Request::new("MoveIn");
    unknown.message.name = "MovInRequestEnvelope".into();
    assert!(unknown.fault(&simulator).await.details.unwrap().contains("did you mean MoveInRequestEnvelope"));

    let garbage = write(&simulator, "POST / HTTP/1.0\r\nContent-Length: 3\r\n\r\n<a>").await.unwrap();
    assert!(read_all(garbage).await.unwrap().contains("<ErrorCode>2</ErrorCode>"));
    assert_eq!(effects(&simulator), [Effect::None; 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn copies_that_arrive_together_take_effect_once() {
    let simulator = simulator("").await;
    let request = Request::new("MoveIn");
    let replies = join_all((0..32).map(|_| request.reply(&simulator))).await;
    assert!(replies.iter().all(|reply| *reply == replies[0]));
    assert_eq!(simulator.ledger().effects(), 1);
}

#[tokio::test]
async fn a_message_id_belongs_to_its_sender() {
    let simulator = simulator("").await;
    let request = Request::new("MoveIn");
    request.reply(&simulator).await;
    request.with("SenderID", "8719999000022").reply(&simulator).await;
    assert_eq!(effects(&simulator), [Effect::TookEffect; 2]);
}

#[tokio::test]
async fn a_service_that_is_not_idempotent_never_replays() {
    let simulator = Simulator::builder().not_idempotent("movein").start().await.unwrap();
    for request in [Request::new("TMR"), Request::new("MoveIn")] {
        assert_ne!(request.reply(&simulator).await, request.reply(&simulator).await);
    }
    assert_eq!(effects(&simulator), [Effect::TookEffect; 4]);
}

#[tokio::test]
async fn violations_are_recorded_and_still_answered() {
    let simulator = simulator("").await;
    let request = Request::new("MoveIn");
    let first = request.reply(&simulator).await;
    let astray = Request { path: "/other".into(), soap_action: "urn:Other".into(), ..request.clone() };
    assert_eq!(astray.with("Surname", "Ander").reply(&simulator).await, first);
    request.clone().with("CreationTimestamp", "2026-03-01T09:30:00Z").reply(&simulator).await;

    let entries = simulator.ledger().entries;
    let expected = [
        Violation::WrongSoapAction { expected: request.soap_action },
        Violation::WrongPath { expected: request.path },
        Violation::OtherContent,
    ];
    assert_eq!(entries[1].violations, expected);
    assert_eq!(entries[2].violations, []);
}

#[tokio::test]
async fn eviction_is_counted_and_forgets_the_message_id() {
    let simulator = Simulator::builder().ledger_size(2).start().await.unwrap();
    let (forgotten, kept) = (Request::new("MoveIn"), Request::new("MoveIn"));
    for request in [&forgotten, &kept, &kept, &kept, &kept, &forgotten] {
        request.reply(&simulator).await;
    }
    assert_eq!(effects(&simulator), [Effect::Replayed, Effect::TookEffect]);
    assert_eq!(simulator.ledger().evicted, 4);
}

#[tokio::test]
async fn expect_100_continue_is_answered_before_the_body() {
    let simulator = simulator("").await;
    let request = Request::new("MoveIn");
    let mut stream = write(&simulator, &request.head("Expect: 100-continue\r\nConnection: close\r\n")).await.unwrap();
    let mut interim = [0; 25];
    stream.read_exact(&mut interim).await.unwrap();
    assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream.write_all(request.body().as_bytes()).await.unwrap();
    assert!(read_all(stream).await.unwrap().starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn what_is_not_a_whole_post_gets_a_4xx_and_uses_no_step() {
    let simulator = simulator("fault:3").await;
    let chunk = "x".repeat(17 << 20);
    for (status, text) in [
        (405, "DELETE / HTTP/1.1\r\n\r\n".to_owned()),
        (400, "not http\r\n\r\n".to_owned()),
        (413, "POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n".to_owned()),
        (413, format!("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{chunk}", chunk.len())),
        (431, format!("POST / HTTP/1.1\r\nLong: {}\r\n\r\n", &chunk[..100_000])),
    ] {
        let response = read_all(write(&simulator, &text).await.unwrap()).await.unwrap();
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{status}: {response}");
    }
    assert_eq!(Request::new("MoveIn").fault(&simulator).await.code, Some(FaultCode(3)));
}
