//! `migrate`: from SQLite to PostgreSQL.

use std::path::Path;

use super::setup::Setup;
use super::{Exit, Global, output};
use crate::error::Result;

pub async fn run(global: &Global, file: &Path) -> Result<Exit> {
    let gateway = Setup::required(global)?.open().await?;
    let store = &gateway.store;
    store.move_in(file).await?;
    let (tasks, jobs) = (store.count_tasks(&Default::default()).await?, store.count_jobs(&Default::default()).await?);
    output::either(global.json, &serde_json::json!({ "tasks": tasks, "jobs": jobs }), |_| {
        let (tasks, jobs) = (output::counted(tasks as usize, "task"), output::counted(jobs as usize, "job"));
        format!("moved {tasks} and {jobs} to {}; {} can be deleted", gateway.config.store, file.display())
    });
    Ok(Exit::Done)
}
