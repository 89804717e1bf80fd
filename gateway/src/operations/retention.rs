//! Purges finished work when its time is up. Unfinished work, errors and unchecked marks are never touched.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Actor, counted};
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::id::{Dated, Name};
use crate::store::{
    Arrival, AuditEntry, Changes, Job, JobKey, Page, PathClaim, Process, ProcessKey, ProfileStatus, Record, RowKey,
    Session, Store, StoreError, Stored, SubmissionKey, TakenFile, Task, Traffic, Unacknowledged,
};

const PAGE_SIZE: usize = 200;
const LONGEST_PAUSE: Duration = Duration::from_secs(6 * 3600);
const TRAFFIC_KEPT_FOR: Duration = Duration::from_secs(2 * 86_400);

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Purged {
    pub tasks: usize,
    pub jobs: usize,
    pub processes: usize,
}

pub async fn purge_now(gateway: &Gateway, actor: &Actor) -> Result<Purged> {
    if gateway.config.retention.is_none() {
        return Err(Error::NotAllowed(
            "no retention is set; add retention = { finished = \"90d\" } to the configuration".into(),
        ));
    }
    actor.does(&gateway.store, "purge", "", purge(gateway), Purged::summary).await
}

pub async fn keep_purging(gateway: Arc<Gateway>) {
    let pause = gateway
        .config
        .retention
        .map_or(LONGEST_PAUSE, |kept| (kept.finished / 4).clamp(Duration::from_secs(1), LONGEST_PAUSE));
    // Soon, for a gateway that is restarted often; but not while it works off what waited for it.
    tokio::time::sleep(pause.min(Duration::from_secs(300))).await;
    loop {
        match purge(&gateway).await {
            Ok(purged) if purged.tasks + purged.jobs + purged.processes > 0 => {
                tracing::info!("retention: {}", purged.summary())
            }
            Ok(_) => {}
            Err(error) => tracing::error!("retention: {error}"),
        }
        tokio::time::sleep(pause).await;
    }
}

impl Purged {
    pub fn summary(&self) -> String {
        let Self { tasks, jobs, processes } = *self;
        format!("{}, {} and {} purged", counted(tasks, "task"), counted(jobs, "job"), counted(processes, "process"))
    }
}

async fn purge(gateway: &Gateway) -> Result<Purged> {
    let (store, now) = (&gateway.store, Timestamp::now());
    let ago = |duration: Duration| now.checked_sub(duration).unwrap_or(Timestamp::MIN);
    sweep(store, |session: Session| async move { Ok(session.expires_at < now) }).await?;
    let oldest_minute = ago(TRAFFIC_KEPT_FOR).as_second() / 60;
    sweep(store, |traffic: Traffic| async move { Ok(traffic.minute < oldest_minute) }).await?;
    sweep(store, |claim: PathClaim| async move { Ok(claim.until < now) }).await?;
    let keys = gateway.config.retention.map_or(Timestamp::MIN, |retention| ago(retention.keys));
    sweep(
        store,
        |row: RowKey| async move { Ok(row.expires_at.map_or(row.task.made_at() < keys, |expiry| expiry < now)) },
    )
    .await?;
    let Some(retention) = gateway.config.retention else { return Ok(Purged::default()) };

    let (mut purged, finished) = (Purged::default(), ago(retention.finished));
    purge_jobs(store, finished, &mut purged).await?;
    purge_tasks(store, finished, &mut purged).await?;
    store.sweep_terms(finished).await?;
    sweep(store, |entry: AuditEntry| async move { Ok(entry.at < keys) }).await?;
    sweep(store, |key: SubmissionKey| async move {
        Ok(key.task.made_at() < keys && store.get::<Task>(key.task).await?.is_none())
    })
    .await?;
    sweep(
        store,
        |key: JobKey| async move { Ok(key.job.made_at() < keys && store.get::<Job>(key.job).await?.is_none()) },
    )
    .await?;
    // An input forgets these itself, unless its profile has been removed.
    let is_removed = async |profile: Name| {
        Result::<_>::Ok(store.get::<ProfileStatus>(profile).await?.is_none_or(|status| status.version.is_none()))
    };
    sweep(store, |file: TakenFile| async move { Ok(file.quiet_since < keys && is_removed(file.profile).await?) })
        .await?;
    sweep(store, |message: Unacknowledged| async move { Ok(message.at < keys && is_removed(message.profile).await?) })
        .await?;
    // Keys go first, so that none ever leads to a process that is gone.
    sweep(store, |key: ProcessKey| async move {
        Ok(key.process.made_at() < keys
            && store.current_process(key.process).await?.is_none_or(|process| is_dormant(&process, keys)))
    })
    .await?;
    purged.processes = sweep(store, |process: Process| async move {
        Ok(match process.merged_into {
            Some(older) => process.created_at < keys && store.current_process(older).await?.is_none(),
            None => is_dormant(&process, keys) && !store.has_messages(process.id).await?,
        })
    })
    .await?;
    Ok(purged)
}

