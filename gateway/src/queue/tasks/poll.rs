//! Starts the next poll of a hub's queue, and asks again for results that have not come.

use jiff::Timestamp;

use crate::error::Result;
use crate::model::{HubQueue, ItemAnswer, Request, RequestItem, Submission, Task, TaskId, TaskState, queue_key, time};
use crate::queue::command::Command;
use crate::store::{StoreError, Transaction};

/// Stores a poll if the last page held items, or if none has been made for `tick`. Any number of nodes may send this.
pub struct PollNext {
    pub submission: Submission,
    pub request: Request,
    pub tick: Option<Timestamp>,
}

/// Where the draining of a queue stands.
pub enum Draining {
    Started(TaskId),
    /// This poll is pending or in error, and no other starts meanwhile.
    Busy(Box<Task>),
    Empty,
    /// The hub rejected the last poll.
    Refused(Box<Task>),
}

/// Sends those connections of a task again that still have no result. `request` is that task's.
pub struct AskAgain {
    pub task: TaskId,
    pub search: Option<String>,
    pub submission: Submission,
    pub request: Request,
}

impl Command for PollNext {
    type Output = Draining;

    async fn apply(&self, tx: &mut Transaction) -> Result<Draining> {
        let key = queue_key(&self.submission.party, self.request.queue.as_deref().unwrap_or_default());
        let known = tx.get::<HubQueue>(&key).await?;
        // A time in the future is from before the clock was set back.
        let last_tick =
            known.as_ref().map(|queue| queue.tick).filter(|tick| *tick < time::after(tx.now, time::CLOCK_SLACK));
        let (is_due, mut has_more) = (self.tick > last_tick, false);
        if let Some(queue) = &known
            && let Some(last) = tx.get::<Task>(queue.last_poll).await?
        {
            if let Some(unfinished) =
                tx.fronts::<Task>(&[last.process]).await?.into_iter().min_by_key(|task| task.sequence)
            {
                return Ok(Draining::Busy(unfinished.into()));
            } else if last.state() == TaskState::Rejected && !is_due {
                return Ok(Draining::Refused(last.into()));
            }
            has_more = last.poll.is_some_and(|poll| poll.items > 0);
        }
        if !has_more && !is_due {
            return Ok(Draining::Empty);
        }
        let last_poll = self.submission.accept(tx, std::slice::from_ref(&self.request)).await?[0].task;
        tx.save(HubQueue { key, last_poll, tick: self.tick.max(last_tick).unwrap_or_default() });
        Ok(Draining::Started(last_poll))
    }
}

impl Command for AskAgain {
    /// How many connections, and their new task.
    type Output = (usize, Option<TaskId>);

    async fn apply(&self, tx: &mut Transaction) -> Result<Self::Output> {
        let all = tx.parts::<RequestItem>(self.task).await?;
        let (mut wanted, items) = (vec![false; all.len()], RequestItem::awaited(all, self.search.as_deref()));
        items.iter().for_each(|item| wanted[item.number as usize - 1] = true);
        if items.is_empty() {
            return Ok((0, None));
        }
        items.iter().for_each(|item| tx.save(RequestItem { answer: ItemAnswer::AskedAgain, ..item.clone() }));
        let requests = [self.request.keeping(&wanted).map_err(|error| StoreError::Damaged(error.to_string()))?];
        Ok((items.len(), self.submission.accept(tx, &requests).await?.first().map(|one| one.task)))
    }
}
