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

    /// Tasks or jobs in flight whose owner is dead.
    pub async fn abandoned<R: Record>(&self, limit: usize) -> Result<Vec<Stored<R>>, StoreError> {
        let query = Query::records::<R>()
            .sql("WHERE owner IS NOT NULL AND owner NOT IN (SELECT id FROM nodes WHERE expires_at >");
        self.records(query.sql(self.backend.now()).sql(")").limit(limit)).await
    }

    /// Whether some `serve` is alive on this store.
    pub async fn is_served(&self) -> Result<bool, StoreError> {
        let query = Query::new("SELECT 1 FROM nodes WHERE serves = 1 AND expires_at >").sql(self.backend.now());
        Ok(!self.rows(query).await?.is_empty())
    }
}
