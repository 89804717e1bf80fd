//! Finding old work, and deleting what belongs to it.

use jiff::Timestamp;

use super::changes::Write;
use super::row::{Query, Record};
use super::{Changes, Job, Page, Store, StoreError, Stored, Task};
use crate::id::{BatchId, ProcessId, earliest_digits};

const TERMS_PER_COMMIT: &str = "ORDER BY term LIMIT 1 OFFSET 20000";

impl Changes {
    /// With its attempts, messages, questions and polled items. Its terms go in [`Store::sweep_terms`].
    pub fn purge_task(&mut self, task: Stored<Task>) {
        ["attempts", "bodies", "questions", "items"].into_iter().for_each(|table| self.purge_parts(table, &task.id()));
        self.retire(task);
    }

    pub fn purge_job(&mut self, job: Stored<Job>) {
        self.purge_parts("bodies", &job.id());
        self.retire(job);
    }

    fn purge_parts(&mut self, table: &'static str, owner: &str) {
        self.writes.push(Write::Sweep(Query::new("DELETE FROM").sql(table).where_part_of(owner)));
    }
}

impl Store {
    /// Records made before `time`, for a table whose IDs are `prefix`, an underscore and a time.
    pub async fn older<R: Record>(
        &self,
        prefix: &str,
        time: Timestamp,
        page: &Page,
    ) -> Result<Vec<Stored<R>>, StoreError> {
        let query = Query::records::<R>().bind("WHERE id < ?", format!("{prefix}_{}", earliest_digits(time)));
        self.records(page.restrict(query)).await
    }

    pub async fn in_batch<R: Record>(&self, batch: BatchId) -> Result<Vec<Stored<R>>, StoreError> {
        self.records(Query::records::<R>().bind("WHERE batch = ?", batch.to_string())).await
    }

    pub async fn has_messages(&self, process: ProcessId) -> Result<bool, StoreError> {
        let either =
            "WHERE EXISTS (SELECT 1 FROM tasks WHERE process = ?) OR EXISTS (SELECT 1 FROM items WHERE process = ?)";
        Ok(!self.rows(Query::new("SELECT 1").bind(either, process.to_string())).await?.is_empty())
    }

    /// Deletes the search terms of purged tasks. Reading them all now is cheaper than an index that every task pays for.
    pub async fn sweep_terms(&self, before: Timestamp) -> Result<(), StoreError> {
        let mut after = Some(String::new());
        while let Some(start) = after {
            let next = Query::new("SELECT term FROM terms").bind("WHERE term > ?", start.clone()).sql(TERMS_PER_COMMIT);
            after = self.rows(next).await?.first().map(|row| row.text(0).map(str::to_owned)).transpose()?;
            let sweep = Query::new("DELETE FROM terms")
                .bind("WHERE term > ?", start)
                .bind_some("AND term <= ?", after.clone())
                .bind("AND task < ?", format!("task_{}", earliest_digits(before)))
                .sql("AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = substr(terms.task, 1, 37))");
            self.commit(Changes { writes: vec![Write::Sweep(sweep)], signals: Vec::new() }).await?;
        }
        Ok(())
    }
}
