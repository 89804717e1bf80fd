//! The writes of many commits as a few statements: one for each table and kind of write, with arrays for values.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use deadpool_postgres::Transaction;
use futures_util::future::try_join_all;
use tokio_postgres::Error;
use tokio_postgres::types::ToSql;

use super::NOW;
use crate::store::Lease;
use crate::store::changes::Write;
use crate::store::row::{Table, Value};

/// Commits, by their place in the group.
pub(super) type Losers = BTreeSet<usize>;

#[derive(Default)]
pub(super) struct Batches<'a> {
    batches: BTreeMap<(Kind, &'static str), Batch<'a>>,
    others: Vec<&'a Write>,
}

struct Batch<'a> {
    kind: Kind,
    table: &'static Table,
    rows: Vec<(usize, &'a [Value])>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Update,
    Delete,
    Insert,
    Ensure,
}

impl<'a> Batches<'a> {
    pub fn of(commits: impl IntoIterator<Item = (usize, &'a [Write])>) -> Self {
        let mut all = Self::default();
        for (commit, write) in
            commits.into_iter().flat_map(|(commit, writes)| writes.iter().map(move |one| (commit, one)))
        {
            let (kind, table, values) = match write {
                Write::Update(table, values) => (Kind::Update, *table, &values[..]),
                Write::Delete(table, id) => (Kind::Delete, *table, std::slice::from_ref(id)),
                Write::Insert(table, values) => (Kind::Insert, *table, &values[..]),
                Write::Ensure(table, values) => (Kind::Ensure, *table, &values[..]),
                Write::Lease(_) | Write::ForgetExpiredLeases | Write::Sweep(_) => {
                    all.others.push(write);
                    continue;
                }
            };
            let batch = all.batches.entry((kind, table.name)).or_insert(Batch { kind, table, rows: Vec::new() });
            batch.rows.push((commit, values));
        }
        // An insert waits for another node's insert of the same row, so all nodes go in one order.
        all.batches.values_mut().for_each(|batch| batch.rows.sort_by_key(|(_, values)| id_of(values)));
        all
    }

    /// Commits that write a row which an earlier one in the group also writes, and so read too early.
    pub fn rivals(&self) -> Losers {
        let guarded = self.batches.values().filter(|batch| matches!(batch.kind, Kind::Update | Kind::Insert));
        let neighbours = guarded.flat_map(|batch| batch.rows.windows(2));
        neighbours.filter(|pair| id_of(pair[0].1) == id_of(pair[1].1)).map(|pair| pair[1].0).collect()
    }

    /// With any loser, the transaction must be rolled back.
    ///
    /// Updates and deletes never wait for a lock. They go first, because they are where nodes race for work.
    pub async fn apply(&self, transaction: &Transaction<'_>) -> Result<Losers, Error> {
        for inserting in [false, true] {
            let batches = self.batches.values().filter(|batch| (batch.kind >= Kind::Insert) == inserting);
            let losers = try_join_all(batches.map(|batch| batch.apply(transaction))).await?;
            if losers.iter().any(|losers| !losers.is_empty()) {
                return Ok(losers.into_iter().flatten().collect());
            }
        }
        for write in &self.others {
            if let Write::Lease(Lease { node, duration, serves }) = write {
                let sql = format!(
                    "INSERT INTO nodes VALUES ($1, {NOW} + $2, $3) \
                     ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at"
                );
                transaction
                    .execute(&sql, &[&node.to_string(), &(duration.as_micros() as i64), &i64::from(*serves)])
                    .await?;
            } else if let Write::Sweep(query) = write {
                transaction.execute_raw(&transaction.prepare_cached(&query.text).await?, &query.values).await?;
            } else {
                let expired = format!("SELECT id FROM nodes WHERE expires_at <= {NOW} FOR UPDATE SKIP LOCKED");
                transaction.batch_execute(&format!("DELETE FROM nodes WHERE id IN ({expired})")).await?;
            }
        }
        Ok(Losers::new())
    }
}

impl Batch<'_> {
    async fn apply(&self, transaction: &Transaction<'_>) -> Result<Losers, Error> {
        let column = |index: usize| self.rows.iter().map(|(_, values)| &values[index]).collect::<Vec<_>>();
        let columns: Vec<_> = (0..self.rows[0].1.len()).map(column).collect();
        let arrays: Vec<_> = columns.iter().map(|column| column as &(dyn ToSql + Sync)).collect();
        let rows =
            transaction.query(&transaction.prepare_cached(&self.sql(transaction).await?).await?, &arrays).await?;
        let named = rows.iter().map(|row| row.try_get(0)).collect::<Result<HashSet<&str>, _>>()?;
        let has_lost = |id| match self.kind {
            Kind::Update | Kind::Insert => !named.contains(id),
            Kind::Delete => named.contains(id),
            Kind::Ensure => false,
        };
        Ok(self.rows.iter().filter(|(_, values)| has_lost(id_of(values))).map(|(commit, _)| *commit).collect())
    }

    /// It returns the IDs that it wrote or, for a delete, those that another node has locked.
    async fn sql(&self, transaction: &Transaction<'_>) -> Result<String, Error> {
        let (name, all) = (self.table.name, self.table.columns.join(", "));
        let described = transaction.prepare_cached(&format!("SELECT {all} FROM {name}")).await?;
        let arrays =
            described.columns().iter().zip(1..).map(|(column, number)| format!("${number}::{}[]", column.type_()));
        let given = format!("unnest({}) AS given ({all})", arrays.collect::<Vec<_>>().join(", "));
        let insert = || format!("INSERT INTO {name} ({all}) SELECT * FROM {given} ON CONFLICT DO NOTHING");
        Ok(match self.kind {
            Kind::Ensure => insert(),
            Kind::Insert => format!("{} RETURNING {}", insert(), self.table.columns[0]),
            Kind::Update => {
                let settings = self.table.changing_columns().map(|(column, _)| format!("{column} = free.{column}"));
                format!(
                    "WITH free AS MATERIALIZED (SELECT * FROM {given}, LATERAL (SELECT ctid AS place FROM {name} \
                     WHERE id = given.id AND version = given.version - 1 FOR UPDATE SKIP LOCKED) AS locked) \
                     UPDATE {name} SET {} FROM free WHERE {name}.ctid = free.place RETURNING free.id",
                    settings.collect::<Vec<_>>().join(", ")
                )
            }
            Kind::Delete => format!(
                "WITH gone AS (DELETE FROM {name} WHERE id = ANY (ARRAY (SELECT id FROM {name} WHERE id = ANY ($1) \
                 FOR UPDATE SKIP LOCKED)) RETURNING id) SELECT id FROM {name} WHERE id = ANY ($1) EXCEPT TABLE gone"
            ),
        })
    }
}

fn id_of(values: &[Value]) -> &str {
    if let Some(Value::Text(id)) = values.first() { id } else { "" }
}
