//! The store, which is also the queue.
//!
//! Callers read, decide, and commit [`Changes`]. A change is guarded by the version that was
//! read, so a writer that lost a race gets [`StoreError::Conflict`] and changes nothing.

mod changes;
#[cfg(test)]
mod contract_test;
#[cfg(test)]
mod cost_test;
mod filter;
mod format;
mod job_reads;
mod leases;
mod location;
mod lookups;
mod postgres;
mod purging;
mod records;
mod row;
mod signals;
mod sqlite;
mod summaries;
mod task_reads;
mod transfer;

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
pub use changes::Changes;
pub use filter::{JobFilter, Page, ProcessFilter, TaskFilter};
use format::FORMAT_VERSION;
pub use leases::Lease;
pub use location::Location;
use parking_lot::Mutex;
use postgres::Postgres;
pub use postgres::PostgresAddress;
pub use records::*;
use row::{Query, Row};
pub use row::{Record, Stored};
pub use signals::Signal;
use signals::Signals;
use sqlite::Sqlite;
pub use summaries::ErrorGroup;
pub use task_reads::Scope;
use tokio::sync::watch;

/// The most IDs in one `IN` list.
const IDS_PER_QUERY: usize = 512;
/// The most commits that share one sync.
const MAX_GROUP: usize = 1000;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another process changed the same record at the same moment; try again")]
    Conflict,
    /// Trying again can help.
    #[error("the store cannot be used now ({0}); check that it can be reached and has disk space")]
    Unavailable(String),
    #[error("the store is damaged ({0}); it was left as it is; restore a backup, or move it away to start empty")]
    Damaged(String),
    #[error("{store} has format version {found} and this gateway reads up to {FORMAT_VERSION}; use a newer gateway")]
    Newer { store: String, found: u32 },
    #[error("{0} is the database of another program; set `store` to another one")]
    Foreign(String),
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone)]
pub struct Store {
    backend: Arc<Backend>,
    signals: Arc<Signals>,
    lookups: Arc<lookups::Lookups>,
    /// Why the last commit failed, if the store was at fault.
    failure: Arc<Mutex<Option<StoreError>>>,
}

enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

/// Changes that wait for their turn with a back end's writer.
struct Commit {
    changes: Changes,
    done: tokio::sync::oneshot::Sender<Result<(), StoreError>>,
}

impl Store {
    /// Creates the store, or brings its format up to date, if need be.
    pub async fn open(location: &Location) -> Result<Self, StoreError> {
        let signals = Arc::<Signals>::default();
        let backend = match location {
            Location::File(path) => Backend::Sqlite(Sqlite::open(path)?),
            Location::Postgres(address) => Backend::Postgres(Postgres::open(address, signals.clone()).await?),
        };
        Ok(Self { backend: backend.into(), signals, lookups: Arc::default(), failure: Arc::default() })
    }

    /// Applies all of `changes` or none, and returns once they are synced to disk.
    ///
    /// After [`StoreError::Unavailable`] it is unknown which: the answer may have been lost.
    pub async fn commit(&self, changes: Changes) -> Result<(), StoreError> {
        if changes.writes.is_empty() {
            return Ok(());
        }
        let (signals, (done, result)) = (changes.signals.clone(), tokio::sync::oneshot::channel());
        match &*self.backend {
            Backend::Sqlite(sqlite) => sqlite.enqueue(Commit { changes, done }),
            Backend::Postgres(postgres) => postgres.enqueue(Commit { changes, done }),
        }
        let result = result.await.unwrap_or_else(|_| Err(StoreError::Unavailable("its writer has stopped".into())));
        if !matches!(result, Err(StoreError::Conflict)) {
            *self.failure.lock() = result.clone().err();
        }
        result.map(|()| signals.into_iter().for_each(|signal| self.signals.raise(signal)))
    }

    /// Fails when the store cannot be read, or when the last commit could not be written.
    pub async fn check_health(&self) -> Result<(), StoreError> {
        self.serving_nodes().await?;
        self.failure.lock().clone().map_or(Ok(()), Err)
    }

