//! Connections to whichever of a database's hosts answers and takes writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, Runtime, TimeoutType};
use tokio_postgres::Config;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::value;
use crate::config::{PostgresAddress, certificate_flaw, postgres_cause};
use crate::store::StoreError;
use crate::store::row::{Query, Row};

/// How long to wait for a connection that is in use.
const TURN_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PREPARED: usize = 500;
/// For a server that accepts a statement and never answers.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// Every query has an index, and a plan made while a table was small must still suit it when it is large.
/// A frozen node loses its session, and so its locks. Syncing is never off.
const SESSION: &str = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off; \
    SET random_page_cost = 1.1; SET default_transaction_isolation = 'read committed'; \
    SET idle_in_transaction_session_timeout = '10s'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct Hosts {
    each: Vec<Config>,
    pub tls: MakeRustlsConnect,
    /// The one that answered last.
    current: AtomicUsize,
    name: String,
}

/// A pool for each host, because the driver's own search waits for ever at one that accepts TCP and is frozen.
pub(super) struct Connections {
    hosts: Arc<Hosts>,
    pools: Vec<Pool>,
    /// The address, for messages.
    pub name: String,
}

impl Hosts {
    pub fn of(address: &PostgresAddress) -> Result<Self, StoreError> {
        let (each, tls) = address.connections().map_err(|cause| StoreError::Refused(format!("{address}: {cause}")))?;
        Ok(Self { each, tls, current: AtomicUsize::new(0), name: address.to_string() })
    }

    pub fn current(&self) -> &Config {
        &self.each[self.current.load(Ordering::Relaxed)]
    }
}

impl Connections {
    pub fn new(hosts: Arc<Hosts>, size: usize) -> Self {
        let pool = |config: &Config| {
            let prepare = Hook::async_fn(|client, _| {
                Box::pin(async { client.batch_execute(SESSION).await.map_err(HookError::Backend) })
            });
            let pool = Pool::builder(Manager::new(config.clone(), hosts.tls.clone())).max_size(size);
            let pool = pool.create_timeout(config.get_connect_timeout().copied()).wait_timeout(Some(TURN_TIMEOUT));
            pool.post_create(prepare).runtime(Runtime::Tokio1).build().expect("it has a runtime")
        };
        Self { pools: hosts.each.iter().map(pool).collect(), name: hosts.name.clone(), hosts }
    }

    pub async fn get(&self) -> Result<Object, StoreError> {
        let (first, mut refusal) = (self.hosts.current.load(Ordering::Relaxed), None);
        for index in (first..self.pools.len()).chain(0..first) {
            match tokio::time::timeout(ANSWER_TIMEOUT, self.pools[index].get()).await {
                Ok(Ok(client)) => {
                    self.hosts.current.store(index, Ordering::Relaxed);
                    if client.statement_cache.size() > MAX_PREPARED {
                        client.statement_cache.clear();
                    }
                    return Ok(client);
                }
                // A host that has answered tells more than one that is down.
                Ok(Err(PoolError::Backend(error))) if refusal.is_none() || remedy(&error).is_some() => {
                    refusal = Some(error)
                }
                Ok(Err(PoolError::Timeout(TimeoutType::Wait))) => break,
                _ => {}
            }
        }
        Err(refusal.map_or_else(|| self.silence(), |error| self.explain(&error)))
    }

    /// A connection that failed or stayed silent is closed: it may lead to a server that is no longer the primary.
    pub async fn query(&self, query: &Query) -> Result<Vec<Row>, StoreError> {
        let client = self.get().await?;
        let read = async { select(&client, &client.prepare_cached(&query.text).await?, query).await };
        self.answer(read).await.inspect_err(|_| drop(Object::take(client)))
    }

    pub async fn answer<T>(
        &self,
        answer: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, StoreError> {
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, answer).await.map_err(|_| self.silence())?;
        answer.map_err(|error| self.explain(&error))
    }

    fn silence(&self) -> StoreError {
        StoreError::Unavailable(format!("{}: it does not answer; check the server and the network", self.name))
    }

    pub fn explain(&self, error: &tokio_postgres::Error) -> StoreError {
        let cause = format!("{}: {}", self.name, postgres_cause(error));
        match error.code() {
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => StoreError::Damaged(cause),
            Some(&SqlState::DUPLICATE_TABLE) => StoreError::Foreign(self.name.clone()),
            _ => StoreError::Unavailable(format!(
                "{cause}; {}",
                remedy(error).unwrap_or_else(|| "check that the server runs and can be reached".into())
            )),
        }
    }
}

pub(super) async fn select(
    client: &Object,
    statement: &tokio_postgres::Statement,
    query: &Query,
) -> Result<Vec<Row>, tokio_postgres::Error> {
    let values: Vec<_> = query.values.iter().map(|value| value as &(dyn ToSql + Sync)).collect();
    client.query(statement, &values).await?.iter().map(value::row).collect()
}

fn remedy(error: &tokio_postgres::Error) -> Option<String> {
    let remedy = match error.code().cloned() {
        Some(SqlState::DISK_FULL | SqlState::IO_ERROR) => "check that the server's disk is not full",
        Some(SqlState::INVALID_PASSWORD) => "check the user in `store`, and store_password_env",
        Some(SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => {
            "check the user in `store`, and the server's pg_hba.conf"
        }
        Some(SqlState::INVALID_CATALOG_NAME | SqlState::INVALID_SCHEMA_NAME) => "create it, or correct `store`",
        Some(SqlState::INSUFFICIENT_PRIVILEGE) => "make the gateway's user the owner of its database or schema",
        Some(SqlState::READ_ONLY_SQL_TRANSACTION) => "make it take writes, or name the primary in `store`",
        Some(SqlState::TOO_MANY_CONNECTIONS) => "raise max_connections: a gateway takes up to eight",
        _ => return certificate_flaw(error, "sslrootcert").map(|flaw| format!("its certificate {flaw}")),
    };
    Some(remedy.into())
}
