//! The promise, for the real writer and rules, against a model hub and in virtual time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::{FaultCode, MessageId};
use fastrand::Rng;
use jiff::Timestamp;

use super::lease::{InHand, Tenure};
use super::purge::PurgeTasks;
use super::take_over::TakeOver;
use super::tasks::{
    ActionReport, Begin, CancelAll, ChangeTasks, Claim, Claimed, Draw, EndDelays, Settle, Slices, TaskAction,
};
use super::writer::Writer;
use crate::config::{Config, Location};
use crate::model::{
    Accepted, Attempt, AttemptResult, Lane, Name, NodeId, Outcome, Phase, Reply, Request, Submission, Target, Task,
    TaskId, TaskState, Work,
};
use crate::store::{Lease, Scope, TaskFilter};

const EVENTS: usize = 250;
/// The second does not replay.
const SERVICES: [&str; 2] = ["MoveIn", "TMR"];

struct World {
    random: Rng,
    writer: Writer,
    config: Arc<Config>,
    seconds: Arc<AtomicI64>,
    nodes: Vec<Arc<Tenure>>,
    /// In order of acceptance, as last seen.
    tasks: Vec<Task>,
    calls: Vec<Flight>,
    cancelled: HashSet<TaskId>,
    /// Those of them that were in a call. If that ends in error, a retry sends them after all.
    too_late: HashSet<TaskId>,
    processed: HashMap<MessageId, TaskId>,
    sent: HashMap<MessageId, Bytes>,
}

struct Flight {
    task: Task,
    attempt: Attempt,
    node: NodeId,
    /// `None` once its node has frozen.
    in_hand: Option<InHand>,
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_doubled_unmarked_out_of_order_or_started_after_its_cancel() {
    for seed in 0..std::env::var("SIMULATION_SEEDS").map_or(8, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let folder = tempfile::tempdir().unwrap();
        let mut world = World::new(seed, Location::File(folder.path().join("store.db"))).await;
        for _ in 0..EVENTS {
            world.random_event().await;
        }
        world.calm_down().await;
        for task in &world.tasks {
            let effects = world.processed.values().filter(|id| **id == task.id).count();
            let is_right = match task.state() {
                TaskState::Ready => effects == 1 || (effects > 1 && task.possible_duplicate),
                TaskState::Cancelled => world.cancelled.contains(&task.id) && (effects == 0 || task.possible_duplicate),
                _ => false,
            };
            assert!(is_right, "{effects} effects of {task:?}");
        }
    }
}

impl World {
    async fn new(seed: u64, store: Location) -> Self {
        let seconds = Arc::new(AtomicI64::new(2_000_000_000));
        let clock = seconds.clone();
        let clock = move || Timestamp::from_second(clock.load(Ordering::SeqCst)).unwrap();
        let config = Arc::new(Config::from_text("", &[]).unwrap());
        let writer = Writer::with_clock(&store, config.clone(), clock).await.unwrap();
        let nodes = vec![new_node(&writer).await, new_node(&writer).await];
        let (random, (tasks, calls, cancelled, too_late, processed, sent)) = (Rng::with_seed(seed), Default::default());
        Self { random, writer, config, seconds, nodes, tasks, calls, cancelled, too_late, processed, sent }
    }

    async fn random_event(&mut self) {
        let (chosen, node) = (self.random.choice(&self.tasks).cloned(), self.random.usize(..2));
        match (self.random.u8(..100), chosen) {
            (_, None) | (..14, _) => self.accept().await,
            (14..38, _) => self.claim(node).await,
            (38..62, _) => self.end_calls(false).await,
            (62..65, Some(task)) => self.change(task.id, TaskAction::Cancel).await,
            (65..68, Some(task)) => {
                let filter = TaskFilter { batch: Some(task.batch), ..TaskFilter::default() };
                let report = self.writer.run(CancelAll(filter, None)).await.unwrap();
                self.note_cancel(report);
            }
            (68..70, _) => self.writer.finish_cancels().await.unwrap(),
            (number @ 70..80, Some(task)) => self.change(task.id, TaskAction::Retry { new_id: number < 72 }).await,
            (80..83, _) => {
                self.look().await;
                self.writer
                    .run(PurgeTasks(self.tasks.iter().map(|task| task.id).collect(), Timestamp::MAX))
                    .await
                    .unwrap();
            }
            (83..87, _) => {
                let dead = std::mem::replace(&mut self.nodes[node], new_node(&self.writer).await);
                dead.give_up(&self.writer).await.unwrap();
                self.calls.iter_mut().filter(|call| call.node == dead.node()).for_each(|call| call.in_hand = None);
            }
            (87..89, _) => self.pass(-365 * 86_400, node).await,
            (89..90, _) => self.pass(2 * 86_400, node).await,
            _ => self.pass(60, node).await,
        }
    }

    /// Once the hub answers and an operator retries, all work must end.
    async fn calm_down(&mut self) {
        for _ in 0..EVENTS {
            self.pass(600, 0).await;
            self.writer.finish_cancels().await.unwrap();
            self.claim(0).await;
            self.end_calls(true).await;
            self.look().await;
            for task in self.tasks.clone().iter().filter(|task| task.phase == Phase::Error) {
                self.change(task.id, TaskAction::Retry { new_id: false }).await;
            }
            if self.calls.is_empty() && !self.tasks.iter().any(Task::is_unfinished) {
                return;
            }
        }
    }

