//! Starts the attempts of one party and service as their tasks come due.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc;

use super::draft::Draft;
use super::hub::{HubClient, Renewing};
use super::node::{Node, POLL_INTERVAL};
use super::outage::{Call, Outage};
use super::slots::{Ended, Occasion, Slot, Slots};
use super::{lifecycle, worker};
use crate::config::ServiceSettings;
use crate::error::Result;
use crate::store::{Cause, Condition, Lane, LaneStatus, Signal, StoreError, Stored, Task};
use crate::time;

/// Tasks read beyond those that can start at once, to save queries.
const READ_AHEAD: usize = 32;

struct LaneRunner {
    node: Arc<Node>,
    lane: Lane,
    settings: ServiceSettings,
    client: Renewing,
    outage: Option<Outage>,
    /// What other processes were last told; `None` until the store has been read.
    published: Option<Condition>,
    due: VecDeque<Stored<Task>>,
    /// When the store may have a task that is due and not in `due`.
    read_again_at: Timestamp,
    slots: Arc<Slots>,
    /// Set after a failure of the store, so that a full disk does not make a busy loop.
    resting_until: Timestamp,
}

/// Runs the lane until `node` stops.
pub fn open(node: &Arc<Node>, lane: Lane) -> Arc<Slots> {
    let settings = node.gateway.config.service_for(&lane.service, lane.target);
    let (slots, ends) = Slots::new(settings.concurrency);
    let runner = LaneRunner {
        settings,
        node: node.clone(),
        lane,
        client: Renewing::default(),
        outage: None,
        published: None,
        due: VecDeque::new(),
        read_again_at: Timestamp::MIN,
        slots: slots.clone(),
        resting_until: Timestamp::MIN,
    };
    node.tasks.spawn(runner.run(ends));
    slots
}

impl LaneRunner {
    async fn run(mut self, mut ends: mpsc::UnboundedReceiver<Ended>) {
        let node = self.node.clone();
        let mut woken = node.gateway.store.listen(Signal::TaskDue);
        while !node.stopping.is_cancelled() {
            let pause = self.round().await.unwrap_or_else(|error| {
                tracing::error!(service = self.lane.service, "{error}");
                self.hold();
                Duration::MAX
            });
            tokio::select! {
                Some(ended) = ends.recv() => self.note(ended),
                _ = woken.changed() => self.read_again_at = Timestamp::MIN,
                () = tokio::time::sleep(pause.min(POLL_INTERVAL)) => {}
                () = node.stopping.cancelled() => {}
            }
            while let Ok(ended) = ends.try_recv() {
                self.note(ended);
            }
        }
        while !self.slots.are_all_free()
            && let Some(ended) = ends.recv().await
        {
            self.note(ended);
        }
        if self.published.as_ref().is_some_and(|published| !matches!(published, Condition::Held(_))) {
            _ = self.publish(self.condition()).await;
        }
    }

    /// Returns how long it is until more may start.
    async fn round(&mut self) -> Result<Duration> {
        let gateway = self.node.gateway.clone();
        if self.published.is_none() {
            let status = gateway.store.get::<LaneStatus>(self.lane.key()).await?;
            let condition = status.map_or(Condition::Open, |status| status.into_inner().condition);
            if let Condition::Outage(detail) = &condition {
                self.outage = Some(Outage::new(detail.clone(), Timestamp::now()));
            }
            self.published = Some(condition);
        }
        let client = match self.client.current(&gateway, &self.lane).await {
            Ok(client) => client,
            Err(reason) => {
                self.hold();
                return self.publish(Condition::Held(reason)).await.map(|()| Duration::MAX);
            }
        };
        self.publish(self.condition()).await?;
        if gateway.pause_of(&self.lane).await?.is_some() {
            self.hold();
            return Ok(Duration::MAX);
        }
        let not_before =
            self.resting_until.max(self.outage.as_ref().map_or(Timestamp::MIN, |outage| outage.next_probe));
        if not_before > Timestamp::now() {
            self.hold();
            return Ok(time::until(not_before));
        }
        self.start_due_tasks(&client).await?;
        if self.due.is_empty() && self.read_again_at <= Timestamp::now() {
            self.read_due().await?;
            self.start_due_tasks(&client).await?;
        }
        // Otherwise new tasks would take every slot from those that wait.
        self.slots.set_client_for_intake((self.due.is_empty() && self.outage.is_none()).then_some(client));
        Ok(if self.due.is_empty() { time::until(self.read_again_at) } else { Duration::MAX })
    }

