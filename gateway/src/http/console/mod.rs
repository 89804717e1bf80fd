//! The operator's console: pages rendered here, over the same operations as the commands.

mod actions;
mod audit;
mod batch;
mod chart;
mod confirmation;
mod connection;
mod correction;
mod job;
mod layout;
mod lists;
mod login;
mod order;
mod overview;
mod processes;
mod profiles;
mod search;
mod services;
mod task;
mod visit;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use edsn_schemas::MAX_DOCUMENT_BYTES;
use http::header;
pub use layout::refusal;
pub use login::{is_browsing, session, to_login};

use crate::profiles::Engine;

/// The routes that need no login.
pub const PUBLIC: [&str; 4] = ["/login", "/logout", "/console.css", "/console.js"];

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub fn router(engine: Arc<Engine>) -> Router {
    Router::new()
        .route("/", get(overview::show))
        .route("/search", get(search::show))
        .route("/tasks", get(lists::tasks))
        .route("/tasks/{id}", get(task::show))
        .route("/connections/{ean}", get(connection::show))
        .route("/batches/{id}", get(batch::show))
        .route("/processes", get(processes::list))
        .route("/processes/{id}", get(processes::show))
        .route("/jobs", get(lists::jobs))
        .route("/jobs/{id}", get(job::show))
        .route("/profiles", get(profiles::list))
        .route("/services", get(services::list))
        .route("/audit", get(audit::list))
        .route(
            "/act",
            get(confirmation::ask).post(confirmation::confirm).layer(DefaultBodyLimit::max(MAX_DOCUMENT_BYTES * 2)),
        )
        .route("/login", get(login::show).post(login::enter))
        .route("/logout", post(login::leave))
        .route("/console.css", get(([(header::CONTENT_TYPE, "text/css")], include_str!("console.css"))))
        .route("/console.js", get(([(header::CONTENT_TYPE, "text/javascript")], include_str!("console.js"))))
        .layer(axum::middleware::map_response(protect))
        .with_state(engine)
}

async fn protect(response: Response) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, response)
}
