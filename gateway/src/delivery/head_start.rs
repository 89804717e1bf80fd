//! Stores a new task and its first attempt in one commit, when nothing would make that task wait.

use std::sync::Arc;

use edsn_schemas::{MessageId, Operation};
use tokio::sync::oneshot;

use super::draft::Draft;
use super::node::Node;
use super::slots::{Occasion, Slot};
use super::worker::{self, Claim};
use super::{lifecycle, stamping};
use crate::error::Result;
use crate::store::{StoreError, Stored, Task};

/// Commits `draft`. Returns the attempt that it has started, if any.
pub async fn commit(node: &Arc<Node>, draft: Draft<'_>) -> Result<Option<Claim>> {
    let offered = match draft.lone_new_task() {
        Some(task) => slot_for(node, task).await?,
        None => None,
    };
    let Some((slot, operation)) = offered else { return Ok(draft.commit().await.map(|()| None)?) };
    let now = draft.now;
    let (mut changes, mut task, mut process) = draft.into_lone_task();
    let policy = &slot.client.settings.policy;
    let mut attempt = Stored::new(lifecycle::begin(&mut task, node.presence.id(), MessageId::generate(), policy, now));
    let document = changes.body(&task.document).expect("a new task comes with its document");
    let bytes = stamping::envelope(&document, &operation, &slot.client, &attempt, process.correlation_id())?;
    worker::note_new_message(&mut changes, &mut task, &attempt, &process, bytes.clone());
    changes.save(&mut process);
    changes.save(&mut task);
    changes.save(&mut attempt);

    // A caller who hangs up must not leave an attempt that is stored and never made.
    let (node, (committed, answer)) = (node.clone(), oneshot::channel());
    let claim = Claim { task, attempt, process: Some(process) };
    let started = claim.clone();
    node.tasks.clone().spawn(Box::pin(async move {
        let _attendance = node.presence.attend(claim.task.id);
        let commit = node.gateway.store.commit(changes).await;
        _ = committed.send(commit.clone());
        let finding = match commit {
            Ok(()) => worker::call(&node, &slot.client, &operation, claim, bytes, Vec::new()).await.map(Some),
            Err(_) => Ok(None),
        };
        slot.end(finding);
    }));
    answer.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the gateway is stopping".into())))?;
    Ok(Some(started))
}

/// Signing and files are left to the lane, so that they do not hold up the caller's answer.
async fn slot_for(node: &Node, task: &Task) -> Result<Option<(Slot, Arc<Operation>)>> {
    let gateway = &node.gateway;
    if !task.attachments.is_empty() || gateway.pause_of(&task.lane).await?.is_some() || node.stopping.is_cancelled() {
        return Ok(None);
    }
    let take = || {
        let slots = node.slots_of(&task.lane)?;
        let client = slots.client_for_intake().filter(|client| client.signing.is_none())?;
        let operation = gateway.catalogue.operation(&task.operation, Some(&task.lane.service)).ok()?;
        Some((slots.take(task.id, &client, Occasion::HeadStart)?, operation))
    };
    Ok(take())
}
