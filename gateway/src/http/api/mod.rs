//! The HTTP API: a thin front over the same operations as the commands.

mod actor;
mod catalogue;
mod document;
mod health;
mod jobs;
mod lists;
mod operating;
pub mod problem;
mod processes;
mod profiles;
mod results;
mod tasks;
mod waiting;

use std::sync::Arc;

use axum::Router;
use tokio::sync::Semaphore;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::http::body::Room;
use crate::profiles::Engine;
use crate::queue::Node;

/// What every handler works with.
struct App {
    engine: Arc<Engine>,
    node: Arc<Node>,
    /// Bytes of large bodies that may be in memory.
    room: Room,
    /// Callers that may wait for a result at once.
    waiters: Semaphore,
}

type Shared = axum::extract::State<Arc<App>>;
type Routes = OpenApiRouter<Arc<App>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "edsn-gateway"),
    components(schemas(
        problem::ProblemDetails,
        crate::model::Cause,
        crate::model::JobState,
        crate::admin::SampleFormat,
        crate::admin::SheetFormat,
        crate::model::ConfirmationId,
        crate::requests::table::Separator,
        tasks::BatchView
    ))
)]
struct Description;

pub fn router(engine: Arc<Engine>, node: Arc<Node>, waiters: usize) -> (Router, utoipa::openapi::OpenApi) {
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
    let (room, waiters) = (Room::default(), Semaphore::new(waiters));
    (router.with_state(Arc::new(App { engine, node, room, waiters })), description)
}
