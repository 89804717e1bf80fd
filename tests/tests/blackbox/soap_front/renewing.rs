//! A client that renews its MessageID after every failure.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use edsn_simulator::{Chaos, Effect, Simulator};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::{call, call_within, client, envelope, fault_in, fronting, order, request};
use crate::support::documents::{EAN, body_element, ean, sample};
use crate::support::postgres::free_port;
use crate::support::{Answer, Hub, Served, Workspace, block_on, heavy_turn, wait_for, wait_until};

const ORDERS: usize = 60;
const PATIENCE: Duration = Duration::from_millis(400);

fn chaotic() -> Hub {
    Hub::with(Simulator::builder().chaos(Chaos::new(0.3, Some(7)).unwrap()))
}

/// Returns once each order has had a reply. The URLs take turns.
fn send_all(urls: &[String], meanwhile: impl FnOnce(&AtomicUsize)) {
    let (next, tries) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        while let number @ ..ORDERS = next.fetch_add(1, Ordering::Relaxed) {
            wait_for("a reply", || {
                let url = &urls[tries.fetch_add(1, Ordering::Relaxed) % urls.len()];
                let answer = call_within(url, &order(&format!("order-{number}")), PATIENCE);
                answer.filter(|text| text.contains("Envelope") && fault_in(text).is_none())
            });
        }
    };
    std::thread::scope(|scope| {
        (0..6).for_each(|_| _ = scope.spawn(work));
        meanwhile(&next);
    });
}

/// How often the hub has processed each order, with a reply or a rejection.
fn effects(hub: &Hub) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for (entry, reference) in hub.requests().iter().zip(hub.references()) {
        *counts.entry(reference).or_default() += usize::from(entry.effect == Effect::TookEffect);
    }
    counts
}

#[test]
fn it_doubles_messages_at_the_hub_and_none_unmarked_through_two_fronts_that_are_killed() {
    let (_turn, direct) = (heavy_turn(), chaotic());
    send_all(&[direct.url().into()], |_| {});
    assert!(effects(&direct).values().any(|count| *count > 1));

    let (hub, ports) = (chaotic(), [free_port(), free_port()]);
    let workspace = Workspace::new(hub.url());
    workspace.configure("lease = '2s'\nhub.timeout = '700ms'");
    let start = |port: u16| {
        Served::start(workspace.gateway("serve").env("EDSN_GATEWAY__SOAP__LISTEN", &format!("127.0.0.1:{port}")))
    };
    let mut nodes = Vec::from(ports.map(start));
    send_all(&ports.map(|port| format!("http://127.0.0.1:{port}")), |begun| {
        for round in 0..4 {
            wait_until("more orders", || begun.load(Ordering::Relaxed) >= 12 * (round + 1));
            nodes.remove(0).process.kill();
            nodes.push(start(ports[round % 2]));
        }
    });

    let marked: Vec<_> = workspace.tasks("--marked").iter().map(|task| task.text("reference")).collect();
    let effects = effects(&hub);
    assert_eq!(effects.len(), ORDERS);
    assert!(workspace.tasks("").len() <= ORDERS + marked.len());
    assert!(effects.iter().all(|(reference, count)| *count <= 1 || marked.contains(reference)), "{effects:?}");
}

#[test]
fn the_same_content_is_a_new_request_once_a_client_has_its_outcome() {
    let hub = Hub::start("");
    let (_workspace, served) = fronting(&hub, "");
    (0..3).for_each(|_| _ = call(&served.front(), &order("one")).is(200));
    assert_eq!(hub.id_pattern(), "ABC");
}

fn read_and_hang_up(served: &Served, envelope: &str) {
    Answer::to(request(&client().build().unwrap(), &served.front(), envelope).header("Connection", "close")).is(200);
}

#[test]
fn a_client_that_times_out_with_the_reply_in_hand_doubles_it_with_a_mark() {
    let hub = Hub::start("delay:400ms*2");
    let (workspace, served) = fronting(&hub, "");
    let (change, question) = (|| order("one"), || envelope(&sample("MasterData")));

    [change(), question(), change(), question()].iter().for_each(|envelope| read_and_hang_up(&served, envelope));

    let tasks = workspace.tasks("");
    let [marked] = &workspace.tasks("--marked")[..] else { panic!("not one mark") };
    let first = tasks.iter().find(|task| task.text("operation") == "MoveIn" && task.id() != marked.id()).unwrap();
    workspace.run(&format!("tasks show {}", marked.id())).says(&format!("the same as {}", first.id()));
    assert_eq!(tasks.len(), 4);
}

#[test]
fn a_slow_page_that_its_client_may_have_dropped_is_marked() {
    let hub = Hub::with(Simulator::builder().page_size(1).script("delay:4s".parse().unwrap()));
    hub.queue("GainResult", (0..2).map(ean));
    let (workspace, served) = fronting(&hub, "");

    (0..3).for_each(|_| read_and_hang_up(&served, &envelope(&sample("GainResult"))));

    let [marked] = &workspace.tasks("--marked")[..] else { panic!("not one mark") };
    workspace.run(&format!("tasks show {} --bodies", marked.id())).says("possible loss").says(&ean(0));
}

