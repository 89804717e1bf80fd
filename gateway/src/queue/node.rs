//! This process, as one of those that work on the store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::lease::Tenure;
use super::meter::Meter;
use super::take_over::TakeOver;
use super::tasks::EndDelays;
use super::try_write::TryWrite;
use super::writer::{POLL_INTERVAL, Workers, Writer};
use crate::config::Config;
use crate::error::Result;
use crate::model::{Attempt, Intake, NodeId, Task, time};
use crate::store::{Lease, Scope};

/// Under load, looks at the queue are this far apart.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const TAKE_OVERS_PER_COMMIT: usize = 500;

pub struct Node {
    pub writer: Writer,
    pub tenure: Arc<Tenure>,
    pub scope: Scope,
    /// No new attempt starts.
    pub stopping: CancellationToken,
    /// Running calls are broken off.
    pub abandon: CancellationToken,
    /// What stopping waits for.
    tasks: TaskTracker,
    runtime: Handle,
    config: Arc<Config>,
    meter: Arc<Meter>,
    lease: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Node {
    /// `serves` says that it is `serve`, rather than a command that will end.
    pub async fn start(
        writer: Writer,
        config: Arc<Config>,
        meter: Arc<Meter>,
        scope: Scope,
        serves: bool,
    ) -> Result<Arc<Self>> {
        let tenure = Tenure::new(Lease { node: NodeId::generate(), duration: config.lease, serves });
        tenure.renew(&writer).await?;
        let lease = Some(AbortOnDropHandle::new(tokio::spawn(tenure.clone().keep(writer.clone())))).into();
        let ((stopping, abandon, tasks), runtime) = (Default::default(), Handle::current());
        let node = Arc::new(Self { writer, tenure, scope, stopping, abandon, tasks, runtime, config, meter, lease });
        node.repeat(node.clone(), Self::look_at_queue);
        node.repeat(node.clone(), Self::take_over);
        node.repeat(node.clone(), Self::finish_for_others);
        node.repeat(node.clone(), Self::look_for_endings);
        node.repeat(node.clone(), Self::try_failing_store);
        Ok(node)
    }

    pub fn enlist(&self, workers: Arc<dyn Workers>) {
        self.writer.enlist(workers);
        self.writer.store().notices().send_replace(());
    }

    /// Stopping waits for it. It may be called from the writer's thread.
    pub fn spawn(&self, work: impl Future<Output: Send + 'static> + Send + 'static) {
        self.tasks.spawn_on(work, &self.runtime);
    }

    /// Runs `round` until the node stops, with the pause that it returns.
    pub fn repeat<T: Clone + Send + 'static, F: Future<Output = Result<Duration>> + Send>(
        &self,
        with: T,
        round: impl Fn(T) -> F + Send + 'static,
    ) {
        self.spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            loop {
                let pause = round(with.clone()).await.inspect_err(|error| tracing::error!("{error}"));
                tokio::time::sleep(pause.unwrap_or(POLL_INTERVAL * 4)).await;
            }
        }));
    }

    /// Starts nothing new, and lets running calls end for a bounded time or until `impatient`.
    pub async fn stop(&self, impatient: impl Future<Output = ()>) {
        self.stopping.cancel();
        self.writer.dismiss_workers();
        // A claim that is being committed now has started its work once this is through.
        _ = tokio::time::timeout(self.config.stop_grace, self.writer.run(EndDelays)).await;
        self.tasks.close();
        tokio::select! {
            () = self.tasks.wait() => {}
            () = tokio::time::sleep(self.config.stop_grace) => {}
            () = impatient => {}
        }
        self.abandon.cancel();
        self.tasks.wait().await;
        self.meter.save(&self.writer, self.tenure.node()).await;
        *self.lease.lock() = None;
        self.writer.endings().follow(None);
        if let Err(error) = self.tenure.give_up(&self.writer).await {
            tracing::warn!("the lease is left to run out: {error}");
        }
    }

    /// A fault's text may quote the message, so only its code is logged.
    pub fn report(&self, task: &Task, attempt: &Attempt) {
        self.meter.count(task, attempt);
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
    }

    /// For what no commit of this process tells its lanes: waits that end, and the work of other processes.
    async fn look_at_queue(self: Arc<Self>) -> Result<Duration> {
        let store = self.writer.store();
        let mut notices = store.notices().subscribe();
        let chores = store.chores(Timestamp::now()).await?;
        let pause = chores.next_due.map_or(POLL_INTERVAL, time::until).min(POLL_INTERVAL);
        if pause.is_zero() || chores.has_overdue {
            self.writer.run(EndDelays).await?;
        }
        store.due_lanes(&self.scope).await?.into_iter().for_each(|lane| self.writer.look_at(lane));
        _ = tokio::time::timeout(pause, notices.changed()).await;
        Ok(SHORTEST_PAUSE)
    }

    async fn take_over(self: Arc<Self>) -> Result<Duration> {
        self.meter.save(&self.writer, self.tenure.node()).await;
        let (owned, living) = (self.writer.store().owned().await?, self.writer.store().living_nodes().await?);
        let abandoned = owned.into_iter().filter(|(work, owner)| self.tenure.is_abandoned(*work, *owner, &living));
        for work in abandoned.map(|(work, _)| work).collect::<Vec<_>>().chunks(TAKE_OVERS_PER_COMMIT) {
            let (work, tenure) = (work.to_vec(), self.tenure.clone());
            let ended = self.writer.run(TakeOver { work, tenure, jitter: fastrand::f64() }).await?;
            ended.iter().for_each(|(task, attempt)| self.report(task, attempt));
        }
        Ok(POLL_INTERVAL)
    }

    /// A cancel or a large submission holds from its first commit, also if its caller is gone.
    async fn finish_for_others(self: Arc<Self>) -> Result<Duration> {
        if self.writer.store().chores(Timestamp::now()).await?.has_cancels {
            self.writer.finish_cancels().await?;
        }
        self.writer.finish_intakes(Intake::is_left).await.map(|()| POLL_INTERVAL)
    }

    async fn try_failing_store(self: Arc<Self>) -> Result<Duration> {
        if self.writer.store().failure().is_some() {
            // The store remembers the outcome.
            _ = self.writer.run(TryWrite).await;
        }
        Ok(POLL_INTERVAL)
    }

    async fn look_for_endings(self: Arc<Self>) -> Result<Duration> {
        let (mut notices, started) = (self.writer.store().notices().subscribe(), Instant::now());
        self.writer.endings().look(self.writer.store()).await?;
        // With thousands waiting, this must not take a core for itself.
        let pause = (started.elapsed() * 5).clamp(SHORTEST_PAUSE, POLL_INTERVAL * 4);
        _ = tokio::time::timeout(POLL_INTERVAL, notices.changed()).await;
        Ok(pause)
    }
}
