//! Reads that the engine makes. Each is served by an index over unfinished work only.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::row::{Query, Value};
use super::{Job, ProfileStatus, Record, Scope, Store, StoreError, Stored, Task, Wakeup};
use crate::id::{BatchId, JobId, Name, ProcessId};

const WITH_A_QUEUE: &str = "WHERE EXISTS (SELECT 1 FROM jobs WHERE queued = 1 AND profile = profiles.id)";

impl Store {
    /// By name.
    pub async fn profiles(&self) -> Result<Vec<Stored<ProfileStatus>>, StoreError> {
        self.records(Query::records::<ProfileStatus>().sql("ORDER BY id")).await
    }

    /// Those with a queued job, or with a wake-up that is due by `time`.
    pub async fn busy_profiles(&self, time: Timestamp) -> Result<Vec<Stored<ProfileStatus>>, StoreError> {
        let query = Query::records::<ProfileStatus>()
            .sql(WITH_A_QUEUE)
            .bind("OR EXISTS (SELECT 1 FROM wakeups WHERE profile = profiles.id AND due_at <= ?)", time);
        self.records(query).await
    }

    pub async fn profiles_with_a_queue(&self) -> Result<BTreeSet<Name>, StoreError> {
        let found = self.records::<ProfileStatus>(Query::records::<ProfileStatus>().sql(WITH_A_QUEUE)).await?;
        Ok(found.into_iter().map(|status| status.into_inner().name).collect())
    }

    /// Oldest first. Those `in_hand` count for the limit, but are left out.
    pub async fn queued_jobs(
        &self,
        profile: &Name,
        scope: &Scope,
        limit: usize,
        in_hand: &[JobId],
    ) -> Result<Vec<Stored<Job>>, StoreError> {
        let query = Query::identified_records::<Job>().bind("WHERE queued = 1 AND profile = ?", Value::text(profile));
        self.records_except(scope.restrict(query).sql("ORDER BY id").limit(limit), in_hand).await
    }

    pub async fn due_wakeups(
        &self,
        profile: &Name,
        scope: &Scope,
        limit: usize,
    ) -> Result<Vec<Stored<Wakeup>>, StoreError> {
        let query = Query::records::<Wakeup>().bind("WHERE profile = ?", Value::text(profile));
        self.records(
            scope.restrict(query.bind("AND due_at <= ?", Timestamp::now())).sql("ORDER BY due_at").limit(limit),
        )
        .await
    }

    /// What a profile's input remembers of its source.
    pub async fn of_profile<R: Record>(&self, profile: &Name) -> Result<Vec<Stored<R>>, StoreError> {
        self.records(Query::records::<R>().bind("WHERE profile = ?", Value::text(profile))).await
    }

    /// The first jobs that wait in a line.
    pub async fn jobs_in_line(&self, key: &str, limit: usize) -> Result<Vec<Stored<Job>>, StoreError> {
        self.records(Query::records::<Job>().bind("WHERE line = ? ORDER BY id", key.to_owned()).limit(limit)).await
    }

    /// The unfinished tasks that a job's batch has in a process, however long that process's queue is.
    pub async fn batch_queue(&self, batch: BatchId, process: ProcessId) -> Result<Vec<Stored<Task>>, StoreError> {
        let query = Query::records::<Task>().bind("WHERE batch = ? AND position IS NOT NULL", batch.to_string());
        self.records(query.bind("AND process || '' = ?", process.to_string())).await
    }

    /// Whether a task or job will move by itself. Queues count for the profiles in `startable`.
    ///
    /// It is one query, because work passes between these tables from one commit to the next.
    pub async fn has_moving_work(&self, startable: &[Name], paused: &[String]) -> Result<bool, StoreError> {
        let query = Query::new("SELECT 1 WHERE EXISTS (SELECT 1 FROM tasks WHERE due_at IS NOT NULL AND (service")
            .among(paused)
            .sql(
                ") IS NOT TRUE) \
             OR EXISTS (SELECT 1 FROM tasks WHERE owner IS NOT NULL) \
             OR EXISTS (SELECT 1 FROM wakeups) \
             OR EXISTS (SELECT 1 FROM jobs WHERE owner IS NOT NULL) \
             OR EXISTS (SELECT 1 FROM jobs WHERE queued = 1 AND profile",
            );
        let query = query.among(startable).sql(") OR EXISTS (SELECT 1 FROM arrivals WHERE profile");
        Ok(!self.rows(query.among(startable).sql(")")).await?.is_empty())
    }
}
