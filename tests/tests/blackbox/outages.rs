//! While the hub is away, one task at a time asks whether it is back.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wiremock::Request;

use crate::support::{Hub, Mock, OTHER_PARTY, Workspace, documents, wait_until};

const TASKS: usize = 4;
const ANSWER_TIME: Duration = Duration::from_millis(80);

#[test]
fn tasks_take_turns_as_the_single_probe() {
    for status in [502, 503, 504] {
        let (arrivals, is_back) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(false)));
        let hub = Mock::with({
            let (arrivals, is_back) = (arrivals.clone(), is_back.clone());
            move |request: &Request| {
                if is_back.load(Ordering::Relaxed) {
                    return Mock::xml(200, documents::reply("MoveIn"));
                }
                arrivals.lock().unwrap().push((Instant::now(), request.body.clone()));
                Mock::html(status).set_delay(ANSWER_TIME)
            }
        });
        let workspace = Workspace::new(hub.url());
        let sending = workspace.write_move_ins("in", TASKS).spawn("send in --json");
        wait_until("several probes", || arrivals.lock().unwrap().len() >= 3 * TASKS);
        is_back.store(true, Ordering::Relaxed);

        let tasks = sending.wait().exits(0).tasks();
        assert_eq!(tasks.into_iter().map(|task| task.is("ready")).collect::<Vec<_>>().len(), TASKS);
        // The first calls were under way before the outage was known.
        let probes = &arrivals.lock().unwrap()[2 * TASKS - 1..];
        assert!(probes.windows(2).all(|pair| pair[1].0 - pair[0].0 >= ANSWER_TIME), "{status}: probes overlap");
        assert!(probes.iter().map(|(_, body)| body).collect::<HashSet<_>>().len() > 1, "{status}: no turns");
        assert_eq!(hub.id_pattern().chars().collect::<HashSet<_>>().len(), TASKS);
    }
}

#[test]
fn refused_connections_open_an_outage_that_spares_the_other_tasks() {
    let hub = Hub::start("down:1h");
    let workspace = Workspace::new(hub.url());
    workspace.configure("hub.concurrency = 2\nhub.retry = { first = '1h', max = '1h' }").write_move_ins("in", 20);
    let _sending = workspace.spawn("send in");
    workspace.wait_for_task(|task| !task.outcomes().is_empty());
    workspace.wait_for_task(|task| task["held"].is_string());
    let attempts: usize = workspace.tasks("").iter().map(|task| task.message_ids().len()).sum();
    assert!(attempts <= 4, "{attempts} attempts");
}

#[test]
fn the_first_other_answer_releases_the_rest_together() {
    let hub = Hub::start("down:1h");
    let workspace = Workspace::new(hub.url());
    let _sending = workspace.write_move_ins("in", TASKS).spawn("send in");
    workspace.wait_for_task(|task| task.outcomes().len() >= 2);
    // A fault is an answer too. No call after it ends, so all four must be in flight at once.
    hub.set_script("fault:3, timeout-before*4");
    hub.wait_for_requests(1 + TASKS);
    assert_eq!(hub.id_pattern(), "ABCDE");
}

#[test]
fn an_outage_is_per_service() {
    carries_on_beside_an_outage("tmr.xml", "TMR", "TMRRequestEnvelope");
}

#[test]
fn an_outage_is_per_party() {
    carries_on_beside_an_outage("move-in.xml --party other", "MoveIn", OTHER_PARTY);
}

/// The default party's move-in meets an outage whose probe never ends. The task that has `mark`
/// in its request fails until that probe is under way, and must still get its next attempt.
fn carries_on_beside_an_outage(arguments: &str, operation: &'static str, mark: &'static str) {
    let troubled = Mutex::new(0);
    let hub = Mock::with(move |request: &Request| {
        let mut troubled = troubled.lock().unwrap();
        let is_other = String::from_utf8_lossy(&request.body).contains(mark);
        *troubled += usize::from(!is_other);
        match (is_other, *troubled) {
            (true, 0 | 1) => Mock::xml(500, documents::fault(3)),
            (true, _) => Mock::xml(200, documents::reply(operation)),
            (false, 1) => Mock::html(503),
            (false, _) => Mock::html(503).set_delay(Duration::from_secs(600)),
        }
    });
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("parties.other = {{ id = '{OTHER_PARTY}', role = 'DDQ_O' }}"));
    workspace.run("send move-in.xml --wait 0s").exits(3);
    let other = workspace.run(&format!("send {arguments} --wait 0s --json")).exits(3).task();
    let _running = workspace.spawn("run");
    assert_eq!(workspace.wait_for_task(|task| task["state"] == "ready").id(), other.id());
}

#[test]
fn a_call_that_hangs_from_before_the_outage_does_not_keep_the_probe_waiting() {
    let hub = Hub::start("timeout-before, http:502");
    let workspace = Workspace::new(hub.url());
    let _sending = workspace.write_move_ins("in", 2).spawn("send in");
    workspace.wait_for_task(|task| task["state"] == "ready");
}