#[test]
fn a_poll_gets_the_page_that_the_one_before_missed_and_each_page_once() {
    for script in ["delay:1s", "delay:1s, reset-after, fault:3"] {
        let hub = Hub::with(Simulator::builder().page_size(2).script(script.parse().unwrap()));
        hub.queue("GainResult", (0..9).map(ean));
        let (_workspace, served) = fronting(&hub, "");
        let poll = || envelope(&sample("GainResult"));

        assert_eq!(call_within(&served.front(), &poll(), PATIENCE), None);
        let pages: Vec<_> =
            (0..7).map(|_| body_element(call(&served.front(), &poll()).is(200).text.as_bytes())).collect();

        let items = pages.iter().flat_map(|page| page.descendants()).filter(|element| element.name == "EANID");
        let mut eans: Vec<_> = items.map(|element| element.text.clone()).collect();
        eans.sort();
        assert_eq!(eans, Vec::from_iter((0..9).map(ean)), "{script}");
    }
}

#[test]
fn sending_anew_after_a_fault_retries_the_task_and_leaves_no_second() {
    for (script, pattern) in [("fault:4", "AB"), ("reset-after, fault:4", "AAA")] {
        let hub = Hub::start(script);
        let (workspace, served) = fronting(&hub, "");
        call(&served.front(), &order("one")).has_fault(Some(4));

        call(&served.front(), &order("one")).is(200);

        workspace.task().is("ready");
        assert_eq!((hub.id_pattern().as_str(), hub.effects()), (pattern, 1));
    }
}

#[test]
fn a_purge_neither_loses_a_page_nor_doubles_a_request_that_no_client_has_had() {
    let hub = Hub::start("delay:1s*2");
    let (workspace, served) = fronting(&hub, "retention.finished = '1s'");
    let poll = || envelope(&sample("GainResult"));
    for document in [order("one"), poll()] {
        assert_eq!(call_within(&served.front(), &document, PATIENCE), None);
        wait_until("its end", || hub.effects() > 0 && served.count("tasks/count?state=pending") == 0);
    }

    wait_until("the purge", || {
        served.post("/v1/purge", "").status == 200
            && served.count("tasks/count?marked=true") == 1
            && served.count("tasks/count") == 1
    });

    workspace.run("status").says("possible duplicate or loss");
    call(&served.front(), &order("one")).has_fault(None).says("purged");
    call(&served.front(), &poll()).is(200).says(">one<");
    wait_until("its mark to go", || served.count("tasks/count?marked=true") == 0);
    assert_eq!(hub.effects(), 2);
}

#[test]
fn an_erase_waits_for_a_page_that_no_client_has_had() {
    let hub = Hub::start("ok, delay:1s");
    let (workspace, served) = fronting(&hub, "");
    let (poll, erase) = (|| envelope(&sample("GainResult")), format!("erase {EAN} --yes"));
    call(&served.front(), &order("one")).is(200);
    assert_eq!(call_within(&served.front(), &poll(), PATIENCE), None);
    served.wait_for_tasks("ready", 2);

    workspace.run(&erase).exits(2).says("a page that no client of the SOAP front has had");

    call(&served.front(), &poll()).is(200).says(">one<");
    wait_until("the erase", || workspace.run(&erase).status == Some(0));
}

#[test]
fn a_request_that_was_cancelled_and_erased_can_go_again() {
    let hub = Hub::start("fault:4");
    let (workspace, served) = fronting(&hub, "");
    call(&served.front(), &order("one")).has_fault(Some(4));
    workspace.run(&format!("tasks cancel {}", workspace.task().id())).exits(0);
    workspace.run(&format!("erase {EAN} --yes")).exits(0).says("1 task");

    call(&served.front(), &order("one")).is(200);

    assert_eq!(hub.effects(), 1);
}

/// Resets the connection once the answer has been written to it.
fn call_and_reset(url: &str, envelope: &str) {
    block_on(async {
        let mut socket = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
        let head = format!("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n", envelope.len());
        socket.write_all((head + envelope).as_bytes()).await.unwrap();
        socket.peek(&mut [0]).await.unwrap();
        socket.set_zero_linger().unwrap();
    });
}

#[test]
fn connections_that_keep_breaking_double_no_request_and_lose_no_page_unmarked() {
    let hub = Hub::start("");
    let (_workspace, served) = fronting(&hub, "");

    (0..4).for_each(|_| call_and_reset(&served.front(), &order("one")));
    (0..2).for_each(|_| call_and_reset(&served.front(), &envelope(&sample("GainResult"))));

    wait_until("the page's mark", || served.count("tasks/count?marked=true") == 1);
    assert_eq!(hub.requests().len(), 2);
}
