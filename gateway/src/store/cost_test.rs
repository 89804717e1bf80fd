//! What runs all the time must cost the same however much is stored. SQLite counts its steps, so no clock is needed.

use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::Connection;

use crate::model::{
    BatchId, Cause, Job, JobId, JobState, Lane, Name, ProcessId, QueueLane, RouteState, Target, Task, TaskState,
};

use super::*;
use crate::config::Config;

const FILE: &str = "costs.db";
const ROWS: i32 = 2000;

static COSTS: Mutex<Vec<(String, i32)>> = Mutex::new(Vec::new());

pub(super) fn note(connection: &Connection, sql: &str, steps: i32) {
    if connection.path().is_some_and(|path| path.ends_with(FILE)) {
        COSTS.lock().push((sql.to_owned(), steps));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_routine_query_walks_work_that_it_does_not_return() -> Result<(), StoreError> {
    let folder = tempfile::tempdir().unwrap();
    let (store, mut tx) =
        Store::open(&Location::File(folder.path().join(FILE)), Config::from_text("", &[]).unwrap().into()).await?;
    let (profile, process, job) = ("orders".parse::<Name>().unwrap(), ProcessId::generate(), JobId::generate());
    let lane = Lane { target: Target::Live, party: Name::default_party(), service: "MoveIn".into() };
    let insert = |table: &str, columns: String| {
        let numbers = format!("WITH numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {ROWS})");
        let sql = format!("{numbers} INSERT INTO {table} SELECT random(), {columns} FROM numbers");
        Connection::open(folder.path().join(FILE)).unwrap().execute_batch(&sql).unwrap();
    };
    insert("tasks", format!("'default', 'MoveIn', n, 'ready', '{process}', NULL, NULL, 0, 0, NULL, 'unreadable'"));
    insert("jobs", "'orders', n, 'success', 4, NULL, 'unreadable'".into());
    insert("processes", "'default', 0, 'unreadable'".into());
    insert("request_items", "n, NULL, 'unreadable'".into());
    // A backlog, a job's long process, tasks that back off, and jobs that wait for the hub.
    let (key, far, rest) = (lane.key(), i64::MAX / 64, "NULL, NULL");
    insert("queue", format!("n, n, NULL, '{key}', n, 0, n, NULL, NULL, {rest}, NULL"));
    insert("queue", format!("n, n, NULL, '{key}', '{process}', 1, NULL, NULL, NULL, {rest}, '{job}'"));
    insert("queue", format!("n, n, NULL, 'step\torders', -n, 0, NULL, {far}, 0, {rest}, NULL"));
    insert("queue", format!("n, n, NULL, 'step\torders', NULL, 0, NULL, NULL, NULL, {rest}, NULL"));

    read_for_operators(&store, &lane, &profile).await?;
    store.waiting_tasks(10).await?;
    store.chores(Timestamp::now()).await?;
    store.owned().await?;
    store.process_queue(process, 10).await?;
    store.has_moving_work(std::slice::from_ref(&profile), |_| false).await?;
    tx.begin(&mut Wanted::default(), Timestamp::now).await?;
    for scope in [Scope::Everything, Scope::Batches([BatchId::generate()].into())] {
        store.due_lanes(&scope).await?;
        tx.due::<Task>(&QueueLane::Hub(lane.clone()), &scope, 10).await?;
        tx.due::<Job>(&QueueLane::Step(profile.clone()), &scope, 10).await?;
    }
    tx.first_of_next_batch(&QueueLane::Hub(lane.clone()), None).await?;
    tx.first_of_next_batch(&QueueLane::Step(profile.clone()), None).await?;
    tx.is_starting(&profile).await?;
    tx.fronts::<Task>(&[process]).await?;
    tx.first_task_of(job, process).await?;
    tx.without_pending_tasks(&[job]).await?;
    tx.awaiting(&["topic".into()]).await?;
    tx.overdue_tasks(10).await?;
    tx.flagged_tasks(10).await?;
    tx.flag_cancel(&TaskFilter { batch: Some(BatchId::generate()), ..TaskFilter::default() }, None).await?;
    tx.end_delays().await?;

    let costs = COSTS.lock();
    let walks: Vec<_> = costs.iter().filter(|(_, steps)| *steps > ROWS / 2).collect();
    assert!(costs.len() > 40 && walks.is_empty(), "of {} queries: {walks:#?}", costs.len());
    Ok(())
}

async fn read_for_operators(store: &Store, lane: &Lane, profile: &Name) -> Result<(), StoreError> {
    let page = &Page { newest_first: true, ..Page::first(10) };
    let of_service = TaskFilter { service: Some(lane.service.clone()), ..TaskFilter::default() };
    for filter in [
        TaskFilter { state: Some(TaskState::Pending), ..of_service.clone() },
        TaskFilter { cause: Some(Cause::Tls), ..of_service.clone() },
        TaskFilter { state: Some(TaskState::Rejected), ..of_service.clone() },
        TaskFilter { search: Some("0123abcd".into()), ..of_service.clone() },
        TaskFilter { marked: true, ..of_service.clone() },
        TaskFilter { unanswered: true, ..of_service.clone() },
        TaskFilter { search: Some("term".into()), ..of_service },
        TaskFilter { service: Some("Other".into()), ..TaskFilter::default() },
    ] {
        store.tasks(&filter, page).await?;
        store.count_tasks(&filter).await?;
    }
    let of_profile = JobFilter { profile: Some(profile.clone()), ..JobFilter::default() };
    for filter in [
        JobFilter { state: Some(JobState::Queued), ..of_profile.clone() },
        JobFilter { state: Some(JobState::Error), unchecked: true, ..of_profile.clone() },
        JobFilter { state: Some(JobState::Success), route_state: Some(RouteState::Error), ..of_profile },
        JobFilter { failing: true, ..JobFilter::default() },
        JobFilter { search: Some("0123abcd".into()), ..JobFilter::default() },
        JobFilter { profile: "other".parse().ok(), ..JobFilter::default() },
    ] {
        store.jobs(&filter, page).await?;
        store.count_jobs(&filter).await?;
    }
    store.processes(&ProcessFilter { open: true, ..ProcessFilter::default() }, page).await?;
    store.unanswered(&TaskFilter::default(), page).await?;
    store.error_groups().await?;
    store.oldest_pending().await?;
    store.count_pending_before(Timestamp::now()).await?;
    store.count_held_back_processes().await?;
    store.count_queued_jobs(profile).await.map(drop)
}
