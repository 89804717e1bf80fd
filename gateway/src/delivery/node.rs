//! Delivery in this process: its lease, its lanes, and the care for work that nobody owns.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::draft::Draft;
use super::finding::Finding;
use super::presence::Presence;
use super::slots::Slots;
use super::{lane, lifecycle, worker};
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::id::NodeId;
use crate::store::{Attempt, Lane, Lease, Scope, Signal, StoreError, Task, TaskState};

/// How soon work that another process stored is noticed.
pub const POLL_INTERVAL: Duration = Duration::from_millis(250);
const SWEEP_SIZE: usize = 500;

pub struct Delivery {
    node: Arc<Node>,
    lease: AbortOnDropHandle<()>,
}

/// This process, as one of those that work on the store.
pub struct Node {
    pub gateway: Arc<Gateway>,
    pub presence: Arc<Presence>,
    pub scope: Scope,
    /// No new attempt starts.
    pub stopping: CancellationToken,
    /// Running calls are broken off.
    pub abandon: CancellationToken,
    /// What stopping waits for.
    pub tasks: TaskTracker,
    settled: Option<mpsc::UnboundedSender<Task>>,
    lanes: Mutex<HashMap<Lane, Arc<Slots>>>,
}

impl Delivery {
    /// `settled` receives each task that stops being pending here.
    pub async fn start(
        gateway: Arc<Gateway>,
        scope: Scope,
        settled: Option<mpsc::UnboundedSender<Task>>,
    ) -> Result<Self> {
        Self::launch(gateway, scope, settled, false).await
    }

    pub async fn serve(gateway: Arc<Gateway>) -> Result<Self> {
        Self::launch(gateway, Scope::Everything, None, true).await
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    async fn launch(
        gateway: Arc<Gateway>,
        scope: Scope,
        settled: Option<mpsc::UnboundedSender<Task>>,
        serves: bool,
    ) -> Result<Self> {
        let (stopping, abandon, tasks, lanes) = Default::default();
        let lease = Lease { node: NodeId::generate(), duration: gateway.config.lease, serves };
        let presence = Presence::announce(gateway.store.clone(), lease).await?;
        let node = Arc::new(Node { gateway, presence, scope, stopping, abandon, tasks, settled, lanes });
        node.tasks.spawn(supervise(node.clone()));
        Ok(Self { lease: AbortOnDropHandle::new(tokio::spawn(node.presence.clone().keep_lease())), node })
    }

    /// Starts nothing new, and lets running calls end for a bounded time or until `impatient`.
    pub async fn stop(self, impatient: impl Future<Output = ()>) {
        self.node.stopping.cancel();
        self.node.tasks.close();
        tokio::select! {
            () = self.node.tasks.wait() => {}
            () = tokio::time::sleep(self.node.gateway.config.stop_grace) => {}
            () = impatient => {}
        }
        self.node.abandon.cancel();
        self.node.tasks.wait().await;
        self.node.gateway.meter.save(&self.node.gateway.store, self.node.presence.id()).await;
        drop(self.lease);
        if let Err(error) = self.node.presence.leave().await {
            tracing::warn!("the lease is left to run out: {error}");
        }
    }
}

impl Node {
    /// `None` until the lane has had a task here.
    pub(super) fn slots_of(&self, lane: &Lane) -> Option<Arc<Slots>> {
        self.lanes.lock().get(lane).cloned()
    }

    /// A fault's text may quote the message, so only its code is logged.
    pub(super) fn report(&self, task: Task, attempt: &Attempt) {
        self.gateway.meter.count(&task, attempt);
        if let Some(end) = &attempt.end {
            let job = task.job.as_ref().map(|job| tracing::field::display(job.id));
            let fault = task.fault().and_then(|fault| fault.code).map(|code| code.0);
            let (service, state, message_id) = (&task.lane.service, task.state(), attempt.message_id);
            if task.trouble.is_some() {
                tracing::info!(task = %task.id, job, service, %message_id, outcome = %end.outcome, fault, %state, "{}", end.next);
            } else {
                tracing::debug!(task = %task.id, job, service, %message_id, %state, "{}", end.next);
            }
        }
        self.announce(task);
    }

    fn announce(&self, task: Task) {
        if let Some(settled) = self.settled.as_ref().filter(|_| task.state() != TaskState::Pending) {
            _ = settled.send(task);
        }
    }

    /// The outcome of a dead process's call is unknown, which counts as a time-out.
    async fn take_over_abandoned(&self) -> Result<()> {
        let finding = &Finding::unknown("the gateway died, froze or lost its store during the call");
        let abandoned = self.presence.unattended::<Task>().await?;
        let take_over = abandoned.iter().map(|task| worker::record(self, task.id, task.attempts, None, finding));
        futures_util::future::try_join_all(take_over).await.map(drop)
    }

    async fn expire_overdue(&self) -> Result<()> {
        let mut draft = Draft::new(&self.gateway.store);
        let mut overdue = self.gateway.store.overdue_tasks(Timestamp::now(), SWEEP_SIZE).await?;
        for task in &mut overdue {
            lifecycle::expire(task, draft.now);
            draft.update(task.clone()).await?;
        }
        draft.commit().await?;
        overdue.into_iter().for_each(|task| self.announce(task.into_inner()));
        Ok(())
    }

    async fn open_lanes(self: &Arc<Self>) -> Result<()> {
        for lane in self.gateway.store.busy_lanes().await? {
            if self.slots_of(&lane).is_none()
                && !self.gateway.store.next_due(&lane, &self.scope, 1, &[]).await?.is_empty()
            {
                let slots = lane::open(self, lane.clone());
                self.lanes.lock().insert(lane, slots);
            }
        }
        Ok(())
    }
}

async fn supervise(node: Arc<Node>) {
    let mut woken = node.gateway.store.listen(Signal::TaskDue);
    let mut swept = None::<Instant>;
    let rounds = async {
        loop {
            woken.mark_unchanged();
            let mut results = vec![node.open_lanes().await];
            if swept.is_none_or(|swept| swept.elapsed() >= POLL_INTERVAL) {
                swept = Some(Instant::now());
                node.gateway.meter.save(&node.gateway.store, node.presence.id()).await;
                results.extend([node.take_over_abandoned().await, node.expire_overdue().await]);
            }
            if let Some(error) = results
                .into_iter()
                .filter_map(Result::err)
                .find(|error| !matches!(error, Error::Store(StoreError::Conflict)))
            {
                tracing::error!("{error}");
                tokio::time::sleep(POLL_INTERVAL * 4).await;
            }
            // Open lanes wake by themselves, so under load this need not run for every task.
            tokio::time::sleep(POLL_INTERVAL / 10).await;
            _ = tokio::time::timeout(POLL_INTERVAL, woken.changed()).await;
        }
    };
    node.stopping.run_until_cancelled(rounds).await;
}
