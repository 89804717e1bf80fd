//! What runs all the time must cost the same however much is stored. SQLite counts its steps, so no clock is needed.

use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::*;
use crate::id::{BatchId, Name, NodeId, ProcessId};

const FILE: &str = "costs.db";
const ROWS: i32 = 2000;

static COSTS: Mutex<Vec<(String, i32)>> = Mutex::new(Vec::new());

pub(super) fn note(connection: &Connection, sql: &str, steps: i32) {
    if connection.path().is_some_and(|path| path.ends_with(FILE)) {
        COSTS.lock().push((sql.to_owned(), steps));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_routine_read_walks_work_that_it_does_not_return() -> Result<(), StoreError> {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&Location::File(folder.path().join(FILE))).await?;
    let (profile, process, batch) = ("orders".parse::<Name>().unwrap(), ProcessId::generate(), BatchId::generate());
    let lane = Lane { target: Target::Live, party: Name::default_party(), service: "MoveIn".into() };
    let insert = |table: &str, columns: String| {
        let numbers = format!("WITH numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {ROWS})");
        let sql = format!("{numbers} INSERT INTO {table} SELECT random(), 1, {columns}, 'unreadable' FROM numbers");
        Connection::open(folder.path().join(FILE)).unwrap().execute_batch(&sql).unwrap();
    };
    store.put(ProfileStatus::new(profile.clone())).await?;
    let nothing_due = "NULL, NULL, NULL, NULL, NULL, NULL, 0";
    insert("tasks", format!("'ready', '{}', 'default', 'MoveIn', n, '{process}', {nothing_due}", lane.key()));
    insert("jobs", "'success', 'orders', n, 0, NULL, NULL, 4".into());
    insert("processes", "'default', 0".into());
    insert("questions", "n, NULL".into());

    read_for_operators(&store, &lane, &profile).await?;
    // In an outage of the hub, jobs pile up in this state.
    insert("jobs", "'running', 'orders', n, 0, NULL, NULL, 2".into());
    read_for_delivery(&store, &lane, process).await?;
    read_for_the_engine(&store, &profile, batch, process).await?;

    let costs = COSTS.lock();
    let walks: Vec<_> = costs.iter().filter(|(_, steps)| *steps > ROWS / 2).collect();
    assert!(costs.len() > 40 && walks.is_empty(), "of {} reads: {walks:#?}", costs.len());
    Ok(())
}

async fn read_for_delivery(store: &Store, lane: &Lane, process: ProcessId) -> Result<(), StoreError> {
    for scope in scopes() {
        store.next_due(lane, &scope, 10, &[]).await?;
    }
    store.busy_lanes().await?;
    store.overdue_tasks(Timestamp::now(), 10).await?;
    store.process_queue(process, 10).await?;
    store.process_in_flight(process).await?;
    store.awaiting(&["topic".into()]).await?;
    store.owned_by::<Task>(NodeId::generate()).await?;
    store.abandoned::<Task>(10).await.map(drop)
}

async fn read_for_the_engine(
    store: &Store,
    profile: &Name,
    batch: BatchId,
    process: ProcessId,
) -> Result<(), StoreError> {
    for scope in scopes() {
        store.queued_jobs(profile, &scope, 10, &[]).await?;
        store.due_wakeups(profile, &scope, 10).await?;
    }
    store.busy_profiles(Timestamp::now()).await?;
    store.profiles_with_a_queue().await?;
    store.jobs_in_line("key", 10).await?;
    store.batch_queue(batch, process).await?;
    store.has_moving_work(std::slice::from_ref(profile), &[]).await?;
    store.owned_by::<Job>(NodeId::generate()).await?;
    store.abandoned::<Job>(10).await.map(drop)
}

async fn read_for_operators(store: &Store, lane: &Lane, profile: &Name) -> Result<(), StoreError> {
    let page = &Page { newest_first: true, ..Page::first(10) };
    let of_service = TaskFilter { service: Some(lane.service.clone()), ..TaskFilter::default() };
    for filter in [
        TaskFilter { state: Some(TaskState::Pending), ..of_service.clone() },
        TaskFilter { cause: Some(Cause::Tls), ..of_service.clone() },
        TaskFilter { marked: true, ..of_service.clone() },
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
        JobFilter { profile: "other".parse().ok(), ..JobFilter::default() },
    ] {
        store.jobs(&filter, page).await?;
        store.count_jobs(&filter).await?;
    }
    store.processes(&ProcessFilter { open: true, ..ProcessFilter::default() }, page).await?;
    store.unanswered(&TaskFilter::default(), page).await?;
    store.error_groups().await?;
    store.count_due(lane.key(), 10).await?;
    store.oldest_pending().await?;
    store.count_pending_before(Timestamp::now()).await?;
    store.count_held_back_processes().await?;
    store.count_queued_jobs(profile).await.map(drop)
}

fn scopes() -> [Scope; 2] {
    [Scope::Everything, Scope::Batches([BatchId::generate()].into())]
}
