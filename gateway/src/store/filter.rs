//! Reads that operators make: filtered and paged.

use edsn_schemas::FaultCode;
use jiff::Timestamp;

use super::row::{Query, Value};
use super::{Cause, Store, StoreError, Stored, Task, TaskState};
use crate::id::{BatchId, Name, earliest_digits};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskFilter {
    pub state: Option<TaskState>,
    pub service: Option<String>,
    pub party: Option<Name>,
    pub fault: Option<FaultCode>,
    pub cause: Option<Cause>,
    pub batch: Option<BatchId>,
    /// Only possible duplicates and possible losses.
    pub marked: bool,
    pub since: Option<Timestamp>,
    /// A whole EAN, reference, dossier, CorrelationID, MessageID or task ID.
    pub search: Option<String>,
}

/// Up to `limit` records that come after the one with the ID `after`, oldest first.
#[derive(Clone, Debug)]
pub struct Page {
    pub after: Option<String>,
    pub limit: usize,
}

impl Page {
    pub fn first(limit: usize) -> Self {
        Self { after: None, limit }
    }

    fn restrict(&self, query: Query) -> Query {
        query.bind_some("AND id > ?", self.after.clone()).sql("ORDER BY id").limit(self.limit)
    }
}

impl Store {
    pub async fn tasks(&self, filter: &TaskFilter, page: &Page) -> Result<Vec<Stored<Task>>, StoreError> {
        self.records(page.restrict(filter.restrict(Query::records::<Task>()))).await
    }

    pub async fn count_tasks(&self, filter: &TaskFilter) -> Result<u64, StoreError> {
        self.count(filter.restrict(Query::new("SELECT count(*) FROM tasks"))).await
    }

    async fn count(&self, query: Query) -> Result<u64, StoreError> {
        self.rows(query).await?.first().map_or(Ok(0), |row| Ok(row.integer(0)?.unsigned_abs()))
    }
}

impl TaskFilter {
    fn restrict(&self, query: Query) -> Query {
        // Spelled out, because a partial index is used only when its condition is in the query.
        let exceptional =
            self.state.is_some_and(|state| state != TaskState::Ready) || self.fault.is_some() || self.cause.is_some();
        query
            .sql(if exceptional { "WHERE state <> 'ready'" } else { "WHERE 1 = 1" })
            .sql(if self.marked { "AND marked = 1" } else { "" })
            .bind_some("AND state = ?", self.state.map(Value::text))
            .bind_some("AND lower(service) = lower(?)", self.service.clone())
            .bind_some("AND party = ?", self.party.as_ref().map(Value::text))
            .bind_some("AND fault = ?", self.fault.map(|code| i64::from(code.0)))
            .bind_some("AND cause = ?", self.cause.map(Value::text))
            .bind_some("AND batch = ?", self.batch.map(Value::text))
            .bind_some("AND id >= ?", self.since.map(|since| format!("task_{}", earliest_digits(since))))
            .bind_some(
                "AND id IN (SELECT task FROM terms WHERE term = ? UNION SELECT ?)",
                self.search.as_deref().map(|term| Value::text(term.trim())),
            )
    }
}
