//! Takes one job as far as it goes without waiting.
//!
//! All that a job does inside the store commits together. Before a route acts outside it, what
//! came earlier is committed, so a crash repeats that one route at most.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Engine;
use super::draft::JobDraft;
use super::errand::{Errand, Report};
use super::{crashes, routing};
use crate::delivery::{Node, POLL_INTERVAL};
use crate::error::{Error, Result};
use crate::gateway::despite_conflicts;
use crate::id::JobId;
use crate::store::{Changes, Job, JobPhase, StoreError, Stored, VersionId, Wakeup};
use crate::time;

/// How long a job is left alone when its version of the profile does not fit the configuration.
const UNFIT_PAUSE: Duration = Duration::from_secs(30);

/// Why a job can move.
pub enum Trigger {
    Start {
        job: Box<Stored<Job>>,
        version: VersionId,
        at: Timestamp,
    },
    Woken(Stored<Wakeup>),
    /// It is on record that this node runs it.
    Announced,
    /// A route has acted outside the store.
    Back(Report),
}

pub async fn advance(
    engine: Arc<Engine>,
    node: Arc<Node>,
    id: JobId,
    mut trigger: Trigger,
    is_suspect: bool,
) -> Result<()> {
    let _attendance = node.presence.attend(id);
    let job = match &trigger {
        Trigger::Start { job, .. } => Stored::clone(job),
        _ => engine.gateway.store.require(id).await?,
    };
    let _alone = if job.crashes >= crashes::ALONE_FROM { Some(engine.alone.lock().await) } else { None };
    let (mut announces, mut at_hand) = (is_suspect || job.crashes > 0, Some(job));
    loop {
        let moved = despite_conflicts(|| Box::pin(try_move(&engine, &node, id, at_hand.take(), &trigger, announces)));
        let (job, errand) = match moved.await {
            Ok(Some(next)) => next,
            Ok(None) => return Ok(()),
            // The job is this node's until it says what came of the route, so it must not give up.
            Err(Error::Store(StoreError::Unavailable(_) | StoreError::Conflict))
                if matches!(trigger, Trigger::Announced | Trigger::Back(_)) && !node.abandon.is_cancelled() =>
            {
                tokio::time::sleep(POLL_INTERVAL).await;
                continue;
            }
            Err(error) => return Err(error),
        };
        (at_hand, announces, trigger) = (Some(job), false, Trigger::Announced);
        if let Some(errand) = errand {
            let Some(report) = node.abandon.run_until_cancelled(errand.run()).await else { return Ok(()) };
            trigger = Trigger::Back(report);
        }
    }
}

/// One commit. Returns the job if it is now in flight: for an errand, or because this only `announces` it.
async fn try_move(
    engine: &Engine,
    node: &Arc<Node>,
    id: JobId,
    job: Option<Stored<Job>>,
    trigger: &Trigger,
    announces: bool,
) -> Result<Option<(Stored<Job>, Option<Errand>)>> {
    let store = &engine.gateway.store;
    let mut job = match job {
        Some(job) => job,
        None => store.require(id).await?,
    };
    let mut draft = JobDraft::new(store);
    match (trigger, job.phase) {
        (Trigger::Start { version, at, .. }, JobPhase::Queued) => {
            job.version.get_or_insert_with(|| version.clone());
            job.started_at.get_or_insert(*at);
            job.phase = JobPhase::Waiting;
        }
        (Trigger::Back(report), JobPhase::InFlight(owner)) if owner == node.presence.id() => {
            report.record(&mut job, &mut draft);
            (job.phase, job.crashes) = (JobPhase::Waiting, 0);
        }
        (Trigger::Announced, JobPhase::InFlight(owner)) if owner == node.presence.id() => job.phase = JobPhase::Waiting,
        (Trigger::Start { .. } | Trigger::Announced | Trigger::Back(_), _) => return Ok(None),
        (Trigger::Woken(wakeup), JobPhase::InFlight(_)) => {
            // The job's owner may already have looked at what this is about, so it has to come again.
            return postpone(engine, wakeup.clone(), POLL_INTERVAL * 2).await.map(|()| None);
        }
        (Trigger::Woken(wakeup), _) => {
            draft.changes().delete(wakeup);
            engine.reopen_after_callee(&mut job, &mut draft).await?;
        }
    }
    let runs = job.phase == JobPhase::Waiting;
    if runs && announces {
        job.phase = JobPhase::InFlight(node.presence.id());
        draft.put(job);
        return Ok(draft.commit_on(node).await?.remove(&id).map(|job| (job, None)));
    }
    let mut errand = match if runs { routing::proceed(engine, &mut job, &mut draft).await } else { Ok(None) } {
        // It steps back, or a few such jobs would take all of the profile's turns.
        Err(Error::NotAllowed(unfit)) => {
            tracing::error!(job = %id, "{unfit}; put the setting back, or use `jobs restart`");
            draft.wake(&job, time::after(draft.now, UNFIT_PAUSE));
            None
        }
        proceeded => proceeded?,
    };
    if errand.take_if(|_| node.stopping.is_cancelled()).is_some() {
        draft.wake(&job, draft.now);
    } else if errand.is_some() {
        job.phase = JobPhase::InFlight(node.presence.id());
    } else {
        job.crashes = 0;
    }
    draft.put(job);
    let job = draft.commit_on(node).await?.remove(&id);
    job.iter().filter(|_| runs).for_each(|job| log_failure(job));
    Ok(job.zip(errand.map(Some)))
}

pub fn log_failure(job: &Job) {
    if job.phase == JobPhase::Error {
        tracing::warn!(job = %job.id, profile = %job.profile, "the job ended in error; see `jobs show`");
    }
}

async fn postpone(engine: &Engine, mut wakeup: Stored<Wakeup>, delay: Duration) -> Result<()> {
    wakeup.due_at = time::after(Timestamp::now(), delay);
    let mut changes = Changes::default();
    changes.save(&mut wakeup);
    match engine.gateway.store.commit(changes).await {
        Ok(()) | Err(StoreError::Conflict) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
