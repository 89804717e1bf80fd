//! Callers that wait for a result keep nobody else out.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use reqwest::Method;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::with_one_node_and_three;
use crate::support::documents::move_in;
use crate::support::{Answer, Hub, Served, Workspace};

#[test]
fn health_console_and_submissions_answer_while_five_thousand_wait() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum.or(files.current), ..files }).unwrap();
    with_one_node_and_three(|nodes| {
        let hub = Hub::start("");
        let workspace = Workspace::new(hub.url());
        let served = Served::start(workspace.gateway_after("ulimit -Sn 1024", "serve"));
        let _others = workspace.serve_on(nodes - 1);
        served.post("/v1/services/pause", "").is(200);
        let id = served.post("/v1/tasks", move_in("awaited")).task().id();
        let wait = |_| {
            let address = served.url["http://".len()..].parse().unwrap();
            let mut caller = TcpStream::connect_timeout(&address, Duration::from_secs(60)).unwrap();
            write!(caller, "GET /v1/tasks/{id}?wait=5m HTTP/1.0\r\nhost: localhost\r\n\r\n").unwrap();
            caller
        };
        let callers: Vec<_> = (0..5000).map(wait).collect();

        // Each comes on a new connection.
        let fresh = |method, path| {
            reqwest::Client::builder().no_proxy().build().unwrap().request(method, format!("{}{path}", served.url))
        };
        for (method, path, status) in
            [(Method::GET, "/healthz", 200), (Method::GET, "/", 200), (Method::POST, "/v1/tasks", 202)]
        {
            Answer::to(fresh(method, path).body(move_in("new")).timeout(Duration::from_secs(60))).is(status);
        }

        served.post("/v1/services/resume", "").is(200);
        for mut caller in callers {
            let mut answer = String::new();
            caller.read_to_string(&mut answer).unwrap();
            assert!(answer.contains(r#""state":"ready""#), "{answer}");
        }
    });
}
