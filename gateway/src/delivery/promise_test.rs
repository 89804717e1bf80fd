//! The promise, against a model hub in virtual time: whatever happens, a task is never lost and
//! never takes effect twice without being marked.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use edsn_schemas::{Catalogue, FaultCode, MessageId, Party};
use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::decision::Outcome;
use super::finding::Finding;
use super::lifecycle;
use super::request::{ReadOptions, Request};
use crate::config::{Config, RetryPolicy};
use crate::id::{BatchId, Name, NodeId};
use crate::store::{BodyId, Lane, Phase, Target, Task, TaskState};
use crate::time;

static REQUEST: LazyLock<Request> = LazyLock::new(|| {
    let catalogue = Catalogue::bundled();
    let sample = catalogue.operation("MoveIn", None).unwrap().request().sample().to_xml();
    Request::read(&catalogue, sample.as_bytes(), &ReadOptions::sent_by(&Party::example())).unwrap()
});

#[derive(Clone, Copy, Debug)]
enum Event {
    /// What the gateway sees, and whether the hub processed the request.
    Call(Outcome, bool),
    Retry {
        new_id: bool,
    },
    Deadline,
    Pause(Duration),
}

struct World {
    task: Task,
    policy: RetryPolicy,
    now: Timestamp,
    /// When the hub processed each MessageID. It forgets one after the replay window.
    remembered: HashMap<MessageId, Timestamp>,
    bytes_of: HashMap<MessageId, BodyId>,
    effects: u32,
    doubted: bool,
}

impl World {
    fn new(idempotent: bool) -> Self {
        let policy = RetryPolicy { idempotent, ..Config::from_text("", &[]).unwrap().service("MoveIn").policy };
        let now = Timestamp::UNIX_EPOCH;
        let task = REQUEST.to_task(
            Lane { target: Target::Live, party: Name::default_party(), service: "MoveIn".into() },
            BatchId::generate(),
            now,
        );
        Self { task, policy, now, remembered: HashMap::new(), bytes_of: HashMap::new(), effects: 0, doubted: false }
    }

    fn apply(&mut self, event: Event) {
        match (event, self.task.phase) {
            (Event::Call(outcome, processed), Phase::Due(due)) => {
                self.now = self.now.max(due);
                self.call(outcome, processed);
            }
            (Event::Retry { new_id }, Phase::Due(_) | Phase::Error) => {
                if new_id {
                    lifecycle::give_up_doubt(&mut self.task, "asked");
                }
                lifecycle::retry(&mut self.task, self.now);
            }
            (Event::Deadline, Phase::Due(_)) => lifecycle::expire(&mut self.task, self.now),
            (Event::Pause(duration), _) => self.now = time::after(self.now, duration),
            _ => {}
        }
    }

    fn call(&mut self, outcome: Outcome, processed: bool) {
        let mut attempt =
            lifecycle::begin(&mut self.task, NodeId::generate(), MessageId::generate(), &self.policy, self.now);
        assert_eq!(*self.bytes_of.entry(attempt.message_id).or_insert(attempt.sent.clone()), attempt.sent);
        self.remembered
            .retain(|_, at| self.policy.idempotent && time::after(*at, self.policy.replay_window) >= self.now);
        if processed && !self.remembered.contains_key(&attempt.message_id) {
            self.remembered.insert(attempt.message_id, self.now);
            self.effects += 1;
        }
        self.doubted |=
            matches!(outcome, Outcome::Timeout | Outcome::Unusable | Outcome::Fault(None | Some(FaultCode(6))));
        lifecycle::conclude(&mut self.task, &mut attempt, &Finding::bare(outcome), &self.policy, self.now, 0.5);
    }
}

fn event() -> impl Strategy<Value = Event> {
    let fault = |code| Outcome::Fault(Some(FaultCode(code)));
    let harmless = [Outcome::ConnectionFailure, Outcome::Refused, Outcome::Fault(None)];
    let harmless: Vec<_> = harmless.into_iter().chain([1, 2, 3, 4, 5, 99].map(fault)).collect();
    prop_oneof![
        4 => prop::sample::select(harmless).prop_map(|outcome| Event::Call(outcome, false)),
        4 => (prop::sample::select(vec![Outcome::Timeout, Outcome::Unusable, fault(6)]), any::<bool>())
            .prop_map(|(outcome, processed)| Event::Call(outcome, processed)),
        3 => prop::bool::weighted(0.2).prop_map(|new_id| Event::Retry { new_id }),
        1 => Just(Event::Deadline),
        1 => (0..30_u64).prop_map(|hours| Event::Pause(Duration::from_secs(hours * 3600))),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn never_lost_and_never_twice_unmarked(events in prop::collection::vec(event(), 0..12), idempotent in prop::bool::weighted(0.8)) {
        let mut world = World::new(idempotent);
        for event in events {
            world.apply(event);
            prop_assert!(world.task.is_unfinished());
            let mut cancelled = world.task.clone();
            lifecycle::cancel(&mut cancelled, world.now);
            prop_assert!(world.effects == 0 || cancelled.possible_duplicate);
        }
        world.apply(Event::Retry { new_id: false });
        world.apply(Event::Call(Outcome::Reply, true));

        prop_assert_eq!(world.task.state(), TaskState::Ready);
        prop_assert!(world.effects == 1 || (world.effects > 1 && world.task.possible_duplicate));
        prop_assert!(world.doubted || !world.task.possible_duplicate, "marked without any doubt");
    }
}
