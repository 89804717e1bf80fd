//! `/v1/jobs`, and starting them.

use axum::Json;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use edsn_schemas::Charset;
use http::{StatusCode, header};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::document::Document;
use super::lists::{Count, DryRun, List, Paging};
use super::problem::{Answer, ProblemDetails};
use super::tasks::selection;
use super::waiting::{Wait, submitted, unless_purged};
use super::{App, Routes, Shared};
use crate::admin::{Actor, JobReport, JobView, Selection, act_on_jobs, entry, job_input};
use crate::error::Error;
use crate::model::{JobId, JobState, Name};
use crate::profiles::Offer;
use crate::queue::JobAction;
use crate::store::JobFilter;

#[derive(Deserialize, IntoParams)]
struct Starting {
    /// A test job, which never reaches the real hub
    #[serde(default)]
    test: bool,
    /// The same as the header `Idempotency-Key`
    key: Option<Name>,
    /// The body's encoding, such as `windows-1252`; by default the charset of its `Content-Type`
    #[param(value_type = Option<String>)]
    encoding: Option<Charset>,
    /// The sheet to read, in a workbook with several
    sheet: Option<String>,
}

#[derive(Deserialize, IntoParams)]
struct Force {
    /// Also where the hub may get a request twice
    #[serde(default)]
    force: bool,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_job))
        .routes(routes!(list_jobs))
        .routes(routes!(count_jobs))
        .routes(routes!(show_job))
        .routes(routes!(show_input))
        .routes(routes!(retry_job))
        .routes(routes!(restart_job))
        .routes(routes!(remove_job))
        .routes(routes!(retry_jobs))
        .routes(routes!(restart_jobs))
        .routes(routes!(remove_jobs))
        .routes(routes!(check_job))
        .routes(routes!(check_jobs))
}

/// Store input as a job, and run it
#[utoipa::path(post, path = "/v1/profiles/{name}/jobs", tag = "jobs",
    params(("name" = String, Path), Starting, Wait,
        ("set" = Option<Vec<String>>, Query, description = "An input entry of the dictionary, as NAME=VALUE"),
        ("Idempotency-Key" = Option<String>, Header, description = "With the same key, the first job is returned")),
    request_body(content((Object = "application/json"), (String = "application/xml"), (String = "text/csv"), (String = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"))),
    responses(
        (status = 202, description = "It is stored, and has not ended", body = JobView),
        (status = 200, description = "It has ended; see its state", body = JobView)))]
async fn start_job(
    app: Shared,
    Path(name): Path<Name>,
    Query(starting): Query<Starting>,
    Query(wait): Query<Wait>,
    Query(parameters): Query<Vec<(String, String)>>,
    document: Document,
) -> Answer<Response> {
    if !document.attachments.is_empty() {
        return Err(ProblemDetails::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "a job has one input; send one part"));
    }
    let given = parameters.iter().filter(|(name, _)| name == "set").map(|(_, text)| entry(text));
    let offer = Offer {
        bytes: document.bytes.clone(),
        format: document.format,
        charset: starting.encoding.or(document.charset),
        sheet: starting.sheet,
        key: document.key.as_ref().or(starting.key.as_ref()).map(Name::to_string),
        given: given.collect::<Result<_, _>>().map_err(|advice| Error::invalid(format_args!("set: {advice}")))?,
        test: starting.test,
        ..Offer::default()
    };
    let started = app.engine.start_job(&name, &offer).await?;
    let (store, id) = (&app.engine.gateway.store, started.job);
    drop((offer, document));
    let view = match (wait.until(&app, app.node.writer.job_end(id)).await, started.stored) {
        (Some(Ok(ended)), _) => JobView::with_items(store, ended).await,
        (_, Some(stored)) if wait.is_none() => JobView::of(store, *stored).await,
        _ => JobView::load(store, id).await,
    };
    match unless_purged(view)? {
        // Only `error_when_suspended` fails a job from here before it starts.
        Some(JobView { state: JobState::Error, started_at: None, error: Some(refusal), .. }) => {
            let mut problem = ProblemDetails::new(StatusCode::CONFLICT, refusal);
            problem.job = Some(id);
            Err(problem)
        }
        view => Ok(submitted("jobs", id, view.as_ref().map(|view| (view, view.ended_at.is_some())))),
    }
}

/// List jobs
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", params(JobFilter, Paging),
    responses((status = 200, description = "A page", body = List<JobView>)))]
async fn list_jobs(app: Shared, filter: Query<JobFilter>, paging: Query<Paging>) -> Answer<Json<List<JobView>>> {
    let store = &app.engine.gateway.store;
    Ok(Json(paging.list(store.jobs(&filter, &paging.page()).await?, |job| JobView::of(store, job)).await?))
}

/// Count jobs
#[utoipa::path(get, path = "/v1/jobs/count", tag = "jobs", params(JobFilter),
    responses((status = 200, description = "How many the filter finds", body = Count)))]
async fn count_jobs(app: Shared, filter: Query<JobFilter>) -> Answer<Json<Count>> {
    Ok(Json(Count { count: app.engine.gateway.store.count_jobs(&filter).await? }))
}

/// Show a job with its routes
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs", params(("id" = JobId, Path), Wait),
    responses((status = 200, description = "The job", body = JobView)))]
