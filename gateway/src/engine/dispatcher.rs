//! Starts a step for each job that can move: woken ones first, then the queue, oldest first.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::task::{Id, JoinError, JoinSet};

use super::Engine;
use super::crashes::{self, Suspicion};
use super::draft::JobDraft;
use super::step::{self, Trigger};
use crate::delivery::{Node, POLL_INTERVAL};
use crate::error::{Error, Result};
use crate::id::{JobId, Name};
use crate::store::{Job, ProfileStatus, Signal, StoreError};

const REST: Duration = Duration::from_secs(1);
/// Under load, rounds are this far apart, so that each one's queries find several jobs.
const GATHERING: Duration = Duration::from_millis(3);
/// For a profile whose file is gone, while its last jobs finish.
const LEFTOVER_CONCURRENCY: usize = 8;

struct Dispatcher {
    engine: Arc<Engine>,
    node: Arc<Node>,
    steps: JoinSet<Result<()>>,
    running: HashMap<Id, (Name, JobId)>,
    busy: HashMap<Name, HashSet<JobId>>,
    /// Jobs whose last step failed, which must not make a busy loop.
    resting: Vec<(Instant, Name, JobId)>,
    /// Likewise for profiles, since when.
    troubled: HashMap<Name, Instant>,
    swept: Option<Instant>,
    suspicion: Suspicion,
}

/// Runs the jobs in the scope of `node`, until that stops.
pub fn work(engine: Arc<Engine>, node: &Arc<Node>) {
    node.tasks.spawn(super::arrivals::work(engine.clone(), node.clone()));
    let (steps, running, busy, resting, troubled, suspicion) = Default::default();
    node.tasks.spawn(
        Dispatcher { engine, node: node.clone(), steps, running, busy, resting, troubled, swept: None, suspicion }
            .run(),
    );
}

impl Dispatcher {
    async fn run(mut self) {
        let node = self.node.clone();
        let mut woken = node.gateway.store.listen(Signal::JobDue);
        while !node.stopping.is_cancelled() {
            woken.mark_unchanged();
            let gathered = tokio::time::Instant::now() + GATHERING;
            match self.round().await {
                Ok(()) | Err(Error::Store(StoreError::Conflict)) => {}
                Err(error) => {
                    tracing::error!("{error}");
                    node.stopping.run_until_cancelled(tokio::time::sleep(REST)).await;
                }
            }
            tokio::select! {
                Some(ended) = self.steps.join_next_with_id() => self.note(ended),
                _ = woken.changed() => {}
                () = tokio::time::sleep(POLL_INTERVAL) => {}
                () = node.stopping.cancelled() => {}
            }
            if self.steps.len() > 1 {
                tokio::time::sleep_until(gathered).await;
            }
            while let Some(ended) = self.steps.try_join_next_with_id() {
                self.note(ended);
            }
        }
        while let Some(ended) = self.steps.join_next_with_id().await {
            self.note(ended);
        }
    }

    /// One profile's trouble does not stop or slow the others.
    async fn round(&mut self) -> Result<()> {
        let mut result = Ok(());
        if self.swept.is_none_or(|swept| swept.elapsed() >= POLL_INTERVAL) {
            self.swept = Some(Instant::now());
            result = self.sweep().await;
        }
        if self.node.gateway.is_halted().await? {
            return result;
        }
        for status in self.node.gateway.store.busy_profiles(Timestamp::now()).await? {
            if self.troubled.get(&status.name).is_none_or(|since| since.elapsed() >= REST)
                && let Err(error) = self.dispatch(&status).await
            {
                tracing::error!(profile = %status.name, "{error}");
                self.troubled.insert(status.name.clone(), Instant::now());
            }
        }
        result
    }

    async fn dispatch(&mut self, status: &ProfileStatus) -> Result<()> {
        let node = self.node.clone();
        let (store, name) = (&node.gateway.store, &status.name);
        let slots = match &status.version {
            Some(version) => self.engine.profile(version).await?.concurrency,
            None => LEFTOVER_CONCURRENCY,
        };
        if self.is_full(name, slots) {
            return Ok(());
        }
        // Jobs that are in a step are read again until that commits, so `slots` of them are enough to fill up.
        let share = node.presence.share();
        let wakeups = store.due_wakeups(name, &node.scope, slots * share.nodes).await?;
        for wakeup in share.choose(wakeups, |wakeup| (wakeup.job.id.shard(), wakeup.due_at)) {
            self.start(name, slots, wakeup.job.id, Trigger::Woken(wakeup));
        }
        if self.is_full(name, slots) || status.startable(Timestamp::now()).is_none() {
            return Ok(());
        }
        let in_step = Vec::from_iter(self.busy.get(name).into_iter().flatten().copied());
        let queue = store.queued_jobs(name, &node.scope, slots * share.nodes, &in_step).await?;
        if queue.is_empty() {
            return Ok(());
        }
        // Read after the queue, so that no job accepted during a suspension can slip through.
        let status = store.require::<ProfileStatus>(name).await?;
        let Some(version) = status.startable(Timestamp::now()) else { return Ok(()) };
        for job in share.choose(queue, |job| (job.id.shard(), job.created_at)) {
            self.start(
                name,
                slots,
                job.id,
                Trigger::Start { job: job.into(), version: version.clone(), at: Timestamp::now() },
            );
        }
        Ok(())
    }

    fn is_full(&self, profile: &Name, slots: usize) -> bool {
        self.busy.get(profile).is_some_and(|jobs| jobs.len() >= slots) || self.node.stopping.is_cancelled()
    }

    fn start(&mut self, profile: &Name, slots: usize, job: JobId, trigger: Trigger) {
        if !self.is_full(profile, slots) && self.busy.entry(profile.clone()).or_default().insert(job) {
            let is_suspect = self.suspicion.falls_on(profile, slots, job);
            let step =
                self.steps.spawn(step::advance(self.engine.clone(), self.node.clone(), job, trigger, is_suspect));
            self.running.insert(step.id(), (profile.clone(), job));
        }
    }

    fn note(&mut self, ended: Result<(Id, Result<()>), JoinError>) {
        let step = ended.as_ref().map_or_else(JoinError::id, |(step, _)| *step);
        let Some((profile, job)) = self.running.remove(&step) else { return };
        if ended.is_err() {
            self.suspicion = Suspicion::default();
        }
        match ended.map_err(|panic| panic.to_string()).and_then(|(_, result)| result.map_err(|error| error.to_string()))
        {
            Ok(()) => _ = self.busy.entry(profile).or_default().remove(&job),
            Err(error) => {
                tracing::error!(%job, "{error}");
                self.resting.push((Instant::now(), profile, job));
            }
        }
    }

    /// Takes over a dead node's jobs, and ends suspensions whose time is up.
    async fn sweep(&mut self) -> Result<()> {
        for (_, profile, job) in self.resting.extract_if(.., |(since, ..)| since.elapsed() >= REST) {
            self.busy.entry(profile).or_default().remove(&job);
        }
        let store = &self.node.gateway.store;
        let mut draft = JobDraft::new(store);
        for mut job in self.node.presence.unattended::<Job>().await? {
            crashes::take_over(&mut job, &mut draft).await?;
            draft.put(job);
        }
        draft.commit().await?;
        for status in store.profiles().await?.iter().filter(|status| status.suspension_is_over(Timestamp::now())) {
            let resumed = self.engine.resume(&status.name, false).await?;
            tracing::info!(profile = %status.name, file = %resumed.change, "its suspension has ended");
        }
        Ok(())
    }
}
