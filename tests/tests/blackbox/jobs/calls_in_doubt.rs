//! `http` calls whose outcome is unknown, and answers that are not what they should be.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use wiremock::ResponseTemplate;

use super::bench::{Bench, routes};
use super::operator::{Operator, bodies, calling, idempotency_keys, webhook};
use crate::support::{Mock, wait_until};

fn silent_and_then(statuses: &[u16]) -> Mock {
    let silence = ResponseTemplate::new(200).set_delay(Duration::from_secs(3600));
    Mock::answering(
        [silence].into_iter().chain(statuses.iter().map(|status| ResponseTemplate::new(*status))).collect::<Vec<_>>(),
    )
}

#[track_caller]
fn assert_all_the_same_call(mock: &Mock, count: usize) {
    let (keys, bodies) = (idempotency_keys(mock), bodies(mock));
    assert_eq!((&keys, &bodies), (&vec![keys[0].clone(); count], &vec![bodies[0].clone(); count]));
}

#[test]
fn a_409_after_a_time_out_is_passing() {
    let mock = silent_and_then(&[409, 200]);
    Bench::new().start(&routes(&[calling(&mock) + ", timeout = '1s', content = 'now'"]), "{}").is("success");
    assert_all_the_same_call(&mock, 3);
    Bench::new().start(&routes(&[calling(&webhook(&[409, 200]))]), "{}").is("error");
}

#[test]
fn the_key_outlasts_retries_by_hand_whatever_the_repeats_were_answered() {
    let (bench, mock) = (Bench::new(), silent_and_then(&[409, 401, 200]));
    let job = bench.start(&routes(&[calling(&mock) + ", timeout = '1s', retry_for = '0s', content = 'now'"]), "{}");
    for state in ["error", "error", "success"] {
        bench.act("retry", &job);
        bench.after_run(&job).is(state);
    }
    assert_all_the_same_call(&mock, 4);
}

#[test]
fn a_later_route_in_doubt_keeps_its_key_unless_it_has_something_else_to_say() {
    for (content, is_the_same) in [("now", true), ("routes[1].state", false)] {
        let (bench, first, later) = (Bench::new(), webhook(&[400, 200]), silent_and_then(&[200]));
        let route = format!("{}, timeout = '1s', retry_for = '0s', content = '{content}'", calling(&later));
        let job = bench.start(&routes(&[calling(&first), route]), "{}").has_routes("error error");
        bench.act("retry", &job);
        bench.after_run(&job).has_routes("success success");
        let keys = idempotency_keys(&later);
        assert_eq!(keys[0] == keys[1], is_the_same, "{content}");
    }
}

#[test]
fn a_409_after_a_crash_during_the_call_is_passing() {
    let (bench, mock) = (Bench::new(), silent_and_then(&[409, 200]));
    let served = bench.write_profile("main", routes(&[calling(&mock)])).serve();
    let job = bench.enqueue("main");
    wait_until("the call", || mock.requests().len() == 1);
    served.process.kill();
    let _served = bench.serve();
    bench.once_ended(&job).is("success");
    assert_all_the_same_call(&mock, 3);
}

#[test]
fn a_200_whose_body_breaks_off_is_success() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let route =
        format!("type = 'http', method = 'GET', retry_for = '2s', url = 'http://{}'", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{\"cut\":").unwrap();
    });
    assert_eq!(Bench::new().start(&routes(&[route]), "{}").is("success")["routes"][0]["status"], 200);
    server.join().unwrap();
}

#[test]
fn calls_of_test_and_simulated_jobs_say_so() {
    let (bench, mock) = (Bench::new(), webhook(&[200]));
    ["", "--test", "--simulate"]
        .iter()
        .for_each(|options| _ = bench.start_with(&routes(&[calling(&mock)]), "{}", options).exits(0));
    let marks: Vec<_> = mock
        .requests()
        .iter()
        .map(|request| request.headers.get("edsn-test").is_some_and(|mark| mark == "true"))
        .collect();
    assert_eq!(marks, [false, true, true]);
}
