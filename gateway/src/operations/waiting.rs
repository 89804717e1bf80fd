//! Waiting for a result, whichever process produces it. Callers add a time-out.

use crate::delivery::POLL_INTERVAL;
use crate::error::Result;
use crate::id::{JobId, TaskId};
use crate::store::{Job, Record, Signal, Store, Task, TaskState};

pub async fn job_end(store: &Store, id: JobId) -> Result<Job> {
    until(store, id.to_string(), Signal::Ended(id.shard()), Job::has_ended).await
}

pub async fn task_end(store: &Store, id: TaskId) -> Result<Task> {
    until(store, id.to_string(), Signal::Ended(id.shard()), |task: &Task| task.state() != TaskState::Pending).await
}

async fn until<R: Record>(store: &Store, id: String, signal: Signal, has_ended: fn(&R) -> bool) -> Result<R> {
    let mut ended = store.listen(signal);
    loop {
        let record = store.require::<R>(&id).await?.into_inner();
        if has_ended(&record) {
            return Ok(record);
        }
        _ = tokio::time::timeout(POLL_INTERVAL, ended.changed()).await;
    }
}
