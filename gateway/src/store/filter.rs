//! Reads that operators make: filtered and paged.

use jiff::Timestamp;

use super::row::{Query, Value};
use super::search::Search;
use super::tables::time_text;
use super::transaction::Transaction;
use super::{JobFilter, Page, ProcessFilter, Store, StoreError, TaskFilter};
use crate::model::{
    Job, JobState, Name, Process, ProfileStatus, RequestItem, RouteState, Task, TaskState, earliest_digits,
};

pub(super) const HELD_BACK: &str = "AND id IN (SELECT line FROM queue AS failed \
    WHERE id IN (SELECT id FROM tasks WHERE state <> 'ready' AND state = 'error') \
    AND EXISTS (SELECT 1 FROM queue WHERE held = 1 AND line = failed.line AND sequence > failed.sequence))";

const AWAITING: &str = "AND state || '' = 'ready' AND id IN (SELECT task FROM request_items WHERE topic IS NOT NULL)";

/// Holds for a row of `tasks`. The IDs of its items lie between those two.
pub(super) const UNANSWERED: &str = "(state || '' = 'ready' AND EXISTS (SELECT 1 FROM request_items AS item \
    WHERE topic IS NOT NULL AND item.id > tasks.id AND item.id < tasks.id || '0'))";

/// Without it, the planner walks all tasks for the sake of their order.
const EACH_EXCEPTIONAL_STATE: &str = "AND state IN ('pending', 'rejected', 'error', 'cancelled')";

impl Store {
    pub async fn tasks(&self, filter: &TaskFilter, page: &Page) -> Result<Vec<Task>, StoreError> {
        self.records(page.restrict(self.restrict_tasks(filter, Query::records::<Task>()).await?)).await
    }

    pub async fn count_tasks(&self, filter: &TaskFilter) -> Result<u64, StoreError> {
        self.count(self.restrict_tasks(filter, Query::new("SELECT count(*) FROM tasks")).await?).await
    }

    /// Among the first `limit`: how many tasks there are, and how many rejected connections they have.
    pub async fn total_of_tasks(&self, filter: &TaskFilter, limit: usize) -> Result<[u64; 2], StoreError> {
        let query = Query::new("SELECT count(*), CAST(coalesce(sum(rejected), 0) AS BIGINT) FROM (SELECT");
        // Without the column, an index is enough.
        let query = query.sql(if filter.state == Some(TaskState::Rejected) { "rejected" } else { "0 AS rejected" });
        let query = self.restrict_tasks(filter, query.sql("FROM tasks")).await?.limit(limit).sql(") AS found");
        let row = self.rows(query).await?.remove(0);
        Ok([row.integer(0)?, row.integer(1)?].map(i64::unsigned_abs))
    }

    pub async fn total_of_jobs(&self, filter: &JobFilter, limit: usize) -> Result<u64, StoreError> {
        let query = self.restrict_jobs(filter, Query::new("SELECT count(*) FROM (SELECT 1 FROM jobs")).await?;
        self.count(query.limit(limit).sql(") AS found")).await
    }

    async fn restrict_tasks(&self, filter: &TaskFilter, query: Query) -> Result<Query, StoreError> {
        let query = filter.without_search(query);
        let Some(text) = &filter.search else { return Ok(query) };
        Ok(self.search(text, filter.is_strict).await?.in_tasks(query))
    }

    /// The connections that the hub has accepted a request for, and whose result has not been polled.
    pub async fn unanswered(&self, filter: &TaskFilter, page: &Page) -> Result<Vec<RequestItem>, StoreError> {
        let query = Query::records::<RequestItem>().sql("WHERE topic IS NOT NULL AND EXISTS (SELECT 1 FROM tasks");
        let query = filter.restrict(query).sql("AND state = 'ready' AND id = request_items.task)");
        let Some(search) = &filter.search else { return self.records(page.restrict(query)).await };
        let (mut found, mut next) = (Vec::new(), Page { limit: 1, ..page.clone() });
        while found.len() < page.limit
            && let Some(first) = self.records::<RequestItem>(next.restrict(query.clone())).await?.pop()
        {
            let named = RequestItem::awaited(self.parts(first.task).await?, Some(search));
            found.extend(named.into_iter().filter(|item| item.number >= first.number));
            next.after = Some(first.task.part(99_999_999));
        }
        found.truncate(page.limit);
        Ok(found)
    }

