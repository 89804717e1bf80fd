//! The soak run: a back office and an operator go on while the hub misbehaves, gateways are killed and frozen, and
//! the database crashes and fails over.
//!
//! `SOAK_MESSAGES`, `SOAK_KILLS` and `SOAK_SEED` size it. The seed fixes the work, the chaos and the order of the blows.

mod back_office;
mod caller;
mod cluster;
mod operator;
mod verdict;
mod work;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use back_office::BackOffice;
use caller::Caller;
use cluster::Cluster;
use edsn_simulator::{Chaos, Simulator};
use operator::Operator;
use verdict::{Verdict, Witness};

use crate::support::postgres::Postgres;
use crate::support::{Hub, Workspace, heavy_turn};

/// The most messages that may be waiting at a blow. The ledger must outlast them.
const MAX_BACKLOG: usize = 5000;

#[derive(Clone, Copy, Debug)]
struct Plan {
    messages: usize,
    kills: usize,
    seed: u64,
}

/// Also a run that panics must end its threads.
struct SetOnDrop<'a>(&'a AtomicBool);

#[test]
#[ignore = "a soak run"]
fn nothing_is_lost_doubled_or_out_of_order_on_sqlite() {
    assert_eq!(soak(Plan::asked(), None, "").failures(), Vec::<String>::new());
}

#[test]
#[ignore = "a soak run that starts PostgreSQL"]
fn nothing_is_lost_doubled_or_out_of_order_on_postgres() {
    assert_eq!(soak(Plan::asked(), Some(Postgres::start()), "").failures(), Vec::<String>::new());
}

#[test]
#[ignore = "a soak run"]
fn the_run_catches_a_gateway_that_does_not_keep_its_message_id() {
    let verdict = soak(Plan { messages: 300, kills: 1, seed: 1 }, None, "hub.faults.6 = 'retry-new-id'");
    assert!(verdict.failures().iter().any(|failure| failure.contains("took effect twice")), "{verdict}");
}

fn soak(plan: Plan, postgres: Option<Postgres>, settings: &str) -> Verdict {
    let (_turn, started, mut random) = (heavy_turn(), Instant::now(), fastrand::Rng::with_seed(plan.seed));
    let chaos = Chaos::new(0.3, Some(plan.seed)).unwrap();
    let hub = Hub::with(Simulator::builder().chaos(chaos).scenario(work::scenario()).ledger_size(usize::MAX));
    let (workspace, witness) = (Workspace::on_sqlite(hub.url()), Witness::start(&hub, plan.messages));
    workspace
        .configure("lease = '1s'\nhub = { timeout = '500ms', concurrency = 64, retry = { first = '5ms' } }")
        .configure(&format!("retention.finished = '{}s'", 1 + plan.kills / 5))
        .configure(settings);
    work::write_profiles(&workspace, &witness.webhook_url(), 0);
    let (work, mut cluster) = (work::mix(plan.messages, &mut random), Cluster::start(&workspace, postgres, plan.kills));
    let (caller, is_over) = (Caller::new(cluster.urls.clone()), AtomicBool::new(false));
    let back_office = BackOffice::new(&caller, &workspace, &hub);
    let operator =
        Operator { caller: &caller, workspace: &workspace, webhook: witness.webhook_url(), is_over: &is_over };
    let purged = std::thread::scope(|scope| {
        let ending = SetOnDrop(&is_over);
        let (submitting, purging) = (scope.spawn(|| back_office.submit(&work)), scope.spawn(|| operator.purge()));
        scope.spawn(|| operator.meddle());
        for round in 1..=plan.kills {
            // Each blow falls in the middle of a share of the messages, once the hub has seen most of the earlier ones.
            let share = |rounds: usize| plan.messages * rounds / plan.kills;
            let middle = (share(round - 1) + share(round)) / 2;
            back_office.allow(share(round));
            witness.wait_for_effects(middle - (middle / 10).min(MAX_BACKLOG));
            cluster.strike(round, &mut random);
        }
        submitting.join().unwrap();
        witness.wait_for_the_end(&work, &workspace);
        drop(ending);
        purging.join().unwrap()
    });
    let verdict = witness.verdict(&work, &workspace);
    println!("{plan:?}, {cluster}, {purged} tasks purged, {:.0?}: {verdict}", started.elapsed());
    verdict
}

impl Plan {
    fn asked() -> Self {
        let number = |name, usual| std::env::var(name).map_or(usual, |given| given.parse().expect(name));
        Self {
            messages: number("SOAK_MESSAGES", work::ROUND_OF_ALL_KINDS),
            kills: number("SOAK_KILLS", 6),
            seed: number("SOAK_SEED", 1) as u64,
        }
    }
}

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
