//! `/v1/tasks`.

use axum::Json;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::catalogue::{Ignoring, Reading};
use super::document::Document;
use super::lists::{Count, DryRun, List, Paging};
use super::problem::Answer;
use super::waiting::{Wait, submitted, unless_purged};
use super::{App, Routes, Shared};
use crate::admin::{Actor, Selection, act_on_tasks, listed};
use crate::error::Error;
use crate::hub::{Detail, TaskView};
use crate::model::{Accepted, BatchId, Name, Request, Submission, TaskId, TaskState, time};
use crate::queue::{Acceptance, ActionReport, Slices, TaskAction};
use crate::store::TaskFilter;

#[derive(Deserialize, IntoParams)]
struct Sending {
    /// Your name for the process that the request belongs to
    process: Option<Name>,
    /// Stop trying at this time, or after this long
    #[serde(default, deserialize_with = "time::future")]
    #[param(value_type = Option<String>)]
    not_after: Option<Timestamp>,
    /// The same as the header `Idempotency-Key`
    key: Option<Name>,
    /// For a sheet: also send the rows that were sent before
    #[serde(default)]
    again: bool,
    /// The name of the file that the body came from, for lists and searches
    source: Option<Name>,
}

/// What became of a sheet.
#[derive(Serialize, ToSchema)]
pub struct BatchView {
    batch: BatchId,
    /// The new tasks.
    tasks: Vec<TaskId>,
    /// The rows that were sent before, and the tasks that have them.
    skipped_rows: Vec<u32>,
    earlier_tasks: Vec<TaskId>,
}

#[derive(Deserialize, IntoParams)]
struct Showing {
    /// Also what each attempt sent and received
    #[serde(default)]
    bodies: bool,
}

#[derive(Deserialize, IntoParams)]
struct Retrying {
    /// Give up a MessageID in doubt, which marks the task as a possible duplicate
    #[serde(default)]
    new_id: bool,
    /// Also when its job ended by Fail, or has run an on-error edsn route
    #[serde(default)]
    force: bool,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(send_task, list_tasks))
        .routes(routes!(count_tasks))
        .routes(routes!(show_task))
        .routes(routes!(retry_task))
        .routes(routes!(cancel_task))
        .routes(routes!(retry_tasks))
        .routes(routes!(cancel_tasks))
        .routes(routes!(check_task))
        .routes(routes!(check_tasks))
}

/// Store a request, and deliver it
///
/// A sheet gets a `BatchView` as its answer. In a multipart body the first part is the request, and the others are its files.
#[utoipa::path(post, path = "/v1/tasks", tag = "tasks",
    params(Reading, Ignoring, Sending, Wait,
        ("Idempotency-Key" = Option<String>, Header, description = "With the same key, the first task is returned")),
    request_body(content((String = "application/xml"), (Object = "application/json"), (String = "text/csv"), (String = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"), (Object = "multipart/form-data"))),
    responses(
        (status = 202, description = "It is stored, and still pending", body = TaskView),
        (status = 200, description = "It is no longer pending; see its state", body = TaskView)))]
async fn send_task(
    app: Shared,
    Query(reading): Query<Reading>,
    ignoring: Ignoring,
    Query(sending): Query<Sending>,
    Query(wait): Query<Wait>,
    document: Document,
) -> Answer<Response> {
    let gateway = &app.engine.gateway;
    let (key, mut requests) = (document.key.as_ref().or(sending.key.as_ref()), Slices::default());
    let party = reading.read(gateway, &document, ignoring, |mut request| {
        key.iter().for_each(|key| request.set_key(key.to_string(), None));
        requests.push(Request { source: sending.source.as_ref().map(Name::to_string), ..request });
    })?;
    let Sending { process, not_after, again, .. } = sending;
    let submission = Submission { process, not_after, again, ..Submission::new(party) };
    let (batch, is_sheet) = (submission.batch, requests.is_sheet);
    let Acceptance { accepted, stored } = gateway.writer.submit(submission, requests, &app.node.abandon).await?;
    drop(document);
    if is_sheet {
        return Ok(sheet_submitted(&app, batch, &accepted, wait).await);
    }
    let id = accepted[0].task;
    let view = unless_purged(match (wait.until(&app, gateway.writer.task_end(id)).await, stored) {
        (Some(Ok(ended)), _) => Box::pin(TaskView::of(gateway, ended, Detail::Full)).await,
        (_, Some((task, process, attempt))) if wait.is_none() => {
            Box::pin(TaskView::of_new(gateway, task, process, attempt)).await
        }
        _ => Box::pin(TaskView::load(gateway, id, Detail::Full)).await,
    })?;
    Ok(submitted("tasks", id, view.as_ref().map(|view| (view, view.state != TaskState::Pending))))
}

/// List tasks, without their attempts and replies
#[utoipa::path(get, path = "/v1/tasks", tag = "tasks", params(TaskFilter, Paging),
    responses((status = 200, description = "A page", body = List<TaskView>)))]
async fn list_tasks(app: Shared, filter: Query<TaskFilter>, paging: Query<Paging>) -> Answer<Json<List<TaskView>>> {
    let gateway = &app.engine.gateway;
    let tasks = gateway.store.tasks(&filter, &paging.page()).await?;
    let mut list = paging.list(tasks, |task| listed(gateway, task, Detail::Summary, &filter)).await?;
    list.note = gateway.store.note_on_search(&filter.search).await?;
    Ok(Json(list))
}

/// Count tasks
#[utoipa::path(get, path = "/v1/tasks/count", tag = "tasks", params(TaskFilter),
    responses((status = 200, description = "How many the filter finds", body = Count)))]
