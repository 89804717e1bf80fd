//! Asks again for the results that polls have not brought.

use std::collections::BTreeSet;

use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::gateway::Gateway;
use crate::model::{BatchId, ConfirmationId, Request, RequestItem, Submission, Task, TaskId};
use crate::queue::AskAgain;
use crate::store::{Page, TaskFilter};

#[derive(Debug, Serialize, ToSchema)]
pub struct AskedAgain {
    pub connections: usize,
    /// The new tasks, and their batch.
    pub tasks: Vec<TaskId>,
    pub batch: BatchId,
    /// The tasks that had those connections.
    pub earlier: Vec<TaskId>,
    /// After a dry run: give this to act on only these, once.
    pub confirmation: Option<ConfirmationId>,
}

/// Sends P4's unanswered connections again. Only reading a meter is harmless to repeat.
pub async fn repeat_unanswered(
    gateway: &Gateway,
    filter: &TaskFilter,
    among: Option<BTreeSet<TaskId>>,
    dry_run: bool,
) -> Result<AskedAgain> {
    let (store, mut report) = (
        &gateway.store,
        AskedAgain {
            connections: 0,
            tasks: Vec::new(),
            batch: BatchId::generate(),
            earlier: Vec::new(),
            confirmation: None,
        },
    );
    let mut page = Page::first(1);
    while let Some(first) = store.unanswered(filter, &page).await?.pop() {
        page.after = Some(first.task.part(99_999_999));
        let task = store.require::<Task>(first.task).await?;
        let operation = gateway.catalogue.operation(&task.operation, Some(&task.lane.service))?;
        // A new task may be ready, and so unanswered, before this loop gets to it.
        if !operation.is_p4() || task.batch == report.batch || among.as_ref().is_some_and(|ids| !ids.contains(&task.id))
        {
            continue;
        }
        report.earlier.push(task.id);
        if dry_run {
            report.connections += RequestItem::awaited(store.parts(task.id).await?, filter.search.as_deref()).len();
            continue;
        }
        let (Task { lane, operation, source, rows, .. }, document) = (task.clone(), store.body(&task.document).await?);
        let request = Request {
            service: lane.service,
            operation,
            source,
            rows,
            document,
            has_results: true,
            ..Request::default()
        };
        let submission = Submission { batch: report.batch, target: lane.target, ..Submission::new(lane.party) };
        let ask = AskAgain { task: task.id, search: filter.search.clone(), submission, request };
        let (connections, new) = gateway.writer.run(ask).await?;
        report.connections += connections;
        report.tasks.extend(new);
    }
    Ok(report)
}