    /// Whether a lost race costs enough for nodes to divide the work, at the price of a strict order.
    pub fn is_remote(&self) -> bool {
        matches!(*self.backend, Backend::Postgres(_))
    }

    pub fn listen(&self, signal: Signal) -> watch::Receiver<()> {
        self.signals.listen(signal)
    }

    pub async fn get<R: Record>(&self, id: impl ToString) -> Result<Option<Stored<R>>, StoreError> {
        Ok(self.get_many(&[id]).await?.pop())
    }

    /// A record that another one refers to, and that must therefore exist.
    pub async fn require<R: Record>(&self, id: impl ToString) -> Result<Stored<R>, StoreError> {
        let id = id.to_string();
        self.get(&id).await?.ok_or_else(|| StoreError::Damaged(format!("{id} is missing")))
    }

    /// Those of `ids` that exist, in no particular order.
    pub async fn get_many<R: Record>(&self, ids: &[impl ToString]) -> Result<Vec<Stored<R>>, StoreError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
        ids.sort_unstable();
        ids.dedup();
        let found = self.look_up("SELECT version, data", R::TABLE, &ids).await?;
        ids.iter().filter_map(|id| found.get(id)).map(Stored::read).collect()
    }

    pub async fn page<R: Record>(&self, page: &Page) -> Result<Vec<Stored<R>>, StoreError> {
        self.records(page.restrict(Query::records::<R>().sql("WHERE 1 = 1"))).await
    }

    /// For a small table.
    pub async fn all<R: Record>(&self) -> Result<Vec<R>, StoreError> {
        Ok(self.page(&Page::first(usize::MAX)).await?.into_iter().map(Stored::into_inner).collect())
    }

    /// Stores a record over whatever has its ID.
    pub async fn put<R: Record + Clone>(&self, record: R) -> Result<(), StoreError> {
        let mut stored = self.get(record.id()).await?.unwrap_or_else(|| Stored::new(record.clone()));
        *stored = record;
        let mut changes = Changes::default();
        changes.save(&mut stored);
        self.commit(changes).await
    }

    /// Returns whether it was there.
    pub async fn remove<R: Record>(&self, id: impl ToString) -> Result<bool, StoreError> {
        let Some(record) = self.get::<R>(id).await? else { return Ok(false) };
        let mut changes = Changes::default();
        changes.delete(&record);
        self.commit(changes).await.map(|()| true)
    }

    pub async fn body(&self, id: &BodyId) -> Result<Bytes, StoreError> {
        let id = id.to_string();
        let found = self.look_up("SELECT bytes", &changes::BODIES, std::slice::from_ref(&id)).await?;
        found.get(&id).ok_or_else(|| StoreError::Damaged(format!("the message {id} is missing")))?.bytes(0)
    }

    async fn records<R: Record>(&self, query: Query) -> Result<Vec<Stored<R>>, StoreError> {
        self.rows(query).await?.iter().map(Stored::read).collect()
    }

    /// For a queue: reading the work that the caller already has in hand would be wasted.
    async fn records_except<R: Record>(
        &self,
        query: Query,
        in_hand: &[impl ToString],
    ) -> Result<Vec<Stored<R>>, StoreError> {
        let in_hand: HashSet<_> = in_hand.iter().map(ToString::to_string).collect();
        let rows = self.rows(query).await?;
        rows.iter().filter(|row| !row.text(2).is_ok_and(|id| in_hand.contains(id))).map(Stored::read).collect()
    }

    async fn rows(&self, query: Query) -> Result<Vec<Row>, StoreError> {
        match &*self.backend {
            Backend::Sqlite(sqlite) => sqlite.query(query).await,
            Backend::Postgres(postgres) => postgres.query(query).await,
        }
    }

    /// SQL for the store's clock, in microseconds.
    fn now(&self) -> &'static str {
        match &*self.backend {
            Backend::Sqlite(_) => sqlite::NOW,
            Backend::Postgres(_) => postgres::NOW,
        }
    }
}
