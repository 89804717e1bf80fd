//! Takes a new job's first step in the commit that stores it, when nothing would make that job wait.

use super::connectors::Action;
use super::draft::JobDraft;
use super::intake::Destination;
use super::{Engine, routing};
use crate::delivery::Node;
use crate::error::Result;
use crate::id::JobId;
use crate::store::JobPhase;

/// Mapping a larger input would hold up the caller's answer.
const MAX_INPUT_BYTES: usize = 64 << 10;

/// Leaves the job queued, unless it may start and its first route stays inside the store.
pub async fn begin(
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
