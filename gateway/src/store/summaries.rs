//! Counts for the overview and the metrics. Each is served by an index over unfinished work only.

use std::collections::HashMap;

use edsn_schemas::FaultCode;
use jiff::Timestamp;

use super::filter::HELD_BACK;
use super::row::Query;
use super::{Store, StoreError};
use crate::model::{BatchId, Cause, Dated, TaskId, earliest_digits};

/// Tasks in error that have the same cause.
pub struct ErrorGroup {
    pub service: String,
    pub cause: Option<Cause>,
    pub fault: Option<FaultCode>,
    pub count: u64,
}

const PENDING: &str = "FROM tasks WHERE state <> 'ready' AND state = 'pending'";

impl Store {
    pub async fn error_groups(&self) -> Result<Vec<ErrorGroup>, StoreError> {
        let sql = "SELECT service, cause, fault, count(*) FROM tasks WHERE state <> 'ready' AND state = 'error' GROUP BY 1, 2, 3";
        let rows = self.rows(Query::new(sql)).await?;
        let groups = rows.iter().map(|row| {
            Ok(ErrorGroup {
                service: row.text(0)?.to_owned(),
                cause: row.text(1).ok().and_then(|cause| cause.parse().ok()),
                fault: if row.is_null(2) { None } else { Some(FaultCode(row.integer(2)? as u32)) },
                count: row.integer(3)?.unsigned_abs(),
            })
        });
        groups.collect()
    }

    pub async fn oldest_pending(&self) -> Result<Option<Timestamp>, StoreError> {
        let rows = self.rows(Query::new("SELECT id").sql(PENDING).sql("ORDER BY id").limit(1)).await?;
        rows.first().map(|row| row.text(0)?.parse().map(TaskId::made_at).map_err(StoreError::Damaged)).transpose()
    }

    pub async fn count_pending_before(&self, time: Timestamp) -> Result<u64, StoreError> {
        let query = Query::new("SELECT count(*)").sql(PENDING);
        self.count(query.bind("AND id < ?", format!("task_{}", earliest_digits(time)))).await
    }

    pub async fn count_held_back_processes(&self) -> Result<u64, StoreError> {
        self.count(Query::new("SELECT count(*) FROM processes WHERE 1 = 1").sql(HELD_BACK)).await
    }

    pub async fn count_unanswered_in(&self, batch: BatchId) -> Result<u64, StoreError> {
        let query =
            Query::new("SELECT count(*) FROM request_items WHERE topic IS NOT NULL AND EXISTS (SELECT 1 FROM tasks");
        self.count(query.bind("WHERE id = request_items.task AND state = 'ready' AND batch = ?)", batch.to_string()))
            .await
    }

    /// A batch's tasks by state, and how many of its connections were rejected.
    pub async fn tally(&self, batch: BatchId) -> Result<(HashMap<String, u64>, u64), StoreError> {
        let query = Query::new("SELECT state, count(*), CAST(sum(rejected) AS BIGINT) FROM tasks");
        let (mut by_state, mut rejected) = (HashMap::new(), 0);
        for row in self.rows(query.bind("WHERE batch = ? GROUP BY 1", batch.to_string())).await? {
            by_state.insert(row.text(0)?.to_owned(), row.integer(1)?.unsigned_abs());
            rejected += row.integer(2)?.unsigned_abs();
        }
        Ok((by_state, rejected))
    }
}
