//! One attempt: claim, call, record.

use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::{Attachment, MessageId, Operation};
use jiff::Timestamp;

use super::draft::Draft;
use super::finding::{Finding, Reply};
use super::hub::HubClient;
use super::marks::Marks;
use super::node::{Node, POLL_INTERVAL};
use super::{files, lifecycle, page, stamping};
use crate::error::{Error, Result};
use crate::gateway::despite_conflicts;
use crate::id::TaskId;
use crate::store::{Attempt, BodyId, Changes, Phase, Process, StoreError, Stored, Task};

/// A task and its running attempt, as they are on disk.
#[derive(Clone)]
pub struct Claim {
    pub task: Stored<Task>,
    pub attempt: Stored<Attempt>,
    /// Its process, where that is unlikely to change during the call.
    pub process: Option<Stored<Process>>,
}

/// `None` when no call was made: another worker was first, or it was not the task's turn.
pub async fn attempt(
    node: &Node,
    client: &HubClient,
    operation: Arc<Operation>,
    task: Stored<Task>,
) -> Result<Option<Finding>> {
    let _attendance = node.presence.attend(task.id);
    let files = files::load(&node.gateway.store, &task.attachments).await?;
    let (claim, bytes) = match claim(node, client, &operation, task).await {
        Ok(Some(claimed)) => claimed,
        Ok(None) | Err(Error::Store(StoreError::Conflict)) => return Ok(None),
        Err(error) => return Err(error),
    };
    call(node, client, &operation, claim, bytes, files).await.map(Some)
}