    /// How many unanswered connections were asked for before `time`.
    pub async fn count_unanswered_before(&self, time: Timestamp) -> Result<u64, StoreError> {
        let query = Query::new("SELECT count(*) FROM request_items WHERE topic IS NOT NULL")
            .bind("AND id < ?", format!("task_{}", earliest_digits(time)))
            .sql("AND EXISTS (SELECT 1 FROM tasks WHERE id = request_items.task AND state = 'ready')");
        self.count(query).await
    }

    pub async fn processes(&self, filter: &ProcessFilter, page: &Page) -> Result<Vec<Process>, StoreError> {
        self.records(page.restrict(self.restrict_processes(filter, Query::records::<Process>()).await?)).await
    }

    pub async fn total_of_processes(&self, filter: &ProcessFilter, limit: usize) -> Result<u64, StoreError> {
        let query =
            self.restrict_processes(filter, Query::new("SELECT count(*) FROM (SELECT 1 FROM processes")).await?;
        self.count(query.limit(limit).sql(") AS found")).await
    }

    async fn restrict_processes(&self, filter: &ProcessFilter, query: Query) -> Result<Query, StoreError> {
        let open = "AND id IN (SELECT process FROM tasks WHERE state <> 'ready' AND state IN ('pending', 'error'))";
        let query = query
            .sql("WHERE merged = 0")
            .sql(if filter.open { open } else { "" })
            .sql(if filter.held { HELD_BACK } else { "" })
            .bind_some("AND party = ?", filter.party.as_ref().map(Value::text))
            .bind_some("AND id >= ?", filter.since.map(|since| format!("process_{}", earliest_digits(since))));
        let Some(text) = &filter.search else { return Ok(query) };
        Ok(self.search(text, filter.is_strict).await?.in_processes(query))
    }

    pub async fn jobs(&self, filter: &JobFilter, page: &Page) -> Result<Vec<Job>, StoreError> {
        self.records(page.restrict(self.restrict_jobs(filter, Query::records::<Job>()).await?)).await
    }

    pub async fn count_jobs(&self, filter: &JobFilter) -> Result<u64, StoreError> {
        self.count(self.restrict_jobs(filter, Query::new("SELECT count(*) FROM jobs")).await?).await
    }

    /// Suspended ones included.
    pub async fn count_queued_jobs(&self, profile: &Name) -> Result<u64, StoreError> {
        let query = Query::new("SELECT count(*) FROM jobs WHERE state <> 'success' AND state = 'queued'");
        self.count(query.bind("AND profile = ?", Value::text(profile))).await
    }

    async fn restrict_jobs(&self, filter: &JobFilter, query: Query) -> Result<Query, StoreError> {
        let query = match filter.state {
            None => query.sql("WHERE 1 = 1"),
            Some(JobState::Success) if filter.route_state == Some(RouteState::Error) => {
                query.sql("WHERE state || '' = 'success'")
            }
            Some(JobState::Success) => query.sql("WHERE state = 'success'"),
            Some(state @ (JobState::Queued | JobState::Suspended)) => {
                let fits =
                    |status: &ProfileStatus| status.is_suspended(Timestamp::now()) == (state == JobState::Suspended);
                let profiles: Vec<_> = self
                    .profiles()
                    .await?
                    .iter()
                    .filter(|status| fits(status))
                    .map(|status| status.name.clone())
                    .collect();
                query.sql("WHERE state <> 'success' AND state = 'queued' AND profile").among(&profiles)
            }
            Some(state) => query.bind("WHERE state <> 'success' AND state = ?", Value::text(state)),
        };
        // `lower` leads to an index that also holds all finished work.
        let is_narrow = filter.state.is_some_and(|state| state != JobState::Success)
            || filter.route_state == Some(RouteState::Error)
            || filter.failing
            || filter.search.is_some();
        let by_profile = if is_narrow { "AND profile = ?" } else { "AND lower(profile) = lower(?) AND profile = ?" };
        let query = match filter.route_state {
            Some(RouteState::Error) => query.sql("AND (route_states & 8) = 8"),
            state => query.bind_some("AND (route_states & ?) > 0", state.map(RouteState::bit)),
        };
        let query = match &filter.search {
            Some(text) => self.search(text, filter.is_strict).await?.in_jobs(query),
            None => query,
        };
        Ok(ended_between(query, filter.ended_since, filter.ended_before)
            .sql(if filter.failing { "AND (route_states & 64) = 64" } else { "" })
            .sql(if filter.unchecked { "AND (route_states & 32) = 0" } else { "" })
            .bind_some(by_profile, filter.profile.as_ref().map(Value::text))
            .bind_some("AND id >= ?", filter.since.map(|since| format!("job_{}", earliest_digits(since)))))
    }

