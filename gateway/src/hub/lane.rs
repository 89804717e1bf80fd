//! The lanes to the hub, one for each party and service: their slots, their outages and their certificates.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::attempt::Courier;
use super::client::HubClient;
use super::renewing::Renewing;
use crate::error::Result;
use crate::gateway::Gateway;
use crate::model::{Condition, EndedCall, Lane, LaneStatus, Outage, QueueLane, Work, time};
use crate::queue::{Claim, Claimed, Claims, InHand, Node, Order, POLL_INTERVAL, Settle, Workers};
use crate::store::Scope;

/// The clock may be set meanwhile.
const LONGEST_REST: Duration = Duration::from_secs(5);

struct HubLanes {
    gateway: Arc<Gateway>,
    node: Arc<Node>,
    lanes: Mutex<HashMap<Lane, Arc<OpenLane>>>,
}

struct OpenLane {
    gateway: Arc<Gateway>,
    node: Arc<Node>,
    lane: Lane,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// `None` while nothing may be sent.
    courier: Option<Courier>,
    calls: usize,
    outage: Option<Outage>,
    is_probing: bool,
    /// Whether it waits for its next turn under a rate.
    is_resting: bool,
}

/// The place of one call in its lane.
struct Slot {
    lane: Arc<OpenLane>,
    is_probe: bool,
}

/// Makes this process one of those that deliver. `serves` says that it is `serve`.
pub async fn deliver(gateway: &Arc<Gateway>, scope: Scope, serves: bool) -> Result<Arc<Node>> {
    let Gateway { writer, config, meter, .. } = &**gateway;
    let node = Node::start(writer.clone(), config.clone(), meter.clone(), scope, serves).await?;
    node.enlist(Arc::new(HubLanes { gateway: gateway.clone(), node: node.clone(), lanes: Mutex::default() }));
    Ok(node)
}

impl Workers for HubLanes {
    fn claim(self: Arc<Self>, lane: &QueueLane) -> Option<Order> {
        let QueueLane::Hub(lane) = lane else { return None };
        let open = || {
            let (gateway, node, lane, (state, changed)) =
                (self.gateway.clone(), self.node.clone(), lane.clone(), Default::default());
            let open = Arc::new(OpenLane { gateway, node, lane, state, changed });
            self.node.spawn(open.clone().keep());
            open
        };
        let lane = self.lanes.lock().entry(lane.clone()).or_insert_with(open).clone();
        lane.claim()
    }
}

impl OpenLane {
    /// In an outage there is one slot. A call from before it does not count: that may hang for minutes.
    fn claim(self: Arc<Self>) -> Option<Order> {
        let (courier, limit, is_probe) = {
            let state = self.state.lock();
            let courier = state.courier.clone().filter(|_| !state.is_resting)?;
            let free = courier.client.settings.concurrency.saturating_sub(state.calls);
            let probes = state.outage.as_ref().map(|outage| !state.is_probing && outage.next_probe <= time::steady());
            (courier, probes.map_or(free, |may_go| free.min(may_go.into())), probes.is_some())
        };
        let (lane, node, scope) = (self.lane.clone(), self.node.tenure.node(), self.node.scope.clone());
        let (policy, pace) = (courier.policy.clone(), courier.client.settings.pace.clone());
        let claim = Claim { lane, node, scope, limit, policy, pace, stamp: courier.quick_stamp() };
        let start = move |claims: Result<Claims>| {
            let Claims { tasks, wait } = claims.inspect_err(|error| tracing::error!("{error}")).unwrap_or_default();
            wait.into_iter().for_each(|wait| self.rest(wait));
            for claimed in tasks {
                let (slot, in_hand) = (Slot::take(&self, is_probe), self.node.tenure.hold(Work::Task(claimed.task.id)));
                self.node.spawn(Box::pin(slot.attempt(courier.clone(), claimed, in_hand)));
            }
        };
        (limit > 0).then(|| Order::new::<Claim>(claim, start))
    }

