//! The PostgreSQL back end: a pool for reading, and one connection each for writing, the lease and other nodes' notices.

mod notices;
mod open;
mod value;
mod writer;

use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, Runtime};
use futures_util::TryStreamExt;
use tokio::sync::{mpsc, watch};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_util::task::AbortOnDropHandle;
pub use writer::PostgresWriter;

use super::StoreError;
use super::format::Dialect;
use super::row::{Query, Row};
use super::sqlite::Archive;
use super::tables::TABLES;
use super::transfer::Part;
use crate::config::{CONNECT_TIMEOUT, PostgresAddress, postgres_cause};

pub(super) const DIALECT: Dialect =
    Dialect { now: "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint", find: "strpos" };
const READERS: usize = 5;
const MAX_PREPARED: usize = 500;
/// For a server that accepts a statement and never answers.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// Every query has an index, and a plan made while a table was small must still suit it when it is large.
/// A frozen node loses its session, and so its locks. Syncing is never off.
const SESSION: &str = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off; \
    SET random_page_cost = 1.1; SET default_transaction_isolation = 'read committed'; \
    SET idle_in_transaction_session_timeout = '10s'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct Postgres {
    readers: Connections,
    leases: Connections,
    _listener: AbortOnDropHandle<()>,
}

/// A pool that reconnects.
struct Connections {
    pool: Pool,
    /// The address, for messages.
    name: String,
}

impl Postgres {
    pub(super) async fn open(
        address: &PostgresAddress,
        notices: watch::Sender<()>,
    ) -> Result<(Self, PostgresWriter), StoreError> {
        let (config, tls) = address.connection().map_err(|cause| StoreError::Refused(format!("{address}: {cause}")))?;
        let connections = |size| Connections::new(Manager::new(config.clone(), tls.clone()), size, address);
        let (readers, leases, origin) = (connections(READERS), connections(1), fastrand::u64(..));
        let writer = PostgresWriter::new(connections(1), origin);
        open::bring_up_to_date(&readers).await?;
        let listener = AbortOnDropHandle::new(tokio::spawn(notices::listen(config, tls, origin, notices)));
        Ok((Self { readers, leases, _listener: listener }, writer))
    }

    pub(super) async fn query(&self, query: Query) -> Result<Vec<Row>, StoreError> {
        self.readers.query(&query).await
    }

    pub(super) async fn for_leases(&self, queries: [Query; 2]) -> Result<(), StoreError> {
        self.leases.query(&queries[0]).await?;
        self.leases.query(&queries[1]).await.map(drop)
    }

    pub(super) async fn back_up(&self, archive: &mut Archive) -> Result<(), StoreError> {
        let (mut client, failed) = (self.readers.get().await?, |error| self.readers.explain(&error));
        let moment = client.transaction().await.map_err(failed)?;
        let settings =
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL idle_in_transaction_session_timeout = 0";
        moment.batch_execute(settings).await.map_err(failed)?;
        for table in TABLES {
            let all = format!("SELECT {} FROM {}", table.columns.join(", "), table.name);
            let mut rows = std::pin::pin!(moment.query_raw(&all, [0_i64; 0]).await.map_err(failed)?);
            while let Some(row) = rows.try_next().await.map_err(failed)? {
                archive.add(table, &value::row(&row).map_err(failed)?)?;
            }
        }
        Ok(())
    }

    pub(super) async fn load(&self, parts: mpsc::Receiver<Part>) -> Result<(), StoreError> {
        // Closing it rolls back a load that has stopped halfway.
        let client = self.readers.get().await?;
        let loaded = open::load(&client, parts).await;
        drop(Object::take(client));
        loaded
            .map_err(|error| self.readers.explain(&error))?
            .map_err(|why| StoreError::Refused(format!("{} {why}", self.readers.name)))
    }
}

impl Connections {
    fn new(manager: Manager, size: usize, address: &PostgresAddress) -> Self {
        let prepare = Hook::async_fn(|client, _| {
            Box::pin(async { client.batch_execute(SESSION).await.map_err(HookError::Backend) })
        });
        let pool = Pool::builder(manager).max_size(size).post_create(prepare).runtime(Runtime::Tokio1).build();
        Self { pool: pool.expect("it has a runtime"), name: address.to_string() }
    }

    async fn get(&self) -> Result<Object, StoreError> {
        // Long enough to pass over a first host that does not answer.
        match tokio::time::timeout(CONNECT_TIMEOUT * 2, self.pool.get()).await {
            Ok(Ok(client)) => {
                if client.statement_cache.size() > MAX_PREPARED {
                    client.statement_cache.clear();
                }
                Ok(client)
            }
            Ok(Err(PoolError::Backend(error))) => Err(self.explain(&error)),
            Ok(Err(error)) => Err(StoreError::Unavailable(format!("{}: {error}", self.name))),
            Err(_) => Err(self.silence()),
        }
    }

    /// A connection that failed or stayed silent is closed: it may lead to a server that is no longer the primary.
    async fn query(&self, query: &Query) -> Result<Vec<Row>, StoreError> {
        let client = self.get().await?;
        let read = async { select(&client, &client.prepare_cached(&query.text).await?, query).await };
        self.answer(read).await.inspect_err(|_| drop(Object::take(client)))
    }

    async fn answer<T>(&self, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T, StoreError> {
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, answer).await.map_err(|_| self.silence())?;
        answer.map_err(|error| self.explain(&error))
    }

    fn silence(&self) -> StoreError {
        StoreError::Unavailable(format!("{}: it does not answer", self.name))
    }

    fn explain(&self, error: &tokio_postgres::Error) -> StoreError {
        let cause = format!("{}: {}", self.name, postgres_cause(error));
        match error.code() {
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => StoreError::Damaged(cause),
            Some(&SqlState::DUPLICATE_TABLE) => StoreError::Foreign(self.name.clone()),
            _ => StoreError::Unavailable(cause),
        }
    }
}

async fn select(
    client: &Object,
    statement: &tokio_postgres::Statement,
    query: &Query,
) -> Result<Vec<Row>, tokio_postgres::Error> {
    let values: Vec<_> = query.values.iter().map(|value| value as &(dyn ToSql + Sync)).collect();
    client.query(statement, &values).await?.iter().map(value::row).collect()
}
