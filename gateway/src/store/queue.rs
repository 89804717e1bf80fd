//! The queue table. Each query is served by an index that holds only what it is looking for.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::filter_fields::TaskFilter;
use super::row::{Query, Record, Row, Value};
use super::transaction::{Transaction, Wanted};
use super::{IDS_PER_QUERY, Store, StoreError};
use crate::model::{BatchId, Job, JobId, Lane, Name, NodeId, Pause, ProcessId, QueueLane, Task, TaskId, Work, time};

const DUE: &str = "turn IS NOT NULL AND cancel IS NULL";
const DELAYED: &str = "due_at IS NOT NULL";
const WAITS_PER_COMMIT: usize = 2000;

/// The work that a process takes on.
#[derive(Clone, Debug)]
pub enum Scope {
    Everything,
    Batches(Arc<[BatchId]>),
}

/// What the queue needs apart from claims, as a reader sees it.
pub struct Chores {
    /// When the first wait for a time ends.
    pub next_due: Option<Timestamp>,
    pub has_overdue: bool,
    pub has_cancels: bool,
}

/// Work whose record cannot be read, and what it held up.
pub struct SetAside {
    pub is_task: bool,
    pub line: Option<String>,
    pub job: Option<JobId>,
}

impl Store {
    pub async fn due_lanes(&self, scope: &Scope) -> Result<Vec<QueueLane>, StoreError> {
        let mut lanes = Vec::new();
        for lane in self.lanes(DUE).await? {
            if matches!(scope, Scope::Everything) || !self.rows(due(&lane, scope, 1)).await?.is_empty() {
                lanes.push(lane);
            }
        }
        Ok(lanes)
    }

    /// How many tasks wait for their attempt in each lane, counted up to `limit`.
    pub async fn waiting_tasks(&self, limit: usize) -> Result<HashMap<Lane, u64>, StoreError> {
        let mut counts = HashMap::new();
        for condition in [DUE, DELAYED] {
            for lane in self.lanes(condition).await? {
                let QueueLane::Hub(lane) = lane else { continue };
                let query = Query::new("SELECT count(*) FROM (SELECT 1 FROM queue WHERE").sql(condition);
                let query = query.bind("AND lane = ?", lane.key()).limit(limit).sql(") AS counted");
                *counts.entry(lane).or_default() += self.count(query).await?;
            }
        }
        Ok(counts)
    }

    /// Those that hold now.
    pub async fn pauses(&self) -> Result<Vec<Pause>, StoreError> {
        Ok(self.all::<Pause>().await?.into_iter().filter(|pause| pause.holds_at(Timestamp::now())).collect())
    }

    pub async fn chores(&self, now: Timestamp) -> Result<Chores, StoreError> {
        let query = Query::new("SELECT (SELECT min(due_at) FROM queue WHERE due_at IS NOT NULL),")
            .bind("(SELECT 1 FROM queue WHERE since > ? LIMIT 1),", time::after(now, time::CLOCK_SLACK))
            .bind("(SELECT 1 FROM queue WHERE deadline <= ? LIMIT 1),", now)
            .sql("(SELECT 1 FROM queue WHERE cancel IS NOT NULL LIMIT 1)");
        let row = self.rows(query).await?.remove(0);
        let next_due = row.integer(0).ok().and_then(|time| Timestamp::from_microsecond(time).ok());
        let next_due = if row.is_null(1) { next_due } else { Some(now) };
        Ok(Chores { next_due, has_overdue: !row.is_null(2), has_cancels: !row.is_null(3) })
    }

    /// All that is in flight, with its owner.
    pub async fn owned(&self) -> Result<Vec<(Work, NodeId)>, StoreError> {
        let rows = self.rows(Query::new("SELECT id, owner FROM queue WHERE owner IS NOT NULL")).await?;
        rows.iter().map(|row| Ok((row.work()?, row.text(1)?.parse().map_err(StoreError::Damaged)?))).collect()
    }

    /// The unfinished tasks of a process that have not got its turn, oldest first, and the one that has.
    pub async fn process_queue(&self, process: ProcessId, limit: usize) -> Result<Vec<Task>, StoreError> {
        let query = Query::new("SELECT id FROM (SELECT id FROM queue")
            .bind("WHERE held = 1 AND line = ? ORDER BY sequence", process.to_string())
            .limit(limit)
            .bind(") AS held UNION ALL SELECT id FROM queue WHERE held = 0 AND line = ?", process.to_string());
        let mut tasks = self.get_many::<Task>(&ids(&self.rows(query).await?)?).await?;
        tasks.sort_by_key(|task| task.sequence);
        tasks.truncate(limit);
        Ok(tasks)
    }

