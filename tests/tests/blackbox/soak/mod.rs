//! The soak run: intake goes on while the hub misbehaves, gateways are killed and frozen, and the database crashes.
//!
//! `SOAK_MESSAGES`, `SOAK_KILLS` and `SOAK_SEED` size it. The seed fixes the chaos and the order of the blows.

mod cluster;
mod submitter;
mod verdict;

use std::time::Instant;

use cluster::Cluster;
use edsn_simulator::{Chaos, Simulator};
use verdict::Verdict;
use wiremock::ResponseTemplate;

use crate::support::postgres::Postgres;
use crate::support::{Hub, Mock, Workspace, heavy_turn};

#[derive(Clone, Copy, Debug)]
struct Plan {
    messages: usize,
    kills: usize,
    seed: u64,
}

#[test]
#[ignore = "a soak run"]
fn nothing_is_lost_or_doubled_on_sqlite() {
    assert_eq!(soak(Plan::asked(), None, "").failures(), Vec::<String>::new());
}

#[test]
#[ignore = "a soak run that starts PostgreSQL"]
fn nothing_is_lost_or_doubled_on_postgres() {
    assert_eq!(soak(Plan::asked(), Some(Postgres::start()), "").failures(), Vec::<String>::new());
}

#[test]
#[ignore = "a soak run"]
fn the_run_catches_a_gateway_that_does_not_keep_its_message_id() {
    let verdict = soak(Plan { messages: 300, kills: 1, seed: 1 }, None, "hub.faults.6 = 'retry-new-id'");
    assert!(verdict.failures().iter().any(|failure| failure.contains("took effect twice")), "{verdict}");
}

fn soak(plan: Plan, postgres: Option<Postgres>, settings: &str) -> Verdict {
    let (_turn, started) = (heavy_turn(), Instant::now());
    let hub = Hub::with(Simulator::builder().chaos(Chaos::new(0.3, Some(plan.seed)).unwrap()).ledger_size(usize::MAX));
    let (workspace, webhook) = (Workspace::on_sqlite(hub.url()), Mock::answering([ResponseTemplate::new(200)]));
    workspace
        .configure("lease = '1s'\nhub = { timeout = '500ms', concurrency = 64, retry = { first = '5ms' } }")
        .configure(settings);
    let report = format!("type = 'http', url = '{}', content = 'job.id', on_success = 1", webhook.url());
    workspace.write_profile("orders", format!("routes = [{{ type = 'edsn' }}, {{ {report} }}]"));
    let mut cluster = Cluster::start(&workspace, postgres);
    let submitter = submitter::Submitter::new(plan.messages, cluster.urls.clone());
    let acknowledged = std::thread::scope(|scope| {
        let submitting = scope.spawn(|| submitter.run());
        let mut random = fastrand::Rng::with_seed(plan.seed);
        for round in 1..=plan.kills {
            // Each blow falls in the middle of a share of the messages, once the hub has seen most of the earlier ones.
            let share = |rounds: usize| plan.messages * rounds / plan.kills;
            submitter.allow(share(round));
            verdict::wait_for_effects(&hub, (share(round - 1) + share(round)) / 2 * 9 / 10);
            cluster.strike(round, &mut random);
        }
        submitting.join().unwrap()
    });
    let verdict = Verdict::reach(&acknowledged, &hub, &webhook, &workspace);
    println!("{plan:?}, {cluster}, {:.0?}: {verdict}", started.elapsed());
    verdict
}

impl Plan {
    fn asked() -> Self {
        let number = |name, usual| std::env::var(name).map_or(usual, |given| given.parse().expect(name));
        Self {
            messages: number("SOAK_MESSAGES", 1500),
            kills: number("SOAK_KILLS", 6),
            seed: number("SOAK_SEED", 1) as u64,
        }
    }
}
