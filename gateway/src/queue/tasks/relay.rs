//! Finds or makes the task for a request of the SOAP front, and notes when a client has its outcome.

use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::MessageId;
use jiff::Timestamp;

use super::accept::key_reused;
use crate::error::{Error, Result};
use crate::model::{
    Body, BodyId, FromClient, NodeId, Phase, READING_STANDS_FOR, Request, RequestKey, RowKey, Submission,
    SubmissionKey, Task, TaskId, TaskState, Untold, erased_key, lifecycle, scoped_key, time,
};
use crate::queue::command::Command;
use crate::store::{Transaction, Wanted};

/// In this time, another node has given an outcome to its client and noted that.
const TELLING_TIME: Duration = Duration::from_millis(1500);
const LOOK_AGAIN: Duration = Duration::from_millis(25);
/// A client that always resets its connection after reading would otherwise never get past one page.
const MAX_BROKEN_OFF: u8 = 2;
/// No client's time-out is shorter.
const SHORTEST_PATIENCE: Duration = Duration::from_millis(250);
/// A page is marked without the evidence of a repeat, so an ordinary call must stay well below this.
const SHORTEST_PATIENCE_FOR_PAGE: Duration = Duration::from_secs(4);

pub struct Relay {
    pub submission: Submission,
    /// Without a key of its own.
    pub request: Request,
    /// The client's MessageID as it wrote it, and a digest of its content.
    pub key: RequestKey,
    pub message_id: Option<MessageId>,
    pub signed: Option<Bytes>,
    pub node: NodeId,
}

pub enum Relayed {
    To(TaskId),
    /// Another node may be giving the outcome for this content right now.
    Later(Duration),
}

/// An outcome has been written to a client.
pub struct Told {
    pub content: String,
    pub task: TaskId,
    /// As the client was told it.
    pub state: TaskState,
    pub reception: Reception,
}

/// What the client's connection has shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Reception {
    Arrived,
    /// The client took the bytes after waiting this long, and hung up. So does one whose time-out has just passed.
    HungUp(Duration),
    Missed,
}

/// Marks the pages among these tasks that have waited for a client since before this time.
pub struct MarkUnfetched(pub Vec<TaskId>, pub Timestamp);

enum Joinable {
    Stored(Box<Task>),
    /// It changed something, so it must not go again.
    Purged(TaskId),
}

impl Command for Relay {
    type Output = Relayed;

    fn wants(&self, wanted: &mut Wanted) {
        self.submission.wants(std::slice::from_ref(&self.request), wanted);
        wanted.add::<SubmissionKey>(self.key_names()).add::<Untold>([&self.key.digest]);
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Relayed> {
        let mut untold = Untold { key: self.key.digest.clone(), ..tx.get(&self.key.digest).await?.unwrap_or_default() };
        let task = match tx.get_many::<SubmissionKey>(&self.key_names()).await?.pop() {
            Some(used) if used.digest == self.key.digest => used.task,
            Some(used) => return Err(Error::KeyReused(vec![key_reused(&self.key, Some(used.task))])),
            None => match self.joinable(tx, &mut untold).await? {
                Some(Joinable::Stored(task)) if self.may_be_told_elsewhere(&task, &untold, tx) => {
                    return Ok(Relayed::Later(LOOK_AGAIN));
                }
                Some(Joinable::Stored(task)) => self.join(tx, *task, &mut untold),
                Some(Joinable::Purged(task)) => return Ok(Relayed::To(task)),
                None => self.make_task(tx, &mut untold).await?,
            },
        };
        if untold.tasks.contains(&task) {
            untold.askers.retain(|node| *node != self.node);
            untold.askers.push(self.node);
            tx.save(Untold { asked_at: tx.now, ..untold });
        }
        Ok(Relayed::To(task))
    }
}

impl Relay {
    async fn joinable(&self, tx: &mut Transaction, untold: &mut Untold) -> Result<Option<Joinable>> {
        let (mut tasks, is_poll) = (tx.get_many::<Task>(&untold.tasks).await?, self.request.queue.is_some());
        let only_reads = !is_poll && tx.config.only_reads(&self.request.service, &self.request.operation);
        if tasks.is_empty() && !is_poll && !only_reads {
            let without_effect = tx.get_many::<RowKey>(&untold.tasks).await?;
            untold.tasks.retain(|task| without_effect.iter().all(|left| left.task != *task));
            return Ok(untold.tasks.first().copied().map(Joinable::Purged));
        }
        tasks.retain(|task| {
            task.is_unfinished() || !only_reads || tx.now < time::after(task.updated_at, READING_STANDS_FOR)
        });
        tasks.sort_by_key(|task| task.id);
        untold.tasks = tasks.iter().map(|task| task.id).collect();
        let is_passed_over = |task: &Task| is_poll && task.phase == Phase::Error && untold.reported.contains(&task.id);
        Ok(tasks.into_iter().find(|task| !is_passed_over(task)).map(|task| Joinable::Stored(task.into())))
    }

