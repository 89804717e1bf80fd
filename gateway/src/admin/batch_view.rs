//! How far a batch is.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::model::{BatchId, JobId, Task, file_name};
use crate::store::{Page, Store, TaskFilter};

#[derive(Debug, Serialize, ToSchema)]
pub struct BatchSummary {
    pub id: BatchId,
    /// Its file, or else its operation.
    pub name: String,
    pub created_at: Timestamp,
    pub job: Option<JobId>,
    pub tasks: u64,
    pub pending: u64,
    pub ready: u64,
    pub rejected: u64,
    pub error: u64,
    pub cancelled: u64,
    /// In replies and in polled results.
    pub rejected_connections: u64,
    pub unanswered_connections: u64,
}

impl BatchSummary {
    pub async fn load(store: &Store, id: BatchId) -> Result<Self> {
        let filter = TaskFilter { batch: Some(id), ..TaskFilter::default() };
        let end = async |newest_first| {
            let page = Page { newest_first, ..Page::first(1) };
            store.tasks(&filter, &page).await?.pop().ok_or_else(|| Error::not_found("task in the batch", id))
        };
        let name = |task: &Task| task.source.as_deref().map_or(task.operation.as_str(), file_name).to_owned();
        let (first, last, (states, rejected_connections)) =
            (end(false).await?, end(true).await?, store.tally(id).await?);
        let [pending, ready, rejected, error, cancelled] =
            ["pending", "ready", "rejected", "error", "cancelled"].map(|state| states.get(state).copied().unwrap_or(0));
        Ok(Self {
            id,
            name: if name(&first) == name(&last) {
                name(&first)
            } else {
                format!("{} to {}", name(&first), name(&last))
            },
            created_at: first.created_at,
            job: first.job.map(|job| job.id),
            tasks: states.values().sum(),
            pending,
            ready,
            rejected,
            error,
            cancelled,
            rejected_connections,
            unanswered_connections: store.count_unanswered_in(id).await?,
        })
    }
}
