//! `/v1/tasks`.

use axum::Json;
use axum::extract::{Path, Query};
use axum::response::Response;
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::catalogue::Reading;
use super::document::Document;
use super::lists::{Count, DryRun, List, Paging};
use super::problem::Answer;
use super::waiting::{Wait, submitted};
use super::{App, Routes, Shared};
use crate::delivery::{Action, ActionReport, Request, Selection, Submission, submit};
use crate::error::Error;
use crate::id::{BatchId, Name, TaskId};
use crate::operations::{Detail, TaskView, act_on_tasks, task_end};
use crate::store::{Target, TaskFilter, TaskState};
use crate::time;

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
}

/// Store a request, and deliver it
#[utoipa::path(post, path = "/v1/tasks", tag = "tasks",
    params(Reading, Sending, Wait,
        ("Idempotency-Key" = Option<String>, Header, description = "With the same key, the first task is returned")),
    request_body(content((String = "application/xml"), (Object = "application/json"))),
    responses(
        (status = 202, description = "It is stored, and still pending", body = TaskView),
        (status = 200, description = "It is no longer pending; see its state", body = TaskView)))]
async fn send_task(
    app: Shared,
    Query(reading): Query<Reading>,
    Query(sending): Query<Sending>,
    Query(wait): Query<Wait>,
    document: Document,
) -> Answer<Response> {
    let gateway = &app.engine.gateway;
    let (party, mut request) = reading.read(gateway, &document)?;
    request.key = document.key.as_ref().or(sending.key.as_ref()).map(Name::to_string);
    let submission = Submission {
        requests: vec![request],
        batch: BatchId::generate(),
        target: Target::Live,
        party,
        process: sending.process,
        not_after: sending.not_after,
        job: None,
    };
    let id = submit(&gateway.store, &submission).await?[0].task;
    drop((submission, document));
    wait.until(&app, task_end(&gateway.store, id)).await;
    let view = TaskView::load(gateway, id, Detail::Full).await.ok();
    Ok(submitted("tasks", id, view.as_ref().map(|view| (view, view.state != TaskState::Pending))))
}

/// List tasks, without their attempts and replies
#[utoipa::path(get, path = "/v1/tasks", tag = "tasks", params(TaskFilter, Paging),
    responses((status = 200, description = "A page", body = List<TaskView>)))]
async fn list_tasks(app: Shared, filter: Query<TaskFilter>, paging: Query<Paging>) -> Answer<Json<List<TaskView>>> {
    let gateway = &app.engine.gateway;
    let tasks = gateway.store.tasks(&filter, &paging.page()).await?;
    Ok(Json(paging.list(tasks, |task| TaskView::of(gateway, task, Detail::Summary)).await?))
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
    wait.until(&app, task_end(&app.engine.gateway.store, id)).await;
    Ok(Json(TaskView::load(&app.engine.gateway, id, if showing.bodies { Detail::Bodies } else { Detail::Full }).await?))
}

/// Make a task in error, or a waiting one, due now
#[utoipa::path(post, path = "/v1/tasks/{id}/retry", tag = "tasks", params(("id" = TaskId, Path), Retrying),
    request_body(description = "A corrected document to send instead", content((Option<String> = "application/xml"))),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn retry_task(
    app: Shared,
    Path(id): Path<TaskId>,
    retrying: Query<Retrying>,
    document: Document,
) -> Answer<Json<TaskView>> {
    let action = match &document.bytes[..] {
        [] => Action::Retry { new_id: retrying.new_id },
        corrected => Action::Correct(Request::correction(&app.engine.gateway, id, corrected).await?.into()),
    };
    change_one(&app, id, &action, retrying.force).await
}

/// Stop a pending task, or one in error, for good
#[utoipa::path(post, path = "/v1/tasks/{id}/cancel", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn cancel_task(app: Shared, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    change_one(&app, id, &Action::Cancel, false).await
}

/// Retry all tasks that a filter finds
#[utoipa::path(post, path = "/v1/tasks/retry", tag = "tasks", params(TaskFilter, Retrying, DryRun),
    responses((status = 200, description = "What was done", body = ActionReport)))]
async fn retry_tasks(
    app: Shared,
    Query(filter): Query<TaskFilter>,
    retrying: Query<Retrying>,
    run: Query<DryRun>,
) -> Answer<Json<ActionReport>> {
    let action = Action::Retry { new_id: retrying.new_id };
    Ok(Json(act_on_tasks(&app.engine, &selection(filter)?, &action, retrying.force, run.dry_run).await?))
}

/// Cancel all tasks that a filter finds
#[utoipa::path(post, path = "/v1/tasks/cancel", tag = "tasks", params(TaskFilter, DryRun),
    responses((status = 200, description = "What was done", body = ActionReport)))]
async fn cancel_tasks(app: Shared, Query(filter): Query<TaskFilter>, run: Query<DryRun>) -> Answer<Json<ActionReport>> {
    Ok(Json(act_on_tasks(&app.engine, &selection(filter)?, &Action::Cancel, false, run.dry_run).await?))
}

async fn change_one(app: &App, id: TaskId, action: &Action, force: bool) -> Answer<Json<TaskView>> {
    act_on_tasks(&app.engine, &Selection::Ids(vec![id]), action, force, false).await?;
    Ok(Json(TaskView::load(&app.engine.gateway, id, Detail::Full).await?))
}

pub fn selection<Id, Filter: Default + PartialEq>(filter: Filter) -> Result<Selection<Id, Filter>, Error> {
    Selection::new(Vec::new(), filter).map_err(|_| Error::invalid("give a filter, such as ?state=error"))
}