async fn show_job(app: Shared, Path(id): Path<JobId>, wait: Query<Wait>) -> Answer<Json<JobView>> {
    wait.until(&app, app.node.writer.job_end(id)).await;
    Ok(Json(JobView::load(&app.engine.gateway.store, id).await?))
}

/// A job's input, byte for byte
#[utoipa::path(get, path = "/v1/jobs/{id}/input", tag = "jobs", params(("id" = JobId, Path)),
    responses((status = 200, description = "The input", content_type = "application/octet-stream")))]
async fn show_input(app: Shared, Path(id): Path<JobId>) -> Answer<impl IntoResponse> {
    Ok(([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], job_input(&app.engine.gateway.store, id).await?))
}

/// Reopen a job at its first failed route
#[utoipa::path(post, path = "/v1/jobs/{id}/retry", tag = "jobs", params(("id" = JobId, Path), Force),
    responses((status = 200, description = "The job", body = JobView)))]
async fn retry_job(app: Shared, actor: Actor, Path(id): Path<JobId>, guard: Query<Force>) -> Answer<Json<JobView>> {
    change_one(&app, &actor, id, JobAction::Retry { force: guard.force }).await
}

/// Make a new job from a job's input, and cancel its unfinished tasks
#[utoipa::path(post, path = "/v1/jobs/{id}/restart", tag = "jobs", params(("id" = JobId, Path), Force),
    responses((status = 200, description = "The new job", body = JobView)))]
async fn restart_job(app: Shared, actor: Actor, Path(id): Path<JobId>, guard: Query<Force>) -> Answer<Json<JobView>> {
    change_one(&app, &actor, id, JobAction::Restart { force: guard.force }).await
}

/// Take a job out of its queue
#[utoipa::path(post, path = "/v1/jobs/{id}/remove", tag = "jobs", params(("id" = JobId, Path)),
    responses((status = 200, description = "The job", body = JobView)))]
async fn remove_job(app: Shared, actor: Actor, Path(id): Path<JobId>) -> Answer<Json<JobView>> {
    change_one(&app, &actor, id, JobAction::Remove).await
}

/// Retry all jobs that a filter finds
#[utoipa::path(post, path = "/v1/jobs/retry", tag = "jobs", params(JobFilter, Force, DryRun),
    responses((status = 200, description = "What was done", body = JobReport)))]
async fn retry_jobs(
    app: Shared,
    actor: Actor,
    filter: Query<JobFilter>,
    guard: Query<Force>,
    run: Query<DryRun>,
) -> Answer<Json<JobReport>> {
    change_all(&app, filter.0, JobAction::Retry { force: guard.force }, run.or(&actor)).await
}

/// Restart all jobs that a filter finds
#[utoipa::path(post, path = "/v1/jobs/restart", tag = "jobs", params(JobFilter, Force, DryRun),
    responses((status = 200, description = "What was done", body = JobReport)))]
async fn restart_jobs(
    app: Shared,
    actor: Actor,
    filter: Query<JobFilter>,
    guard: Query<Force>,
    run: Query<DryRun>,
) -> Answer<Json<JobReport>> {
    change_all(&app, filter.0, JobAction::Restart { force: guard.force }, run.or(&actor)).await
}

/// Remove all jobs that a filter finds
#[utoipa::path(post, path = "/v1/jobs/remove", tag = "jobs", params(JobFilter, DryRun),
    responses((status = 200, description = "What was done", body = JobReport)))]
async fn remove_jobs(
    app: Shared,
    actor: Actor,
    filter: Query<JobFilter>,
    run: Query<DryRun>,
) -> Answer<Json<JobReport>> {
    change_all(&app, filter.0, JobAction::Remove, run.or(&actor)).await
}

/// Accept a job's failure
#[utoipa::path(post, path = "/v1/jobs/{id}/check", tag = "jobs", params(("id" = JobId, Path)),
    responses((status = 200, description = "The job", body = JobView)))]
async fn check_job(app: Shared, actor: Actor, Path(id): Path<JobId>) -> Answer<Json<JobView>> {
    change_one(&app, &actor, id, JobAction::Check).await
}

/// Check all jobs that a filter finds
#[utoipa::path(post, path = "/v1/jobs/check", tag = "jobs", params(JobFilter, DryRun),
    responses((status = 200, description = "What was done", body = JobReport)))]
async fn check_jobs(
    app: Shared,
    actor: Actor,
    filter: Query<JobFilter>,
    run: Query<DryRun>,
) -> Answer<Json<JobReport>> {
    change_all(&app, filter.0, JobAction::Check, run.or(&actor)).await
}

async fn change_one(app: &App, actor: &Actor, id: JobId, action: JobAction) -> Answer<Json<JobView>> {
    let report = act_on_jobs(&app.engine, Some(actor), &Selection::Ids(vec![id]), action).await?;
    Ok(Json(JobView::load(&app.engine.gateway.store, report.changed.first().copied().unwrap_or(id)).await?))
}

async fn change_all(app: &App, filter: JobFilter, action: JobAction, actor: Option<&Actor>) -> Answer<Json<JobReport>> {
    Ok(Json(act_on_jobs(&app.engine, actor, &selection(filter)?, action).await?))
}
