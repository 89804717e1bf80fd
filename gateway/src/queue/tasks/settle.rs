//! Ends an attempt. A reply counts whenever it comes, also after its call was taken over.

use std::sync::Arc;

use edsn_schemas::MessageId;

use crate::error::Result;
use crate::model::{
    Attempt, AttemptResult, Body, BodyId, Lane, Marks, Process, ProcessId, ProcessKey, Reply, RetryPolicy, Task,
    TaskId, lifecycle,
};
use crate::queue::command::Command;
use crate::store::{Transaction, Wanted};

pub struct Settle {
    pub task: TaskId,
    pub attempt: u32,
    /// The task's, for reading ahead.
    pub lane: Lane,
    pub process: ProcessId,
    pub result: Arc<AttemptResult>,
    pub policy: Arc<RetryPolicy>,
    /// From 0 to 1.
    pub jitter: f64,
}

impl Command for Settle {
    /// Nothing if someone else had ended the attempt.
    type Output = Option<(Task, Attempt)>;

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<Task>([self.task]).add::<Attempt>([self.task.part(self.attempt)]);
        wanted.add::<Process>([self.process]).add::<ProcessKey>(self.marks().keys(&self.lane, None));
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Self::Output> {
        let (task, attempt) =
            (tx.get::<Task>(self.task).await?, tx.get::<Attempt>(self.task.part(self.attempt)).await?);
        let (Some(mut task), Some(mut attempt), result) = (task, attempt, &*self.result) else { return Ok(None) };
        let (is_late, mut recovery) = (attempt.end.is_some(), None);
        match &attempt.end {
            Some(end) if end.received.is_some() || result.reply.is_none() => return Ok(None),
            Some(end) => {
                let next =
                    format!("this reply came after the call had been taken for a time-out, and then: {}", end.next);
                lifecycle::end_attempt(&mut attempt, result, &next, tx.now);
            }
            None => recovery = lifecycle::conclude(&mut task, &mut attempt, result, &self.policy, tx.now, self.jitter),
        }
        let received = attempt.end.as_ref().and_then(|end| end.received.clone()).zip(result.received.clone());
        received.clone().into_iter().for_each(|(id, bytes)| tx.save(Body { id, bytes }));
        tx.save(attempt.clone());
        tx.update_task(task.clone()).await?;
        if let Some(recovery) = recovery {
            add_recovery(tx, recovery).await?;
        }
        if let Some((id, bytes)) = received.filter(|_| result.reply.is_some()) {
            self.count_reply(tx, task, attempt.message_id, Body { id, bytes }).await?;
        }
        let mut task = tx.require::<Task>(self.task).await?;
        if !is_late && task.reply.is_some() && task.is_unfinished() {
            lifecycle::release(&mut task, tx.now, tx.now);
            tx.update_task(task.clone()).await?;
        }
        Ok((!is_late).then_some((task, attempt)))
    }
}

impl Settle {
    /// The response handler: gives the reply to its task, and ties its dossiers and CorrelationID to their process.
    async fn count_reply(&self, tx: &mut Transaction, task: Task, id: MessageId, mut body: Body) -> Result<()> {
        let Some(reply) = &self.result.reply else { return Ok(()) };
        let Some(mut task) = taker(tx, task, id).await? else { return Ok(()) };
        if task.reply.is_none() {
            if task.id != self.task {
                body.id = BodyId::new(task.id, "0-received");
                tx.save(body.clone());
            }
            task.reply_attachments = tx.save_files(&body.id, &reply.attachments);
            lifecycle::keep_reply(&mut task, body.id, id, &self.result);
            // A task that is in a call ends with that.
            if task.owner().is_none() {
                lifecycle::release(&mut task, tx.now, tx.now);
            }
            tx.update_task(task.clone()).await?;
        }
        let marks = self.marks();
        tx.add_terms(&marks, task.id);
        let process = match &reply.page {
            Some(items) => tx.save_page(&task, items).await?,
            None => Some(task.process),
        };
        if let Some(process) = process
            && let Some(process) = tx.survivor(process).await?
        {
            let process = tx.link(process, &marks.keys(&task.lane, None)).await?;
            if let Some(correlation_id) = &marks.correlation_id {
                tx.correlate(process, &task, &reply.dossiers_about(&task), correlation_id).await?;
            }
        }
        Ok(())
    }

    fn marks(&self) -> Marks {
        let of_reply = |reply: &Reply| (reply.dossiers.clone(), reply.correlation_id.clone());
        let (dossiers, correlation_id) = self.result.reply.as_ref().map(of_reply).unwrap_or_default();
        Marks { dossiers, correlation_id, ..Marks::default() }
    }
}

/// The task that the reply to a MessageID counts for. None, if it has counted before.
///
/// Each MessageID of a poll has its own page, and a task holds one. So a second page gets a task of its own.
async fn taker(tx: &mut Transaction, mut task: Task, id: MessageId) -> Result<Option<Task>> {
    let Some(poll) = &task.poll else { return Ok(Some(task).filter(|task| task.answered != Some(id))) };
    let mut family = tx.get_many::<Task>(&poll.recovered_by).await?;
    family.push(task.clone());
    let doubted = |task: &Task| task.doubt.as_ref().map(|doubt| doubt.message_id);
    if family.iter().any(|task| task.answered == Some(id)) {
        return Ok(None);
    } else if let Some(waiting) = family.into_iter().find(|task| doubted(task) == Some(id)) {
        return Ok(Some(waiting));
    }
    let last = tx.get::<Attempt>(task.id.part(task.attempts)).await?;
    let expects_another = task.owner().is_some() && last.is_some_and(|attempt| attempt.end.is_none());
    if task.reply.is_none() && task.doubt.is_none() && !expects_another {
        return Ok(Some(task));
    }
    let own =
        Task { doubt: None, possible_duplicate: false, possible_loss: false, ..lifecycle::recover(&mut task, tx.now) };
    tx.save(task);
    add_recovery(tx, Task { warnings: Vec::new(), ..own.clone() }).await?;
    Ok(tx.get(own.id).await?)
}

/// It gets copies of the poll's bytes, because each task's are purged with it.
async fn add_recovery(tx: &mut Transaction, mut task: Task) -> Result<()> {
    task.doubt.iter().for_each(|doubt| tx.add_name(&doubt.message_id.to_string(), task.id));
    let sent = task.doubt.as_mut().map(|doubt| (&mut doubt.sent, "0-sent"));
    for (id, part) in sent.into_iter().chain([(&mut task.document, "document")]) {
        let original = tx.get::<Body>(&id).await?;
        *id = BodyId::new(task.id, part);
        original.into_iter().for_each(|Body { bytes, .. }| tx.save(Body { id: id.clone(), bytes }));
    }
    let process = tx.survivor(task.process).await?;
    let process = process.unwrap_or_else(|| Process::new(task.process, &task.lane, None, tx.now));
    Ok(tx.admit(task, process, &[]).await?)
}
