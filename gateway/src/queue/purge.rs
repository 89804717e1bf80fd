//! Deletes what retention has found, unless it is in use again by now.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;

use super::command::Command;
use crate::error::Result;
use crate::model::{Arrival, BatchId, Job, ProcessKey, RowKey, Task, TaskId, Work};
use crate::store::{Record, Transaction, Wanted};

/// The jobs of batches in which all work is done. They go together, since they refer to each other.
pub struct PurgeJobs(pub Vec<BatchId>, pub Timestamp);

/// A job's tasks go after it.
pub struct PurgeTasks(pub Vec<TaskId>, pub Timestamp);

/// Returns where to go on.
pub struct PurgeTerms(pub String, pub Timestamp);

/// The keys of processes that have been dormant since then.
pub struct PurgeKeys(pub Vec<ProcessKey>, pub Timestamp);

/// Records that have not changed since they were read.
pub struct PurgeUnchanged<R>(pub Vec<R>);

impl Job {
    pub fn is_spent(&self, before: Timestamp) -> bool {
        self.has_ended() && !self.woken && !self.has_open_failure() && self.ended_at < Some(before)
    }
}

impl Task {
    pub fn is_spent(&self, before: Timestamp) -> bool {
        !self.is_unfinished() && !self.has_open_mark() && self.updated_at < before
    }
}

impl Command for PurgeJobs {
    type Output = usize;

    async fn apply(&self, tx: &mut Transaction) -> Result<usize> {
        let jobs = tx.jobs_of_settled(&self.0).await?;
        let open: HashSet<_> = jobs.iter().filter(|job| !job.is_spent(self.1)).map(|job| job.batch).collect();
        let spent: Vec<_> = jobs.iter().filter(|job| !open.contains(&job.batch)).map(|job| Work::Job(job.id)).collect();
        spent.iter().for_each(|job| tx.delete::<Job>(job));
        Ok(tx.purge_parts(&spent).await.map(|()| spent.len())?)
    }
}

impl Command for PurgeTasks {
    type Output = usize;

    async fn apply(&self, tx: &mut Transaction) -> Result<usize> {
        let (tasks, mut spent) = (tx.get_many::<Task>(&self.0).await?, Vec::new());
        let jobs = tasks.iter().flat_map(|task| &task.job).map(|job| job.id);
        tx.load(Wanted::default().add::<Arrival>(&self.0).add::<Job>(jobs)).await?;
        let unanswered = tx.unanswered(&self.0).await?;
        for task in tasks.iter().filter(|task| task.is_spent(self.1) && !unanswered.contains(&Work::Task(task.id))) {
            // A page whose items have no jobs yet is unfinished work.
            let has_job = task.job.as_ref().is_some_and(|job| tx.peek::<Job>(job.id).is_some());
            if !has_job && tx.peek::<Arrival>(task.id).is_none() {
                tx.delete::<Task>(task.id);
                RowKey::left_by(task).into_iter().for_each(|row| tx.save(row));
                spent.push(Work::Task(task.id));
            }
        }
        Ok(tx.purge_parts(&spent).await.map(|()| spent.len())?)
    }
}

impl Command for PurgeTerms {
    type Output = Option<String>;

    async fn apply(&self, tx: &mut Transaction) -> Result<Option<String>> {
        Ok(tx.sweep_terms(&self.0, self.1).await?)
    }
}

impl Command for PurgeKeys {
    type Output = usize;

    async fn apply(&self, tx: &mut Transaction) -> Result<usize> {
        tx.load_processes(self.0.iter().map(|key| key.key.clone())).await?;
        let mut purged = 0;
        for ProcessKey { key, .. } in &self.0 {
            if tx.process_known_by(std::slice::from_ref(key)).await?.is_none_or(|process| process.is_dormant(self.1)) {
                tx.delete::<ProcessKey>(key);
                purged += 1;
            }
        }
        Ok(purged)
    }
}

impl<R: Record + Serialize> Command for PurgeUnchanged<R> {
    type Output = usize;

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<R>(self.0.iter().map(R::id));
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<usize> {
        let json = |record: &R| serde_json::to_string(record).ok();
        let unchanged: Vec<_> = self.0.iter().filter(|read| tx.peek(read.id()).and_then(json) == json(read)).collect();
        unchanged.iter().for_each(|record| tx.delete::<R>(record.id()));
        Ok(unchanged.len())
    }
}
