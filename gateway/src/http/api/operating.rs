//! The gateway as a whole: its overview, services, audit and retention.

use axum::Json;
use axum::extract::{Path, Query};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::lists::{DryRun, List, Paging};
use super::problem::Answer;
use super::{Routes, Shared};
use crate::admin::{Actor, Erasure, Overview, Purged, ServiceView, erase, pause, purge_now, resume};
use crate::error::Error;
use crate::model::{AuditEntry, time};
use crate::store::AuditFilter;

#[derive(Deserialize, IntoParams)]
struct Which {
    /// Without it, all of them
    service: Option<String>,
}

#[derive(Deserialize, IntoParams)]
struct End {
    /// When the pause ends by itself: a time, or a duration such as `2h`
    #[serde(default, deserialize_with = "time::future")]
    #[param(value_type = Option<String>)]
    until: Option<jiff::Timestamp>,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(show_status))
        .routes(routes!(list_services))
        .routes(routes!(pause_services))
        .routes(routes!(resume_services))
        .routes(routes!(list_audit))
        .routes(routes!(purge))
        .routes(routes!(erase_connection))
}

/// What needs attention, with the remedies
#[utoipa::path(get, path = "/v1/status", tag = "operating",
    responses((status = 200, description = "The overview", body = Overview)))]
async fn show_status(app: Shared) -> Answer<Json<Overview>> {
    Ok(Json(Overview::load(&app.engine).await?))
}

/// List the services with their health
#[utoipa::path(get, path = "/v1/services", tag = "operating",
    responses((status = 200, description = "All of them", body = List<ServiceView>)))]
async fn list_services(app: Shared) -> Answer<Json<List<ServiceView>>> {
    Ok(Json(ServiceView::all(&app.engine.gateway).await?.into()))
}

/// Start no attempts until resumed
#[utoipa::path(post, path = "/v1/services/pause", tag = "operating", params(Which, End),
    responses((status = 200, description = "All services", body = List<ServiceView>)))]
async fn pause_services(
    app: Shared,
    actor: Actor,
    which: Query<Which>,
    end: Query<End>,
) -> Answer<Json<List<ServiceView>>> {
    pause(&app.engine.gateway, &actor, which.service.as_deref(), end.until).await?;
    list_services(app).await
}

/// End a pause
#[utoipa::path(post, path = "/v1/services/resume", tag = "operating", params(Which),
    responses((status = 200, description = "All services", body = List<ServiceView>)))]
async fn resume_services(app: Shared, actor: Actor, which: Query<Which>) -> Answer<Json<List<ServiceView>>> {
    resume(&app.engine.gateway, &actor, which.service.as_deref()).await?;
    list_services(app).await
}

/// List what operators have done
#[utoipa::path(get, path = "/v1/audit", tag = "operating", params(AuditFilter, Paging),
    responses((status = 200, description = "A page", body = List<AuditEntry>)))]
async fn list_audit(app: Shared, filter: Query<AuditFilter>, paging: Query<Paging>) -> Answer<Json<List<AuditEntry>>> {
    let entries = app.engine.gateway.store.audit(&filter, &paging.page()).await?;
    Ok(Json(paging.list(entries, |entry| async { Ok(entry) }).await?))
}

/// Purge now what the retention allows
#[utoipa::path(post, path = "/v1/purge", tag = "operating",
    responses((status = 200, description = "What was purged", body = Purged)))]
async fn purge(app: Shared, actor: Actor) -> Answer<Json<Purged>> {
    Ok(Json(purge_now(&app.engine.gateway, &actor).await?))
}

/// Remove what the store holds about one connection
#[utoipa::path(post, path = "/v1/connections/{id}/erase", tag = "operating", params(("id" = String, Path, description = "Its EAN"), DryRun),
    responses((status = 200, description = "What was erased, or would be", body = Erasure)))]
async fn erase_connection(
    app: Shared,
    actor: Actor,
    Path(ean): Path<String>,
    dry_run: Query<DryRun>,
) -> Answer<Json<Erasure>> {
    Ok(Json(erase(&app.engine.gateway, dry_run.or(&actor), &ean.parse().map_err(Error::invalid)?).await?))
}
