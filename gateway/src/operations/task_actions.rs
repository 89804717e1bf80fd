//! What an operator does to tasks, together with the jobs that they belong to.

use super::audit::{Actor, describe};
use super::counted;
use crate::delivery::{self, Action, ActionReport, AskedAgain, Selection, act};
use crate::engine::{Engine, Reopening};
use crate::error::Result;
use crate::gateway::Gateway;
use crate::id::TaskId;
use crate::store::TaskFilter;

/// `force` retries also a task whose job has acted on its failure. Without an actor it is a dry run.
pub async fn act_on_tasks(
    engine: &Engine,
    actor: Option<&Actor>,
    selection: &Selection<TaskId, TaskFilter>,
    action: &Action,
    force: bool,
) -> Result<ActionReport> {
    let (store, oversight, [order, done]) = (&engine.gateway.store, Reopening { engine, force }, action.verbs());
    let work = act(store, selection, action, &oversight, actor.is_none());
    let Some(actor) = actor else { return work.await };
    let order = format!("tasks {order}{}", if force { ", forced" } else { "" });
    actor
        .does(store, order, describe(selection), work, |report| {
            format!("{} {done}", counted(report.changed.len(), "task"))
        })
        .await
}

/// Without an actor it is a dry run.
pub async fn ask_again(gateway: &Gateway, actor: Option<&Actor>, filter: &TaskFilter) -> Result<AskedAgain> {
    let work = delivery::ask_again(gateway, filter, actor.is_none());
    let Some(actor) = actor else { return work.await };
    let result = |asked: &AskedAgain| format!("{} asked again", counted(asked.connections, "connection"));
    actor.does(&gateway.store, "tasks ask-again", describe(&Selection::<TaskId, _>::Filter(filter)), work, result).await
}
