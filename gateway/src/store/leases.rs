//! Leases: a process that stops renewing its own is dead, and its work may be taken over.

use std::time::Duration;

use super::changes::Write;
use super::row::{Query, Record};
use super::{Changes, Store, StoreError, Stored};
use crate::id::NodeId;

#[derive(Clone, Copy, Debug)]
pub struct Lease {
    pub node: NodeId,
    /// Zero gives the lease up.
    pub duration: Duration,
    /// Whether the process is `serve`, rather than a command that will end.
    pub serves: bool,
}

impl Store {
    pub async fn renew_lease(&self, lease: Lease) -> Result<(), StoreError> {
        self.commit(Changes { writes: vec![Write::Lease(lease), Write::ForgetExpiredLeases], signals: Vec::new() })
            .await
    }

    /// The tasks or jobs that `node` has in flight.
    pub async fn owned_by<R: Record>(&self, node: NodeId) -> Result<Vec<Stored<R>>, StoreError> {
        self.records(Query::records::<R>().bind("WHERE owner = ?", node.to_string())).await
    }

    /// Tasks or jobs in flight whose owner is dead.
    pub async fn abandoned<R: Record>(&self, limit: usize) -> Result<Vec<Stored<R>>, StoreError> {
        let query = Query::records::<R>()
            .sql("WHERE owner IS NOT NULL AND owner NOT IN (SELECT id FROM nodes WHERE expires_at >");
        self.records(query.sql(self.now()).sql(")").limit(limit)).await
    }

    /// Each `serve` that is alive on this store, oldest first.
    pub async fn serving_nodes(&self) -> Result<Vec<NodeId>, StoreError> {
        let query = Query::new("SELECT id FROM nodes WHERE serves = 1 AND expires_at >").sql(self.now());
        let rows = self.rows(query.sql("ORDER BY id")).await?;
        rows.iter().map(|row| row.text(0)?.parse().map_err(StoreError::Damaged)).collect()
    }
}
