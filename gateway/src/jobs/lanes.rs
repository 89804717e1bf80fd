//! The lanes of each profile: one for starting jobs, one for their later steps, and one for each server that they call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::pages;
use crate::error::Result;
use crate::model::{Job, JobPhase, QueueLane, Work};
use crate::profiles::Engine;
use crate::queue::{ClaimJobs, InHand, Node, Order, POLL_INTERVAL, SLICE_WEIGHT, Step, StepJobs, Workers};

/// Mappings and templates run on threads of their own, so that a slow one holds up no caller.
const STEPS_AT_ONCE: usize = 32;

pub struct JobLanes {
    pub engine: Arc<Engine>,
    pub node: Arc<Node>,
    pub threads: Semaphore,
    busy: Mutex<HashMap<QueueLane, usize>>,
}

/// The place of one job in its lane.
struct Slot(Arc<JobLanes>, QueueLane);

/// Runs the jobs in the scope of `node`, until that stops.
pub fn run_jobs(engine: &Arc<Engine>, node: &Arc<Node>) {
    let (threads, busy) = (Semaphore::new(STEPS_AT_ONCE), Mutex::default());
    node.enlist(Arc::new(JobLanes { engine: engine.clone(), node: node.clone(), threads, busy }));
    node.repeat(engine.clone(), pages::make_jobs);
    node.repeat(engine.clone(), end_suspensions);
}

impl Workers for JobLanes {
    fn claim(self: Arc<Self>, lane: &QueueLane) -> Option<Order> {
        let (QueueLane::Start(profile) | QueueLane::Step(profile) | QueueLane::Call(profile, _)) = lane else {
            return None;
        };
        let (node, scope, busy) =
            (self.node.tenure.node(), self.node.scope.clone(), self.busy.lock().get(lane).copied());
        let claim = ClaimJobs { lane: lane.clone(), profile: profile.clone(), node, scope, busy: busy.unwrap_or(0) };
        let lane = lane.clone();
        Some(Order::new::<ClaimJobs>(claim, move |jobs| {
            self.start(lane, jobs.inspect_err(|error| tracing::error!("{error}")).unwrap_or_default());
        }))
    }
}

impl JobLanes {
    fn start(self: Arc<Self>, lane: QueueLane, jobs: Vec<Job>) {
        let in_hand: Vec<_> = jobs.iter().map(|job| self.node.tenure.hold(Work::Job(job.id))).collect();
        if matches!(lane, QueueLane::Start(_)) && !jobs.is_empty() {
            return self.node.spawn(self.clone().start_group(jobs, in_hand));
        }
        for (job, in_hand) in jobs.into_iter().zip(in_hand) {
            *self.busy.lock().entry(lane.clone()).or_default() += 1;
            let (lanes, slot) = (self.clone(), Slot(self.clone(), lane.clone()));
            self.node.spawn(Box::pin(async move {
                let step = if job.server.is_some() { lanes.call(job).await } else { lanes.step(job).await };
                lanes.store(Vec::from_iter(step)).await;
                drop((slot, in_hand));
            }));
        }
    }

    /// The steps run together, and are stored in the order of their jobs.
    async fn start_group(self: Arc<Self>, jobs: Vec<Job>, _in_hand: Vec<InHand>) {
        let lane = QueueLane::Start(jobs[0].profile.clone());
        let shares = jobs.chunks(jobs.len().div_ceil(Handle::current().metrics().num_workers()));
        let steps =
            futures_util::future::join_all(shares.map(|share| self.clone().step_together(share.to_vec()))).await;
        let mut together = Vec::<Step>::new();
        for step in steps.into_iter().flatten().map_while(|step| step) {
            together.push(step);
            let is_full = together.iter().map(Step::weight).sum::<usize>() >= SLICE_WEIGHT;
            if is_full && !self.store(std::mem::take(&mut together)).await {
                return;
            }
        }
        self.store(together).await;
        self.node.writer.look_at(lane);
    }

    /// Returns whether they are stored, with all their tasks. A job whose step is not is taken over.
    async fn store(&self, steps: Vec<Step>) -> bool {
        let Node { writer, abandon, .. } = &*self.node;
        for Step { job, .. } in steps.iter().filter(|step| step.job.phase == JobPhase::Error) {
            tracing::warn!(job = %job.id, profile = %job.profile, "the job ended in error; see `jobs show`");
        }
        let store = async {
            for intake in writer.insist(StepJobs(steps), abandon).await? {
                abandon.run_until_cancelled(writer.finish_intake(&intake, abandon)).await.transpose()?;
            }
            Result::<()>::Ok(())
        };
        store.await.inspect_err(|error| tracing::error!("{error}")).is_ok() && !abandon.is_cancelled()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.busy.lock().entry(self.1.clone()).and_modify(|busy| *busy -= 1);
        self.0.node.writer.look_at(self.1.clone());
    }
}

async fn end_suspensions(engine: Arc<Engine>) -> Result<Duration> {
    for status in engine.gateway.store.profiles().await?.iter().filter(|one| one.suspension_is_over(Timestamp::now())) {
        let resumed = engine.resume(&status.name, false).await?;
        tracing::info!(profile = %status.name, file = %resumed.change, "its suspension has ended");
    }
    Ok(POLL_INTERVAL)
}
