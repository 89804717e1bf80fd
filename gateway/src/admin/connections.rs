//! The connections of a task that a filter is about.

use crate::error::Result;
use crate::gateway::Gateway;
use crate::hub::{Detail, TaskView};
use crate::jobs::results_sheet::connections;
use crate::model::{Connection, PolledItem, Task, TaskState, fold};
use crate::store::{Store, TaskFilter};

/// A task in a list. If the filter is about some of its connections, it names those.
pub async fn listed(gateway: &Gateway, task: Task, detail: Detail, filter: &TaskFilter) -> Result<TaskView> {
    let is_about_some = filter.search.is_some() || filter.state == Some(TaskState::Rejected);
    let mut connections = Vec::new();
    if is_about_some && task.connections + task.polled_rejections > 0 {
        connections = connections_of(&gateway.store, &task, filter).await?;
        // It was found by something else, such as its file's name.
        if connections.len() > 1 && connections.len() == task.connections as usize && task.count_rejected() == 0 {
            connections.clear();
        }
    }
    Ok(TaskView { connections, ..TaskView::of(gateway, task, detail).await? })
}

pub(super) async fn connections_of(store: &Store, task: &Task, filter: &TaskFilter) -> Result<Vec<Connection>> {
    let only_rejected = filter.state == Some(TaskState::Rejected);
    let mut all: Vec<_> = match task.connections {
        0 if only_rejected && task.polled_rejections > 0 => {
            let items = store.parts::<PolledItem>(task.id).await?;
            items.iter().filter(|item| !item.is_of_batch).map(Connection::of_result).collect()
        }
        _ => connections(store, task).await?,
    };
    if let Some(term) = filter.search.as_deref().map(fold)
        && let Some(partly) =
            [false, true].into_iter().find(|partly| all.iter().any(|one| one.subject.has(&term, *partly)))
    {
        all.retain(|one| one.subject.has(&term, partly));
    }
    all.retain(|one| !only_rejected || one.state == TaskState::Rejected);
    Ok(all)
}
