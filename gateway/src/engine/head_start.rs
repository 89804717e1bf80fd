//! Takes a new job's first step in the commit that stores it, when nothing would make that job wait.

use std::sync::Arc;

use super::connectors::Action;
use super::draft::JobDraft;
use super::intake::Destination;
use super::{Engine, routing, step};
use crate::delivery::Node;
use crate::error::Result;
use crate::id::JobId;
use crate::store::{Job, JobPhase, Stored};

/// Mapping a larger input would hold up the caller's answer.
const MAX_INPUT_BYTES: usize = 64 << 10;

/// Commits `draft`, which holds the new job `id`. Returns that job if it has taken its first step.
pub async fn commit(
    engine: &Engine,
    node: Option<&Arc<Node>>,
    destination: &Destination,
    id: JobId,
    mut draft: JobDraft<'_>,
) -> Result<Option<Job>> {
    let mut begun = None;
    if let Some(node) = node {
        begin(engine, node, destination, id, &mut draft).await?;
        begun = draft.commit_on(node).await?.remove(&id).filter(|job| job.started_at.is_some());
    } else {
        draft.commit().await?;
    }
    match &begun {
        Some(job) => step::log_failure(job),
        None => engine.with_a_queue.amend(|profiles| _ = profiles.insert(destination.status.name.clone())).await,
    }
    Ok(begun.map(Stored::into_inner))
}

/// Leaves the job queued, unless it may start and its first route stays inside the store.
async fn begin(
    engine: &Engine,
    node: &Node,
    destination: &Destination,
    id: JobId,
    draft: &mut JobDraft<'_>,
) -> Result<()> {
    let Destination { status, profile } = destination;
    let Some(version) = status.startable(draft.now) else { return Ok(()) };
    let mut job = draft.job(id).await?;
    // With a concurrency of 1, users count on the order of the queue.
    let may_start = job.phase == JobPhase::Queued
        && profile.concurrency > 1
        && profile.routes.first().is_some_and(|route| matches!(route.action, Action::Edsn(_)))
        && draft.changes().body(&job.input).is_some_and(|input| input.len() <= MAX_INPUT_BYTES)
        && !node.stopping.is_cancelled()
        && !engine.gateway.is_halted().await?
        && !engine.with_a_queue.get(engine.gateway.store.profiles_with_a_queue()).await?.contains(&status.name);
    if may_start {
        (job.version, job.started_at, job.phase) = (Some(version.clone()), Some(draft.now), JobPhase::Waiting);
        // A route that acts outside the store needs one of the profile's turns.
        if routing::proceed(engine, &mut job, draft).await?.is_some() {
            draft.wake(&job, draft.now);
        }
        draft.put(job);
    }
    Ok(())
}
