//! The connection that writes. The writers of all nodes take turns under one advisory lock.

use deadpool_postgres::Object;
use futures_util::future::try_join_all;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Statement};

use super::{Connections, select};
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

pub struct PostgresWriter {
    connections: Connections,
    /// During a transaction.
    client: Option<Object>,
    origin: u64,
}

impl PostgresWriter {
    pub(super) fn new(connections: Connections, origin: u64) -> Self {
        Self { connections, client: None, origin }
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

    pub async fn commit(&mut self, wakes_others: bool) -> Result<(), StoreError> {
        let notice = if wakes_others { format!("NOTIFY edsn_gateway, '{}';", self.origin) } else { String::new() };
        let client = self.client.as_ref().expect("a transaction is open");
        self.connections.answer(client.batch_execute(&format!("{notice} COMMIT"))).await?;
        self.client = None;
        Ok(())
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
