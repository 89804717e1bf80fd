//! What an administrator does to tasks: retry and cancel, one by one or by filter.

use super::draft::Draft;
use super::lifecycle;
use super::request::Request;
use crate::error::{Error, Result};
use crate::gateway::despite_conflicts;
use crate::id::TaskId;
use crate::store::{BodyId, Page, Store, Stored, Task, TaskFilter, TaskState};

const TASKS_PER_COMMIT: usize = 200;

pub enum Action {
    Retry {
        new_id: bool,
    },
    /// A retry with a corrected document.
    Correct(Box<Request>),
    Cancel,
}

pub enum Selection {
    /// All must allow the action, or nothing is done.
    Ids(Vec<TaskId>),
    /// Those that do not allow the action are passed over.
    Filter(TaskFilter),
}

#[derive(Debug, Default)]
pub struct ActionReport {
    pub changed: Vec<TaskId>,
    /// How many of those the action marked as possible duplicates.
    pub marked: usize,
}

/// With `dry_run`, reports what would happen and changes nothing.
pub async fn act(store: &Store, selection: &Selection, action: &Action, dry_run: bool) -> Result<ActionReport> {
    let filter = match selection {
        Selection::Filter(filter) => filter,
        Selection::Ids(ids) => {
            return despite_conflicts(|| async {
                apply(store, named(store, ids, action).await?, action, dry_run).await
            })
            .await;
        }
    };
    let mut report = ActionReport::default();
    let mut page = Page::first(TASKS_PER_COMMIT);
    loop {
        let (part, last) = despite_conflicts(|| async {
            let mut tasks = store.tasks(filter, &page).await?;
            let last = tasks.last().map(|task| task.id.to_string());
            tasks.retain(|task| action.obstacle(task).is_none());
            Ok((apply(store, tasks, action, dry_run).await?, last))
        })
        .await?;
        report.changed.extend(part.changed);
        report.marked += part.marked;
        match last {
            Some(last) => page.after = Some(last),
            None => return Ok(report),
        }
    }
}

async fn named(store: &Store, ids: &[TaskId], action: &Action) -> Result<Vec<Stored<Task>>> {
    let mut tasks = Vec::new();
    for id in ids.iter().collect::<std::collections::BTreeSet<_>>() {
        let task: Stored<Task> = store.get(id).await?.ok_or_else(|| Error::not_found("task", id))?;
        if let Some(obstacle) = action.obstacle(&task) {
            return Err(Error::NotAllowed(format!("{id} {obstacle}")));
        }
        tasks.push(task);
    }
    Ok(tasks)
}

async fn apply(store: &Store, tasks: Vec<Stored<Task>>, action: &Action, dry_run: bool) -> Result<ActionReport> {
    let mut draft = Draft::new(store);
    let mut report = ActionReport::default();
    for mut task in tasks {
        let was_marked = task.possible_duplicate;
        let mut keys = Vec::new();
        match action {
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
                task.subject = request.marks.subject();
                draft.changes.add_body(&task.document, request.document.clone());
                request.marks.terms().for_each(|term| draft.changes.add_term(term, task.id));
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
    if !dry_run {
        draft.commit().await?;
    }
    Ok(report)
}

impl Action {
    /// Completes a sentence that starts with the task's ID.
    fn obstacle(&self, task: &Task) -> Option<String> {
        match (self, task.state()) {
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
