//! One attempt: claim, call, record.

use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::{Element, MessageId, Operation, Stamp, soap};
use jiff::Timestamp;

use super::draft::Draft;
use super::finding::{Finding, Reply};
use super::hub::HubClient;
use super::lifecycle;
use super::marks::Marks;
use super::node::{Node, POLL_INTERVAL};
use crate::error::{Error, Result};
use crate::gateway::despite_conflicts;
use crate::store::{Attempt, Phase, Process, StoreError, Stored, Task};

/// A task and its running attempt, as they are on disk.
#[derive(Clone)]
pub struct Claim {
    pub task: Stored<Task>,
    pub attempt: Stored<Attempt>,
}

/// `None` when no call was made: another worker was first, or it was not the task's turn.
pub async fn attempt(
    node: &Node,
    client: &HubClient,
    operation: Arc<Operation>,
    task: Stored<Task>,
) -> Result<Option<Finding>> {
    let _attendance = node.presence.attend(task.id);
    let (claim, bytes) = match claim(node, client, &operation, task).await {
        Ok(Some(claimed)) => claimed,
        Ok(None) | Err(Error::Store(StoreError::Conflict)) => return Ok(None),
        Err(error) => return Err(error),
    };
    let exchange = client.call(&operation, bytes, &node.abandon).await;
    let finding = Finding::of(exchange, &operation);
    // The answer exists only here, so it is worth waiting for the store to come back.
    loop {
        match record(node, claim.clone(), &finding).await {
            Err(Error::Store(StoreError::Unavailable(_) | StoreError::Conflict)) if !node.abandon.is_cancelled() => {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            recorded => return recorded.map(|()| Some(finding)),
        }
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
    let correlation_id = process.correlation_id().map(str::to_owned);
    if lifecycle::is_overdue(&task, now) {
        return Ok(None);
    }
    if !draft.may_start(&task, process).await? {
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
        let document = Element::parse(&store.body(&task.document).await?);
        let mut message = document.map_err(|error| StoreError::Damaged(format!("{}: {error}", task.document)))?;
        let stamp = Stamp {
            message_id: attempt.message_id,
            created: now,
            sender: &client.sender,
            receiver: None,
            correlation_id: correlation_id.as_deref(),
        };
        stamp.apply(operation.request(), &mut message);
        let bytes = Bytes::from(soap::envelope(&message));
        draft.changes.add_body(&attempt.sent, bytes.clone());
        draft.changes.add_term(&attempt.message_id.to_string(), task.id);
        if let Some(correlation_id) = correlation_id {
            draft.changes.add_term(&correlation_id, task.id);
            task.correlation_id = Some(correlation_id);
        }
        bytes
    };
    draft.changes.save(&mut task);
    draft.changes.save(&mut attempt);
    draft.commit().await?;
    Ok(Some((Claim { task, attempt }, bytes)))
}

/// Ends an attempt, unless someone else has.
pub async fn record(node: &Node, claim: Claim, finding: &Finding) -> Result<()> {
    let store = &node.gateway.store;
    let (id, attempt_key) = (claim.task.id, &Attempt::key(claim.task.id, claim.attempt.number));
    let mut at_hand = Some(claim);
    despite_conflicts(|| {
        let at_hand = at_hand.take();
        async move {
            let claim = match at_hand {
                Some(claim) => claim,
                None => Claim { task: store.require(id).await?, attempt: store.require(attempt_key).await? },
            };
            try_record(node, claim, finding).await
        }
    })
    .await
}

async fn try_record(node: &Node, Claim { mut task, mut attempt }: Claim, finding: &Finding) -> Result<()> {
    let mut draft = Draft::new(&node.gateway.store);
    let concludes = attempt.end.is_none() && task.owner().is_some();
    if let Some(end) = &attempt.end {
        if end.received.is_some() || finding.reply.is_none() {
            return Ok(());
        }
        // It changes nothing any more, but it shows an operator what took effect.
        let next = format!("this reply came after the call had been taken for a time-out, and then: {}", end.next);
        lifecycle::end_attempt(&mut attempt, finding, &next, draft.now);
    } else if task.owner().is_none() {
        lifecycle::end_attempt(&mut attempt, finding, "nothing: the task was cancelled meanwhile", draft.now);
        lifecycle::keep_reply(&mut task, &attempt, finding);
        draft.changes.save(&mut task);
    } else {
        let policy = node.gateway.config.service_for(&task.lane.service, task.lane.target).policy;
        lifecycle::conclude(&mut task, &mut attempt, finding, &policy, Timestamp::now(), fastrand::f64());
        draft.update(task.clone()).await?;
    }
    if let Some(reply) = finding.reply.as_ref().filter(|_| concludes) {
        correlate(&mut draft, &task, reply).await?;
    }
    if let Some((id, bytes)) = attempt.end.as_ref().and_then(|end| end.received.as_ref()).zip(finding.received.clone())
    {
        draft.changes.add_body(id, bytes);
    }
    draft.changes.save(&mut attempt);
    draft.commit().await?;
    if concludes {
        node.report(task.into_inner(), &attempt);
    }
    Ok(())
}

/// The response handler: ties the reply's dossiers and CorrelationID to their process.
async fn correlate(draft: &mut Draft<'_>, task: &Task, reply: &Reply) -> Result<()> {
    let marks =
        Marks { dossiers: reply.dossiers.clone(), correlation_id: reply.correlation_id.clone(), ..Marks::default() };
    marks.terms().for_each(|term| draft.changes.add_term(term, task.id));
    let mut process = Some(task.process);
    if let Some(items) = &reply.page {
        let mut owners = Vec::new();
        for item in items.iter().filter(|_| reply.correlation_id.is_some()) {
            owners.push(draft.process_known_by(&item.keys(&task.lane, None)).await?);
        }
        owners.dedup();
        process = if let [only] = owners[..] { only } else { None };
    }
    let Some(process) = process else { return Ok(()) };
    let process = draft.link(process, &marks.keys(&task.lane, None)).await?;
    if let Some(correlation_id) = &reply.correlation_id {
        draft.correlate(process, correlation_id, task.id).await?;
    }
    Ok(())
}
