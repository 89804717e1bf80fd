//! Leases: a process that stops renewing its own is dead, and its work may be taken over.

use std::time::Duration;

use super::row::{Query, Row};
use super::transaction::Transaction;
use super::{Backend, Store, StoreError};
use crate::model::{NodeId, time};

#[derive(Clone, Copy, Debug)]
pub struct Lease {
    pub node: NodeId,
    /// By the store's clock. Zero gives the lease up.
    pub duration: Duration,
    /// Whether the process is `serve`, rather than a command that will end.
    pub serves: bool,
}

impl Store {
    /// On PostgreSQL a lease has a connection of its own, and waits for no writer. `false` on SQLite.
    pub async fn renew_apart(&self, lease: Lease) -> Result<bool, StoreError> {
        let Backend::Postgres(postgres) = &*self.backend else { return Ok(false) };
        let renewed = postgres.for_leases(self.renewal(lease)).await;
        renewed.map(|()| true).inspect_err(|error| self.set_failure(Some(error.clone())))
    }

    pub async fn living_nodes(&self) -> Result<Vec<NodeId>, StoreError> {
        nodes(self.rows(self.living()).await?)
    }

    pub async fn is_served(&self) -> Result<bool, StoreError> {
        Ok(!self.rows(self.living().sql("AND serves = 1")).await?.is_empty())
    }

    /// A lease that was renewed in the future is from before the clock was set back.
    fn living(&self) -> Query {
        let query = Query::new("SELECT id FROM nodes WHERE expires_at >").sql(self.now()).sql("AND renewed_at <");
        query.sql(self.now()).bind("+ ?", time::CLOCK_SLACK.as_micros() as i64)
    }

    fn renewal(&self, Lease { node, duration, serves }: Lease) -> [Query; 2] {
        let renew = Query::new("INSERT INTO nodes (id, serves, renewed_at, expires_at)")
            .bind("VALUES (?,", node.to_string())
            .bind("?,", serves)
            .sql(self.now())
            .sql(",")
            .sql(self.now())
            .bind("+ ?)", duration.as_micros() as i64)
            .sql("ON CONFLICT (id) DO UPDATE SET renewed_at = excluded.renewed_at, expires_at = excluded.expires_at");
        [renew, Query::new("DELETE FROM nodes WHERE expires_at <=").sql(self.now())]
    }
}

impl Transaction {
    pub async fn renew(&mut self, lease: Lease) -> Result<(), StoreError> {
        self.ask_queue(&self.store().renewal(lease)).await.map(drop)
    }

    pub async fn living_nodes(&mut self) -> Result<Vec<NodeId>, StoreError> {
        nodes(self.ask_queue(&[self.store().living()]).await?)
    }
}

fn nodes(rows: Vec<Row>) -> Result<Vec<NodeId>, StoreError> {
    rows.iter().map(|row| row.text(0)?.parse().map_err(StoreError::Damaged)).collect()
}
