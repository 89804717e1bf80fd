//! The HTTP API: a thin front over the same operations as the commands.

mod access;
mod catalogue;
mod document;
mod guard;
mod health;
mod jobs;
mod lists;
mod operating;
mod problem;
mod processes;
mod profiles;
mod results;
mod server;
mod tasks;
mod tls;
mod waiting;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router, middleware};
pub use server::Listener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::engine::Engine;

/// What every handler works with.
struct App {
    engine: Arc<Engine>,
    /// Ends waiting, so that callers get their answer before the gateway stops.
    stopping: CancellationToken,
    /// Bytes of large bodies that may be in memory.
    room: Arc<Semaphore>,
}

type Shared = axum::extract::State<Arc<App>>;
type Routes = OpenApiRouter<Arc<App>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "edsn-gateway"),
    components(schemas(
        problem::ProblemDetails,
        crate::store::Cause,
        crate::store::JobState,
        catalogue::SampleFormat,
        crate::table::Separator,
        tasks::BatchView
    ))
)]
struct Description;

fn router(engine: Arc<Engine>, stopping: CancellationToken) -> Router {
    let parts = [
        tasks::routes,
        results::routes,
        processes::routes,
        jobs::routes,
        profiles::routes,
        catalogue::routes,
        operating::routes,
        health::routes,
    ];
    let all = parts.into_iter().fold(Routes::with_openapi(Description::openapi()), |all, part| all.merge(part()));
    let (router, mut description) = all.split_for_parts();
    problem::describe(&mut description);
    access::describe(&mut description);
    let guard = Arc::new(guard::Guard::new(engine.gateway.clone(), &description));
    router
        .route("/openapi.json", get(Json(Arc::new(description))))
        .merge(crate::console::router(engine.clone()))
        .layer(middleware::from_fn_with_state(guard, guard::check))
        .with_state(Arc::new(App { engine, stopping, room: Arc::new(Semaphore::new(document::ROOM)) }))
}