/// A job goes together with all jobs and tasks of its batch, since they refer to each other.
async fn purge_jobs(store: &Store, before: Timestamp, purged: &mut Purged) -> Result<()> {
    let is_done = |job: &Job| job.has_ended() && !job.has_open_failure() && job.ended_at < Some(before);
    let mut page = Page::first(PAGE_SIZE);
    while let old @ [.., last] = &store.older::<Job>("job", before, &page).await?[..] {
        page.after = Some(last.id());
        let (mut changes, mut counts) = (Changes::default(), (0, 0));
        for batch in
            old.iter().filter(|job| is_done(job)).map(|job| job.batch).collect::<std::collections::BTreeSet<_>>()
        {
            let (jobs, tasks) = (store.in_batch::<Job>(batch).await?, store.in_batch::<Task>(batch).await?);
            if jobs.iter().all(|job| is_done(job)) && tasks.iter().all(|task| is_spent(task, before)) {
                counts = (counts.0 + jobs.len(), counts.1 + tasks.len());
                jobs.into_iter().for_each(|job| changes.purge_job(job));
                tasks.into_iter().for_each(|task| changes.purge_task(task));
            }
        }
        if commit(store, changes).await? {
            (purged.jobs, purged.tasks) = (purged.jobs + counts.0, purged.tasks + counts.1);
        }
    }
    Ok(())
}

async fn purge_tasks(store: &Store, before: Timestamp, purged: &mut Purged) -> Result<()> {
    let mut page = Page::first(PAGE_SIZE);
    loop {
        let mut old = store.older::<Task>("task", before, &page).await?;
        let Some(last) = old.last() else { return Ok(()) };
        page.after = Some(last.id());
        // A page whose items have no jobs yet is unfinished work.
        let unread = store.get_many::<Arrival>(&old.iter().map(|task| task.id).collect::<Vec<_>>()).await?;
        old.retain(|task| {
            task.job.is_none() && is_spent(task, before) && unread.iter().all(|page| page.task != task.id)
        });
        let (mut changes, count) = (Changes::default(), old.len());
        old.into_iter().for_each(|task| changes.purge_task(task));
        purged.tasks += if commit(store, changes).await? { count } else { 0 };
    }
}

fn is_spent(task: &Task, before: Timestamp) -> bool {
    !task.is_unfinished() && !task.has_open_mark() && task.updated_at < before
}

fn is_dormant(process: &Process, since: Timestamp) -> bool {
    let is_old = process.created_at < since && process.last_position < since.as_microsecond();
    is_old && process.unfinished_tasks == 0 && process.correlations.iter().all(|change| change.received_at < since)
}

/// Deletes the records of a table that have expired, and returns how many.
async fn sweep<R: Record + Clone, F: Future<Output = Result<bool>>>(
    store: &Store,
    has_expired: impl Fn(R) -> F,
) -> Result<usize> {
    let (mut page, mut swept) = (Page::first(PAGE_SIZE * 5), 0);
    loop {
        let records: Vec<Stored<R>> = store.page(&page).await?;
        let Some(last) = records.last() else { return Ok(swept) };
        page.after = Some(last.id());
        let (mut changes, mut count) = (Changes::default(), 0);
        for record in records {
            if has_expired(R::clone(&record)).await? {
                changes.retire(record);
                count += 1;
            }
        }
        // The next tables may rely on this one having been swept whole.
        store.commit(changes).await?;
        swept += count;
    }
}

/// What someone else has just touched is left for the next time.
async fn commit(store: &Store, changes: Changes) -> Result<bool> {
    match store.commit(changes).await {
        Err(StoreError::Conflict) => Ok(false),
        committed => Ok(committed.map(|()| true)?),
    }
}
