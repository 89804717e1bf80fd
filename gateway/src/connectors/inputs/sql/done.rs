//! Runs `done` for rows that have their job, and sees whether that takes them out of the query.

use std::collections::HashSet;

use futures_util::stream::FuturesOrdered;
use serde_json::value::{RawValue, to_raw_value};
use tokio_postgres::Statement;

use super::query::{Query, Row};
use crate::connectors::sql::{Fault, Members, NamedStatement, Parameter, Session};

/// It names the server's run too, since after a crash or on another server a number may be given out again.
const TRANSACTION: &str = "SELECT txid_current() || ' ' || extract(epoch FROM pg_postmaster_start_time())";
const HAS_COMMITTED: &str = "SELECT CASE \
    WHEN split_part($1, ' ', 2) = extract(epoch FROM pg_postmaster_start_time())::text \
        AND split_part($1, ' ', 1)::bigint < txid_snapshot_xmax(txid_current_snapshot()) \
    THEN txid_status(split_part($1, ' ', 1)::bigint) = 'committed' END IS TRUE";

pub struct Done<'a> {
    session: &'a Session,
    statement: Statement,
    /// The column for each of its values.
    columns: Vec<String>,
    remaining: Statement,
    key_length: usize,
}

/// A transaction that is still open.
pub struct Marked {
    pub transaction: String,
    /// For each row, why the query would still give it.
    pub failures: Vec<Option<String>>,
}

/// `false` also where the server cannot tell any more.
pub async fn has_committed(session: &Session, transaction: &str) -> Result<bool, Fault> {
    Ok(session.step(session.client.query_one(HAS_COMMITTED, &[&transaction])).await?.try_get(0)?)
}

impl<'a> Done<'a> {
    pub async fn prepare(session: &'a Session, done: &NamedStatement, query: &Query<'_>) -> Result<Self, Fault> {
        let prepared = async {
            Ok(Self {
                session,
                columns: done.names.iter().map(|name| query.column(name)).collect::<Result<_, _>>()?,
                statement: session.prepare(&done.text).await?,
                remaining: session.prepare(&query.remaining()).await?,
                key_length: query.key_length(),
            })
        };
        prepared.await.map_err(|fault: Fault| fault.under("done"))
    }

    /// The caller commits.
    pub async fn run(&self, rows: &[&Row]) -> Result<Marked, Fault> {
        let Self { session, .. } = self;
        let values = rows.iter().map(|row| self.values(row)).collect::<Result<Vec<_>, _>>()?;
        session.begin("").await?;
        session.run("SET LOCAL lock_timeout = '1s'; SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT rows").await?;
        let all = values.iter().map(|values| session.client.execute_raw(&self.statement, values));
        let mut failures = match session.each(FuturesOrdered::from_iter(all)).await {
            Ok(_) => vec![None; rows.len()],
            Err(fault) if fault.is_of_statement() => self.one_by_one(&values).await?,
            Err(fault) => return Err(fault),
        };
        // Inside the transaction, nobody can have flagged a row again.
        let remaining = self.remaining(rows).await?;
        for (failure, _) in failures.iter_mut().zip(rows).filter(|(_, row)| remaining.contains(&row.key)) {
            failure.get_or_insert_with(|| "the query still gives it; let `done` change what the query tests".into());
        }
        let transaction = session.step(session.client.query_one(TRANSACTION, &[])).await?.try_get(0)?;
        Ok(Marked { transaction, failures })
    }

    /// So that a row that is locked or refused holds up no other.
    async fn one_by_one(&self, rows: &[Vec<Parameter>]) -> Result<Vec<Option<String>>, Fault> {
        let (session, mut failures) = (self.session, Vec::new());
        session.run("ROLLBACK TO rows; SET LOCAL lock_timeout = '20ms'; SAVEPOINT one").await?;
        for values in rows {
            let failure = match session.step(session.client.execute_raw(&self.statement, values)).await {
                Err(fault) if !fault.is_of_statement() => return Err(fault),
                outcome => outcome.err().map(|fault| fault.for_log()),
            };
            session.run(if failure.is_some() { "ROLLBACK TO one" } else { "RELEASE one; SAVEPOINT one" }).await?;
            failures.push(failure);
        }
        Ok(failures)
    }

    async fn remaining(&self, rows: &[&Row]) -> Result<HashSet<String>, Fault> {
        let keys = Vec::from_iter(rows.iter().map(|row| row.key_values()));
        let lists = Vec::from_iter((0..self.key_length).map(|index| {
            let values = Vec::from_iter(keys.iter().map(|key| key.get(index)));
            Parameter::Column(to_raw_value(&values).expect("they are JSON"))
        }));
        let found = self.session.step(self.session.client.query_raw(&self.remaining, &lists)).await?;
        self.session.each(found).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    fn values(&self, row: &Row) -> Result<Vec<Parameter>, Fault> {
        let members: Members =
            serde_json::from_slice(&row.content).map_err(|error| Fault::Mistake(error.to_string()))?;
        let value = |column: &String| members.get(column).copied().unwrap_or(RawValue::NULL).to_owned();
        Ok(self.columns.iter().map(value).map(Parameter::Column).collect())
    }
}
