//! Backups, and stores restored from them.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::access::keep_access_closed;
use super::audit::Actor;
use crate::config::{Config, Location};
use crate::disk::{folder_of, sync_folder_of};
use crate::error::{Error, Result};
use crate::model::{Arrival, AuditEntry, JobState, Pause, RouteState, Task, TaskState, counted, lifecycle};
use crate::queue::Writer;
use crate::store::{AuditFilter, JobFilter, Page, Record, Store, TaskFilter};

const BACKUP: &str = "backup";
const WRITTEN: &str = "written";

/// What was unfinished in the backup.
#[derive(Default, Serialize)]
pub struct Restored {
    pub tasks: usize,
    pub jobs: usize,
}

/// The file appears only when it is whole.
pub async fn back_up(writer: &Writer, actor: &Actor, file: &Path) -> Result<()> {
    let failed = || Error::io(format!("write {}", file.display()));
    if file.exists() {
        return Err(Error::NotAllowed(format!("{} exists and was left as it is; choose another name", file.display())));
    }
    let work = async {
        let temporary = tempfile::NamedTempFile::new_in(folder_of(file)).map_err(failed())?.into_temp_path();
        writer.store().back_up(&temporary).await?;
        temporary.persist_noclobber(file).map_err(Into::into).and_then(|()| sync(file)).map_err(failed())
    };
    actor.does(writer, BACKUP, file.display(), work, |()| WRITTEN.to_owned()).await
}

/// The marks and the pause are made in a copy, so the new store never exists without them.
pub async fn restore_store(config: &Arc<Config>, actor: &Actor, backup: &Path) -> Result<Restored> {
    let target = &config.store;
    let scratch = match target {
        Location::File(file)
            if ["", "-wal"].iter().any(|end| Path::new(&format!("{}{end}", file.display())).exists()) =>
        {
            return Err(Error::NotAllowed(format!(
                "{target} exists; stop its gateways, and move it away with its -wal file"
            )));
        }
        Location::File(file) => {
            std::fs::create_dir_all(folder_of(file)).and_then(|()| tempfile::tempdir_in(folder_of(file)))
        }
        Location::Postgres(_) => tempfile::tempdir(),
    };
    let failed = || Error::io(format!("restore {}", backup.display()));
    let scratch = scratch.map_err(failed())?;
    let mut copy = tempfile::NamedTempFile::new_in(&scratch).map_err(failed())?;
    File::open(backup).and_then(|mut original| std::io::copy(&mut original, &mut copy)).map_err(failed())?;
    let copy = copy.into_temp_path();

    Store::unseal(&copy, backup)?;
    let writer = Writer::open(&Location::File(copy.to_path_buf()), config.clone()).await?;
    end_backup_entry(&writer).await?;
    keep_access_closed(&writer, config).await?;
    let result =
        |marked: &Restored| format!("{} and {} marked", counted(marked.tasks, "task"), counted(marked.jobs, "job"));
    let restored = actor.does(&writer, "restore", backup.display(), mark_unfinished(&writer), result).await?;
    drop(writer);
    match target {
        Location::File(file) => {
            copy.persist_noclobber(file).map_err(Into::into).and_then(|()| sync(file)).map_err(failed())?
        }
        Location::Postgres(_) => Store::open(target, config.clone()).await?.0.move_in(&copy).await?,
    }
    Ok(restored)
}

/// A backup holds the entry of its own making, from before that had a result.
async fn end_backup_entry(writer: &Writer) -> Result<()> {
    let latest =
        writer.store().audit(&AuditFilter::default(), &Page { newest_first: true, ..Page::first(1000) }).await?;
    if let Some(entry) = latest.into_iter().find(|entry| entry.action == BACKUP && entry.result.is_none()) {
        writer.put(AuditEntry { result: Some(WRITTEN.into()), ..entry }).await?;
    }
    Ok(())
}

async fn mark_unfinished(writer: &Writer) -> Result<Restored> {
    let store = writer.store();
    writer.finish_intakes(|_| true).await?;
    let reason = Some("This store was restored from a backup, and its marked tasks may have been sent since".into());
    writer.put(Pause { service: None, reason, since: Timestamp::now(), until: None }).await?;
    let mut restored = Restored::default();
    for state in [TaskState::Pending, TaskState::Error] {
        let (filter, mut page) = (TaskFilter { state: Some(state), ..TaskFilter::default() }, Page::first(1000));
        while let tasks @ [.., last] = &store.tasks(&filter, &page).await?[..] {
            (page.after, restored.tasks) = (Some(last.id.to_string()), restored.tasks + tasks.len());
            change_all(writer, tasks, lifecycle::mark_restored).await?;
        }
    }
    for arrival in store.all::<Arrival>().await? {
        let mut poll = store.require::<Task>(arrival.task).await?;
        lifecycle::mark_page_restored(&mut poll);
        writer.put(poll).await?;
    }
    // A job that failed, wholly or in part, or was removed, may have been retried or restarted since.
    for state in [
        JobState::Queued,
        JobState::Suspended,
        JobState::Running,
        JobState::Error,
        JobState::Removed,
        JobState::Success,
    ] {
        let route_state = (state == JobState::Success).then_some(RouteState::Error);
        let (filter, mut page) =
            (JobFilter { state: Some(state), route_state, ..JobFilter::default() }, Page::first(1000));
        while let jobs @ [.., last] = &store.jobs(&filter, &page).await?[..] {
            (page.after, restored.jobs) = (Some(last.id.to_string()), restored.jobs + jobs.len());
            change_all(writer, jobs, |job| job.restored = true).await?;
        }
    }
    Ok(restored)
}

async fn change_all<R: Record>(writer: &Writer, records: &[R], change: fn(&mut R)) -> Result<()> {
    let one = |record: &R| writer.change(record.id(), move |stored, _| Ok(stored.as_mut().map(change)));
    futures_util::future::try_join_all(records.iter().map(one)).await.map(drop)
}

fn sync(file: &Path) -> std::io::Result<()> {
    File::options().write(true).open(file)?.sync_all()?;
    sync_folder_of(file)
}
