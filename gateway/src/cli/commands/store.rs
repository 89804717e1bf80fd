//! `backup`, `restore`, `purge` and `migrate`: the store as a whole.

use std::path::Path;

use crate::admin::{Purged, back_up, counted, purge_now, restore_store};
use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::Result;

pub async fn backup(global: &Global, file: &Path) -> Result<Exit> {
    back_up(&Setup::required(global)?.open().await?.writer, &global.actor(), file).await?;
    output::either(global.json, &serde_json::json!({ "file": file.display().to_string() }), |_| {
        format!("wrote {}", file.display())
    });
    Ok(Exit::Done)
}

pub async fn restore(global: &Global, file: &Path) -> Result<Exit> {
    let store = Setup::required(global)?.config.store;
    output::either(global.json, &restore_store(&store, &global.actor(), file).await?, |restored| {
        let (tasks, jobs) = (counted(restored.tasks, "unfinished task"), counted(restored.jobs, "job"));
        format!("restored {store}; {tasks} and what {jobs} will send are marked as possible duplicates")
    });
    output::note("its tokens are those of the backup: check `tokens list` before you serve it");
    output::note("it is paused: see `tasks list --marked`, cancel what the hub has, and then use `services resume`");
    Ok(Exit::Done)
}

pub async fn purge(global: &Global) -> Result<Exit> {
    let purged = purge_now(&*Setup::required(global)?.open().await?, &global.actor()).await?;
    output::either(global.json, &purged, Purged::summary);
    Ok(Exit::Done)
}

pub async fn migrate(global: &Global, file: &Path) -> Result<Exit> {
    let gateway = Setup::required(global)?.open().await?;
    let store = &gateway.store;
    store.move_in(file).await?;
    let (tasks, jobs) = (store.count_tasks(&Default::default()).await?, store.count_jobs(&Default::default()).await?);
    output::either(global.json, &serde_json::json!({ "tasks": tasks, "jobs": jobs }), |_| {
        let (tasks, jobs) = (counted(tasks as usize, "task"), counted(jobs as usize, "job"));
        format!("moved {tasks} and {jobs} to {}; {} can be deleted", gateway.config.store, file.display())
    });
    Ok(Exit::Done)
}
