//! Reads that delivery makes. Each is served by an index over unfinished work only.

use std::sync::Arc;

use jiff::Timestamp;

use super::row::Query;
use super::{IDS_PER_QUERY, Lane, PolledItem, Process, Question, Record, Store, StoreError, Stored, Task};
use crate::id::{BatchId, ProcessId, TaskId};

/// The work that a process takes on.
#[derive(Clone, Debug)]
pub enum Scope {
    Everything,
    Batches(Arc<[BatchId]>),
}

impl Scope {
    pub(super) fn restrict(&self, query: Query) -> Query {
        match self {
            Self::Everything => query,
            // The concatenation keeps the planner on the index of unfinished work.
            Self::Batches(batches) => query.sql("AND batch || ''").among(batches),
        }
    }
}

impl Store {
    /// The lanes that have a task waiting for its time, found in one index seek each.
    pub async fn busy_lanes(&self) -> Result<Vec<Lane>, StoreError> {
        let mut lanes: Vec<Lane> = Vec::new();
        loop {
            let after = lanes.last().map(Lane::key).unwrap_or_default();
            let query = Query::records::<Task>().bind("WHERE due_at IS NOT NULL AND lane > ? ORDER BY lane", after);
            match self.records::<Task>(query.limit(1)).await?.pop() {
                Some(task) => lanes.push(task.into_inner().lane),
                None => return Ok(lanes),
            }
        }
    }

    /// The lane's waiting tasks that are or will be due first. Those `in_hand` count for the limit, but are left out.
    pub async fn next_due(
        &self,
        lane: &Lane,
        scope: &Scope,
        limit: usize,
        in_hand: &[TaskId],
    ) -> Result<Vec<Stored<Task>>, StoreError> {
        let query = Query::identified_records::<Task>().bind("WHERE due_at IS NOT NULL AND lane = ?", lane.key());
        self.records_except(scope.restrict(query).sql("ORDER BY due_at").limit(limit), in_hand).await
    }

    /// Waiting tasks whose `not_after` has passed.
    pub async fn overdue_tasks(&self, now: Timestamp, limit: usize) -> Result<Vec<Stored<Task>>, StoreError> {
        self.records(Query::records::<Task>().bind("WHERE deadline <= ?", now).limit(limit)).await
    }

    /// The first unfinished tasks of a process, in order of submission.
    pub async fn process_queue(&self, process: ProcessId, limit: usize) -> Result<Vec<Stored<Task>>, StoreError> {
        let query = Query::records::<Task>().bind("WHERE process = ?", process.to_string());
        self.records(query.sql("AND position IS NOT NULL ORDER BY position, id").limit(limit)).await
    }

    /// The tasks of a process that are in an attempt.
    pub async fn process_in_flight(&self, process: ProcessId) -> Result<Vec<Stored<Task>>, StoreError> {
        let query = Query::records::<Task>().bind("WHERE owner IS NOT NULL AND process || '' = ?", process.to_string());
        self.records(query).await
    }

    /// The process itself, or the one that it has merged into. `None` once that is purged.
    pub async fn current_process(&self, id: impl ToString) -> Result<Option<Stored<Process>>, StoreError> {
        let mut process = self.get::<Process>(id).await?;
        while let Some(older) = process.as_ref().and_then(|process| process.merged_into) {
            process = self.get(older).await?;
        }
        Ok(process)
    }

    pub async fn process_tasks(&self, process: ProcessId) -> Result<Vec<Stored<Task>>, StoreError> {
        self.records(Query::records::<Task>().bind("WHERE process = ?", process.to_string())).await
    }

    pub async fn process_items(&self, process: ProcessId) -> Result<Vec<Stored<PolledItem>>, StoreError> {
        self.records(Query::records::<PolledItem>().bind("WHERE process = ?", process.to_string())).await
    }

    /// A task's attempts, questions or polled items, in order.
    pub async fn parts<R: Record>(&self, task: TaskId) -> Result<Vec<Stored<R>>, StoreError> {
        self.records(Query::records::<R>().where_part_of(task).sql("ORDER BY id")).await
    }

    /// The questions that await a result under one of these topics.
    pub async fn awaiting(&self, topics: &[String]) -> Result<Vec<Stored<Question>>, StoreError> {
        let mut found = Vec::new();
        for topics in topics.chunks(IDS_PER_QUERY) {
            found.extend(self.records(Query::records::<Question>().sql("WHERE topic").among(topics)).await?);
        }
        Ok(found)
    }
}
