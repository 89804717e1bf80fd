//! What an operator does to some tasks: retry, correct, check or cancel.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::model::{
    BodyId, ConfirmationId, Intake, ItemAnswer, Pause, Phase, Request, RequestItem, Target, Task, TaskId, TaskState,
    Work, lifecycle,
};
use crate::queue::command::Command;
use crate::store::{TaskFilter, Transaction, Wanted};

#[derive(Clone)]
pub struct ChangeTasks {
    pub ids: Vec<TaskId>,
    /// What found them. Then those that do not allow the action are passed over; otherwise all must.
    pub filter: Option<TaskFilter>,
    pub action: TaskAction,
    /// Also retries a task whose job has acted on its failure.
    pub force: bool,
    /// When the operator saw them.
    pub shown_at: Option<Timestamp>,
    /// Reports what would happen, and changes nothing.
    pub dry_run: bool,
}

#[derive(Clone)]
pub enum TaskAction {
    Retry {
        new_id: bool,
    },
    /// A retry with a corrected document.
    Correct(Box<Request>),
    Cancel,
    /// Says that someone has looked into its marks or, if it has none, its unanswered connections.
    Check,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct ActionReport {
    pub changed: Vec<TaskId>,
    /// How many of those are marked as possible duplicates.
    pub marked: usize,
    /// For a cancel: how many of the tasks had already gone to the hub.
    pub gone: usize,
    /// Those of them that were in a call. Its outcome counts.
    pub under_way: Vec<TaskId>,
    /// How many of the filter's tasks their jobs kept back, and why the first was.
    pub passed_over: usize,
    pub objection: Option<String>,
    #[serde(skip)]
    pub need_force: Vec<TaskId>,
    /// For a retry: how many of the changed ones wait for a pause or an earlier task.
    pub held: usize,
    /// After a dry run by filter: give this to act on only these, once.
    pub confirmation: Option<ConfirmationId>,
    /// The submissions that were still becoming tasks.
    #[serde(skip)]
    pub growing: Vec<Intake>,
}

impl Command for ChangeTasks {
    type Output = ActionReport;

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<Task>(&self.ids);
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<ActionReport> {
        let (mut tasks, mut report) = (self.chosen(tx).await?, ActionReport::default());
        for task in tasks.extract_if(.., |task| self.has_changed(task)) {
            let objection = format!("{} has changed since it was shown; look at it again", task.id);
            if self.filter.is_none() {
                return Err(Error::NotAllowed(objection));
            }
            report.passed_over += 1;
            report.objection.get_or_insert(objection);
        }
        if matches!(self.action, TaskAction::Retry { .. } | TaskAction::Correct(_)) {
            let vetoes = tx.reopen_jobs_of(&tasks, self.force, self.dry_run).await?;
            match vetoes.first_key_value().map(|(id, veto)| Error::NeedsForce(format!("{id} {veto}"))) {
                Some(veto) if self.filter.is_none() => return Err(veto),
                veto => report.objection = veto.map(|veto| veto.to_string()).or(report.objection),
            }
            (report.passed_over, report.need_force) =
                (report.passed_over + vetoes.len(), vetoes.keys().copied().collect());
            tx.all::<Pause>().await?;
            tasks.retain(|task| !vetoes.contains_key(&task.id));
        }
        for mut task in tasks {
            match &self.action {
                TaskAction::Check if task.has_open_mark() => task.checked = true,
                TaskAction::Check => {
                    let search = self.filter.as_ref().and_then(|filter| filter.search.as_deref());
                    let items = RequestItem::awaited(tx.parts(task.id).await?, search);
                    if items.is_empty() {
                        continue;
                    } else if !self.dry_run {
                        items.into_iter().for_each(|item| tx.save(RequestItem { answer: ItemAnswer::Checked, ..item }));
                    }
                }
                TaskAction::Cancel => lifecycle::cancel(&mut task, tx.now),
                TaskAction::Retry { new_id: false } => lifecycle::retry(&mut task, tx.now),
                TaskAction::Retry { new_id: true } | TaskAction::Correct(_) => {
                    let is_corrected = matches!(self.action, TaskAction::Correct(_));
                    let why = if is_corrected {
                        "the document was corrected"
                    } else {
                        "an administrator asked for a new one"
                    };
                    lifecycle::renew_message_id(&mut task, why);
                    lifecycle::retry(&mut task, tx.now);
                }
            }
            let is_under_way = task.cancelling && matches!(self.action, TaskAction::Cancel);
            if is_under_way { &mut report.under_way } else { &mut report.changed }.push(task.id);
            report.marked += usize::from(task.has_open_mark() && !is_under_way);
            match &self.action {
                _ if self.dry_run => {}
                TaskAction::Correct(request) => correct(tx, task, request).await?,
                _ => tx.update_task(task).await?,
            }
        }
        Ok(ActionReport { gone: report.under_way.len(), ..report })
    }

