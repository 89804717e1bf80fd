//! A profile as users see it.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::gateway::find;
use crate::model::{InputHealth, Name, ProfileStatus, Suspension, VersionId};
use crate::profiles::Engine;

#[derive(Debug, Serialize, ToSchema)]
pub struct ProfileView {
    pub name: Name,
    pub state: ProfileState,
    pub active: bool,
    pub suspended: bool,
    /// Also one that has yet to begin.
    pub suspension: Option<Suspension>,
    /// Jobs that have not started.
    pub queued: u64,
    /// The type of its input.
    pub input: Option<String>,
    /// Why its input fails, as a running gateway last reported.
    pub input_problem: Option<String>,
    /// Each route's name or type, followed by its condition.
    pub routes: Vec<String>,
    pub version: Option<VersionId>,
    /// Why its file is not the version in force.
    pub notice: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, strum::Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ProfileState {
    Active,
    Suspended,
    Inactive,
    /// It has no good version.
    Unloaded,
}

impl ProfileView {
    pub async fn all(engine: &Engine) -> Result<Vec<Self>> {
        let mut views = Vec::new();
        for status in engine.gateway.store.profiles().await? {
            views.push(Self::of(engine, status).await?);
        }
        views.retain(|view| view.version.is_some() || view.notice.is_some() || view.queued > 0);
        Ok(views)
    }

    pub async fn load(engine: &Engine, name: &Name) -> Result<Self> {
        let status = find::<ProfileStatus>(&engine.gateway.store, name).await?;
        Self::of(engine, status).await
    }

    async fn of(engine: &Engine, status: ProfileStatus) -> Result<Self> {
        let (store, now) = (&engine.gateway.store, Timestamp::now());
        let profile = match &status.version {
            Some(version) => engine.profile(version).await.ok(),
            None => None,
        };
        let suspended = status.is_suspended(now);
        let state = match (&profile, status.active, suspended) {
            (None, ..) => ProfileState::Unloaded,
            (_, false, _) => ProfileState::Inactive,
            (_, true, true) => ProfileState::Suspended,
            (_, true, false) => ProfileState::Active,
        };
        let fetches = profile.as_ref().is_some_and(|profile| profile.takes_input(&status));
        let health = store.get::<InputHealth>(&status.name).await?.filter(|_| fetches);
        Ok(Self {
            state,
            active: status.active,
            suspended,
            suspension: status.suspension.clone().filter(|_| !status.suspension_is_over(now)),
            queued: store.count_queued_jobs(&status.name).await?,
            input: profile.as_ref().map(|profile| profile.input_type()),
            input_problem: health.and_then(|health| health.problem),
            routes: profile.map(|profile| profile.route_labels()).unwrap_or_default(),
            name: status.name,
            version: status.version,
            notice: status.notice,
        })
    }
}
