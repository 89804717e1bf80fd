//! The connection that writes. The writers of all nodes take turns under one advisory lock.

use std::collections::BTreeMap;
use std::time::Duration;

use deadpool_postgres::Object;
use futures_util::future::try_join_all;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Error, Statement};

use super::connections::{Connections, select};
use crate::store::StoreError;
use crate::store::row::{Change, Query, Row, Table, Value, Writes};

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

    pub async fn exchange(&mut self, writes: Vec<Writes>, queries: &[Query]) -> Result<Vec<Vec<Row>>, StoreError> {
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

/// One round trip, in order: statements with arrays for each table, and then the queries.
/// The server works on one table while the rows of the next are made.
pub(super) async fn exchange(client: &Object, writes: Vec<Writes>, queries: &[Query]) -> Result<Vec<Vec<Row>>, Error> {
    let changes = stream::iter(writes).then(|writes| as_arrays(client, writes)).map_ok(|statements| {
        let run = move |(statement, columns): (_, Vec<_>)| async move { client.execute_raw(&statement, columns).await };
        try_join_all(statements.into_iter().map(run)).map(|done| done.map(|_| Vec::new())).left_future()
    });
    let prepare = |index: usize| async move { Ok((client.prepare_cached(&queries[index].text).await?, index)) };
    let reads = stream::iter(0..queries.len()).then(prepare).map_ok(|(statement, index)| {
        async move { Ok(vec![select(client, &statement, &queries[index]).await?]) }.right_future()
    });
    changes.chain(reads).try_buffered(usize::MAX).try_concat().await
}

async fn as_arrays(client: &Object, writes: Writes) -> Result<Vec<(Statement, Vec<Vec<Value>>)>, Error> {
    // Lets the connection send what came before.
    tokio::task::yield_now().await;
    let mut arrays = BTreeMap::<_, Vec<Vec<_>>>::new();
    for (change, row) in writes.rows {
        let columns = arrays.entry(change).or_insert_with(|| vec![Vec::new(); row.len()]);
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
    let mut statements = Vec::new();
    for (change, columns) in arrays {
        statements.push((prepare(client, writes.table, change).await?, columns));
    }
    Ok(statements)
}

async fn prepare(client: &Object, table: &Table, change: Change) -> Result<Statement, Error> {
    let (name, columns) = (table.name, table.columns_of(change));
    let described = client.prepare_cached(&format!("SELECT {} FROM {name}", columns.join(", "))).await?;
    let arrays = described.columns().iter().zip(1..).map(|(column, number)| format!("${number}::{}[]", column.type_()));
    let given = format!("unnest({}) AS given ({})", arrays.collect::<Vec<_>>().join(", "), columns.join(", "));
    let sql = match change {
        Change::Save => table.save(&format!("SELECT * FROM {given}")),
        // A join on the ID may be planned, while the table is small, as a walk through all of it.
        Change::Update(_) => format!(
            "UPDATE {name} AS old SET {} FROM {given} WHERE old.ctid = (SELECT ctid FROM {name} WHERE id = given.id)",
            columns[1..].iter().map(|column| format!("{column} = given.{column}")).collect::<Vec<_>>().join(", ")
        ),
        Change::Delete => format!("DELETE FROM {name} WHERE id = ANY ($1)"),
    };
    client.prepare_cached(&sql).await
}
