//! Those who wait for a task or job to end, whichever process ends it. Waiting costs no read until then.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use super::writer::Writer;
use crate::error::Result;
use crate::model::{Job, JobId, Task, TaskId, TaskState, Work};
use crate::store::{Record, Store, Transaction};

#[derive(Default)]
pub struct Endings {
    waiters: Mutex<HashMap<Work, watch::Sender<()>>>,
    /// Receives each task that stops being pending here.
    follower: Mutex<Option<mpsc::UnboundedSender<Task>>>,
}

impl Endings {
    /// Is told when the work may have ended. Call this before looking whether it has.
    pub fn watch(&self, work: Work) -> watch::Receiver<()> {
        self.waiters.lock().entry(work).or_default().subscribe()
    }

    pub fn follow(&self, follower: Option<mpsc::UnboundedSender<Task>>) {
        *self.follower.lock() = follower;
    }

    pub(super) fn announce(&self, ended: &[Work], tx: &Transaction) {
        self.wake(ended);
        if let Some(follower) = &*self.follower.lock() {
            let mut seen = HashSet::new();
            let tasks = ended.iter().filter(|work| seen.insert(**work)).filter_map(|work| tx.peek::<Task>(work));
            tasks.filter(|task| task.state() != TaskState::Pending).for_each(|task| _ = follower.send(task.clone()));
        }
    }

    /// Finds what other processes have ended, for all waiters at once.
    pub(super) async fn look(&self, store: &Store) -> Result<()> {
        self.waiters.lock().retain(|_, waiters| !waiters.is_closed());
        let (tasks, jobs): (Vec<_>, Vec<_>) =
            self.waiters.lock().keys().copied().partition(|work| matches!(work, Work::Task(_)));
        for (unended, mut all) in
            [(store.unended::<Task>(&tasks).await?, tasks), (store.unended::<Job>(&jobs).await?, jobs)]
        {
            all.retain(|work| !unended.contains(work));
            self.wake(&all);
        }
        Ok(())
    }

    fn wake(&self, ended: &[Work]) {
        let mut waiters = self.waiters.lock();
        ended.iter().for_each(|work| _ = waiters.remove(work));
    }
}

impl Writer {
    /// Callers add a time-out.
    pub async fn task_end(&self, id: TaskId) -> Result<Task> {
        self.until(Work::Task(id), |task: &Task| task.state() != TaskState::Pending).await
    }

    pub async fn job_end(&self, id: JobId) -> Result<Job> {
        self.until(Work::Job(id), Job::has_ended).await
    }

    async fn until<R: Record>(&self, work: Work, has_ended: fn(&R) -> bool) -> Result<R> {
        loop {
            let mut ended = self.endings().watch(work);
            if let Some(record) = Some(self.store().require::<R>(work).await?).filter(has_ended) {
                return Ok(record);
            }
            _ = ended.changed().await;
        }
    }
}
