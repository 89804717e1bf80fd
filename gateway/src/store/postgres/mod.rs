//! The PostgreSQL back end: a pool for reading, and one connection each for writing, the lease and other nodes' notices.

mod connections;
mod notices;
mod open;
mod value;
mod writer;

use std::sync::Arc;

use connections::{Connections, Hosts};
use deadpool_postgres::Object;
use futures_util::TryStreamExt;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;
pub use writer::PostgresWriter;

use super::StoreError;
use super::format::Dialect;
use super::row::{Query, Row};
use super::sqlite::Archive;
use super::tables::TABLES;
use super::transfer::Part;
use crate::config::PostgresAddress;

pub(super) const DIALECT: Dialect = Dialect {
    now: "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint",
    find: "strpos",
    folded_term: r#"regexp_replace(lower(term COLLATE "default"), '\s', '', 'g') COLLATE "C""#,
    folded_source: r#"regexp_replace(lower(substring(data FROM '"source":"(?:[^"]*/)?([^"/]*)"') COLLATE "default"), '\s', '', 'g') COLLATE "C""#,
    as_bytes: "textsend",
    holds_bytes: "ALTER TABLE {table} ALTER data TYPE bytea USING textsend(data);",
};
const READERS: usize = 5;

pub(super) struct Postgres {
    readers: Connections,
    leases: Connections,
    _listener: AbortOnDropHandle<()>,
}

impl Postgres {
    pub(super) async fn open(
        address: &PostgresAddress,
        notices: watch::Sender<()>,
    ) -> Result<(Self, PostgresWriter), StoreError> {
        let hosts = Arc::new(Hosts::of(address)?);
        let connections = |size| Connections::new(hosts.clone(), size);
        let (readers, leases, origin) = (connections(READERS), connections(1), fastrand::u64(..1 << 63));
        let writer = PostgresWriter::new(connections(1), origin);
        open::bring_up_to_date(&readers).await?;
        let listener = AbortOnDropHandle::new(tokio::spawn(notices::listen(hosts, origin, notices)));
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
