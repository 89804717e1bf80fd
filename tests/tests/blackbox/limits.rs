//! Input past each stated limit, with the gateway's memory capped at 256 MB.

use std::io::{Read, Write};
use std::net::TcpStream;

use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::Method;

use crate::support::documents::{self, MOVE_IN};
use crate::support::{Answer, Hub, Mock, Served, Workspace, heavy_turn};

/// Each thread's stack counts too, so their number must not depend on the machine.
const CAP: &str = "ulimit -d 250000; export TOKIO_WORKER_THREADS=2";
const JOBS: &str = "/v1/profiles/orders/jobs";

fn capped(hub: &Hub) -> (Workspace, Served) {
    let workspace = Workspace::new(hub.url());
    let served = Served::start(workspace.write_profile("orders", "").gateway_after(CAP, "serve"));
    (workspace, served)
}

/// A gigabyte, when it is unpacked.
fn gzip_bomb(start: &str) -> Vec<u8> {
    let pack = |bytes: &[u8]| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(bytes).and_then(|()| packer.finish()).unwrap()
    };
    [pack(start.as_bytes()), pack(&[b' '; 1 << 20]).repeat(1024)].concat()
}

/// What the gateway answers to these bytes, after which the client stays silent.
fn answer_to(served: &Served, bytes: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(&served.url["http://".len()..]).unwrap(), String::new());
    _ = stream.write_all(bytes.as_bytes());
    _ = stream.read_to_string(&mut answer);
    answer
}

#[test]
fn documents_past_a_limit_are_refused() {
    let (_turn, hub) = (heavy_turn(), Hub::start(""));
    let (workspace, served) = capped(&hub);
    let entities: String =
        (1..12).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
    for (document, cause) in [
        (format!("<!DOCTYPE a [<!ENTITY e0 'x'>{entities}]><a>&e11;</a>"), "DTD"),
        ("<a>".repeat(1_000_000), "64"),
        (format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000)), "64"),
        (format!("<a>{}</a>", "<b/>".repeat(4_000_000)), "split"),
        (format!("{{\"a\":[{}0]}}", "0,".repeat(8_000_000)), "split"),
    ] {
        for path in ["/v1/tasks", JOBS] {
            served.post(path, &document).is(422).says(cause);
        }
    }
    let csv = served.request(Method::POST, JOBS).header("content-type", "text/csv");
    Answer::to(csv.body(format!("a,b\n{}", "1,2\n".repeat(4_000_000)))).is(422).says("split");
    let packed = served.request(Method::POST, "/v1/tasks").header("content-encoding", "gzip");
    Answer::to(packed.body(gzip_bomb("<a>")[..10_000].to_vec())).is(415);
    assert!(answer_to(&served, "POST /v1/tasks HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n").contains(" 413 "));

    served.post("/v1/tasks?wait=1m", MOVE_IN).is(200);
    assert_eq!((workspace.tasks("").len(), workspace.jobs("").len()), (1, 0));
}

#[test]
fn an_endless_file_is_refused() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.gateway_after(CAP, "send /dev/zero").run().exits(2).says("MiB");
}

#[test]
fn a_reply_that_unpacks_past_the_limit_stops_its_task() {
    let start = documents::reply("MoveIn");
    let hub = Mock::answering([Mock::xml(200, gzip_bomb(&start[..200])).insert_header("content-encoding", "gzip")]);
    let task =
        Workspace::new(hub.url()).gateway_after(CAP, "send move-in.xml --json").run().exits(1).task().is("error");
    assert!(task.text("error").contains("max_reply_bytes"), "{task}");
}

#[test]
#[ignore = "waits 15 seconds"]
fn slow_clients_are_cut_off_and_keep_nobody_out() {
    let hub = Hub::start("");
    let (_workspace, served) = capped(&hub);
    let half_a_body = "POST /v1/tasks HTTP/1.1\r\nContent-Length: 16000000\r\n\r\n<a>";
    std::thread::scope(|scope| {
        let served = &served;
        let slow = |bytes| Vec::from_iter((0..100).map(|_| scope.spawn(move || answer_to(served, bytes))));
        let (bodies, heads) = (slow(half_a_body), slow("POST /v1/tasks HTTP/1.1\r\nHost"));
        served.post("/v1/tasks?wait=1m", MOVE_IN).is(200);
        assert!(bodies.into_iter().all(|client| client.join().unwrap().contains(" 408 ")));
        assert!(heads.into_iter().all(|client| !client.join().unwrap().contains(" 20")));
    });
}

#[test]
fn small_documents_that_would_grow_huge_are_refused_in_little_memory() {
    let (_turn, hub) = (heavy_turn(), Hub::start(""));
    // Each has a gateway of its own, since the allocator keeps freed memory for a while.
    let refuses = |path: &str, content_type: &str, body: &str| {
        let (_workspace, served) = capped(&hub);
        let post = served.request(Method::POST, path).header("content-type", content_type).body(body.to_owned());
        let answer = Answer::to(post).is(422);
        let peak = served.process.status_figure("VmHWM");
        assert!(peak < 150_000, "{peak} kB for {body:.20} at {path}");
        answer
    };
    let long_key =
        format!(r#"{{"MoveInRequestEnvelope": {{"{}": [{}1]}}}}"#, "k".repeat(400_000), "1,".repeat(200_000));
    refuses("/v1/tasks", "application/json", &long_key).says("limit");
    let commas = ",".repeat(16_000_000);
    for sheet in [format!("{commas}a"), format!("a,b\n1,2\n{commas}a"), commas] {
        for path in ["/v1/tasks?operation=MoveIn", JOBS] {
            refuses(path, "text/csv", &sheet);
        }
    }
}

#[test]
fn a_reply_limit_that_cannot_be_kept_is_refused() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.configure("hub.max_reply_bytes = 40000000").run("check").exits(2).says("16777216");
}