    /// Whether a task or job will move by itself, unless its lane `is_held`.
    ///
    /// It is one query, because work passes between these from one commit to the next.
    pub async fn has_moving_work(
        &self,
        startable: &[Name],
        is_held: impl Fn(&QueueLane) -> bool,
    ) -> Result<bool, StoreError> {
        let query = lanes(DUE)
            .sql("UNION ALL SELECT * FROM (")
            .then(lanes(DELAYED))
            .sql(") AS delayed WHERE name NOT LIKE 'step%'")
            .sql("UNION ALL SELECT '' WHERE EXISTS (SELECT 1 FROM queue WHERE owner IS NOT NULL)")
            .bind("OR EXISTS (SELECT 1 FROM queue WHERE due_at <= ? AND lane LIKE 'step%')", Timestamp::now())
            .sql("OR EXISTS (SELECT 1 FROM queue WHERE cancel IS NOT NULL) OR EXISTS (SELECT 1 FROM intakes)")
            .sql("OR EXISTS (SELECT 1 FROM arrivals WHERE profile");
        let rows = self.rows(query.among(startable).sql(")")).await?;
        Ok(rows.iter().any(|row| row.text(0).ok().and_then(QueueLane::of_key).is_none_or(|lane| !is_held(&lane))))
    }

    async fn lanes(&self, condition: &'static str) -> Result<Vec<QueueLane>, StoreError> {
        Ok(self.rows(lanes(condition)).await?.iter().filter_map(|row| QueueLane::of_key(row.text(0).ok()?)).collect())
    }
}

impl Transaction {
    /// The work that goes next in a lane.
    pub async fn due<R: Record>(
        &mut self,
        lane: &QueueLane,
        scope: &Scope,
        limit: usize,
    ) -> Result<Vec<R>, StoreError> {
        self.work(&[due(lane, scope, limit)]).await
    }

    /// The task that goes next in the lane's first batch after this one.
    pub async fn first_of_next_batch(
        &mut self,
        lane: &QueueLane,
        after: Option<BatchId>,
    ) -> Result<Option<Task>, StoreError> {
        let query = Query::new("SELECT id FROM queue WHERE").sql(DUE).bind("AND lane || '' = ?", lane.key());
        let query = query.bind("AND batch > ?", after.map(|batch| batch.to_string()).unwrap_or_default());
        Ok(self.work(&[query.sql("ORDER BY batch, turn, sequence").limit(1)]).await?.pop())
    }

    /// Whether this pause holds. One that has run out is removed.
    pub async fn is_paused(&mut self, id: &str) -> Result<bool, StoreError> {
        let holds = self.get::<Pause>(id).await?.map(|pause| pause.holds_at(self.now));
        if holds == Some(false) {
            self.delete::<Pause>(id);
        }
        Ok(holds == Some(true))
    }

    /// Whether a node is starting jobs of this profile, or making the tasks of one.
    pub async fn is_starting(&mut self, profile: &Name) -> Result<bool, StoreError> {
        let key = QueueLane::Start(profile.clone()).key();
        let query = Query::new("SELECT 1 FROM queue").bind("WHERE owner IS NOT NULL AND lane = ?", key);
        let query = query.bind("UNION ALL SELECT 1 FROM intakes WHERE profile = ?", profile.to_string());
        Ok(!self.ask_queue(&[query.limit(1)]).await?.is_empty())
    }

    /// Of each line, what has its turn, and the first that has not.
    pub async fn fronts<R: Record>(&mut self, lines: &[impl ToString]) -> Result<Vec<R>, StoreError> {
        let query = |lines| {
            Query::new("WITH given (name) AS (VALUES (").list(lines, "), (").sql(
                ")) SELECT id FROM queue WHERE held = 0 AND line IN (SELECT name FROM given) UNION ALL \
                 SELECT (SELECT id FROM queue WHERE held = 1 AND line = name ORDER BY sequence LIMIT 1) FROM given",
            )
        };
        self.work(&lines.chunks(IDS_PER_QUERY).map(query).collect::<Vec<_>>()).await
    }

    /// The oldest pending task that a job has in a process.
    pub async fn first_task_of(&mut self, job: JobId, process: ProcessId) -> Result<Option<Task>, StoreError> {
        let query = Query::new("SELECT id FROM queue").bind("WHERE job = ?", job.to_string());
        Ok(self.work(&[query.bind("AND line = ? ORDER BY sequence LIMIT 1", process.to_string())]).await?.pop())
    }

    /// Those of `jobs` that have no pending task.
    pub async fn without_pending_tasks(&mut self, jobs: &[JobId]) -> Result<Vec<Job>, StoreError> {
        let query = |jobs| {
            let given = Query::new("WITH given (name) AS (VALUES (").list(jobs, "), (");
            given.sql(")) SELECT name FROM given WHERE NOT EXISTS (SELECT 1 FROM queue WHERE job = name)")
        };
        self.work(&jobs.chunks(IDS_PER_QUERY).map(query).collect::<Vec<_>>()).await
    }