/// Makes an attempt that is on disk, and records its end.
pub async fn call(
    node: &Node,
    client: &HubClient,
    operation: &Operation,
    claim: Claim,
    bytes: Bytes,
    files: Vec<Attachment>,
) -> Result<Finding> {
    let exchange = client.call(operation, bytes, files, &node.abandon).await;
    let finding = Finding::of(exchange, operation, client.signing.as_ref());
    let (task, number, mut at_hand) = (claim.task.id, claim.attempt.number, Some(claim));
    // The answer exists only here, so it is worth waiting for the store to come back.
    loop {
        match record(node, task, number, at_hand.take(), &finding).await {
            Err(Error::Store(StoreError::Unavailable(_) | StoreError::Conflict)) if !node.abandon.is_cancelled() => {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            recorded => return recorded.map(|()| finding),
        }
    }
}

/// For an attempt with a new MessageID.
pub fn note_new_message(changes: &mut Changes, task: &mut Task, attempt: &Attempt, process: &Process, bytes: Bytes) {
    changes.add_body(&attempt.sent, bytes);
    changes.add_term(&attempt.message_id.to_string(), task.id);
    if let Some(correlation_id) = process.correlation_id() {
        changes.add_term(correlation_id, task.id);
        task.correlation_id = Some(correlation_id.to_owned());
    }
}

/// Stores the attempt's MessageID and bytes before anything is sent.
async fn claim(
    node: &Node,
    client: &HubClient,
    operation: &Operation,
    mut task: Stored<Task>,
) -> Result<Option<(Claim, Bytes)>> {
    let store = &node.gateway.store;
    let mut draft = Draft::new(store);
    let now = draft.now;
    let process: Stored<Process> = store.require(task.process).await?;

    if lifecycle::is_overdue(&task, now) {
        return Ok(None);
    }
    if !draft.may_start(&task, &process).await? {
        lifecycle::move_to(&mut task, Phase::InLine, now);
        draft.update(task).await?;
        return Ok(draft.commit().await.map(|()| None)?);
    }
    let mut attempt = Stored::new(lifecycle::begin(
        &mut task,
        node.presence.id(),
        MessageId::generate(),
        &client.settings.policy,
        now,
    ));
    let bytes = if task.doubt.is_some() {
        store.body(&attempt.sent).await?
    } else {
        let document = store.body(&task.document).await?;
        let bytes = stamping::envelope(&document, operation, client, &attempt, process.correlation_id())?;
        note_new_message(&mut draft.changes, &mut task, &attempt, &process, bytes.clone());
        bytes
    };
    draft.changes.save(&mut task);
    draft.changes.save(&mut attempt);
    draft.commit().await?;
    Ok(Some((Claim { task, attempt, process: (process.unfinished_tasks <= 1).then_some(process) }, bytes)))
}

/// Ends an attempt, unless someone else has. What is `at_hand` spares the first try its reads.
pub async fn record(
    node: &Node,
    task: TaskId,
    attempt: u32,
    mut at_hand: Option<Claim>,
    finding: &Finding,
) -> Result<()> {
    let store = &node.gateway.store;
    despite_conflicts(|| {
        let at_hand = at_hand.take();
        Box::pin(async move {
            let claim = match at_hand {
                Some(claim) => claim,
                None => Claim {
                    task: store.require(task).await?,
                    attempt: store.require(task.part(attempt)).await?,
                    process: None,
                },
            };
            try_record(node, claim, finding).await
        })
    })
    .await
}

async fn try_record(node: &Node, Claim { mut task, mut attempt, process }: Claim, finding: &Finding) -> Result<()> {
    let mut draft = Draft::new(&node.gateway.store);
    process.into_iter().for_each(|process| draft.adopt(process));
    let (is_late, concludes) = (attempt.end.is_some(), attempt.end.is_none() && task.owner().is_some());
    let mut recovery = None;
    if let Some(end) = &attempt.end {
        if end.received.is_some() || finding.reply.is_none() {
            return Ok(());
        }
        // It changes nothing any more, but it shows an operator what took effect.
        let next = format!("this reply came after the call had been taken for a time-out, and then: {}", end.next);
        lifecycle::end_attempt(&mut attempt, finding, &next, draft.now);
    } else if concludes {
        let policy = node.gateway.config.service_for(&task.lane.service, task.lane.target).policy;
        recovery = lifecycle::conclude(&mut task, &mut attempt, finding, &policy, Timestamp::now(), fastrand::f64());
    } else {
        lifecycle::end_attempt(&mut attempt, finding, "nothing: the task was cancelled meanwhile", draft.now);
        lifecycle::keep_reply(&mut task, &attempt, finding);
    }
    let reply = finding.reply.as_ref().filter(|_| !is_late);
    if let Some((id, bytes)) = attempt.end.as_ref().and_then(|end| end.received.as_ref()).zip(finding.received.clone())
    {
        draft.changes.add_body(id, bytes);
        if let Some(reply) = reply {
            task.reply_attachments = files::store(&mut draft.changes, id, &reply.attachments);
        }
    }
    if concludes {
        draft.update(task.clone()).await?;
    } else if !is_late {
        draft.changes.save(&mut task);
    }
    // A page has left the hub's queue, even if its poll was cancelled.
    if let Some(reply) = reply.filter(|reply| concludes || reply.page.is_some()) {
        correlate(&mut draft, &task, reply).await?;
    }
    if let Some(recovery) = recovery {
        admit_recovery(&mut draft, recovery).await?;
    }
    draft.changes.save(&mut attempt);
    draft.commit().await?;
    if concludes {
        node.report(task.into_inner(), &attempt);
    }
    Ok(())
}

/// It gets copies of the poll's bytes, because each task's are purged with it.
async fn admit_recovery(draft: &mut Draft<'_>, mut task: Task) -> Result<()> {
    let Some(doubt) = &mut task.doubt else { return Ok(()) };
    draft.changes.add_term(&doubt.message_id.to_string(), task.id);
    for (body, part) in [(&mut task.document, "document"), (&mut doubt.sent, "0-sent")] {
        let bytes = draft.store.body(body).await?;
        *body = BodyId::new(task.id, part);
        draft.changes.add_body(body, bytes);
    }
    Ok(draft.admit_to(task.process, task, &[]).await?)
}

/// The response handler: ties the reply's dossiers and CorrelationID to their process.
async fn correlate(draft: &mut Draft<'_>, task: &Task, reply: &Reply) -> Result<()> {
    let marks =
        Marks { dossiers: reply.dossiers.clone(), correlation_id: reply.correlation_id.clone(), ..Marks::default() };
    marks.terms().for_each(|term| draft.changes.add_term(term, task.id));
    let process = match &reply.page {
        Some(items) => page::record(draft, task, items).await?,
        None => Some(task.process),
    };
    let Some(process) = process else { return Ok(()) };
    let process = draft.link(process, &marks.keys(&task.lane, None)).await?;
    if let Some(correlation_id) = &reply.correlation_id {
        draft.correlate(process, correlation_id, task.id).await?;
    }
    Ok(())
}
