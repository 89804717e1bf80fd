//! What erasing a connection asks of the store.

use super::row::Query;
use super::transaction::Transaction;
use super::{Backend, IDS_PER_QUERY, Store, StoreError};
use crate::model::{Job, ProcessId, Work, backwards};

impl Store {
    /// Leaves no copy of what was deleted in a SQLite file or its log.
    pub async fn scrub(&self) -> Result<(), StoreError> {
        let Backend::Sqlite(sqlite) = &*self.backend else { return Ok(()) };
        tokio::task::block_in_place(|| sqlite.scrub())
    }
}

impl Transaction {
    /// The tasks, items and jobs that a search for this value finds.
    pub async fn present_owners(&mut self, term: &str) -> Result<Vec<String>, StoreError> {
        let query = Query::new("SELECT task FROM terms").bind("WHERE term = ?", term.to_owned()).sql(
            "AND (EXISTS (SELECT 1 FROM tasks WHERE id = substr(terms.task, 1, 37)) \
             OR EXISTS (SELECT 1 FROM jobs WHERE id = terms.task))",
        );
        self.ask(&[query]).await?.iter().map(|row| row.text(0).map(str::to_owned)).collect()
    }

    /// The jobs that have a task in one of these processes, and have not ended.
    pub async fn unended_jobs_in(&mut self, processes: &[ProcessId]) -> Result<Vec<Job>, StoreError> {
        let query = |some| {
            let jobs = Query::records::<Job>().sql("WHERE batch IN (SELECT batch FROM tasks WHERE process").among(some);
            jobs.sql(") AND ended_at IS NULL")
        };
        self.records(&Vec::from_iter(processes.chunks(IDS_PER_QUERY).map(query))).await
    }

    pub async fn has_messages(&mut self, process: ProcessId) -> Result<bool, StoreError> {
        Ok(!self.ask(&[super::purging::messages_of(process)]).await?.is_empty())
    }

    /// Those of these owners, and any that holds the EAN, as a file's name may.
    pub async fn erase_terms(&mut self, owners: &[Work], ean: &str) -> Result<(), StoreError> {
        let delete = || Query::new("DELETE FROM terms WHERE");
        let holding = delete()
            .bind("term LIKE ?", format!("%{ean}%"))
            .bind("OR term LIKE ?", format!("%{}%", backwards(ean).trim()));
        let owned = owners.chunks(IDS_PER_QUERY).map(|some| delete().sql("substr(task, 1, 37)").among(some));
        self.ask(&Vec::from_iter(owned.chain([holding]))).await.map(drop)
    }
}
