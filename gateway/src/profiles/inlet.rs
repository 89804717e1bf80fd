//! Keeps each profile's input running for as long as that profile takes input.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::intake::Offer;
use super::profile::Profile;
use super::registry::Engine;
use crate::error::Result;
use crate::model::{Backoff, Format, InputHealth, JobId, Name, Problem, ProfileStatus, VersionId};
use crate::queue::{AcceptJob, Node, Notes, POLL_INTERVAL, Writer};

const RECONNECT: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(15) };

/// Where a source hands in what it has fetched.
pub struct Inlet {
    pub engine: Arc<Engine>,
    pub name: Name,
    profile: Arc<Profile>,
    health: Mutex<Health>,
}

struct Health {
    problem: Option<String>,
    is_stored: bool,
    troubled_at: Instant,
}

/// Runs the inputs of all profiles on `node`, until that stops.
pub fn take_input(engine: Arc<Engine>, node: &Arc<Node>) {
    let stopping = node.stopping.clone();
    node.spawn(stopping.run_until_cancelled_owned(async move {
        let mut running = HashMap::new();
        loop {
            // The node reports a store that cannot be read.
            if let Ok(statuses) = engine.gateway.store.profiles().await {
                running = follow(&engine, statuses, running).await;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }));
}

type Running = HashMap<(Name, VersionId), AbortOnDropHandle<()>>;

/// What is not carried over is dropped, and so stopped.
async fn follow(engine: &Arc<Engine>, statuses: Vec<ProfileStatus>, mut before: Running) -> Running {
    let mut running = Running::new();
    for status in statuses {
        let Some(version) = status.version.clone() else { continue };
        let Ok(profile) = engine.profile(&version).await else { continue };
        if profile.takes_input(&status) {
            let key = (status.name.clone(), version);
            let inlet = Inlet {
                engine: engine.clone(),
                name: status.name.clone(),
                profile,
                health: Health { problem: None, is_stored: false, troubled_at: Instant::now() }.into(),
            };
            let handle =
                before.remove(&key).unwrap_or_else(|| AbortOnDropHandle::new(tokio::spawn(inlet.keep_running())));
            running.insert(key, handle);
        }
    }
    running
}

impl Profile {
    /// Whether its source should be fetching now.
    pub fn takes_input(&self, status: &ProfileStatus) -> bool {
        let runs = status.startable(Timestamp::now()).is_some();
        status.active && self.input.source.as_ref().is_some_and(|source| runs || source.takes_while_suspended())
    }
}

impl Inlet {
    /// Returns once the job is on disk. Input that cannot be read becomes a failed job.
    pub async fn store(&self, offer: &Offer) -> Result<JobId, String> {
        self.try_store(offer, |_| Notes::default()).await.map_err(|error| error.to_string())
    }

    /// The same, with notes that are stored together with the job, and also if the offer's key has had its job before.
    pub async fn try_store(&self, offer: &Offer, notes: impl FnOnce(JobId) -> Notes) -> Result<JobId> {
        match self.engine.prepare_job(&self.name, offer).await? {
            ControlFlow::Break(job) => self.writer().run(notes(job)).await.map(|()| job),
            ControlFlow::Continue(AcceptJob { mut new, key, .. }) => {
                new.flaw = offer.flaw.as_ref().map(Problem::new).or(self.emptiness(offer)).or(new.flaw);
                let needs_running = !self.profile.input.source.as_ref().is_some_and(|own| own.takes_while_suspended());
                Ok(self.writer().run(AcceptJob { notes: notes(new.job.id), new, key, needs_running }).await?.job)
            }
        }
    }

    pub fn writer(&self) -> &Writer {
        &self.engine.gateway.writer
    }

    /// Repeats a step until it works, for input that would be lost or doubled by letting go of it.
    pub async fn persist<T, F: Future<Output = Result<T, String>>>(&self, step: impl Fn() -> F) -> T {
        let mut failures = 0;
        loop {
            match step().await {
                Ok(done) if failures == 0 => return done,
                Ok(done) => {
                    self.report(None).await;
                    return done;
                }
                Err(problem) => {
                    failures += 1;
                    self.fail(Some(problem), failures).await;
                }
            }
        }
    }

    pub async fn can_read(&self, offer: &Offer) -> Result<bool, String> {
        let destination = self.engine.destination(&self.name).await.map_err(|error| error.to_string())?;
        let new = destination.prepare(&self.engine, offer);
        Ok(new.flaw.is_none() && !offer.bytes.is_empty())
    }

    /// Says what is wrong with the source now, or that nothing is.
    pub async fn report(&self, problem: Option<String>) {
        {
            let mut health = self.health.lock();
            if problem.is_some() {
                health.troubled_at = Instant::now();
            }
            match &problem {
                _ if health.problem == problem && health.is_stored => return,
                _ if health.problem == problem => {}
                Some(problem) => tracing::warn!(profile = %self.name, "its input fails: {problem}"),
                None => tracing::info!(profile = %self.name, "its input works again"),
            }
            (health.problem, health.is_stored) = (problem.clone(), false);
        }
        let record = InputHealth { profile: self.name.clone(), problem: problem.clone(), since: Timestamp::now() };
        let is_stored = self.writer().put(record).await.is_ok();
        let mut health = self.health.lock();
        health.is_stored = is_stored && health.problem == problem;
    }

    #[cfg(feature = "amqp")]
    pub fn has_worked_for(&self, time: Duration) -> bool {
        self.health.lock().troubled_at.elapsed() >= time
    }

    fn emptiness(&self, offer: &Offer) -> Option<Problem> {
        (offer.bytes.is_empty() && self.profile.input.format != Some(Format::Raw))
            .then(|| Problem::new("it is empty; to accept that, set format = \"raw\" under [input]"))
    }

    async fn keep_running(self) {
        let Some(source) = &self.profile.input.source else { return };
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let problem = source.run(&self).await.err();
            // Connecting alone is no recovery: the same message may break the next run too.
            failures = if started.elapsed() > RECONNECT.max { 1 } else { failures + 1 };
            self.fail(problem, failures).await;
        }
    }

    async fn fail(&self, problem: Option<String>, failures: u32) {
        // A suspension stops this task soon, and is no failure to report.
        tokio::time::sleep(POLL_INTERVAL * 2).await;
        self.report(problem).await;
        tokio::time::sleep(RECONNECT.delay(failures, fastrand::f64())).await;
    }
}
