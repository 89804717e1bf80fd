//! The hub's queues: who may read one, and when its next poll starts.

use edsn_schemas::Operation;
use jiff::Timestamp;

use super::draft::Draft;
use super::intake::Submission;
use crate::error::{Error, Result};
use crate::gateway::despite_conflicts;
use crate::id::{Name, TaskId};
use crate::store::{Queue, Store, Stored, Target, Task, TaskState};

/// Where the draining of a queue stands.
pub enum Draining {
    Started(TaskId),
    /// This poll is pending or in error, and no other starts meanwhile.
    Busy(Box<Task>),
    Empty,
    /// The hub rejected the last poll.
    Refused(Box<Task>),
}

/// Only P4 has a queue for each receiver.
pub fn queue_key(party: &Name, poll: &Operation, receiver: Option<&str>) -> String {
    let at = receiver.filter(|_| poll.is_p4()).map(|receiver| format!(" at {receiver}"));
    format!("{}{} of party {party}", poll.name(), at.unwrap_or_default())
}

/// Stores `poll` if the last page held items, or if no poll has been made for `tick`. Any number of nodes may call this.
pub async fn drain(store: &Store, poll: &Submission, tick: Option<Timestamp>) -> Result<Draining> {
    let key = &queue_key(&poll.party, &poll.requests[0].operation, poll.requests[0].receiver.as_deref());
    despite_conflicts(|| async {
        let known = store.get::<Queue>(key).await?;
        let mut has_more = false;
        let is_due = tick > known.as_ref().map(|queue| queue.tick);
        if let Some(queue) = &known
            && let Some(last) = store.get::<Task>(queue.last_poll).await?
        {
            let unfinished = if last.is_unfinished() {
                Some(last.clone())
            } else {
                store.process_queue(last.process, 1).await?.pop()
            };
            if let Some(unfinished) = unfinished {
                return Ok(Draining::Busy(unfinished.into_inner().into()));
            }
            if last.state() == TaskState::Rejected && !is_due {
                return Ok(Draining::Refused(last.into_inner().into()));
            }
            has_more = last.poll.as_ref().is_some_and(|poll| poll.items > 0);
        }
        if !has_more && !is_due {
            return Ok(Draining::Empty);
        }
        let mut draft = Draft::new(store);
        let last_poll = poll.stage(&mut draft).await?[0].task;
        let first = || Stored::new(Queue { key: key.clone(), last_poll, tick: Timestamp::UNIX_EPOCH });
        let mut queue = known.unwrap_or_else(first);
        (queue.last_poll, queue.tick) = (last_poll, tick.unwrap_or(queue.tick).max(queue.tick));
        draft.changes.save(&mut queue);
        draft.commit().await?;
        Ok(Draining::Started(last_poll))
    })
    .await
}

/// A poll by anyone else would take items that the profile then never sees.
pub(super) async fn refuse_taken(store: &Store, submission: &Submission) -> Result<()> {
    let is_by_hand = submission.polls_for.is_none() && submission.target == Target::Live;
    for poll in submission.requests.iter().filter(|request| is_by_hand && request.operation.is_poll()) {
        let key = queue_key(&submission.party, &poll.operation, poll.receiver.as_deref());
        if let Some(owner) = store.profiles().await?.iter().find(|status| status.queues.contains(&key)) {
            return Err(Error::NotAllowed(format!(
                "the queue {key} belongs to the profile {0}, which would miss its items; see `jobs list --profile {0}`",
                owner.name
            )));
        }
    }
    Ok(())
}
