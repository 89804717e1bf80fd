//! What load balancers and Prometheus ask.

use axum::response::IntoResponse;
use http::{StatusCode, header};
use utoipa_axum::routes;

use super::problem::{Answer, ProblemDetails};
use super::{Routes, Shared};
use crate::admin::render_metrics;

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
    // Anyone may ask, so the cause stays in the log.
    let unready = |_| ProblemDetails::new(StatusCode::SERVICE_UNAVAILABLE, "the store cannot be used now; see the log");
    app.engine.gateway.store.check_health().await.map_err(unready)?;
    Ok("ok\n")
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "health", responses((status = 200, description = "The text format")))]
async fn metrics(app: Shared) -> Answer<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], render_metrics(&app.engine).await?))
}
