//! The store, which is also the queue.
//!
//! Callers read, decide, and commit [`Changes`]. A change is guarded by the version that was
//! read, so a writer that lost a race gets [`StoreError::Conflict`] and changes nothing.

mod changes;
mod filter;
mod job_reads;
mod leases;
mod records;
mod row;
mod signals;
mod sqlite;
mod task_reads;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
pub use changes::Changes;
pub use filter::{JobFilter, Page, ProcessFilter, TaskFilter};
pub use leases::Lease;
pub use records::*;
use row::{Query, Row};
pub use row::{Record, Stored};
pub use signals::Signal;
use signals::Signals;
use sqlite::Sqlite;
pub use task_reads::Scope;
use tokio::sync::watch;

/// A store with a higher version is refused.
pub const FORMAT_VERSION: u32 = 1;

/// The most IDs in one `IN` list.
const IDS_PER_QUERY: usize = 500;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another process changed the same record at the same moment; try again")]
    Conflict,
    /// Trying again can help.
    #[error("the store cannot be used now ({0}); check its disk space and permissions")]
    Unavailable(String),
    #[error("the store is damaged ({0}); it was left as it is; restore a backup, or move it away to start empty")]
    Damaged(String),
    #[error("{} has format version {found} and this gateway reads up to {FORMAT_VERSION}; use a newer gateway", path.display())]
    Newer { path: PathBuf, found: u32 },
    #[error("{} is the database of another program; set `store` to another file", .0.display())]
    Foreign(PathBuf),
}

#[derive(Clone)]
pub struct Store {
    backend: Arc<Sqlite>,
    signals: Arc<Signals>,
}

impl Store {
    /// Opens the file, creating it if need be.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { backend: Arc::new(Sqlite::open(path)?), signals: Arc::default() })
    }

    /// Applies all of `changes` or none, and returns once they are synced to disk.
    pub async fn commit(&self, changes: Changes) -> Result<(), StoreError> {
        if !changes.writes.is_empty() {
            self.backend.commit(changes.writes).await?;
        }
        changes.signals.into_iter().for_each(|signal| self.signals.raise(signal));
        Ok(())
    }

    pub fn listen(&self, signal: Signal) -> watch::Receiver<()> {
        self.signals.listen(signal)
    }

    pub async fn get<R: Record>(&self, id: impl ToString) -> Result<Option<Stored<R>>, StoreError> {
        Ok(self.records(Query::records::<R>().bind("WHERE id = ?", id.to_string())).await?.pop())
    }

    /// A record that another one refers to, and that must therefore exist.
    pub async fn require<R: Record>(&self, id: impl ToString) -> Result<Stored<R>, StoreError> {
        let id = id.to_string();
        self.get(&id).await?.ok_or_else(|| StoreError::Damaged(format!("{id} is missing")))
    }

    /// Those of `ids` that exist, in no particular order.
    pub async fn get_many<R: Record>(&self, ids: &[impl ToString]) -> Result<Vec<Stored<R>>, StoreError> {
        let mut found = Vec::new();
        for ids in ids.chunks(IDS_PER_QUERY) {
            found.extend(self.records(Query::records::<R>().sql("WHERE id").among(ids)).await?);
        }
        Ok(found)
    }

    pub async fn body(&self, id: &BodyId) -> Result<Bytes, StoreError> {
        let rows = self.rows(Query::new("SELECT bytes FROM bodies").bind("WHERE id = ?", id.to_string())).await?;
        rows.first().ok_or_else(|| StoreError::Damaged(format!("the message {id} is missing")))?.bytes(0)
    }

    async fn records<R: Record>(&self, query: Query) -> Result<Vec<Stored<R>>, StoreError> {
        self.rows(query).await?.iter().map(Stored::read).collect()
    }

    async fn rows(&self, query: Query) -> Result<Vec<Row>, StoreError> {
        self.backend.query(query).await
    }
}
