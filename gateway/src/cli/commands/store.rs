//! `backup`, `restore`, `purge`, `migrate` and `hub moved`: the store as a whole.

use std::path::Path;
use std::sync::Arc;

use crate::admin::{Purged, back_up, move_hub, purge_now, restore_store};
use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::Result;
use crate::model::{HubMove, counted};

#[derive(clap::Subcommand)]
pub enum HubCommand {
    /// Say that the address in the configuration is the same hub. What is pending then goes there
    Moved,
}

pub async fn backup(global: &Global, file: &Path) -> Result<Exit> {
    back_up(&Setup::required(global)?.open().await?.writer, &global.actor(), file).await?;
    output::either(global.json, &serde_json::json!({ "file": file.display().to_string() }), |_| {
        format!("wrote {}", file.display())
    });
    Ok(Exit::Done)
}

pub async fn restore(global: &Global, file: &Path) -> Result<Exit> {
    let config = Arc::new(Setup::required(global)?.config);
    let store = &config.store;
    output::either(global.json, &restore_store(&config, &global.actor(), file).await?, |restored| {
        let (tasks, jobs) = (counted(restored.tasks, "unfinished task"), counted(restored.jobs, "job"));
        format!("restored {store}; {tasks} and what {jobs} will send are marked as possible duplicates")
    });
    output::note("its tokens are those of the backup, less those revoked here since; check `tokens list`");
    output::note("it is paused: see `tasks list --marked`, cancel what the hub has, and then use `services resume`");
    Ok(Exit::Done)
}

pub async fn hub(global: &Global, HubCommand::Moved: HubCommand) -> Result<Exit> {
    let moves = move_hub(&*Setup::required(global)?.open().await?, &global.actor()).await?;
    for moved in &moves {
        output::either(global.json, moved, |HubMove { service, from, to }| format!("{service}: from {from} to {to}"));
    }
    output::note(match moves.is_empty() {
        true => "the store already has the addresses of the configuration",
        false => "gateways with the old address accept and send nothing more; restart them with the new one",
    });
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
