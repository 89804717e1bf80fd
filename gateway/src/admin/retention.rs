//! Purges finished work when its time is up. Unfinished work, errors, and unchecked marks and unanswered
//! connections are never touched.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::Actor;
use crate::config::Retention;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{
    AuditEntry, Confirmation, Dated, Intake, Job, JobKey, Name, PathClaim, Process, ProcessKey, ProfileStatus, RowKey,
    SeenResult, Session, SliceReport, SubmissionKey, TakenFile, TakenRow, Task, Traffic, Unacknowledged, Untold,
    counted,
};
use crate::queue::{Command, MarkUnfetched, PurgeJobs, PurgeKeys, PurgeTasks, PurgeTerms, PurgeUnchanged, Writer};
use crate::store::{Page, Record};

const PAGE_SIZE: usize = 200;
const LONGEST_PAUSE: Duration = Duration::from_secs(6 * 3600);
/// Soon, for a gateway that is restarted often; but not while it works off what waited for it.
const FIRST_PAUSE: Duration = Duration::from_secs(300);
const UNFETCHED_AFTER: Duration = Duration::from_secs(15 * 60);
const MONTH: Duration = Duration::from_secs(30 * 86_400);
const TWO_DAYS: Duration = Duration::from_secs(2 * 86_400);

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
    actor.does(&gateway.writer, "purge", "", purge(gateway, true), Purged::summary).await
}

pub async fn keep_purging(gateway: Arc<Gateway>) {
    let pause_for = |kept: fn(Retention) -> Duration| {
        gateway
            .config
            .retention
            .map_or(LONGEST_PAUSE, |all| (kept(all) / 4).clamp(Duration::from_secs(1), LONGEST_PAUSE))
    };
    // All keys are read to find the old ones, so that goes at its own pace.
    let (pause, pause_of_keys) = (pause_for(|all| all.finished), pause_for(|all| all.keys));
    let mut keys_due = Instant::now() + pause_of_keys.min(FIRST_PAUSE);
    tokio::time::sleep(pause.min(FIRST_PAUSE)).await;
    loop {
        let with_keys = Instant::now() >= keys_due;
        keys_due = if with_keys { Instant::now() + pause_of_keys } else { keys_due };
        match purge(&gateway, with_keys).await {
            Ok(purged) if purged.tasks + purged.jobs + purged.processes > 0 => {
                tracing::info!("retention: {}", purged.summary())
            }
            Ok(_) => {}
            Err(error) => tracing::error!("retention: {error}"),
        }
        tokio::time::sleep(pause).await;
    }
}

pub async fn keep_marking_unfetched(gateway: Arc<Gateway>) {
    loop {
        tokio::time::sleep(UNFETCHED_AFTER / 3).await;
        _ = mark_unfetched(&gateway).await.inspect_err(|error| tracing::error!("unfetched pages: {error}"));
    }
}

impl Purged {
    pub fn summary(&self) -> String {
        let Self { tasks, jobs, processes } = *self;
        format!("{}, {} and {} purged", counted(tasks, "task"), counted(jobs, "job"), counted(processes, "process"))
    }
}

/// Marks the pages that the SOAP front has polled for a client that has not come back for them.
async fn mark_unfetched(Gateway { writer, config, .. }: &Gateway) -> Result<()> {
    sweep(writer, |untold: Untold| async move { Ok(untold.is_spent(Timestamp::now())) }).await?;
    let overdue =
        Timestamp::now() - config.retention.map_or(UNFETCHED_AFTER, |kept| kept.finished.min(UNFETCHED_AFTER));
    let mark = |all: Vec<Untold>| MarkUnfetched(all.into_iter().flat_map(|untold| untold.tasks).collect(), overdue);
    sweep_with(writer, |_: Untold| async { Ok(true) }, mark).await.map(drop)
}

