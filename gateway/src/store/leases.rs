//! Leases: a process that stops renewing its own is dead, and its work may be taken over.

use std::time::Duration;

use super::changes::Write;
use super::row::Query;
use super::{Changes, Store, StoreError, Stored, Task};
use crate::id::NodeId;

impl Store {
    /// A zero `duration` gives the lease up.
    pub async fn renew_lease(&self, node: NodeId, duration: Duration) -> Result<(), StoreError> {
        let writes = vec![Write::Lease(node, duration), Write::ForgetExpiredLeases];
        self.commit(Changes { writes, signals: Vec::new() }).await
    }

    /// Tasks in an attempt whose owner is dead.
    pub async fn abandoned_tasks(&self, limit: usize) -> Result<Vec<Stored<Task>>, StoreError> {
        let in_flight = Query::records::<Task>().sql("WHERE owner IS NOT NULL AND");
        self.records(self.owner_is_dead(in_flight).limit(limit)).await
    }

    fn owner_is_dead(&self, query: Query) -> Query {
        query.sql("owner NOT IN (SELECT id FROM nodes WHERE expires_at >").sql(self.backend.now()).sql(")")
    }
}
