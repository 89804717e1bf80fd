//! What an operator does to tasks, together with the jobs that they belong to.

use std::collections::BTreeSet;

use super::audit::{Actor, describe};
use super::selection::Selection;
use crate::error::Result;
use crate::gateway::Gateway;
use crate::model::{Task, TaskId, counted};
use crate::polling::{AskedAgain, repeat_unanswered};
use crate::queue::{ActionReport, ChangeTasks, SLICE_WEIGHT, TaskAction, Writer};
use crate::store::{Page, TaskFilter};

const TASKS_PER_COMMIT: usize = 200;

/// `force` retries also a task whose job has acted on its failure. Without an actor it is a dry run.
pub async fn act_on_tasks(
    gateway: &Gateway,
    actor: Option<&Actor>,
    selection: &Selection<TaskId, TaskFilter>,
    action: &TaskAction,
    force: bool,
) -> Result<ActionReport> {
    let (writer, [order, done]) = (&gateway.writer, action.verbs());
    let work = change(writer, selection, action, force, actor.is_none());
    let Some(actor) = actor else { return work.await };
    let order = format!("tasks {order}{}", if force { ", forced" } else { "" });
    let result =
        |report: &ActionReport| format!("{} {done}{}", counted(report.changed.len(), "task"), report.too_late());
    let (TaskAction::Cancel, Selection::Filter(filter)) = (action, selection) else {
        return actor.does(writer, order, describe(selection), work, result).await;
    };
    // The result is on record before the tasks follow, since any node may see to those.
    let mut report = actor.does(writer, order, describe(selection), writer.cancel_all(filter.clone()), result).await?;
    writer.finish_cancels().await?;
    for ids in report.changed.chunks(SLICE_WEIGHT) {
        report.marked += gateway.store.get_many::<Task>(ids).await?.iter().filter(|task| task.has_open_mark()).count();
    }
    Ok(report)
}

impl ActionReport {
    /// Continues a sentence about a cancel.
    pub fn too_late(&self) -> String {
        match (self.gone, self.under_way.len()) {
            (0, _) => String::new(),
            (gone, 0) => format!("; {gone} had gone to the hub"),
            (gone, calls) => format!("; {gone} had gone to the hub, {calls} of them in a call whose outcome counts"),
        }
    }
}

async fn change(
    writer: &Writer,
    selection: &Selection<TaskId, TaskFilter>,
    action: &TaskAction,
    force: bool,
    dry_run: bool,
) -> Result<ActionReport> {
    let change = |ids, filter| writer.run(ChangeTasks { ids, filter, action: action.clone(), force, dry_run });
    let filter = match selection {
        Selection::Ids(ids) => return change(BTreeSet::from_iter(ids).into_iter().copied().collect(), None).await,
        Selection::Filter(filter) => filter,
    };
    let (mut report, mut page) = (ActionReport::default(), Page::first(TASKS_PER_COMMIT));
    while let tasks @ [.., last] = &writer.store().tasks(filter, &page).await?[..] {
        page.after = Some(last.id.to_string());
        let part = change(tasks.iter().map(|task| task.id).collect(), Some(filter.clone())).await?;
        report.changed.extend(part.changed);
        report.under_way.extend(part.under_way);
        (report.marked, report.gone) = (report.marked + part.marked, report.gone + part.gone);
        (report.passed_over, report.objection) =
            (report.passed_over + part.passed_over, report.objection.or(part.objection));
    }
    Ok(report)
}

/// Without an actor it is a dry run.
pub async fn ask_again(gateway: &Gateway, actor: Option<&Actor>, filter: &TaskFilter) -> Result<AskedAgain> {
    let work = repeat_unanswered(gateway, filter, actor.is_none());
    let Some(actor) = actor else { return work.await };
    let result = |asked: &AskedAgain| format!("{} asked again", counted(asked.connections, "connection"));
    actor
        .does(&gateway.writer, "tasks ask-again", describe(&Selection::<TaskId, _>::Filter(filter)), work, result)
        .await
}
