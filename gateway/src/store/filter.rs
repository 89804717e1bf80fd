//! Reads that operators make: filtered and paged.

use clap::Args;
use edsn_schemas::FaultCode;
use jiff::Timestamp;

use super::row::{Query, Value};
use super::{Cause, Process, Store, StoreError, Stored, Task, TaskState};
use crate::id::{BatchId, Name, earliest_digits};
use crate::time;

#[derive(Clone, Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Filters")]
pub struct TaskFilter {
    /// In this state
    #[arg(long, ignore_case = true)]
    pub state: Option<TaskState>,
    /// Of this service
    #[arg(long, value_name = "NAME")]
    pub service: Option<String>,
    /// Of this party
    #[arg(long, value_name = "NAME")]
    pub party: Option<Name>,
    /// Whose last attempt got this fault
    #[arg(long, value_name = "CODE")]
    pub fault: Option<FaultCode>,
    /// That have no reply for this cause
    #[arg(long, ignore_case = true)]
    pub cause: Option<Cause>,
    /// Submitted together, under this ID
    #[arg(long, value_name = "ID")]
    pub batch: Option<BatchId>,
    /// Marked as a possible duplicate or loss
    #[arg(long)]
    pub marked: bool,
    /// Submitted since this time, or in the last so long
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    pub since: Option<Timestamp>,
    /// With this EAN, reference, dossier, process name, MessageID or CorrelationID
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Filters")]
pub struct ProcessFilter {
    /// Of this party
    #[arg(long, value_name = "NAME")]
    pub party: Option<Name>,
    /// With a task that is pending or in error
    #[arg(long)]
    pub open: bool,
    /// Started since this time, or in the last so long
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    pub since: Option<Timestamp>,
    /// With this name, EAN, reference, dossier, MessageID or CorrelationID
    #[arg(long, value_name = "TEXT")]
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

    pub async fn processes(&self, filter: &ProcessFilter, page: &Page) -> Result<Vec<Stored<Process>>, StoreError> {
        let open = "AND id IN (SELECT process FROM tasks WHERE state <> 'ready' AND state IN ('pending', 'error'))";
        let query = Query::records::<Process>()
            .sql("WHERE merged = 0")
            .sql(if filter.open { open } else { "" })
            .bind_some("AND party = ?", filter.party.as_ref().map(Value::text))
            .bind_some("AND id >= ?", filter.since.map(|since| format!("process_{}", earliest_digits(since))))
            .bind_some(
                "AND id IN (SELECT process FROM tasks WHERE id IN (SELECT task FROM terms WHERE term = ? UNION SELECT ?))",
                filter.search.as_deref().map(|term| Value::text(term.trim())),
            );
        self.records(page.restrict(query)).await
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