    pub async fn overdue_tasks(&mut self, limit: usize) -> Result<Vec<Task>, StoreError> {
        self.work(&[Query::new("SELECT id FROM queue").bind("WHERE deadline <= ?", self.now).limit(limit)]).await
    }

    /// Makes due what has waited for its time, or began to wait before the clock was set back.
    pub async fn end_delays(&mut self) -> Result<(), StoreError> {
        let turn = self.number();
        let update = |condition, time: Timestamp| {
            let update = Query::new("UPDATE queue").bind("SET due_at = NULL, since = NULL, turn = ?", turn);
            update.sql("WHERE id IN (SELECT id FROM queue WHERE").bind(condition, time).limit(WAITS_PER_COMMIT).sql(")")
        };
        let ahead = time::after(self.now, time::CLOCK_SLACK);
        self.ask_queue(&[update("due_at <= ? ORDER BY due_at", self.now), update("since > ?", ahead)]).await.map(drop)
    }

    /// Those tasks that a filter finds in a call.
    pub async fn in_call(&mut self, filter: &TaskFilter) -> Result<Vec<Task>, StoreError> {
        let calling =
            self.ask(&[found_by(filter, None, Query::new("SELECT id FROM queue WHERE owner IS NOT NULL"))]).await?;
        self.get_many(&ids(&calling)?).await
    }

    /// Hides the other unfinished ones from every claim, and returns them.
    pub async fn flag_cancel(
        &mut self,
        filter: &TaskFilter,
        among: Option<&[TaskId]>,
    ) -> Result<Vec<TaskId>, StoreError> {
        let flag = found_by(filter, among, Query::new("UPDATE queue SET cancel = 1 WHERE owner IS NULL"));
        Ok(ids(&self.ask(&[flag.sql("RETURNING id")]).await?)?.iter().filter_map(|id| id.parse().ok()).collect())
    }

    pub async fn flagged_tasks(&mut self, limit: usize) -> Result<Vec<Task>, StoreError> {
        self.work(&[Query::new("SELECT id FROM queue WHERE cancel IS NOT NULL").limit(limit)]).await
    }

    /// The records that queries on the queue name. One that cannot be read is set aside, or it would block its lane.
    async fn work<R: Record>(&mut self, queries: &[Query]) -> Result<Vec<R>, StoreError> {
        let ids = ids(&self.ask_queue(queries).await?)?;
        self.load(Wanted::default().add::<R>(&ids)).await?;
        let mut found = Vec::with_capacity(ids.len());
        for id in ids {
            match self.require(&id).await {
                Ok(record) => found.push(record),
                Err(error) => {
                    tracing::error!("{id} is set aside: {error}");
                    let fail = Query::new("UPDATE").sql(R::TABLE.name).sql("SET state = 'error'");
                    let [fail, delete] = [fail, Query::new("DELETE FROM queue")]
                        .map(|query| query.bind("WHERE id = ?", Value::text(&id)));
                    for row in self.ask_queue(&[fail, delete.sql("RETURNING id, line, job")]).await? {
                        let (line, job) =
                            (row.text(1).ok().map(str::to_owned), row.text(2).ok().and_then(|id| id.parse().ok()));
                        self.set_aside.push(SetAside { is_task: R::TABLE.name == Task::TABLE.name, line, job });
                    }
                }
            }
        }
        Ok(found)
    }
}

fn found_by(filter: &TaskFilter, among: Option<&[TaskId]>, query: Query) -> Query {
    let found = filter.restrict(query.sql("AND id IN (SELECT id FROM tasks"));
    match among {
        Some(ids) => found.sql("AND id").among(ids).sql(")"),
        None => found.sql("AND state <> 'ready' AND state IN ('pending', 'error'))"),
    }
}

fn due(lane: &QueueLane, scope: &Scope, limit: usize) -> Query {
    let query = Query::new("SELECT id FROM queue WHERE").sql(DUE);
    let query = match scope {
        Scope::Everything => query.bind("AND lane = ?", lane.key()),
        Scope::Batches(batches) => query.bind("AND lane || '' = ? AND batch", lane.key()).among(batches),
    };
    query.sql("ORDER BY turn, sequence").limit(limit)
}

/// The lanes that have such work, found in one index seek each.
fn lanes(condition: &'static str) -> Query {
    Query::new("WITH RECURSIVE found (name) AS (SELECT min(lane) FROM queue WHERE")
        .sql(condition)
        .sql("UNION ALL SELECT (SELECT min(lane) FROM queue WHERE lane > name AND")
        .sql(condition)
        .sql(") FROM found WHERE name IS NOT NULL) SELECT name FROM found WHERE name IS NOT NULL")
}

fn ids(rows: &[Row]) -> Result<Vec<String>, StoreError> {
    rows.iter().filter(|row| !row.is_null(0)).map(|row| row.text(0).map(str::to_owned)).collect()
}
