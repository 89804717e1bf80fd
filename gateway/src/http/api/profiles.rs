//! `/v1/profiles`.

use axum::Json;
use axum::extract::{Path, Query};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::lists::List;
use super::problem::Answer;
use super::{Routes, Shared};
use crate::admin::{Actor, ProfileAction, ProfileView, act_on_profile, reload_all};
use crate::model::Name;
use crate::profiles::Reloaded;

#[derive(Deserialize, IntoParams)]
struct Suspending {
    /// Begin at this time, or after this long
    from: Option<String>,
    /// End by itself at this time, or this long after it begins
    until: Option<String>,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_profiles))
        .routes(routes!(show_profile))
        .routes(routes!(reload_profiles))
        .routes(routes!(suspend_profile))
        .routes(routes!(unsuspend_profile))
        .routes(routes!(activate_profile))
        .routes(routes!(deactivate_profile))
}

/// List the profiles with their state, queue and health
#[utoipa::path(get, path = "/v1/profiles", tag = "profiles",
    responses((status = 200, description = "All of them", body = List<ProfileView>)))]
async fn list_profiles(app: Shared) -> Answer<Json<List<ProfileView>>> {
    Ok(Json(ProfileView::all(&app.engine).await?.into()))
}

/// Show a profile
#[utoipa::path(get, path = "/v1/profiles/{name}", tag = "profiles", params(("name" = Name, Path)),
    responses((status = 200, description = "The profile", body = ProfileView)))]
async fn show_profile(app: Shared, Path(name): Path<Name>) -> Answer<Json<ProfileView>> {
    Ok(Json(ProfileView::load(&app.engine, &name).await?))
}

/// Read the profiles' files again
#[utoipa::path(post, path = "/v1/reload", tag = "profiles",
    responses((status = 200, description = "What became of each file", body = List<Reloaded>)))]
async fn reload_profiles(app: Shared, actor: Actor) -> Answer<Json<List<Reloaded>>> {
    Ok(Json(reload_all(&app.engine, &actor).await?.into()))
}

/// Queue a profile's jobs instead of starting them
#[utoipa::path(post, path = "/v1/profiles/{name}/suspend", tag = "profiles", params(("name" = Name, Path), Suspending),
    responses((status = 200, description = "The profile", body = ProfileView)))]
async fn suspend_profile(
    app: Shared,
    actor: Actor,
    Path(name): Path<Name>,
    Query(Suspending { from, until }): Query<Suspending>,
) -> Answer<Json<ProfileView>> {
    act_on_profile(&app.engine, &actor, &name, ProfileAction::suspend(from.as_deref(), until.as_deref(), true)?)
        .await?;
    show_profile(app, Path(name)).await
}

/// End a suspension, and start its queue
#[utoipa::path(post, path = "/v1/profiles/{name}/unsuspend", tag = "profiles", params(("name" = Name, Path)),
    responses((status = 200, description = "The profile", body = ProfileView)))]
async fn unsuspend_profile(app: Shared, actor: Actor, Path(name): Path<Name>) -> Answer<Json<ProfileView>> {
    act_on_profile(&app.engine, &actor, &name, ProfileAction::Unsuspend).await?;
    show_profile(app, Path(name)).await
}

/// Take input again
#[utoipa::path(post, path = "/v1/profiles/{name}/activate", tag = "profiles", params(("name" = Name, Path)),
    responses((status = 200, description = "The profile", body = ProfileView)))]
async fn activate_profile(app: Shared, actor: Actor, Path(name): Path<Name>) -> Answer<Json<ProfileView>> {
    act_on_profile(&app.engine, &actor, &name, ProfileAction::Activate).await?;
    show_profile(app, Path(name)).await
}

/// Refuse input
#[utoipa::path(post, path = "/v1/profiles/{name}/deactivate", tag = "profiles", params(("name" = Name, Path)),
    responses((status = 200, description = "The profile", body = ProfileView)))]
async fn deactivate_profile(app: Shared, actor: Actor, Path(name): Path<Name>) -> Answer<Json<ProfileView>> {
    act_on_profile(&app.engine, &actor, &name, ProfileAction::Deactivate).await?;
    show_profile(app, Path(name)).await
}
