//! Backups, and stores restored from them.

use std::fs::File;
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::{Actor, counted};
use crate::delivery::{mark_page_restored, mark_restored};
use crate::disk::{folder_of, sync_folder_of};
use crate::error::{Error, Result};
use crate::store::{
    Arrival, AuditEntry, Changes, JobFilter, JobState, Location, Page, Pause, RouteState, Store, Task, TaskFilter,
    TaskState,
};

const BACKUP: &str = "backup";
const WRITTEN: &str = "written";

/// What was unfinished in the backup.
#[derive(Default, Serialize)]
pub struct Restored {
    pub tasks: usize,
    pub jobs: usize,
}

/// The file appears only when it is whole.
pub async fn back_up(store: &Store, actor: &Actor, file: &Path) -> Result<()> {
    let failed = || Error::io(format!("write {}", file.display()));
    if file.exists() {
        return Err(Error::NotAllowed(format!("{} exists and was left as it is; choose another name", file.display())));
    }
    let work = async {
        let temporary = tempfile::NamedTempFile::new_in(folder_of(file)).map_err(failed())?.into_temp_path();
        store.back_up(&temporary).await?;
        temporary.persist_noclobber(file).map_err(Into::into).and_then(|()| sync(file)).map_err(failed())
    };
    actor.does(store, BACKUP, file.display(), work, |()| WRITTEN.into()).await
}

/// The marks and the pause are made in a copy, so the new store never exists without them.
pub async fn restore(target: &Location, actor: &Actor, backup: &Path) -> Result<Restored> {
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

    let store = Store::open_backup(&copy, backup).await?;
    end_backup_entry(&store).await?;
    let result =
        |marked: &Restored| format!("{} and {} marked", counted(marked.tasks, "task"), counted(marked.jobs, "job"));
    let restored = actor.does(&store, "restore", backup.display(), mark_unfinished(&store), result).await?;
    drop(store);
    match target {
        Location::File(file) => {
            copy.persist_noclobber(file).map_err(Into::into).and_then(|()| sync(file)).map_err(failed())?
        }
        Location::Postgres(_) => Store::open(target).await?.move_in(&copy).await?,
    }
    Ok(restored)
}

/// A backup holds the entry of its own making, from before that had a result.
async fn end_backup_entry(store: &Store) -> Result<()> {
    let latest = store.audit(None, &Page { newest_first: true, ..Page::first(1000) }).await?;
    if let Some(entry) = latest.into_iter().find(|entry| entry.action == BACKUP && entry.result.is_none()) {
        store.put(AuditEntry { result: Some(WRITTEN.into()), ..entry.into_inner() }).await?;
    }
    Ok(())
}

async fn mark_unfinished(store: &Store) -> Result<Restored> {
    let reason = Some("This store was restored from a backup, and its marked tasks may have been sent since".into());
    store.put(Pause { service: None, reason, since: Timestamp::now() }).await?;
    let mut restored = Restored::default();
    for state in [TaskState::Pending, TaskState::Error] {
        let (filter, mut page) = (TaskFilter { state: Some(state), ..TaskFilter::default() }, Page::first(1000));
        while let tasks @ [_, ..] = &mut store.tasks(&filter, &page).await?[..] {
            let mut changes = Changes::default();
            for task in tasks {
                mark_restored(task);
                changes.save(task);
                (page.after, restored.tasks) = (Some(task.id.to_string()), restored.tasks + 1);
            }
            store.commit(changes).await?;
        }
    }
    for arrival in store.all::<Arrival>().await? {
        let mut poll = store.require::<Task>(arrival.task).await?.into_inner();
        mark_page_restored(&mut poll);
        store.put(poll).await?;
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
        while let jobs @ [_, ..] = &mut store.jobs(&filter, &page).await?[..] {
            let mut changes = Changes::default();
            for job in jobs {
                job.restored = true;
                changes.save(job);
                (page.after, restored.jobs) = (Some(job.id.to_string()), restored.jobs + 1);
            }
            store.commit(changes).await?;
        }
    }
    Ok(restored)
}

fn sync(file: &Path) -> std::io::Result<()> {
    File::options().write(true).open(file)?.sync_all()?;
    sync_folder_of(file)
}
