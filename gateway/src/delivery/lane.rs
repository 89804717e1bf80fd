//! Starts the attempts of one party and service as their tasks come due.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::{Id, JoinError, JoinSet};

use super::draft::Draft;
use super::finding::Finding;
use super::hub::{HubClient, Renewing};
use super::node::{Node, POLL_INTERVAL};
use super::outage::{Call, Outage};
use super::{lifecycle, worker};
use crate::config::ServiceSettings;
use crate::error::Result;
use crate::id::TaskId;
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
    workers: JoinSet<Result<Option<Finding>>>,
    /// Each worker's task, and whether it is a probe.
    running: HashMap<Id, (TaskId, bool)>,
    /// Set after a failure of the store, so that a full disk does not make a busy loop.
    resting_until: Timestamp,
}

pub async fn run(node: Arc<Node>, lane: Lane) {
    let mut woken = node.gateway.store.listen(Signal::TaskDue);
    let mut runner = LaneRunner {
        settings: node.gateway.config.service_for(&lane.service, lane.target),
        node: node.clone(),
        lane,
        client: Renewing::default(),
        outage: None,
        published: None,
        due: VecDeque::new(),
        workers: JoinSet::new(),
        running: HashMap::new(),
        resting_until: Timestamp::MIN,
    };
    while !node.stopping.is_cancelled() {
        woken.mark_unchanged();
        let pause = runner.start_due_tasks().await.unwrap_or_else(|error| {
            tracing::error!(service = runner.lane.service, "{error}");
            Duration::MAX
        });
        tokio::select! {
            Some(ended) = runner.workers.join_next_with_id() => runner.note(ended),
            _ = woken.changed() => {}
            () = tokio::time::sleep(pause.min(POLL_INTERVAL)) => {}
            () = node.stopping.cancelled() => {}
        }
        while let Some(ended) = runner.workers.try_join_next_with_id() {
            runner.note(ended);
        }
    }
    while let Some(ended) = runner.workers.join_next_with_id().await {
        runner.note(ended);
    }
    if runner.published.as_ref().is_some_and(|published| !matches!(published, Condition::Held(_))) {
        _ = runner.publish(runner.condition()).await;
    }
}

impl LaneRunner {
    /// Returns how long it is until more may start.
    async fn start_due_tasks(&mut self) -> Result<Duration> {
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
            Err(reason) => return self.publish(Condition::Held(reason)).await.map(|()| Duration::MAX),
        };
        self.publish(self.condition()).await?;

        if gateway.pause_of(&self.lane).await?.is_some() {
            self.due.clear();
            return Ok(Duration::MAX);
        }
        let not_before =
            self.resting_until.max(self.outage.as_ref().map_or(Timestamp::MIN, |outage| outage.next_probe));
        if not_before > Timestamp::now() {
            self.due.clear();
            return Ok(time::until(not_before));
        }
        let mut pause = None;
        while self.has_free_slot() && !self.node.stopping.is_cancelled() {
            match self.due.pop_front() {
                Some(task) => self.start(&client, task).await?,
                None if pause.is_none() => pause = Some(self.read_due(self.settings.concurrency + READ_AHEAD).await?),
                None => break,
            }
        }
        Ok(pause.unwrap_or(Duration::MAX))
    }

    /// A call from before an outage does not take the probe's place: it may hang for minutes.
    fn has_free_slot(&self) -> bool {
        let probing = self.outage.is_some() && self.running.values().any(|(_, is_probe)| *is_probe);
        !probing && self.running.len() < self.settings.concurrency
    }

    /// Returns how long it is until the first task that is not due yet.
    async fn read_due(&mut self, limit: usize) -> Result<Duration> {
        let share = self.node.presence.share();
        let mut due = self.node.gateway.store.next_due(&self.lane, &self.node.scope, limit * share.nodes).await?;
        let now = Timestamp::now();
        let later = due.split_off(due.partition_point(|task| task.due_at() <= Some(now)));
        due.retain(|task| !lifecycle::is_overdue(task, now) && self.running.values().all(|(id, _)| *id != task.id));
        self.due.extend(share.choose(due, |task| (task.id.shard(), task.due_at().unwrap_or(now))));
        Ok(later.first().and_then(|task| task.due_at()).map_or(Duration::MAX, time::until))
    }

    async fn start(&mut self, client: &Arc<HubClient>, mut task: Stored<Task>) -> Result<()> {
        let (node, client, id) = (self.node.clone(), client.clone(), task.id);
        let operation = match node.gateway.catalogue.operation(&task.operation, Some(&self.lane.service)) {
            Ok(operation) => operation,
            Err(error) => {
                let mut draft = Draft::new(&node.gateway.store);
                lifecycle::stop(&mut task, Cause::Configuration, error.to_string(), draft.now);
                draft.update(task).await?;
                return Ok(draft.commit().await?);
            }
        };
        let worker = self.workers.spawn(async move { worker::attempt(&node, &client, operation, task).await });
        self.running.insert(worker.id(), (id, self.outage.is_some()));
        Ok(())
    }

    fn note(&mut self, ended: Result<(Id, Result<Option<Finding>>), JoinError>) {
        let worker = ended.as_ref().map_or_else(JoinError::id, |(worker, _)| *worker);
        let Some((task, was_probe)) = self.running.remove(&worker) else { return };
        match ended.map_err(|panic| panic.to_string()).and_then(|(_, result)| result.map_err(|error| error.to_string()))
        {
            Ok(None) => {}
            Ok(Some(finding)) => {
                let call = Call { task, finding: &finding, was_probe };
                let backoff = self.settings.policy.backoff;
                self.outage = Outage::after(self.outage.take(), call, backoff, Timestamp::now(), fastrand::f64());
            }
            Err(error) => {
                tracing::error!(%task, "{error}");
                self.resting_until = time::after(Timestamp::now(), POLL_INTERVAL * 4);
            }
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
