//! What each step shows the client, and whether it takes effect.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use edsn_schemas::{FaultCode, Rejection};
use edsn_simulator::{Effect, Simulator};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use crate::client::{Request, body_of, effects, read_all, simulator};

#[tokio::test]
async fn only_fault_6_takes_effect() {
    let simulator = simulator("fault:1, fault:2, fault:3, fault:4, fault:5, fault:37, fault:6").await;
    for code in [1, 2, 3, 4, 5, 37, 6] {
        assert_eq!(Request::new("MoveIn").fault(&simulator).await.code, Some(FaultCode(code)));
    }
    assert_eq!(effects(&simulator), [[Effect::None; 6].as_slice(), &[Effect::TookEffect]].concat());
}

#[tokio::test]
async fn a_step_applies_to_a_processed_message_without_a_second_effect() {
    let simulator = simulator("ok, fault:6, fault:3, reject:227, ok").await;
    let request = Request::new("MoveIn");
    let first = request.reply(&simulator).await;
    assert_eq!(request.fault(&simulator).await.code, Some(FaultCode(6)));
    assert_eq!(request.fault(&simulator).await.code, Some(FaultCode(3)));
    assert_eq!(Rejection::all_in(&request.reply(&simulator).await)[0].code, "227");
    assert_eq!(request.reply(&simulator).await, first);
    let expected = [Effect::TookEffect, Effect::Replayed, Effect::None, Effect::None, Effect::Replayed];
    assert_eq!(effects(&simulator), expected);
}

#[tokio::test]
async fn a_time_out_is_silence_until_the_client_hangs_up() {
    let simulator = simulator("timeout-before, timeout-after").await;
    for count in 1..=2 {
        let mut stream = Request::new("MoveIn").start(&simulator).await.unwrap();
        simulator.wait_for_requests(count).await;
        stream.shutdown().await.unwrap();
        assert_eq!(read_all(stream).await.unwrap(), "");
    }
    assert_eq!(effects(&simulator), [Effect::None, Effect::TookEffect]);
}

#[tokio::test]
async fn a_reset_is_a_tcp_reset() {
    let simulator = simulator("reset-before, reset-after").await;
    for _ in 0..2 {
        assert_eq!(Request::new("MoveIn").send(&simulator).await.unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
    assert_eq!(effects(&simulator), [Effect::None, Effect::TookEffect]);
}

#[tokio::test]
async fn truncate_sends_half_of_what_it_announces() {
    let simulator = simulator("truncate").await;
    let request = Request::new("MoveIn");
    let (cut, whole) = (request.send(&simulator).await.unwrap(), request.send(&simulator).await.unwrap());
    let whole = body_of(&whole);
    assert!(cut.contains(&format!("content-length: {}\r\n", whole.len())), "{cut}");
    assert_eq!(body_of(&cut), &whole[..whole.len() / 2]);
    assert_eq!(effects(&simulator), [Effect::TookEffect, Effect::Replayed]);
}

#[tokio::test]
async fn delay_and_drip_take_their_time_even_before_an_outage() {
    for script in ["delay:300ms, down:1h", "drip:300ms, down:1h"] {
        let simulator = simulator(script).await;
        let started = Instant::now();
        Request::new("MoveIn").reply(&simulator).await;
        assert!(started.elapsed() >= Duration::from_millis(300), "{script}");
        assert_eq!(effects(&simulator), [Effect::TookEffect]);
    }
}

#[tokio::test]
async fn http_is_a_proxys_page() {
    let simulator = simulator("http:502").await;
    let response = Request::new("MoveIn").send(&simulator).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 502") && response.contains("<html>"), "{response}");
    assert_eq!(effects(&simulator), [Effect::None]);
}

#[tokio::test]
async fn down_refuses_connections_drops_the_open_ones_and_keeps_the_port() {
    let simulator = simulator("timeout-before, ok, down:1h").await;
    let idle = TcpStream::connect(simulator.address()).await.unwrap();
    let waiting = Request::new("MoveIn").start(&simulator).await.unwrap();
    simulator.wait_for_requests(1).await;

    Request::new("MoveIn").reply(&simulator).await;

    assert!(is_refused(&simulator).await);
    assert_eq!(read_all(idle).await.unwrap(), "");
    assert_eq!(read_all(waiting).await.unwrap(), "");
    let other = tokio::net::TcpSocket::new_v4().unwrap().bind(simulator.address());
    assert_eq!(other.unwrap_err().kind(), ErrorKind::AddrInUse);
    simulator.set_script("fault:3".parse().unwrap()).await;
    assert_eq!(Request::new("MoveIn").fault(&simulator).await.code, Some(FaultCode(3)));
}

#[tokio::test]
async fn a_leading_down_starts_at_once_and_ends_by_itself() {
    assert!(is_refused(&simulator("down:1h").await).await);

    let started = Instant::now();
    let simulator = simulator("down:200ms, fault:5").await;
    while is_refused(&simulator).await {
        assert!(started.elapsed() < Duration::from_secs(60), "still down");
    }
    assert!(started.elapsed() >= Duration::from_millis(200));
    assert_eq!(Request::new("MoveIn").fault(&simulator).await.code, Some(FaultCode(5)));
}

#[tokio::test]
async fn dropping_the_simulator_closes_its_connections() {
    let simulator = simulator("timeout-after").await;
    let waiting = Request::new("MoveIn").start(&simulator).await.unwrap();
    simulator.wait_for_requests(1).await;
    drop(simulator);
    assert_eq!(read_all(waiting).await.unwrap(), "");
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = taken.local_addr().unwrap();
    let error = Simulator::builder().listen(address).start().await.unwrap_err();
    assert!(error.to_string().starts_with(&format!("cannot listen on {address}")), "{error}");
}

async fn is_refused(simulator: &Simulator) -> bool {
    TcpStream::connect(simulator.address()).await.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

#[tokio::test]
async fn retry_after_has_no_effect_and_a_malformed_reply_has() {
    let simulator = simulator("retry-after:1m, malformed, alert-after").await;
    let request = Request::new("MoveIn");

    let (busy, broken) = (request.send(&simulator).await.unwrap(), request.send(&simulator).await.unwrap());

    assert!(busy.starts_with("HTTP/1.1 503") && busy.contains("retry-after: 60\r\n"), "{busy}");
    assert!(broken.ends_with("</soap:Envelope>") && edsn_schemas::Element::parse(body_of(&broken).as_bytes()).is_err());
    assert!(request.send(&simulator).await.is_err());
    assert_eq!(effects(&simulator), [Effect::None, Effect::TookEffect, Effect::Replayed]);
}