    fn review(&self, report: &mut ActionReport, tx: &Transaction) {
        let is_paused = |task: &Task| {
            [Pause::ALL, &task.lane.service]
                .iter()
                .any(|name| tx.peek::<Pause>(name).is_some_and(|pause| pause.holds_at(tx.now)))
        };
        let is_held =
            |task: &&Task| task.phase == Phase::InLine || (task.lane.target == Target::Live && is_paused(task));
        if matches!(self.action, TaskAction::Retry { .. } | TaskAction::Correct(_)) && !self.dry_run {
            report.held = report.changed.iter().filter_map(|id| tx.peek(id)).filter(is_held).count();
        }
    }
}

impl ChangeTasks {
    /// Whether it has been corrected, or has failed anew for a retry, since the operator saw it.
    fn has_changed(&self, task: &Task) -> bool {
        let corrected = task.corrections.last().map(|(at, _)| *at);
        let is_retry = matches!(self.action, TaskAction::Retry { .. });
        let failed = (is_retry && task.phase == Phase::Error).then_some(task.updated_at);
        self.shown_at.is_some() && corrected.max(failed) > self.shown_at
    }

    async fn chosen(&self, tx: &mut Transaction) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        let checks = matches!(self.action, TaskAction::Check);
        let unanswered = tx.unanswered(if checks { &self.ids } else { &[] }).await?;
        for id in &self.ids {
            let task = tx.get::<Task>(id).await?;
            let obstacle = task.as_ref().and_then(|task| self.action.obstacle(task));
            match (obstacle.filter(|_| !unanswered.contains(&Work::Task(*id))), &self.filter) {
                (Some(obstacle), None) => return Err(Error::NotAllowed(format!("{id} {obstacle}"))),
                (None, None) => tasks.push(task.ok_or_else(|| Error::not_found("task", id))?),
                (None, Some(filter)) => tasks.extend(task.filter(|task| filter.still_finds(task))),
                (Some(_), Some(_)) => {}
            }
        }
        Ok(tasks)
    }
}

async fn correct(tx: &mut Transaction, mut task: Task, request: &Request) -> Result<()> {
    let earlier = tx.parts::<RequestItem>(task.id).await?;
    if earlier.len() != request.items.len() {
        task.rows.clear();
    }
    earlier.iter().for_each(|item| tx.delete::<RequestItem>(task.id.part(item.number)));
    task.document = BodyId::new(task.id, format_args!("document-{}", tx.number()));
    task.from_client = None;
    task.corrections.push((tx.now, task.document.clone()));
    task.warnings.retain(|warning| lifecycle::explains_mark(warning));
    task.warnings.extend(request.warnings.iter().map(ToString::to_string));
    tx.save_content(&mut task, request);
    tx.save(task.clone());
    if let Some(process) = tx.survivor(task.process).await? {
        tx.link(process, &request.marks.keys(&task.lane, None)).await?;
    }
    Ok(())
}

impl TaskAction {
    /// As an order, and as a past participle.
    pub fn verbs(&self) -> [&'static str; 2] {
        match self {
            Self::Retry { new_id: false } => ["retry", "retried"],
            Self::Retry { new_id: true } => ["retry under a new MessageID", "retried"],
            Self::Correct(_) => ["correct", "retried"],
            Self::Cancel => ["cancel", "cancelled"],
            Self::Check => ["check", "checked"],
        }
    }

    /// Completes a sentence that starts with the task's ID.
    fn obstacle(&self, task: &Task) -> Option<String> {
        match (self, task.state()) {
            (Self::Check, _) => {
                (!task.has_open_mark()).then(|| "has no mark or unanswered connection, or is checked already".into())
            }
            (_, state @ (TaskState::Ready | TaskState::Rejected | TaskState::Cancelled)) => {
                let job = task.job.as_ref().filter(|_| task.has_ended_in_vain());
                let remedy = job.map_or("submit it anew".into(), |job| format!("use `jobs retry {}`", job.id));
                Some(format!("is {state}, which is final; to send it again, {remedy}"))
            }
            (Self::Cancel, _) => None,
            _ if task.owner().is_some() => Some("is in an attempt now; wait for that to end".into()),
            (Self::Retry { new_id: false }, _) if task.phase == Phase::InLine => {
                Some("waits behind an earlier task of its process; retry or cancel that one".into())
            }
            (Self::Correct(request), _) if request.operation != task.operation => {
                Some(format!("is a {} request, and the new document is a {}", task.operation, request.operation))
            }
            _ => None,
        }
    }
}