async fn count_tasks(app: Shared, filter: Query<TaskFilter>) -> Answer<Json<Count>> {
    Ok(Json(Count { count: app.engine.gateway.store.count_tasks(&filter).await? }))
}

/// Show a task with its attempts and reply
#[utoipa::path(get, path = "/v1/tasks/{id}", tag = "tasks", params(("id" = TaskId, Path), Showing, Wait),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn show_task(
    app: Shared,
    Path(id): Path<TaskId>,
    showing: Query<Showing>,
    wait: Query<Wait>,
) -> Answer<Json<TaskView>> {
    wait.until(&app, app.node.writer.task_end(id)).await;
    Ok(Json(TaskView::load(&app.engine.gateway, id, if showing.bodies { Detail::Bodies } else { Detail::Full }).await?))
}

/// Make a task in error, or a waiting one, due now
#[utoipa::path(post, path = "/v1/tasks/{id}/retry", tag = "tasks", params(("id" = TaskId, Path), Retrying),
    request_body(description = "A corrected document to send instead", content((Option<String> = "application/xml"))),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn retry_task(
    app: Shared,
    actor: Actor,
    Path(id): Path<TaskId>,
    retrying: Query<Retrying>,
    document: Document,
) -> Answer<Json<TaskView>> {
    let action = match &document.bytes[..] {
        [] => TaskAction::Retry { new_id: retrying.new_id },
        corrected => {
            TaskAction::Correct(Request::correction(&app.engine.gateway, id, corrected, document.charset).await?.into())
        }
    };
    change_one(&app, &actor, id, &action, retrying.force).await
}

/// Stop a pending task, or one in error, for good
#[utoipa::path(post, path = "/v1/tasks/{id}/cancel", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn cancel_task(app: Shared, actor: Actor, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    change_one(&app, &actor, id, &TaskAction::Cancel, false).await
}

/// Retry all tasks that a filter finds
#[utoipa::path(post, path = "/v1/tasks/retry", tag = "tasks", params(TaskFilter, Retrying, DryRun),
    responses((status = 200, description = "What was done", body = ActionReport)))]
async fn retry_tasks(
    app: Shared,
    actor: Actor,
    Query(filter): Query<TaskFilter>,
    retrying: Query<Retrying>,
    run: Query<DryRun>,
) -> Answer<Json<ActionReport>> {
    let action = TaskAction::Retry { new_id: retrying.new_id };
    Ok(Json(act_on_tasks(&app.engine.gateway, run.or(&actor), &selection(filter)?, &action, retrying.force).await?))
}

/// Cancel all tasks that a filter finds
#[utoipa::path(post, path = "/v1/tasks/cancel", tag = "tasks", params(TaskFilter, DryRun),
    responses((status = 200, description = "What was done", body = ActionReport)))]
async fn cancel_tasks(
    app: Shared,
    actor: Actor,
    Query(filter): Query<TaskFilter>,
    run: Query<DryRun>,
) -> Answer<Json<ActionReport>> {
    Ok(Json(act_on_tasks(&app.engine.gateway, run.or(&actor), &selection(filter)?, &TaskAction::Cancel, false).await?))
}

/// Say that someone has looked into a task's marks
#[utoipa::path(post, path = "/v1/tasks/{id}/check", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn check_task(app: Shared, actor: Actor, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    change_one(&app, &actor, id, &TaskAction::Check, false).await
}

/// Check all tasks that a filter finds
#[utoipa::path(post, path = "/v1/tasks/check", tag = "tasks", params(TaskFilter, DryRun),
    responses((status = 200, description = "What was done", body = ActionReport)))]
async fn check_tasks(
    app: Shared,
    actor: Actor,
    Query(filter): Query<TaskFilter>,
    run: Query<DryRun>,
) -> Answer<Json<ActionReport>> {
    Ok(Json(act_on_tasks(&app.engine.gateway, run.or(&actor), &selection(filter)?, &TaskAction::Check, false).await?))
}

async fn sheet_submitted(app: &App, batch: BatchId, accepted: &[Accepted], wait: Wait) -> Response {
    let mut status = StatusCode::ACCEPTED;
    let all_end = async {
        for one in accepted {
            // An earlier task may have been purged.
            if app.node.writer.task_end(one.task).await.is_err_and(|error| error.is_passing()) {
                return;
            }
        }
        status = StatusCode::OK;
    };
    wait.until(app, all_end).await;
    let tasks = |is_new| accepted.iter().filter(|one| one.is_new == is_new).map(|one| one.task).collect();
    let skipped_rows = accepted.iter().flat_map(|one| one.skipped_rows.clone()).collect();
    let view = BatchView { batch, tasks: tasks(true), skipped_rows, earlier_tasks: tasks(false) };
    (status, [(header::LOCATION, format!("/v1/tasks?batch={batch}"))], Json(view)).into_response()
}

async fn change_one(app: &App, actor: &Actor, id: TaskId, action: &TaskAction, force: bool) -> Answer<Json<TaskView>> {
    act_on_tasks(&app.engine.gateway, Some(actor), &Selection::Ids(vec![id]), action, force).await?;
    Ok(Json(TaskView::load(&app.engine.gateway, id, Detail::Full).await?))
}

pub fn selection<Id, Filter: Default + PartialEq>(filter: Filter) -> Result<Selection<Id, Filter>, Error> {
    Selection::new(Vec::new(), filter).map_err(|_| Error::invalid("give a filter, such as ?state=error"))
}
