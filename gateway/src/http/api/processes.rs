//! `/v1/processes`.

use axum::Json;
use axum::extract::{Path, Query};
use utoipa_axum::routes;

use super::lists::{List, Paging};
use super::problem::Answer;
use super::{Routes, Shared};
use crate::admin::ProcessView;
use crate::hub::Detail;
use crate::store::ProcessFilter;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_processes)).routes(routes!(show_process))
}

/// List processes
#[utoipa::path(get, path = "/v1/processes", tag = "processes", params(ProcessFilter, Paging),
    responses((status = 200, description = "A page", body = List<ProcessView>)))]
async fn list_processes(
    app: Shared,
    filter: Query<ProcessFilter>,
    paging: Query<Paging>,
) -> Answer<Json<List<ProcessView>>> {
    let gateway = &app.engine.gateway;
    let processes = gateway.store.processes(&filter, &paging.page()).await?;
    Ok(Json(paging.list(processes, |process| ProcessView::of(gateway, process, Detail::Summary)).await?))
}

/// Show a process with its CorrelationIDs and messages
#[utoipa::path(get, path = "/v1/processes/{id}", tag = "processes",
    params(("id" = String, Path, description = "Its ID or name; or its dossier, reference, EAN or CorrelationID")),
    responses((status = 200, description = "The process", body = ProcessView)))]
async fn show_process(app: Shared, Path(id): Path<String>) -> Answer<Json<ProcessView>> {
    Ok(Json(ProcessView::load(&app.engine.gateway, &id, Detail::Full).await?))
}