    async fn accept(&mut self) {
        let process = self.random.choice(["a", "b", "c", ""]).and_then(|name| name.parse().ok());
        let (mut requests, submission) =
            (Slices::default(), Submission { process, ..Submission::new(Name::default_party()) });
        (0..3).for_each(|_| {
            requests.push(Request { service: SERVICES[self.random.usize(..4) / 3].into(), ..Request::default() })
        });
        for Accepted { task, .. } in
            self.writer.submit(submission, requests, &Default::default()).await.unwrap().accepted
        {
            self.tasks.push(self.writer.store().require(task).await.unwrap());
        }
    }

    async fn claim(&mut self, node: usize) {
        let tenure = self.nodes[node].clone();
        for service in SERVICES {
            let lane = Lane { target: Target::Live, party: Name::default_party(), service: service.into() };
            let (node, policy) = (tenure.node(), Arc::new(self.config.service(service).policy));
            let stamp = Box::new(|_: &Task, _: &[u8], Draw(id, _), _: Option<&str>| Some(id.to_string().into()));
            let claim = Claim {
                lane,
                node,
                scope: Scope::Everything,
                limit: 3,
                policy: policy.clone(),
                pace: Default::default(),
                stamp,
            };
            let claimed = self.writer.run(claim).await.unwrap().tasks;
            self.look().await;
            for Claimed { task, attempt, .. } in claimed {
                let mut earlier = self.tasks.iter().take_while(|other| other.id != task.id);
                let mut calling = self.calls.iter().filter(|call| call.in_hand.is_some());
                assert!(!self.cancelled.contains(&task.id), "it starts after its cancel: {task:?}");
                assert!(
                    !earlier.any(|other| other.process == task.process && other.is_unfinished()),
                    "it overtakes: {task:?}"
                );
                assert!(!calling.any(|call| call.task.process == task.process), "its process is in a call: {task:?}");
                let (attempt, bytes) = match attempt {
                    Some(begun) => begun,
                    None => {
                        let bytes = self.writer.store().body(&task.doubt.as_ref().unwrap().sent).await.unwrap();
                        let (draw, policy) = (Draw(task.fresh_message_id(), task.updated_at), policy.clone());
                        let begin =
                            Begin { task: task.clone(), draw, correlation_id: None, policy, bytes: Ok(bytes.clone()) };
                        (self.writer.run(begin).await.unwrap().unwrap(), bytes)
                    }
                };
                assert_eq!(*self.sent.entry(attempt.message_id).or_insert(bytes.clone()), bytes);
                self.calls.push(Flight { in_hand: Some(tenure.hold(Work::Task(task.id))), task, attempt, node });
            }
        }
    }

    /// Several at once, so that they share a group.
    async fn end_calls(&mut self, is_calm: bool) {
        let fault = |code| Outcome::Fault(Some(FaultCode(code)));
        let failures = [Outcome::Timeout, Outcome::Unusable, fault(6), Outcome::ConnectionFailure, fault(3), fault(4)];
        let ending: Vec<_> = self
            .calls
            .extract_if(.., |call| is_calm || self.random.u8(..10) < call.in_hand.as_ref().map_or(1, |_| 5))
            .collect();
        let settles = ending.iter().map(|Flight { task, attempt, .. }| {
            let kind = if is_calm { usize::MAX } else { self.random.usize(..10) };
            if kind >= failures.len() || (kind < 3 && self.random.bool()) {
                self.processed.insert(attempt.message_id, task.id);
            }
            let reply = AttemptResult {
                reply: Some(Reply::default()),
                received: Some(Bytes::new()),
                ..AttemptResult::bare(Outcome::Reply)
            };
            let result = failures.get(kind).map_or(reply, |failure| AttemptResult::bare(*failure)).into();
            let (lane, policy) = (task.lane.clone(), self.config.service(&task.lane.service).policy.into());
            self.writer.run(Settle {
                task: task.id,
                attempt: attempt.number,
                lane,
                process: task.process,
                result,
                policy,
                jitter: 0.5,
            })
        });
        futures_util::future::try_join_all(settles).await.unwrap();
    }

    async fn change(&mut self, id: TaskId, action: TaskAction) {
        let cancels = matches!(action, TaskAction::Cancel);
        let change = ChangeTasks { ids: vec![id], filter: None, action, force: false, shown_at: None, dry_run: false };
        match self.writer.run(change).await {
            Ok(report) if cancels => self.note_cancel(report),
            Ok(_) if self.too_late.remove(&id) => _ = self.cancelled.remove(&id),
            _ => {}
        }
    }

    fn note_cancel(&mut self, report: ActionReport) {
        self.too_late.retain(|id| !report.changed.contains(id));
        self.too_late.extend(&report.under_way);
        self.cancelled.extend(report.changed.into_iter().chain(report.under_way));
    }

    async fn pass(&mut self, seconds: i64, node: usize) {
        self.seconds.fetch_add(seconds, Ordering::SeqCst);
        let work = self.writer.store().owned().await.unwrap().into_iter().map(|(work, _)| work).collect();
        let take_over = TakeOver { work, tenure: self.nodes[node].clone(), jitter: 0.5 };
        self.writer.run(take_over).await.unwrap();
        self.writer.run(EndDelays).await.unwrap();
    }

    /// A task that is gone stays as it was last seen, so one that is lost never ends.
    async fn look(&mut self) {
        let mut stored: HashMap<_, _> =
            self.writer.store().all::<Task>().await.unwrap().into_iter().map(|task| (task.id, task)).collect();
        self.tasks.iter_mut().for_each(|task| *task = stored.remove(&task.id).unwrap_or_else(|| task.clone()));
    }
}

async fn new_node(writer: &Writer) -> Arc<Tenure> {
    let tenure = Tenure::new(Lease { node: NodeId::generate(), duration: Duration::from_secs(3600), serves: true });
    tenure.renew(writer).await.map(|()| tenure).unwrap()
}
