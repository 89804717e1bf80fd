//! The store, which is also the queue. It holds SQL only: anyone may read, and a [`Transaction`] is the one way to write.

mod audit;
#[cfg(test)]
mod cost_test;
mod erasing;
mod failure;
mod filter;
mod filter_fields;
mod format;
mod leases;
mod lookups;
mod page;
mod postgres;
mod purging;
mod queue;
mod relations;
mod row;
mod search;
mod sqlite;
mod summaries;
mod tables;
mod transaction;
mod transfer;
mod unwritten;

use std::sync::Arc;

pub use audit::AuditFilter;
use bytes::Bytes;
pub use filter_fields::{JobFilter, ProcessFilter, TaskFilter};
use format::FORMAT_VERSION;
pub use leases::Lease;
use lookups::Lookups;
pub use page::Page;
use parking_lot::Mutex;
use postgres::Postgres;
pub use queue::{Scope, SetAside};
pub use row::Record;
use row::{Query, Row};
use sqlite::{Sqlite, SqliteWriter};
pub use summaries::ErrorGroup;
use tokio::sync::watch;
use transaction::Writing;
pub use transaction::{Move, Transaction, Wanted};

use crate::config::{Config, Location};
use crate::model::{Body, BodyId};

/// The most IDs in one `IN` list.
const IDS_PER_QUERY: usize = 512;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Trying again can help. It holds the cause and the remedy.
    #[error("the store cannot be used now: {0}")]
    Unavailable(String),
    /// A commit may or may not have happened.
    #[error("the store cannot be used now: {0}")]
    InDoubt(String),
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
    /// Told when another node has changed the queue.
    notices: watch::Sender<()>,
    lookups: Arc<Lookups>,
    failure: Arc<Mutex<Option<StoreError>>>,
}

enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

impl StoreError {
    pub fn missing(id: impl std::fmt::Display) -> Self {
        Self::Damaged(format!("{id} is missing"))
    }
}

impl Store {
    /// Creates the store, or brings its format up to date, if need be. The transaction is for this process's writer.
    pub async fn open(location: &Location, config: Arc<Config>) -> Result<(Self, Transaction), StoreError> {
        let notices = watch::Sender::default();
        let (backend, writing) = match location {
            Location::File(path) => {
                let writer = SqliteWriter::open(path)?;
                (Backend::Sqlite(Sqlite::new(path)), Writing::Sqlite(writer.into()))
            }
            Location::Postgres(address) => {
                let (postgres, writer) = Postgres::open(address, notices.clone()).await?;
                (Backend::Postgres(postgres), Writing::Postgres(writer.into()))
            }
        };
        let store = Self { backend: backend.into(), notices, lookups: Arc::default(), failure: Arc::default() };
        Ok((store.clone(), Transaction::new(store, writing, config)))
    }

    pub fn is_file(&self) -> bool {
        matches!(*self.backend, Backend::Sqlite(_))
    }

    /// What is not told, such as another process's commit to SQLite, is found by looking.
    pub fn notices(&self) -> &watch::Sender<()> {
        &self.notices
    }

    pub async fn get<R: Record>(&self, id: impl ToString) -> Result<Option<R>, StoreError> {
        Ok(self.get_many(&[id]).await?.pop())
    }

    /// A record that another one refers to, and that must therefore exist.
    pub async fn require<R: Record>(&self, id: impl ToString) -> Result<R, StoreError> {
        let id = id.to_string();
        self.get(&id).await?.ok_or_else(|| StoreError::missing(id))
    }

    /// Those of `ids` that exist, in no particular order.
    pub async fn get_many<R: Record>(&self, ids: &[impl ToString]) -> Result<Vec<R>, StoreError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
        ids.sort_unstable();
        ids.dedup();
        let found = self.look_up(R::TABLE, &ids).await?;
        ids.iter().filter_map(|id| found.get(id)).map(R::read).collect()
    }

    pub async fn page<R: Record>(&self, page: &Page) -> Result<Vec<R>, StoreError> {
        self.records(page.restrict(Query::records::<R>().sql("WHERE 1 = 1"))).await
    }

    /// For a small table.
    pub async fn all<R: Record>(&self) -> Result<Vec<R>, StoreError> {
        self.page(&Page::first(usize::MAX)).await
    }

    pub async fn body(&self, id: &BodyId) -> Result<Bytes, StoreError> {
        Ok(self.require::<Body>(id).await?.bytes)
    }

    async fn records<R: Record>(&self, query: Query) -> Result<Vec<R>, StoreError> {
        self.rows(query).await?.iter().map(R::read).collect()
    }

    async fn rows(&self, query: Query) -> Result<Vec<Row>, StoreError> {
        match &*self.backend {
            Backend::Sqlite(sqlite) => sqlite.query(query).await,
            Backend::Postgres(postgres) => postgres.query(query).await,
        }
    }

    /// SQL for the store's clock, in microseconds.
    fn now(&self) -> &'static str {
        self.dialect().now
    }

    fn dialect(&self) -> format::Dialect {
        if self.is_file() { sqlite::DIALECT } else { postgres::DIALECT }
    }
}