    /// A client that knows the error and sends it anew retries the task. A second task would go too, once an
    /// administrator has retried the first.
    fn join(&self, tx: &mut Transaction, mut task: Task, untold: &mut Untold) -> TaskId {
        let id = task.id;
        tx.save(SubmissionKey { key: self.scoped_key(), digest: self.key.digest.clone(), task: id });
        tx.add_name(&self.key.name, id);
        if task.phase == Phase::Error && untold.reported.contains(&id) {
            untold.reported.retain(|reported| *reported != id);
            lifecycle::retry(&mut task, tx.now);
            self.hand_over(tx, task);
        }
        id
    }

    /// Its next attempt goes as the client sent it, unless a MessageID is in doubt.
    fn hand_over(&self, tx: &mut Transaction, task: Task) {
        let name = BodyId::new(task.id, format_args!("signed-{}", tx.number()));
        let signed = self.signed.clone().map(|bytes| Body { id: name, bytes });
        let relayed = FromClient {
            after: task.attempts,
            message_id: self.message_id,
            signed: signed.as_ref().map(|body| body.id.clone()),
        };
        tx.save(Task { from_client: Some(relayed.into()), ..task });
        signed.into_iter().for_each(|body| tx.save(body));
    }

    fn may_be_told_elsewhere(&self, task: &Task, untold: &Untold, tx: &Transaction) -> bool {
        let since = tx.now.duration_since(task.updated_at.max(untold.asked_at)).unsigned_abs();
        task.state() != TaskState::Pending
            && since < TELLING_TIME
            && untold.askers.iter().any(|node| *node != self.node)
    }

    async fn make_task(&self, tx: &mut Transaction, untold: &mut Untold) -> Result<TaskId> {
        let request = Request { key: Some(self.key.clone()), ..self.request.clone() };
        let id = self.submission.accept(tx, &[request]).await?[0].task;
        let mut task = tx.require::<Task>(id).await?;
        untold.repeated(tx.now).into_iter().for_each(|earlier| lifecycle::mark_repeat(&mut task, earlier));
        untold.maybe_missed = None;
        untold.tasks.push(id);
        self.hand_over(tx, task);
        Ok(id)
    }

    fn key_names(&self) -> [String; 2] {
        [erased_key(&self.scoped_key()), self.scoped_key()]
    }

    fn scoped_key(&self) -> String {
        scoped_key(self.submission.target, &self.submission.party, &self.key.name)
    }
}

impl Command for Told {
    type Output = ();

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<Untold>([&self.content]).add::<Task>([self.task]);
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        let untold = tx.get::<Untold>(&self.content).await?;
        let Some(mut untold) = untold.filter(|untold| untold.tasks.contains(&self.task)) else { return Ok(()) };
        let (task, has_arrived) = (tx.get::<Task>(self.task).await?, self.reception != Reception::Missed);
        let changes = |task: &Task| task.poll.is_none() && !tx.config.only_reads(&task.lane.service, &task.operation);
        let may_have_timed_out = |patience| matches!(self.reception, Reception::HungUp(waited) if waited >= patience);
        if may_have_timed_out(SHORTEST_PATIENCE) && self.state == TaskState::Ready && task.as_ref().is_some_and(changes)
        {
            (untold.maybe_missed, untold.asked_at) = (Some(self.task), tx.now);
        }
        untold.broken_off = if has_arrived { 0 } else { (untold.broken_off + 1) % MAX_BROKEN_OFF };
        // If this client has missed it again, its next try would take effect a second time.
        let may_double =
            !has_arrived && self.state == TaskState::Ready && task.as_ref().is_none_or(|task| task.poll.is_none());
        if untold.broken_off == 0 && !may_double {
            untold.reported.retain(|task| *task != self.task);
            if self.state == TaskState::Error {
                untold.reported.push(self.task);
            } else {
                untold.tasks.retain(|task| *task != self.task);
                if let Some(mut task) = task.filter(|task| task.poll.is_some()) {
                    // The pages that this poll lost on the way are for the next.
                    untold.tasks.extend(task.poll.iter().flat_map(|poll| &poll.recovered_by));
                    let is_fetched = has_arrived && !may_have_timed_out(SHORTEST_PATIENCE_FOR_PAGE);
                    let note = if is_fetched { lifecycle::note_fetched } else { lifecycle::mark_unfetched };
                    if note(&mut task) {
                        tx.save(task);
                    }
                }
            }
        }
        if untold.is_spent(tx.now) {
            tx.delete::<Untold>(&self.content)
        } else {
            tx.save(untold)
        }
        Ok(())
    }
}

impl Command for MarkUnfetched {
    type Output = usize;

    async fn apply(&self, tx: &mut Transaction) -> Result<usize> {
        let mut tasks = tx.get_many::<Task>(&self.0).await?;
        tasks.retain_mut(|task| task.updated_at < self.1 && lifecycle::mark_unfetched(task));
        Ok(tasks.into_iter().map(|task| tx.save(task)).count())
    }
}
