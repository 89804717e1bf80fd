//! Finding old work, and deleting what belongs to it.

use jiff::Timestamp;

use super::filter::UNANSWERED;
use super::page::Page;
use super::row::{Query, Record};
use super::transaction::Transaction;
use super::{Store, StoreError};
use crate::model::{BatchId, Job, ProcessId, Work, earliest_digits};

const TERMS_PER_COMMIT: &str = "ORDER BY term LIMIT 1 OFFSET 20000";

impl Store {
    /// Records made before `time`, for a table whose IDs are `prefix`, an underscore and a time.
    pub async fn older<R: Record>(&self, prefix: &str, time: Timestamp, page: &Page) -> Result<Vec<R>, StoreError> {
        let query = Query::records::<R>().bind("WHERE id < ?", format!("{prefix}_{}", earliest_digits(time)));
        self.records(page.restrict(query)).await
    }

    pub async fn has_messages(&self, process: ProcessId) -> Result<bool, StoreError> {
        Ok(!self.rows(messages_of(process)).await?.is_empty())
    }
}

impl Transaction {
    /// Deletes the attempts, messages and items of tasks and jobs. Their terms go in [`Self::sweep_terms`].
    pub async fn purge_parts(&mut self, owners: &[Work]) -> Result<(), StoreError> {
        let deletes = owners.iter().flat_map(|owner| {
            let tables: &[_] = match owner {
                Work::Task(_) => &["attempts", "bodies", "request_items", "items", "traces"],
                Work::Job(_) => &["bodies", "traces", "route_items", "appended"],
            };
            tables.iter().map(move |table| Query::new("DELETE FROM").sql(table).where_part_of(owner))
        });
        self.ask(&deletes.collect::<Vec<_>>()).await.map(drop)
    }

    /// The jobs of those batches in which no task is unfinished, unanswered or marked.
    pub async fn jobs_of_settled(&mut self, batches: &[BatchId]) -> Result<Vec<Job>, StoreError> {
        let query = Query::records::<Job>().sql("WHERE batch").among(batches).sql(
            "AND NOT EXISTS (SELECT 1 FROM tasks WHERE batch = jobs.batch \
             AND (state || '' IN ('pending', 'error') OR marked + 0 = 1 OR",
        );
        self.records(&[query.sql(UNANSWERED).sql("))")]).await
    }

    /// Deletes the terms of purged tasks and jobs among some that follow `start`, and returns where to go on.
    /// Reading them all now is cheaper than an index that every task pays for.
    pub async fn sweep_terms(&mut self, start: &str, before: Timestamp) -> Result<Option<String>, StoreError> {
        let next = Query::new("SELECT term FROM terms").bind("WHERE term > ?", start.to_owned()).sql(TERMS_PER_COMMIT);
        let end = self.ask(&[next]).await?.first().map(|row| row.text(0).map(str::to_owned)).transpose()?;
        let sweep = Query::new("DELETE FROM terms")
            .bind("WHERE term > ?", start.to_owned())
            .bind_some("AND term <= ?", end.clone())
            .bind("AND task < ?", format!("task_{}", earliest_digits(before)))
            .sql("AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = substr(terms.task, 1, 37))")
            .sql("AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = terms.task)");
        self.ask(&[sweep]).await.map(|_| end)
    }
}

/// Gives a row if the process has a task or a polled item.
pub(super) fn messages_of(process: ProcessId) -> Query {
    let either =
        "WHERE EXISTS (SELECT 1 FROM tasks WHERE process = ?) OR EXISTS (SELECT 1 FROM items WHERE process = ?)";
    Query::new("SELECT 1").bind(either, process.to_string())
}
