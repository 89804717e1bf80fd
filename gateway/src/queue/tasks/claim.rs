//! Takes the tasks that go next in a lane, and stores their attempts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::MessageId;
use jiff::Timestamp;

use crate::error::Result;
use crate::model::{
    Attempt, Body, Cause, KnownHub, Lane, NodeId, Pace, Pause, Phase, Process, ProcessId, ProcessKey, QueueLane,
    RetryPolicy, Target, Task, lifecycle,
};
use crate::queue::command::Command;
use crate::store::{Scope, StoreError, Transaction, Wanted};

pub struct Claim {
    pub lane: Lane,
    pub node: NodeId,
    pub scope: Scope,
    pub limit: usize,
    pub policy: Arc<RetryPolicy>,
    pub pace: Pace,
    pub stamp: Box<QuickStamp>,
}

#[derive(Default)]
pub struct Claims {
    pub tasks: Vec<Claimed>,
    /// How long the rate lets no more go.
    pub wait: Option<Duration>,
}

/// Makes the bytes of an attempt from its task's document and CorrelationID, if that is quick enough for the writer.
pub type QuickStamp = dyn Fn(&Task, &[u8], Draw, Option<&str>) -> Option<Bytes> + Send + Sync;

/// The MessageID and time of an attempt that is no resend.
#[derive(Clone, Copy)]
pub struct Draw(pub MessageId, pub Timestamp);

pub struct Claimed {
    pub task: Task,
    pub correlation_id: Option<String>,
    /// Under a rate, when its call may start.
    pub start: Timestamp,
    /// Without it the task is only this node's, until a [`Begin`].
    pub attempt: Option<(Attempt, Bytes)>,
}

/// Stores the attempt of a task that was claimed without one, or sets that task aside.
pub struct Begin {
    /// As it was claimed.
    pub task: Task,
    pub draw: Draw,
    pub correlation_id: Option<String>,
    pub policy: Arc<RetryPolicy>,
    pub bytes: Result<Bytes, (Cause, String)>,
}

impl Command for Claim {
    type Output = Claims;

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<Pause>([Pause::ALL, &self.lane.service]).add::<KnownHub>([KnownHub::ID]);
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Claims> {
        let is_paused = tx.is_paused(Pause::ALL).await? || tx.is_paused(&self.lane.service).await?;
        let is_held = is_paused || self.pace.closed.until(tx.now).is_some();
        if self.lane.target == Target::Live && (is_held || tx.require_same_hub().await.is_err()) {
            return Ok(Claims::default());
        }
        let (turns, wait) = if self.pace.is_limited() {
            self.take_turns(tx).await?
        } else {
            let due = tx.due::<Task>(&QueueLane::Hub(self.lane.clone()), &self.scope, self.limit).await?;
            (due.into_iter().map(|task| (task, tx.now)).collect(), None)
        };
        let due = || turns.iter().map(|(task, _)| task);
        let processes = Vec::from_iter(due().map(|task| task.process).collect::<BTreeSet<_>>());
        let (bodies, dossiers) = (due().map(|task| &task.document), due().filter_map(Task::dossier_key));
        tx.load(Wanted::default().add::<Process>(&processes).add::<Body>(bodies).add::<ProcessKey>(dossiers)).await?;
        // A store of format 1 may have several due in one process.
        let is_shared = |id: &ProcessId| tx.peek::<Process>(id).is_some_and(|process| process.unfinished_tasks > 1);
        tx.give_turns(&processes.into_iter().filter(is_shared).collect::<Vec<_>>()).await?;

        let mut claimed = Vec::new();
        for (task, start) in turns {
            let Some(mut task) = tx.get::<Task>(task.id).await?.filter(|task| task.due_at().is_some()) else {
                continue;
            };
            if lifecycle::is_overdue(&task, tx.now) {
                lifecycle::expire(&mut task, tx.now);
                tx.save(task);
                continue;
            }
            let correlation_id = match tx.correlation_id_for(&task).await {
                Err(StoreError::Damaged(cause)) => {
                    lifecycle::stop(&mut task, Cause::Unsendable, format!("its process is damaged: {cause}"), tx.now);
                    tx.save(task);
                    continue;
                }
                found => found?,
            };
            let (draw, source) = (Draw(task.fresh_message_id(), tx.now), tx.peek::<Body>(&task.document));
            let bytes = match (source, lifecycle::to_resend(&task, &self.policy)) {
                (Some(document), None) => (self.stamp)(&task, &document.bytes, draw, correlation_id.as_deref()),
                _ => None,
            };
            lifecycle::move_to(&mut task, Phase::InFlight(self.node), tx.now);
            let attempt = bytes.map(|bytes| (begin(tx, &mut task, draw, &correlation_id, &self.policy, &bytes), bytes));
            tx.save(task.clone());
            claimed.push(Claimed { task, correlation_id, start, attempt });
        }
        Ok(Claims { tasks: claimed, wait })
    }
}

impl Command for Begin {
    /// Nothing if no call may be made.
    type Output = Option<Attempt>;

    async fn apply(&self, tx: &mut Transaction) -> Result<Option<Attempt>> {
        let claim = |task: &Task| (task.phase, task.updated_at, task.attempts);
        let Some(mut task) = tx.get::<Task>(self.task.id).await?.filter(|task| claim(task) == claim(&self.task)) else {
            return Ok(None);
        };
        let mut attempt = None;
        match &self.bytes {
            _ if task.cancelling || task.reply.is_some() => lifecycle::release(&mut task, tx.now, tx.now),
            Ok(bytes) => attempt = Some(begin(tx, &mut task, self.draw, &self.correlation_id, &self.policy, bytes)),
            Err((cause, detail)) => lifecycle::stop(&mut task, *cause, detail.clone(), tx.now),
        }
        Ok(tx.update_task(task).await.map(|()| attempt)?)
    }
}

/// The MessageID and the bytes are on disk before anything is sent.
fn begin(
    tx: &mut Transaction,
    task: &mut Task,
    Draw(message_id, now): Draw,
    correlation_id: &Option<String>,
    policy: &RetryPolicy,
    bytes: &Bytes,
) -> Attempt {
    let attempt = lifecycle::begin(task, message_id, policy, now);
    if task.doubt.is_none() {
        tx.save(Body { id: attempt.sent.clone(), bytes: bytes.clone() });
        [&message_id.to_string()].into_iter().chain(correlation_id).for_each(|term| tx.add_name(term, task.id));
        task.correlation_id = correlation_id.clone().or(task.correlation_id.take());
    }
    tx.save(attempt.clone());
    attempt
}
