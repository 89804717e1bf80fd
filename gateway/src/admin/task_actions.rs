//! What an operator does to tasks, together with the jobs that they belong to.

use std::collections::BTreeSet;

use super::audit::{Actor, Summary, describe};
use super::confirmation::offer;
use super::selection::Selection;
use crate::error::Result;
use crate::gateway::Gateway;
use crate::model::{Task, TaskId, counted};
use crate::polling::{AskedAgain, repeat_unanswered};
use crate::queue::{ActionReport, ChangeTasks, SLICE_WEIGHT, TaskAction, Writer};
use crate::store::{Page, TaskFilter};

const TASKS_PER_COMMIT: usize = 200;
const ASK_AGAIN: &str = "tasks ask-again";

/// `force` retries also a task whose job has acted on its failure. Without an actor it is a dry run.
pub async fn act_on_tasks(
    gateway: &Gateway,
    actor: Option<&Actor>,
    selection: &Selection<TaskId, TaskFilter>,
    action: &TaskAction,
    force: bool,
) -> Result<ActionReport> {
    let (writer, [order, done]) = (&gateway.writer, action.verbs());
    let filter = selection.filter().map(TaskFilter::strict);
    let timeless = filter.as_ref().map(|filter| describe(&Selection::<TaskId, _>::Filter(filter.without_times())));
    let confirmed = format!("tasks {done} {}", timeless.unwrap_or_default());
    let (shown_at, dry_run) = (actor.and_then(Actor::shown_at), actor.is_none());
    let change = ChangeTasks { ids: Vec::new(), filter, action: action.clone(), force, shown_at, dry_run };
    let Some(actor) = actor else {
        let mut report = change_chosen(writer, selection, change, None).await?;
        if selection.filter().is_some() {
            let shown = report.changed.iter().chain(&report.under_way).chain(&report.need_force);
            report.confirmation = Some(offer(writer, &confirmed, shown).await?);
        }
        return Ok(report);
    };
    let shown = match selection.filter() {
        Some(_) => actor.shown(writer, &confirmed).await?.map(Vec::from_iter),
        None => None,
    };
    let order = format!("tasks {order}{}", if force { ", forced" } else { "" });
    let result = |report: &ActionReport| Summary {
        text: format!("{} {done}{}", counted(report.changed.len(), "task"), report.caveats()),
        fell_short: report.changed.is_empty() || report.gone + report.passed_over + report.held > 0,
        changed: report.changed.iter().chain(&report.under_way).map(TaskId::to_string).collect(),
        job: None,
    };
    let (TaskAction::Cancel, Some(filter)) = (action, change.filter.clone()) else {
        return actor
            .does(writer, order, describe(selection), change_chosen(writer, selection, change, shown), result)
            .await;
    };
    // The result is on record before the tasks follow, since any node may see to those.
    let mut report = actor.does(writer, order, describe(selection), writer.cancel_all(filter, shown), result).await?;
    writer.finish_cancels().await?;
    for ids in report.changed.chunks(SLICE_WEIGHT) {
        report.marked += gateway.store.get_many::<Task>(ids).await?.iter().filter(|task| task.has_open_mark()).count();
    }
    Ok(report)
}

impl ActionReport {
    /// Continues a sentence about how many were changed.
    pub fn caveats(&self) -> String {
        let calls = self.under_way.len();
        let caveats = [
            (self.gone, format!("; {} had gone to the hub", self.gone)),
            (calls, format!(", {calls} of them in a call whose outcome counts")),
            (self.held, format!("; {} still held back, by a pause or an earlier task", self.held)),
            (self.passed_over, format!("; {} passed over", self.passed_over)),
        ];
        caveats.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text).collect()
    }

    fn add(&mut self, part: Self) {
        self.changed.extend(part.changed);
        self.under_way.extend(part.under_way);
        self.need_force.extend(part.need_force);
        (self.marked, self.gone, self.held) = (self.marked + part.marked, self.gone + part.gone, self.held + part.held);
        (self.passed_over, self.objection) =
            (self.passed_over + part.passed_over, self.objection.take().or(part.objection));
    }
}

async fn change_chosen(
    writer: &Writer,
    selection: &Selection<TaskId, TaskFilter>,
    change: ChangeTasks,
    shown: Option<Vec<TaskId>>,
) -> Result<ActionReport> {
    let (mut report, mut page) = (ActionReport::default(), Page::first(TASKS_PER_COMMIT));
    let apply = |ids| writer.run(ChangeTasks { ids, ..change.clone() });
    match (selection, shown) {
        (Selection::Ids(ids), _) => return apply(BTreeSet::from_iter(ids).into_iter().copied().collect()).await,
        (_, Some(shown)) => {
            for ids in shown.chunks(TASKS_PER_COMMIT) {
                report.add(apply(ids.to_vec()).await?);
            }
        }
        (Selection::Filter(filter), None) => {
            while let tasks @ [.., last] = &writer.store().tasks(&filter.strict(), &page).await?[..] {
                page.after = Some(last.id.to_string());
                report.add(apply(tasks.iter().map(|task| task.id).collect()).await?);
            }
        }
    }
    Ok(report)
}

/// Without an actor it is a dry run.
pub async fn ask_again(gateway: &Gateway, actor: Option<&Actor>, filter: &TaskFilter) -> Result<AskedAgain> {
    let Some(actor) = actor else {
        let asked = repeat_unanswered(gateway, filter, None, true).await?;
        return Ok(AskedAgain {
            confirmation: Some(offer(&gateway.writer, ASK_AGAIN, asked.earlier.iter()).await?),
            ..asked
        });
    };
    let shown = actor.shown(&gateway.writer, ASK_AGAIN).await?;
    let result = |asked: &AskedAgain| Summary {
        text: format!("{} asked again", counted(asked.connections, "connection")),
        fell_short: asked.connections == 0,
        changed: asked.earlier.iter().map(TaskId::to_string).collect(),
        job: None,
    };
    let (subject, work) =
        (describe(&Selection::<TaskId, _>::Filter(filter)), repeat_unanswered(gateway, filter, shown, false));
    actor.does(&gateway.writer, ASK_AGAIN, subject, work, result).await
}