    /// Nodes wake in a random order, so that none always gets the turn.
    fn rest(self: &Arc<Self>, wait: Duration) {
        let (lane, wait) = (self.clone(), wait.min(LONGEST_REST) + Duration::from_micros(fastrand::u64(..5000)));
        self.state.lock().is_resting = true;
        self.node.spawn(self.node.stopping.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(wait).await;
            lane.state.lock().is_resting = false;
            lane.node.writer.look_at(QueueLane::Hub(lane.lane.clone()));
        }));
    }

    /// Keeps the client in step with its files, and tells other processes how the lane is doing.
    async fn keep(self: Arc<Self>) {
        let (mut renewing, mut published) = (Renewing::default(), None);
        loop {
            let is_last = self.node.stopping.is_cancelled();
            while is_last && self.state.lock().calls > 0 {
                self.changed.notified().await;
            }
            let round = self.round(&mut renewing, &mut published).await;
            let pause = round.inspect_err(|error| tracing::error!(service = self.lane.service, "{error}"));
            if is_last {
                return;
            }
            let changed = tokio::time::timeout(pause.unwrap_or(POLL_INTERVAL), self.changed.notified());
            self.node.stopping.run_until_cancelled(changed).await;
        }
    }

    /// Returns how long it is until more may start.
    async fn round(&self, renewing: &mut Renewing, published: &mut Option<Condition>) -> Result<Duration> {
        let (gateway, node, lane) = (&self.gateway, &self.node, &self.lane);
        if published.is_none() {
            let status = gateway.store.get::<LaneStatus>(lane.key()).await?;
            if let Condition::Outage(detail) =
                published.insert(status.map_or(Condition::Open, |status| status.condition))
            {
                self.state.lock().outage = Some(Outage::new(detail.clone(), time::steady()));
            }
        }
        let client = renewing.current(gateway, lane).await;
        let (condition, next_probe) = {
            let (mut state, gateway, node) = (self.state.lock(), gateway.clone(), node.clone());
            let courier = |client: Arc<HubClient>| Courier {
                gateway,
                node,
                policy: client.settings.policy.clone().into(),
                client,
            };
            let was_held = std::mem::replace(&mut state.courier, client.clone().ok().map(courier)).is_none();
            if was_held || state.outage.is_some() {
                self.node.writer.look_at(QueueLane::Hub(lane.clone()));
            }
            let (outage, next_probe) =
                state.outage.as_ref().map(|outage| (outage.detail.clone(), outage.next_probe)).unzip();
            (client.map_or_else(Condition::Held, |_| outage.map_or(Condition::Open, Condition::Outage)), next_probe)
        };
        if published.as_ref() != Some(&condition) {
            self.publish(&condition).await?;
            *published = Some(condition);
        }
        let pause = next_probe.and_then(|probe| probe.duration_since(time::steady()).try_into().ok());
        Ok(pause.unwrap_or(POLL_INTERVAL).min(POLL_INTERVAL))
    }

    async fn publish(&self, condition: &Condition) -> Result<()> {
        let lane = &self.lane;
        self.node
            .writer
            .put(LaneStatus { lane: lane.clone(), condition: condition.clone(), since: Timestamp::now() })
            .await?;
        let (party, service) = (lane.party.as_str(), lane.service.as_str());
        match condition {
            Condition::Open if self.gateway.pause_of(lane).await?.is_some() => {
                tracing::info!(party, service, "only its pause still holds up delivery")
            }
            Condition::Open => tracing::info!(party, service, "delivery resumes"),
            Condition::Outage(detail) => {
                tracing::info!(party, service, "outage, so one task at a time probes: {detail}")
            }
            Condition::Held(reason) => tracing::warn!(party, service, "nothing is sent: {reason}"),
        }
        Ok(())
    }
}

impl Slot {
    fn take(lane: &Arc<OpenLane>, is_probe: bool) -> Self {
        let mut state = lane.state.lock();
        (state.calls, state.is_probing) = (state.calls + 1, state.is_probing || is_probe);
        Self { lane: lane.clone(), is_probe }
    }

    async fn attempt(self, courier: Courier, claimed: Claimed, _in_hand: InHand) {
        let (task, node) = (claimed.task.id, &courier.node);
        let attempt = async {
            let Some(settle) = courier.call(claimed).await? else {
                let lane = QueueLane::Hub(self.lane.lane.clone());
                drop(self);
                node.writer.look_at(lane);
                return Ok(());
            };
            self.note(&settle);
            // The slot is free before the reply is stored, so that the same commit claims the next task.
            drop(self);
            let ended = node.writer.insist(settle, &node.abandon).await?;
            ended.iter().for_each(|(task, attempt)| node.report(task, attempt));
            Result::<()>::Ok(())
        };
        _ = attempt.await.inspect_err(|error| tracing::error!(%task, "{error}"));
    }

    fn note(&self, Settle { task, result, policy, jitter, .. }: &Settle) {
        let (mut state, call) = (self.lane.state.lock(), EndedCall { task: *task, result, was_probe: self.is_probe });
        let before = state.outage.take();
        state.outage = Outage::after(before.clone(), call, policy.backoff, time::steady(), *jitter);
        if state.outage != before {
            self.lane.changed.notify_one();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.lane.state.lock();
        (state.calls, state.is_probing) = (state.calls - 1, state.is_probing && !self.is_probe);
        if self.lane.node.stopping.is_cancelled() {
            self.lane.changed.notify_one();
        }
    }
}
