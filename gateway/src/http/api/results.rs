//! What comes back from tasks besides their replies: files, a sheet, and what is still unanswered.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use http::header;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::lists::{DryRun, List, Paging};
use super::problem::Answer;
use super::{Routes, Shared};
use crate::admin::{Actor, UnansweredView, ask_again, sheet_heading, sheet_rows};
use crate::error::{Error, Result};
use crate::gateway::find;
use crate::model::{Task, TaskId};
use crate::polling::AskedAgain;
use crate::requests::table::Separator;
use crate::store::{Page, Store, TaskFilter};

#[derive(Deserialize, IntoParams)]
struct Layout {
    #[serde(default)]
    separator: Separator,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(show_attachment))
        .routes(routes!(show_sheet))
        .routes(routes!(list_unanswered))
        .routes(routes!(repeat_unanswered))
}

/// A file that came with a task's reply
#[utoipa::path(get, path = "/v1/tasks/{id}/attachments/{number}", tag = "tasks",
    params(("id" = TaskId, Path), ("number" = usize, Path, description = "Its place in `reply_attachments`, from 1")),
    responses((status = 200, description = "The file", content_type = "application/octet-stream")))]
async fn show_attachment(app: Shared, Path((id, number)): Path<(TaskId, usize)>) -> Answer<impl IntoResponse> {
    let store = &app.engine.gateway.store;
    let task = find::<Task>(store, id).await?;
    let file =
        task.reply_attachments.get(number.wrapping_sub(1)).ok_or_else(|| Error::not_found("attachment", number))?;
    Ok(([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], store.body(&file.body).await?))
}

/// All tasks that a filter finds as CSV, with a row for each connection
#[utoipa::path(get, path = "/v1/tasks/sheet", tag = "tasks", params(TaskFilter, Layout),
    responses((status = 200, description = "The sheet", content_type = "text/csv")))]
async fn show_sheet(
    app: Shared,
    Query(filter): Query<TaskFilter>,
    Query(Layout { separator }): Query<Layout>,
) -> impl IntoResponse {
    let store = app.engine.gateway.store.clone();
    let rows =
        stream::try_unfold(Page::first(20), move |page| next_rows(store.clone(), filter.clone(), page, separator));
    let body = Body::from_stream(stream::iter([Ok(sheet_heading(separator))]).chain(rows));
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], body)
}

/// List the connections of P4 and Batch requests whose result has not been polled
#[utoipa::path(get, path = "/v1/tasks/unanswered", tag = "tasks", params(TaskFilter, Paging),
    responses((status = 200, description = "A page", body = List<UnansweredView>)))]
async fn list_unanswered(
    app: Shared,
    filter: Query<TaskFilter>,
    paging: Query<Paging>,
) -> Answer<Json<List<UnansweredView>>> {
    let questions = app.engine.gateway.store.unanswered(&filter, &paging.page()).await?;
    Ok(Json(paging.list(questions, |question| async { Ok(question.into()) }).await?))
}

/// Send P4's unanswered connections again
#[utoipa::path(post, path = "/v1/tasks/ask-again", tag = "tasks", params(TaskFilter, DryRun),
    responses((status = 200, description = "What was done", body = AskedAgain)))]
async fn repeat_unanswered(
    app: Shared,
    actor: Actor,
    filter: Query<TaskFilter>,
    run: Query<DryRun>,
) -> Answer<Json<AskedAgain>> {
    Ok(Json(ask_again(&app.engine.gateway, run.or(&actor), &filter).await?))
}

async fn next_rows(
    store: Store,
    filter: TaskFilter,
    page: Page,
    separator: Separator,
) -> Result<Option<(String, Page)>> {
    let (tasks, mut rows) = (store.tasks(&filter, &page).await?, String::new());
    for task in &tasks {
        rows += &sheet_rows(&store, task, separator).await?;
    }
    Ok(tasks.last().map(|last| (rows, Page { after: Some(last.id.to_string()), ..page })))
}
