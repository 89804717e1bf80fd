//! What load balancers and Prometheus ask.

use std::fmt::Write;

use axum::response::IntoResponse;
use http::header;
use utoipa_axum::routes;

use super::problem::Answer;
use super::{Routes, Shared};
use crate::store::{JobFilter, JobState, TaskFilter, TaskState};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(healthz)).routes(routes!(readyz)).routes(routes!(metrics))
}

/// Whether the process answers
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = 200, description = "It does")))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether the store can be used
#[utoipa::path(get, path = "/readyz", tag = "health", responses((status = 200, description = "It can")))]
async fn readyz(app: Shared) -> Answer<&'static str> {
    app.engine.gateway.store.check_health().await?;
    Ok("ok\n")
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "health", responses((status = 200, description = "The text format")))]
async fn metrics(app: Shared) -> Answer<impl IntoResponse> {
    let store = &app.engine.gateway.store;
    let mut text = String::from("# HELP edsn_tasks Unfinished tasks.\n# TYPE edsn_tasks gauge\n");
    for state in [TaskState::Pending, TaskState::Error] {
        let count = store.count_tasks(&TaskFilter { state: Some(state), ..TaskFilter::default() }).await?;
        _ = writeln!(text, "edsn_tasks{{state=\"{state}\"}} {count}");
    }
    text += "# HELP edsn_jobs Unfinished and failed jobs.\n# TYPE edsn_jobs gauge\n";
    for state in [JobState::Queued, JobState::Suspended, JobState::Running, JobState::Error] {
        let count = store.count_jobs(&JobFilter { state: Some(state), ..JobFilter::default() }).await?;
        _ = writeln!(text, "edsn_jobs{{state=\"{state}\"}} {count}");
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}