async fn purge(gateway: &Gateway, with_keys: bool) -> Result<Purged> {
    let (Gateway { writer, store, config, .. }, now) = (gateway, Timestamp::now());
    let ago = |duration: Duration| now.checked_sub(duration).unwrap_or(Timestamp::MIN);
    let (oldest_minute, keys) =
        (ago(TWO_DAYS).as_second() / 60, config.retention.map_or(Timestamp::MIN, |kept| ago(kept.keys)));
    sweep(writer, |session: Session| async move { Ok(session.expires_at < now) }).await?;
    sweep(writer, |traffic: Traffic| async move { Ok(traffic.minute < oldest_minute) }).await?;
    // A used one must outlast any open form.
    sweep(writer, |one: Confirmation| async move {
        Ok(one.id.made_at() < ago(if one.used_by.is_some() { MONTH } else { TWO_DAYS }))
    })
    .await?;
    sweep(writer, |claim: PathClaim| async move { Ok(claim.until < now) }).await?;
    sweep(writer, |seen: SeenResult| async move { Ok(seen.task.made_at() < ago(MONTH)) }).await?;
    if with_keys {
        sweep(writer, |row: RowKey| async move {
            let is_old = row.has_lapsed(now) || row.task.made_at() < keys;
            Ok(is_old
                && store.get::<Task>(row.task).await?.is_none_or(|last| row.lapses && !row.stands(Some(&last), now)))
        })
        .await?;
    }
    sweep(writer, |report: SliceReport| async move {
        Ok(report.intake.made_at() < ago(LONGEST_PAUSE) && store.get::<Intake>(report.intake).await?.is_none())
    })
    .await?;
    mark_unfetched(gateway).await?;
    let Some(retention) = config.retention else { return Ok(Purged::default()) };

    let finished = ago(retention.finished);
    let (jobs, tasks) = (purge_jobs(writer, finished).await?, purge_tasks(writer, finished).await?);
    let mut next = Some(String::new());
    while let Some(start) = next {
        next = writer.run(PurgeTerms(start, finished)).await?;
    }
    if !with_keys {
        return Ok(Purged { tasks, jobs, processes: 0 });
    }
    sweep(writer, |entry: AuditEntry| async move { Ok(entry.at < keys) }).await?;
    sweep(writer, |untold: Untold| async move {
        Ok(untold.asked_at < keys && store.get_many::<Task>(&untold.tasks).await?.is_empty())
    })
    .await?;
    sweep(writer, |key: SubmissionKey| async move {
        Ok(key.task.made_at() < keys && store.get::<Task>(key.task).await?.is_none())
    })
    .await?;
    sweep(
        writer,
        |key: JobKey| async move { Ok(key.job.made_at() < keys && store.get::<Job>(key.job).await?.is_none()) },
    )
    .await?;
    // An input forgets these itself, unless its profile has been removed.
    let is_removed = async |profile: Name| {
        Result::<_>::Ok(store.get::<ProfileStatus>(profile).await?.is_none_or(|status| status.version.is_none()))
    };
    sweep(writer, |file: TakenFile| async move { Ok(file.quiet_since < keys && is_removed(file.profile).await?) })
        .await?;
    sweep(writer, |message: Unacknowledged| async move { Ok(message.at < keys && is_removed(message.profile).await?) })
        .await?;
    sweep(writer, |row: TakenRow| async move { Ok(row.job.made_at() < keys && is_removed(row.profile).await?) })
        .await?;
    // Keys go first, so that none leads to a process that is gone.
    let is_unused = |key: ProcessKey| async move {
        Ok(key.process.made_at() < keys
            && store.current_process(key.process).await?.is_none_or(|process| process.is_dormant(keys)))
    };
    sweep_with(writer, is_unused, |unused| PurgeKeys(unused, keys)).await?;
    let processes = sweep(writer, |process: Process| async move {
        let Some(survivor) = store.current_process(process.id).await? else { return Ok(true) };
        Ok(survivor.is_dormant(keys) && !store.has_messages(survivor.id).await?)
    });
    Ok(Purged { tasks, jobs, processes: processes.await? })
}

async fn purge_jobs(writer: &Writer, before: Timestamp) -> Result<usize> {
    let (store, mut page, mut purged) = (writer.store(), Page::first(PAGE_SIZE), 0);
    while let old @ [.., last] = &store.older::<Job>("job", before, &page).await?[..] {
        page.after = Some(last.id());
        let mut batches = Vec::new();
        for batch in old.iter().filter(|job| job.is_spent(before)).map(|job| job.batch).collect::<BTreeSet<_>>() {
            batches
                .extend(store.in_batch::<Task>(batch).await?.iter().all(|task| task.is_spent(before)).then_some(batch));
        }
        purged += writer.run(PurgeJobs(batches, before)).await?;
    }
    Ok(purged)
}

async fn purge_tasks(writer: &Writer, before: Timestamp) -> Result<usize> {
    let (mut page, mut purged) = (Page::first(PAGE_SIZE), 0);
    while let old @ [.., last] = &writer.store().older::<Task>("task", before, &page).await?[..] {
        page.after = Some(last.id());
        let spent = old.iter().filter(|task| task.is_spent(before)).map(|task| task.id);
        purged += writer.run(PurgeTasks(spent.collect(), before)).await?;
    }
    Ok(purged)
}

/// Deletes the records of a table that have expired, and returns how many.
async fn sweep<R: Record + Serialize, F: Future<Output = Result<bool>>>(
    writer: &Writer,
    has_expired: impl Fn(R) -> F,
) -> Result<usize> {
    sweep_with(writer, has_expired, PurgeUnchanged).await
}

async fn sweep_with<R: Record, F: Future<Output = Result<bool>>, C: Command<Output = usize>>(
    writer: &Writer,
    has_expired: impl Fn(R) -> F,
    purge: impl Fn(Vec<R>) -> C,
) -> Result<usize> {
    let (mut page, mut swept) = (Page::first(PAGE_SIZE * 5), 0);
    while let records @ [.., last] = &writer.store().page::<R>(&page).await?[..] {
        page.after = Some(last.id());
        // Together, so that their reads share queries.
        let verdicts = futures_util::future::try_join_all(records.iter().cloned().map(&has_expired)).await?;
        let expired: Vec<_> =
            records.iter().zip(verdicts).filter(|(_, verdict)| *verdict).map(|(one, _)| one.clone()).collect();
        swept += if expired.is_empty() { 0 } else { writer.run(purge(expired)).await? };
    }
    Ok(swept)
}
