//! What an administrator does to tasks: retry and cancel, one by one or by filter.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use serde::Serialize;
use utoipa::ToSchema;

use super::draft::Draft;
use super::lifecycle;
use super::request::Request;
use crate::error::{Error, Result};
use crate::gateway::{despite_conflicts, find};
use crate::id::TaskId;
use crate::store::{BodyId, Changes, Page, Store, Stored, Task, TaskFilter, TaskState};

const TASKS_PER_COMMIT: usize = 200;

pub enum Action {
    Retry {
        new_id: bool,
    },
    /// A retry with a corrected document.
    Correct(Box<Request>),
    Cancel,
    /// Says that someone has looked into its marks.
    Check,
}

pub enum Selection<Id, Filter> {
    /// All must allow the action, or nothing is done.
    Ids(Vec<Id>),
    /// Those that do not allow the action are passed over.
    Filter(Filter),
}

/// Lets whoever made the tasks take part in a retry, without delivery knowing who that is.
pub trait Oversight: Sync {
    /// Returns what to commit with the retry, and the tasks that must be left alone, with the reason.
    fn review<'a>(&'a self, tasks: &'a [Stored<Task>]) -> BoxFuture<'a, Result<(Changes, BTreeMap<TaskId, String>)>>;
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct ActionReport {
    pub changed: Vec<TaskId>,
    /// How many of those the action marked as possible duplicates.
    pub marked: usize,
    /// How many of the filter's tasks their jobs kept back, and why the first was.
    pub passed_over: usize,
    pub objection: Option<String>,
}

/// With `dry_run`, reports what would happen and changes nothing.
pub async fn act(
    store: &Store,
    selection: &Selection<TaskId, TaskFilter>,
    action: &Action,
    oversight: &dyn Oversight,
    dry_run: bool,
) -> Result<ActionReport> {
    let mut report = ActionReport::default();
    let mut page = Page::first(TASKS_PER_COMMIT);
    loop {
        let (part, last) = despite_conflicts(|| async {
            let mut tasks = match selection {
                Selection::Ids(ids) => named(store, ids, action).await?,
                Selection::Filter(filter) => store.tasks(filter, &page).await?,
            };
            let last = tasks.last().map(|task| task.id.to_string());
            tasks.retain(|task| action.obstacle(task).is_none());
            let (changes, vetoes) = if matches!(action, Action::Cancel | Action::Check) {
                Default::default()
            } else {
                oversight.review(&tasks).await?
            };
            let objection = vetoes.first_key_value().map(|(id, veto)| format!("{id} {veto}"));
            if let (Selection::Ids(_), Some(objection)) = (selection, &objection) {
                return Err(Error::NotAllowed(objection.clone()));
            }
            tasks.retain(|task| !vetoes.contains_key(&task.id));
            let mut draft = Draft::new(store);
            draft.changes.append(changes);
            let part = apply(&mut draft, tasks, action).await?;
            if !dry_run {
                draft.commit().await?;
            }
            Ok((ActionReport { passed_over: vetoes.len(), objection, ..part }, last))
        })
        .await?;
        report.changed.extend(part.changed);
        report.marked += part.marked;
        report.passed_over += part.passed_over;
        report.objection = report.objection.or(part.objection);
        match (last, selection) {
            (Some(last), Selection::Filter(_)) => page.after = Some(last),
            _ => return Ok(report),
        }
    }
}

impl<Id, Filter: Default + PartialEq> Selection<Id, Filter> {
    /// An empty filter is refused, so that nobody acts on everything by accident.
    pub fn new(ids: Vec<Id>, filter: Filter) -> Result<Self, &'static str> {
        match (ids.is_empty(), filter == Filter::default()) {
            (false, true) => Ok(Self::Ids(ids)),
            (true, false) => Ok(Self::Filter(filter)),
            _ => Err("give either IDs or a filter"),
        }
    }
}

async fn named(store: &Store, ids: &[TaskId], action: &Action) -> Result<Vec<Stored<Task>>> {
    let mut tasks = Vec::new();
    for id in ids.iter().collect::<std::collections::BTreeSet<_>>() {
        let task: Stored<Task> = find(store, id).await?;
        if let Some(obstacle) = action.obstacle(&task) {
            return Err(Error::NotAllowed(format!("{id} {obstacle}")));
        }
        tasks.push(task);
    }
    Ok(tasks)
}

async fn apply(draft: &mut Draft<'_>, tasks: Vec<Stored<Task>>, action: &Action) -> Result<ActionReport> {
    let mut report = ActionReport::default();
    for mut task in tasks {
        let was_marked = task.possible_duplicate;
        let mut keys = Vec::new();
        match action {
            Action::Check => {
                task.checked = true;
                report.changed.push(task.id);
                draft.changes.save(&mut task);
                continue;
            }
            Action::Cancel => lifecycle::cancel(&mut task, draft.now),
            Action::Retry { new_id } => {
                if *new_id {
                    lifecycle::give_up_doubt(&mut task, "an administrator asked for a new one");
                }
                lifecycle::retry(&mut task, draft.now);
            }
            Action::Correct(request) => {
                lifecycle::give_up_doubt(&mut task, "the document was corrected");
                task.document = BodyId::new(task.id, format_args!("document-{}", draft.now.as_microsecond()));
                let earlier = draft.store.parts(task.id).await?;
                if earlier.len() != request.items.len() {
                    task.rows.clear();
                }
                request.fill(&mut task, &mut draft.changes, earlier);
                keys = request.marks.keys(&task.lane, None);
                lifecycle::retry(&mut task, draft.now);
            }
        }
        report.changed.push(task.id);
        report.marked += usize::from(task.possible_duplicate && !was_marked);
        let process = task.process;
        draft.update(task).await?;
        draft.link(process, &keys).await?;
    }
    Ok(report)
}

impl Action {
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
            (Self::Check, _) => (!task.has_open_mark()).then(|| "has no mark, or is checked already".into()),
            (_, state @ (TaskState::Ready | TaskState::Rejected | TaskState::Cancelled)) => {
                Some(format!("is {state}, which is final; to send it again, submit it anew"))
            }
            (Self::Cancel, _) => None,
            _ if task.owner().is_some() => Some("is in an attempt now; wait for that to end".into()),
            (Self::Correct(request), _) if request.operation.name() != task.operation => {
                Some(format!("is a {} request, and the new document is a {}", task.operation, request.operation.name()))
            }
            _ => None,
        }
    }
}
