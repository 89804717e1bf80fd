//! The listener of `serve`: one door to the API and the console.

mod access;
mod api;
mod console;
mod guard;
mod listener;
mod tls;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router, middleware};
pub use listener::Listener;

use crate::profiles::Engine;
use crate::queue::Node;

fn router(engine: Arc<Engine>, node: Arc<Node>, waiters: usize) -> Router {
    let (api, mut description) = api::router(engine.clone(), node, waiters);
    access::describe(&mut description);
    let guard = Arc::new(guard::Guard::new(engine.gateway.clone(), &description));
    api.route("/openapi.json", get(Json(Arc::new(description))))
        .merge(console::router(engine))
        .layer(middleware::from_fn_with_state(guard, guard::check))
}
