//! The PostgreSQL back end: a pool for reading, one writer, and one listener for other nodes' commits.

mod address;
mod batch;
mod notices;
mod open;
mod value;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use address::CONNECT_TIMEOUT;
pub use address::PostgresAddress;
use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, Runtime};
use futures_util::TryStreamExt;
use tokio::sync::mpsc;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_util::task::AbortOnDropHandle;

use super::row::{Query, Row};
use super::signals::Signals;
use super::sqlite::Archive;
use super::transfer::Part;
use super::{Commit, StoreError};

pub(super) const NOW: &str = "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint";
const READERS: usize = 6;
const MAX_PREPARED: usize = 200;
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
    commits: mpsc::UnboundedSender<Commit>,
    _listener: AbortOnDropHandle<()>,
}

/// A pool that reconnects.
struct Connections {
    pool: Pool,
    /// The address, for messages.
    name: String,
}

impl Postgres {
    pub(super) async fn open(address: &PostgresAddress, signals: Arc<Signals>) -> Result<Self, StoreError> {
        let (config, tls) = address.connection().map_err(|cause| StoreError::Refused(format!("{address}: {cause}")))?;
        let connections = |size| Connections::new(Manager::new(config.clone(), tls.clone()), size, address);
        let (readers, writing) = (connections(READERS), connections(1));
        open::bring_up_to_date(&readers).await?;
        let (origin, (commits, waiting)) = (fastrand::u64(..), mpsc::unbounded_channel());
        tokio::spawn(writer::run(writing, waiting, origin));
        let listener = AbortOnDropHandle::new(tokio::spawn(notices::listen(config, tls, origin, signals)));
        Ok(Self { readers, commits, _listener: listener })
    }

    pub(super) fn enqueue(&self, commit: Commit) {
        _ = self.commits.send(commit);
    }

    pub(super) async fn query(&self, query: Query) -> Result<Vec<Row>, StoreError> {
        let client = self.readers.get().await?;
        if client.statement_cache.size() > MAX_PREPARED {
            client.statement_cache.clear();
        }
        let read = async {
            let values: Vec<_> = query.values.iter().map(|value| value as &(dyn ToSql + Sync)).collect();
            client.query(&client.prepare_cached(&query.text).await?, &values).await?.iter().map(value::row).collect()
        };
        let rows = tokio::time::timeout(ANSWER_TIMEOUT, read).await;
        self.readers.answer(client, rows.ok())
    }

    pub(super) async fn back_up(&self, archive: &mut Archive) -> Result<(), StoreError> {
        let (mut client, failed) = (self.readers.get().await?, |error| self.readers.explain(&error));
        let moment = client.transaction().await.map_err(failed)?;
        let settings =
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL idle_in_transaction_session_timeout = 0";
        moment.batch_execute(settings).await.map_err(failed)?;
        for table in super::format::TABLES {
            let all = format!("SELECT {} FROM {}", table.columns.join(", "), table.name);
            let mut rows = std::pin::pin!(moment.query_raw(&all, [0_i64; 0]).await.map_err(failed)?);
            while let Some(row) = rows.try_next().await.map_err(failed)? {
                archive.add(table, &value::row(&row).map_err(failed)?)?;
            }
        }
        Ok(())
    }

    pub(super) async fn load(&self, parts: mpsc::Receiver<Part>) -> Result<(), StoreError> {
        let loaded = open::load(&mut self.readers.get().await?, parts).await;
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
            Ok(Ok(client)) => Ok(client),
            Ok(Err(PoolError::Backend(error))) => Err(self.explain(&error)),
            Ok(Err(error)) => Err(StoreError::Unavailable(format!("{}: {error}", self.name))),
            Err(_) => Err(self.silence()),
        }
    }

    /// A connection that failed or stayed silent is closed: it may lead to a server that is no longer the primary.
    fn answer<T>(&self, client: Object, answer: Option<Result<T, tokio_postgres::Error>>) -> Result<T, StoreError> {
        let answer = answer.map_or_else(|| Err(self.silence()), |answer| answer.map_err(|error| self.explain(&error)));
        answer.inspect_err(|_| drop(Object::take(client)))
    }

    fn silence(&self) -> StoreError {
        StoreError::Unavailable(format!("{}: it does not answer", self.name))
    }

    fn explain(&self, error: &tokio_postgres::Error) -> StoreError {
        let cause = format!("{}: {}", self.name, cause(error));
        match error.code() {
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => StoreError::Damaged(cause),
            Some(&SqlState::DUPLICATE_TABLE) => StoreError::Foreign(self.name.clone()),
            _ => StoreError::Unavailable(cause),
        }
    }
}

/// Without the server's details, which may quote a row.
fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}