    pub(super) async fn count(&self, query: Query) -> Result<u64, StoreError> {
        self.rows(query).await?.first().map_or(Ok(0), |row| Ok(row.integer(0)?.unsigned_abs()))
    }
}

impl Transaction {
    /// How many of the tasks that a filter finds the hub has answered.
    pub async fn count_answered(&mut self, filter: &TaskFilter) -> Result<u64, StoreError> {
        let query = filter.restrict(Query::new("SELECT count(*) FROM tasks"));
        Ok(self.ask(&[query.sql("AND state || '' IN ('ready', 'rejected')")]).await?[0].integer(0)?.unsigned_abs())
    }
}

impl TaskFilter {
    /// Whether a task that it has found still meets those of its conditions that can change.
    pub fn still_finds(&self, task: &Task) -> bool {
        self.state
            .is_none_or(|state| state == task.state() || (state == TaskState::Rejected && task.count_rejected() > 0))
            && self.fault.is_none_or(|code| task.fault().is_some_and(|fault| fault.code == Some(code)))
            && self.cause.is_none_or(|cause| task.trouble.as_ref().is_some_and(|trouble| trouble.cause == cause))
            && (!self.marked || task.has_open_mark())
    }

    /// A time such as `2h` means another one each time that it is given.
    pub fn without_times(&self) -> Self {
        let any = |time: Option<Timestamp>| time.map(|_| Timestamp::UNIX_EPOCH);
        let (since, ended_since, ended_before) = (any(self.since), any(self.ended_since), any(self.ended_before));
        Self { since, ended_since, ended_before, ..self.clone() }
    }

    pub fn strict(&self) -> Self {
        Self { is_strict: true, ..self.clone() }
    }

    /// The conditions of [`Self::still_finds`].
    pub fn of_changing_conditions(&self) -> Self {
        Self { state: self.state, fault: self.fault, cause: self.cause, marked: self.marked, ..Self::default() }
    }

    /// Its search is strict.
    pub(super) fn restrict(&self, query: Query) -> Query {
        self.search.iter().fold(self.without_search(query), |query, text| Search::strict(text).in_tasks(query))
    }

    fn without_search(&self, query: Query) -> Query {
        let (rejected, state) =
            (self.state == Some(TaskState::Rejected), self.state.filter(|state| *state != TaskState::Rejected));
        // Spelled out, because a partial index is used only when its condition is in the query.
        let exceptional =
            state.is_some_and(|state| state != TaskState::Ready) || self.fault.is_some() || self.cause.is_some();
        let is_narrow =
            exceptional || rejected || self.marked || self.unanswered || self.batch.is_some() || self.search.is_some();
        let by_service =
            if is_narrow { "AND lower(service || '') = lower(?)" } else { "AND lower(service) = lower(?)" };
        let query = query
            .sql(if exceptional { "WHERE state <> 'ready'" } else { "WHERE 1 = 1" })
            .sql(if exceptional && self.state.is_none() { EACH_EXCEPTIONAL_STATE } else { "" })
            .sql(if self.marked { "AND marked = 1" } else { "" })
            .sql(if self.unanswered { AWAITING } else { "" })
            .sql(if rejected { "AND rejected > 0" } else { "" })
            .bind_some("AND state = ?", state.map(Value::text))
            .bind_some(by_service, self.service.clone())
            .bind_some("AND party = ?", self.party.as_ref().map(Value::text))
            .bind_some("AND fault = ?", self.fault.map(|code| i64::from(code.0)))
            .bind_some("AND cause = ?", self.cause.map(Value::text))
            .bind_some("AND batch = ?", self.batch.map(Value::text))
            .bind_some("AND id >= ?", self.since.map(|since| format!("task_{}", earliest_digits(since))));
        ended_between(query, self.ended_since, self.ended_before)
    }
}

fn ended_between(query: Query, since: Option<Timestamp>, before: Option<Timestamp>) -> Query {
    query.bind_some("AND ended_at >= ?", since.map(time_text)).bind_some("AND ended_at < ?", before.map(time_text))
}