    /// Lets nothing start until the next round.
    fn hold(&mut self) {
        self.slots.set_client_for_intake(None);
        self.due.clear();
        self.read_again_at = Timestamp::MIN;
    }

    async fn read_due(&mut self) -> Result<()> {
        let (share, in_hand) = (self.node.presence.share(), self.slots.tasks());
        // Tasks that have a slot are still due in the store until their attempt commits.
        let limit = (2 * self.settings.concurrency + READ_AHEAD) * share.nodes;
        let mut due = self.node.gateway.store.next_due(&self.lane, &self.node.scope, limit, &in_hand).await?;
        let now = Timestamp::now();
        let later = due.split_off(due.partition_point(|task| task.due_at() <= Some(now)));
        let next_due = later.first().and_then(|task| task.due_at()).unwrap_or(Timestamp::MAX);
        self.read_again_at = next_due.min(time::after(now, POLL_INTERVAL));
        due.retain(|task| !lifecycle::is_overdue(task, now) && !self.slots.has(task.id));
        self.due.extend(share.choose(due, |task| (task.id.shard(), task.due_at().unwrap_or(now))));
        Ok(())
    }

    async fn start_due_tasks(&mut self, client: &Arc<HubClient>) -> Result<()> {
        let occasion = if self.outage.is_some() { Occasion::Probe } else { Occasion::Due };
        while !self.node.stopping.is_cancelled()
            && let Some(slot) = self.due.front().and_then(|task| self.slots.take(task.id, client, occasion))
            && let Some(task) = self.due.pop_front()
        {
            self.start(slot, task).await?;
        }
        Ok(())
    }

    async fn start(&mut self, slot: Slot, mut task: Stored<Task>) -> Result<()> {
        let node = self.node.clone();
        let operation = match node.gateway.catalogue.operation(&task.operation, Some(&self.lane.service)) {
            Ok(operation) => operation,
            Err(error) => {
                let mut draft = Draft::new(&node.gateway.store);
                lifecycle::stop(&mut task, Cause::Configuration, error.to_string(), draft.now);
                draft.update(task).await?;
                return Ok(draft.commit().await?);
            }
        };
        tokio::spawn(Box::pin(async move {
            let result = worker::attempt(&node, &slot.client, operation, task).await;
            slot.end(result);
        }));
        Ok(())
    }

    fn note(&mut self, Ended { task, result }: Ended) {
        let occasion = self.slots.free(task);
        // More may wait than were read, and this task was left out if it is due again.
        if occasion != Some(Occasion::HeadStart) || !matches!(&result, Ok(Some(finding)) if finding.reply.is_some()) {
            self.read_again_at = Timestamp::MIN;
        }
        match result {
            Ok(None) => {}
            Ok(Some(finding)) => {
                let call = Call { task, finding: &finding, was_probe: occasion == Some(Occasion::Probe) };
                let backoff = self.settings.policy.backoff;
                self.outage = Outage::after(self.outage.take(), call, backoff, Timestamp::now(), fastrand::f64());
            }
            Err(error) => {
                tracing::error!(%task, "{error}");
                self.resting_until = time::after(Timestamp::now(), POLL_INTERVAL * 4);
            }
        }
        if self.outage.is_some() {
            self.slots.set_client_for_intake(None);
        }
    }

    fn condition(&self) -> Condition {
        self.outage.as_ref().map_or(Condition::Open, |outage| Condition::Outage(outage.detail.clone()))
    }

    async fn publish(&mut self, condition: Condition) -> Result<()> {
        if self.published.as_ref() == Some(&condition) {
            return Ok(());
        }
        let (store, lane) = (&self.node.gateway.store, &self.lane);
        let status = LaneStatus { lane: lane.clone(), condition: condition.clone(), since: Timestamp::now() };
        match store.put(status).await {
            // Another process has just reported on the same lane.
            Ok(()) | Err(StoreError::Conflict) => {}
            Err(error) => return Err(error.into()),
        }
        let (party, service) = (lane.party.as_str(), lane.service.as_str());
        match &condition {
            Condition::Open if self.node.gateway.pause_of(lane).await?.is_some() => {
                tracing::info!(party, service, "only its pause still holds up delivery")
            }
            Condition::Open => tracing::info!(party, service, "delivery resumes"),
            Condition::Outage(detail) => {
                tracing::info!(party, service, "outage, so one task at a time probes: {detail}")
            }
            Condition::Held(reason) => tracing::warn!(party, service, "nothing is sent: {reason}"),
        }
        self.published = Some(condition);
        Ok(())
    }
}
