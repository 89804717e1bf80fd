//! Takes one claimed job as far as it goes without waiting.
//!
//! All that a step does inside the store is one commit. That comes before a route acts outside, so a crash repeats
//! that one route at most.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::runtime::Handle;

use super::call::OutsideCall;
use super::lanes::JobLanes;
use super::routing;
use crate::error::{Error, Result};
use crate::model::{Delay, Job, JobPhase, RouteRun, RouteState, time};
use crate::profiles::Route;
use crate::queue::{POLL_INTERVAL, Step};
use crate::store::StoreError;

/// How long a job is left alone when its version of the profile does not fit the configuration.
const UNFIT_PAUSE: Duration = Duration::from_secs(30);

/// What a step is called on.
#[derive(Clone, Copy, PartialEq)]
enum Thread {
    Shared,
    /// It may be kept busy.
    Own,
}

impl JobLanes {
    /// Nothing if the node has given up.
    pub async fn step(&self, job: Job) -> Option<Step> {
        Some(self.proceed(Step { job, effects: Vec::new() }, Thread::Shared).await?.0)
    }

    /// On one thread, since handing over a small step costs as much as running it.
    pub async fn step_together(self: Arc<Self>, jobs: Vec<Job>) -> Vec<Option<Step>> {
        let (lanes, runtime, _thread) = (self.clone(), Handle::current(), self.threads.acquire().await);
        let all = move || {
            let steps = jobs.into_iter().map(|job| lanes.proceed(Step { job, effects: Vec::new() }, Thread::Own));
            runtime.block_on(join_all(steps)).into_iter().map(|done| Some(done?.0)).collect()
        };
        tokio::task::spawn_blocking(all).await.unwrap_or_else(|_| vec![None])
    }

    /// Makes the call that the job's last step has left it with.
    pub async fn call(&self, mut job: Job) -> Option<Step> {
        let index = job.routes.iter().position(RouteRun::is_open);
        job.routes.iter_mut().for_each(|route| route.next_try_at = None);
        let (mut step, call) = self.proceed(Step { job, effects: Vec::new() }, Thread::Shared).await?;
        // If the route has failed before its call, a later one must not call before that is stored.
        let Some(call) = call.filter(|call| Some(call.caller.route) == index) else { return Some(step) };
        self.node.abandon.run_until_cancelled(call.make(&self.node, &mut step)).await?;
        if step.job.server.is_some() {
            return Some(step);
        }
        Some(self.proceed(step, Thread::Shared).await?.0)
    }

    async fn proceed(&self, mut start: Step, thread: Thread) -> Option<(Step, Option<OutsideCall>)> {
        start.job.phase = JobPhase::Waiting;
        loop {
            let error = match self.on_own_thread(start.clone(), thread).await {
                Ok((step, call)) => return Some((Step { job: Job { crashes: 0, ..step.job }, ..step }, call)),
                Err(error) => error,
            };
            let (job, now) = (&mut start.job, Timestamp::now());
            match error {
                error if error.is_passing() => {
                    tracing::error!(job = %job.id, "{error}");
                    self.node.abandon.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL * 4)).await?;
                    continue;
                }
                Error::NotAllowed(unfit) => {
                    tracing::error!(job = %job.id, "{unfit}; put the setting back, or use `jobs restart`");
                    job.delay = Some(Delay { since: now, until: time::after(now, UNFIT_PAUSE) });
                }
                // It must not block its lane.
                error => job.end(JobPhase::Error, Some(format!("it cannot be run: {error}")), now),
            }
            return Some((start, None));
        }
    }

    async fn on_own_thread(&self, start: Step, thread: Thread) -> Result<(Step, Option<OutsideCall>)> {
        let job = &start.job;
        let (engine, runtime) = (self.engine.clone(), Handle::current());
        let profile = engine.profile(job.version.as_ref().ok_or_else(|| StoreError::missing("its profile"))?).await?;
        let mut routes = job.routes.iter().zip(&profile.routes);
        // Many items take long enough to need a thread.
        let is_light = |(run, route): (&RouteRun, &Route)| {
            !run.is_open() || (run.state == RouteState::Running && !route.renders_again() && run.items.is_none())
        };
        if !job.is_starting() && routes.all(is_light) {
            return routing::proceed(&engine, &profile, start, None).await;
        }
        let input = engine.gateway.store.body(&job.input).await?;
        let step = async move { routing::proceed(&engine, &profile, start, Some(input)).await };
        let done = if thread == Thread::Own {
            AssertUnwindSafe(step).catch_unwind().await.ok()
        } else {
            let _thread = self.threads.acquire().await;
            tokio::task::spawn_blocking(move || runtime.block_on(step)).await.ok()
        };
        done.ok_or_else(|| Error::invalid("the gateway has a fault; see its log"))?
    }
}
