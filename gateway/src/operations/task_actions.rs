//! Retrying and cancelling tasks, together with the jobs that they belong to.

use crate::delivery::{Action, ActionReport, Selection, act};
use crate::engine::{Engine, Reopening};
use crate::error::Result;
use crate::id::TaskId;
use crate::store::TaskFilter;

/// `force` retries also a task whose job has acted on its failure. `dry_run` changes nothing.
pub async fn act_on_tasks(
    engine: &Engine,
    selection: &Selection<TaskId, TaskFilter>,
    action: &Action,
    force: bool,
    dry_run: bool,
) -> Result<ActionReport> {
    act(&engine.gateway.store, selection, action, &Reopening { engine, force }, dry_run).await
}
