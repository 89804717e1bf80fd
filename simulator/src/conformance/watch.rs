//! Watches a client until its case has shown all that it will.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::cases::Case;
use super::client::{Client, Running};
use super::evidence::End;
use super::impostor::{Contact, Impostor};
use super::{Result, Timing};
use crate::Simulator;

/// Where a case sets no number, a client that sends this many is not going to stop.
const MAX_REQUESTS: u64 = 100;

pub(super) async fn at_hub(case: &Case, client: &Client<'_>, hub: &Simulator) -> Result<End> {
    let (timing, service) = (client.suite.timing, client.suite.service.as_ref());
    let wire_only = service.is_some_and(|service| service.wire_only);
    let expected = (!case.ids.is_empty()).then_some(case.ids.len() as u64);
    let mut running = client.start()?;
    if let Some(count) = case.kill_at {
        let has_come = match wire_only {
            true => follow(hub, timing, || hub.totals().requests >= count).await,
            false => match run(&mut running, hub, count, timing).await {
                End::Stopped => true,
                early if service.is_none() => return Ok(early),
                _ => false,
            },
        };
        if has_come {
            running = crash(client, running, wire_only).await?;
        }
    }
    let too_many = 1 + expected.unwrap_or(MAX_REQUESTS);
    let end = if wire_only {
        let all_took_effect = || hub.totals().effects >= case.requests.len() as u64;
        let is_done =
            || hub.totals().requests >= expected.unwrap_or(too_many) || (expected.is_none() && all_took_effect());
        let started = Instant::now();
        follow(hub, timing, is_done).await;
        settle(hub, timing.quiet(), too_many).await;
        running.end_within(Duration::ZERO).await.unwrap_or(End::StillRunning(started.elapsed()))
    } else {
        let end = run(&mut running, hub, too_many, timing).await;
        // A service may go on after it has told the command an outcome.
        if service.is_some() {
            settle(hub, timing.quiet(), too_many).await;
        }
        end
    };
    Ok(end)
}

/// The client may try for ever. After its first handshake it gets the time for a few more.
pub(super) async fn at_impostor(client: &Client<'_>, impostor: &Impostor) -> Result<End> {
    let (timing, started, mut running) = (client.suite.timing, Instant::now(), client.start()?);
    let watched = async {
        if timeout(timing.first_contact(), impostor.wait_for(Contact::Handshake)).await.is_ok() {
            _ = timeout(timing.timeout + timing.retry * 4, impostor.wait_for(Contact::Sent)).await;
        }
    };
    tokio::select! {
        end = running.end(), if client.suite.service.is_none() => return Ok(end),
        () = watched => {}
    }
    Ok(running.end_within(Duration::ZERO).await.unwrap_or(End::StillRunning(started.elapsed())))
}

/// Answers what a service still has to send, so that the next case does not get it.
pub(super) async fn drain(hub: &Simulator, timing: Timing) {
    settle(hub, timing.timeout + timing.quiet(), MAX_REQUESTS).await;
}

/// Until the command ends, time runs out or `count` requests have arrived.
async fn run(running: &mut Running, hub: &Simulator, count: u64, timing: Timing) -> End {
    let out_of_time = async {
        sleep(timing.first_contact()).await;
        if hub.totals().requests == 0 {
            return timing.first_contact();
        }
        sleep(timing.deadline().saturating_sub(timing.first_contact())).await;
        timing.deadline()
    };
    tokio::select! {
        biased;
        _ = hub.wait_for_requests(count) => End::Stopped,
        end = running.end() => end,
        time = out_of_time => End::StillRunning(time),
    }
}

/// A command that only hands over is not run again: the service must remember the requests itself.
async fn crash(client: &Client<'_>, mut running: Running, wire_only: bool) -> Result<Running> {
    let timing = client.suite.timing;
    let kept = if wire_only {
        running.end_within(timing.timeout / 2).await;
        Some(running)
    } else {
        drop(running);
        None
    };
    if let Some(restart) = client.suite.service.as_ref().and_then(|service| service.restart.as_ref()) {
        client.restart_service(restart, timing.deadline() * 4).await?;
    }
    kept.map_or_else(|| client.start(), Ok)
}

/// Waits for as long as requests keep coming, and returns whether `is_done` came true.
async fn follow(hub: &Simulator, timing: Timing, is_done: impl Fn() -> bool) -> bool {
    loop {
        let seen = hub.totals().requests;
        if is_done() {
            return true;
        }
        let patience = if seen == 0 { timing.first_contact() } else { timing.next_attempt() };
        if timeout(patience, hub.wait_for_requests(seen + 1)).await.is_err() {
            return false;
        }
    }
}

async fn settle(hub: &Simulator, quiet: Duration, too_many: u64) {
    loop {
        let seen = hub.totals().requests;
        if seen >= too_many || timeout(quiet, hub.wait_for_requests(seen + 1)).await.is_err() {
            return;
        }
    }
}
