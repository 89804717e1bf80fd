//! What comes back from tasks besides their replies: files, a sheet, what is still unanswered, and
//! a connection's or a batch's standing.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use futures_util::stream;
use http::header;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::lists::{DryRun, List, Paging};
use super::problem::Answer;
use super::{Routes, Shared};
use crate::admin::{Actor, BatchSummary, ConnectionView, ResultsSheet, SheetFormat, UnansweredView, ask_again};
use crate::error::{Error, Result};
use crate::gateway::find;
use crate::model::{BatchId, Format, Task, TaskId};
use crate::polling::AskedAgain;
use crate::requests::table::Separator;
use crate::store::{Page, Store, TaskFilter};

#[derive(Deserialize, IntoParams)]
struct Layout {
    #[serde(default)]
    format: SheetFormat,
    /// For CSV. With a semicolon it is for spreadsheets, and keeps identifiers as text
    #[serde(default)]
    separator: Separator,
}

#[derive(Deserialize, IntoParams)]
struct Earlier {
    /// The `earlier` of the answer before
    before: Option<String>,
}

/// A sheet that is not finished, and its next page of tasks.
type Writing = Option<(ResultsSheet, Page)>;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(show_attachment))
        .routes(routes!(show_sheet))
        .routes(routes!(show_connection))
        .routes(routes!(show_batch))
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

/// All tasks that a filter finds as a sheet, with a row for each connection
#[utoipa::path(get, path = "/v1/tasks/sheet", tag = "tasks", params(TaskFilter, Layout),
    responses((status = 200, description = "CSV, or a workbook", content_type = "text/csv")))]
async fn show_sheet(
    app: Shared,
    Query(filter): Query<TaskFilter>,
    Query(layout): Query<Layout>,
) -> Answer<impl IntoResponse> {
    let store = app.engine.gateway.store.clone();
    if let Some(note) = store.note_on_search(&filter.search).await? {
        return Err(Error::NotAllowed(format!("the sheet would lack rows: {note}")).into());
    }
    let start = Some((ResultsSheet::new(layout.format, layout.separator), Page::first(20)));
    let parts = stream::try_unfold(start, move |state| next_part(store.clone(), filter.clone(), state));
    let media_type = match layout.format {
        SheetFormat::Csv => "text/csv; charset=utf-8",
        SheetFormat::Xlsx => Format::Xlsx.media_type(),
    };
    Ok(([(header::CONTENT_TYPE, media_type)], Body::from_stream(parts)))
}

/// Everything that was asked and answered about one connection
#[utoipa::path(get, path = "/v1/connections/{id}", tag = "tasks", params(("id" = String, Path, description = "Its EAN"), Earlier),
    responses((status = 200, description = "Its latest events", body = ConnectionView)))]
async fn show_connection(
    app: Shared,
    Path(ean): Path<String>,
    Query(earlier): Query<Earlier>,
) -> Answer<Json<ConnectionView>> {
    Ok(Json(ConnectionView::load(&app.engine.gateway, &ean, earlier.before).await?))
}

/// How far a batch is
#[utoipa::path(get, path = "/v1/batches/{id}", tag = "tasks", params(("id" = BatchId, Path)),
    responses((status = 200, description = "Its counts", body = BatchSummary)))]
async fn show_batch(app: Shared, Path(id): Path<BatchId>) -> Answer<Json<BatchSummary>> {
    Ok(Json(BatchSummary::load(&app.engine.gateway.store, id).await?))
}

/// List the connections of P4 and Batch requests whose result has not been polled
#[utoipa::path(get, path = "/v1/tasks/unanswered", tag = "tasks", params(TaskFilter, Paging),
    responses((status = 200, description = "A page", body = List<UnansweredView>)))]
async fn list_unanswered(
    app: Shared,
    filter: Query<TaskFilter>,
    paging: Query<Paging>,
) -> Answer<Json<List<UnansweredView>>> {
    let unanswered = app.engine.gateway.store.unanswered(&filter, &paging.page()).await?;
    Ok(Json(paging.list(unanswered, |item| async { Ok(item.into()) }).await?))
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

async fn next_part(store: Store, filter: TaskFilter, state: Writing) -> Result<Option<(Vec<u8>, Writing)>> {
    let Some((mut sheet, page)) = state else { return Ok(None) };
    let tasks = store.tasks(&filter, &page).await?;
    for task in &tasks {
        sheet.add(&store, task, &filter).await?;
    }
    Ok(Some(match tasks.last() {
        Some(last) => (sheet.take_text().into(), Some((sheet, Page { after: Some(last.id.to_string()), ..page }))),
        None => (sheet.finish()?, None),
    }))
}
