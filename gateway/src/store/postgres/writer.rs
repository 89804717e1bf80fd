//! The connection that writes. The writers of all nodes take turns under one advisory lock.

use std::time::Duration;

use deadpool_postgres::Object;
use futures_util::future::try_join_all;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Statement};

use super::connections::{Connections, select};
use crate::store::StoreError;
use crate::store::row::{Query, Row, Table, Writes};

/// The lock's key is this store's own, since one database may hold several.
const BEGIN: &str = "BEGIN; SET LOCAL lock_timeout = '1s'; \
    SELECT pg_advisory_xact_lock('edsn_format'::regclass::oid::bigint); SET LOCAL lock_timeout = 0";
/// A node that froze during its turn would hold up all others. Its transaction is rolled back.
const END_FROZEN_TURN: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) \
    WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = 'edsn_format'::regclass \
    AND datname = current_database() AND wait_event_type = 'Client' \
    AND state_change < clock_timestamp() - interval '3s'";
const FORGET_OLD_RECEIPTS: &str = "DELETE FROM receipts WHERE at < now() - interval '1 day';";
/// How long a store that went away during a commit is waited for.
const LOOK_FOR: Duration = Duration::from_secs(10);

pub struct PostgresWriter {
    connections: Connections,
    /// During a transaction.
    client: Option<Object>,
    origin: u64,
    commits: u64,
}

impl PostgresWriter {
    pub(super) fn new(connections: Connections, origin: u64) -> Self {
        Self { connections, client: None, origin, commits: 0 }
    }

    pub async fn begin(&mut self) -> Result<(), StoreError> {
        let client = self.client.insert(self.connections.get().await?);
        let take_turn = async {
            loop {
                match client.batch_execute(BEGIN).await {
                    Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                        client.batch_execute("ROLLBACK").await?;
                        // Under another role this is refused, and the session's own time-out ends it.
                        _ = client.batch_execute(END_FROZEN_TURN).await;
                    }
                    begun => return begun,
                }
            }
        };
        self.connections.answer(take_turn).await
    }

    pub async fn exchange(&mut self, writes: &[Writes], queries: &[Query]) -> Result<Vec<Vec<Row>>, StoreError> {
        let client = self.client.as_ref().expect("a transaction is open");
        self.connections.answer(exchange(client, writes, queries)).await
    }

    /// A commit that changes something leaves a receipt, which shows whether it happened if its answer is lost.
    pub async fn commit(&mut self, wakes_others: bool) -> Result<(), StoreError> {
        self.commits += 1;
        let Self { origin, commits, .. } = *self;
        let notice = if wakes_others { format!("NOTIFY edsn_gateway, '{origin}';") } else { String::new() };
        let tidying = if commits == 1 { FORGET_OLD_RECEIPTS } else { "" };
        let commit = format!(
            "{tidying} INSERT INTO receipts SELECT {origin}, {commits}, now() WHERE txid_current_if_assigned() IS NOT NULL \
             ON CONFLICT (writer) DO UPDATE SET number = {commits}, at = now(); {notice} COMMIT"
        );
        let client = self.client.as_ref().expect("a transaction is open");
        let Err(error) = self.connections.answer(client.batch_execute(&commit)).await else {
            self.client = None;
            return Ok(());
        };
        match (tokio::time::timeout(LOOK_FOR, self.has_committed()).await, error) {
            (Ok(true), _) => Ok(()),
            (Err(_), StoreError::Unavailable(cause)) => Err(StoreError::InDoubt(cause)),
            (_, error) => Err(error),
        }
    }

    /// Whoever has the next turn knows that the last one has ended, one way or the other.
    async fn has_committed(&mut self) -> bool {
        let receipt = format!("SELECT FROM receipts WHERE writer = {} AND number = {}", self.origin, self.commits);
        loop {
            self.roll_back();
            if self.begin().await.is_ok()
                && let Some(client) = &self.client
                && let Ok(found) = client.query_opt(&receipt, &[]).await
            {
                return found.is_some();
            }
            tokio::time::sleep(LOOK_FOR / 50).await;
        }
    }

    /// The connection is closed: it may lead to a server that is no longer the primary.
    pub fn roll_back(&mut self) {
        drop(self.client.take().map(Object::take));
    }
}

/// One round trip, in order: a statement with arrays for each table, and then the queries.
pub(super) async fn exchange(client: &Object, writes: &[Writes], queries: &[Query]) -> Result<Vec<Vec<Row>>, Error> {
    let mut changes = Vec::new();
    for Writes { table, saved, deleted } in writes {
        if !saved.is_empty() {
            let column = |index| saved.iter().map(|row| &row[index]).collect::<Vec<_>>();
            changes.push((saving(client, table).await?, (0..table.columns.len()).map(column).collect()));
        }
        if !deleted.is_empty() {
            let delete = client.prepare_cached(&format!("DELETE FROM {} WHERE id = ANY ($1)", table.name)).await?;
            changes.push((delete, vec![deleted.iter().collect()]));
        }
    }
    let mut statements = Vec::new();
    for query in queries {
        statements.push(client.prepare_cached(&query.text).await?);
    }
    let changes = changes.iter().map(|(statement, columns): &(_, Vec<Vec<_>>)| {
        client.execute_raw(statement, columns.iter().map(|column| column as &(dyn ToSql + Sync)))
    });
    let reads = statements.iter().zip(queries).map(|(statement, query)| select(client, statement, query));
    Ok(futures_util::future::try_join(try_join_all(changes), try_join_all(reads)).await?.1)
}

async fn saving(client: &Object, table: &Table) -> Result<Statement, Error> {
    let described = client.prepare_cached(&format!("SELECT {} FROM {}", table.columns.join(", "), table.name)).await?;
    let arrays = described.columns().iter().zip(1..).map(|(column, number)| format!("${number}::{}[]", column.type_()));
    client
        .prepare_cached(&table.save(&format!("SELECT * FROM unnest({})", arrays.collect::<Vec<_>>().join(", "))))
        .await
}
