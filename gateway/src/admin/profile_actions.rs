//! What an operator does to profiles.

use jiff::Timestamp;

use super::audit::Actor;
use crate::error::Result;
use crate::model::{Change, JobId, Name, counted};
use crate::profiles::{Engine, Offer, Reloaded};

#[derive(Clone, Copy)]
pub enum ProfileAction {
    Suspend { from: Option<Timestamp>, until: Option<Timestamp> },
    Unsuspend,
    Activate,
    Deactivate,
}

pub async fn act_on_profile(engine: &Engine, actor: &Actor, name: &Name, action: ProfileAction) -> Result<()> {
    let (order, done) = match action {
        ProfileAction::Suspend { .. } => ("suspend", "suspended"),
        ProfileAction::Unsuspend => ("unsuspend", "unsuspended"),
        ProfileAction::Activate => ("activate", "activated"),
        ProfileAction::Deactivate => ("deactivate", "deactivated"),
    };
    let work = async {
        match action {
            ProfileAction::Suspend { from, until } => engine.suspend(name, actor.why.clone(), from, until).await,
            ProfileAction::Unsuspend => engine.unsuspend(name).await.map(drop),
            ProfileAction::Activate => engine.set_active(name, true).await,
            ProfileAction::Deactivate => engine.set_active(name, false).await,
        }
    };
    actor.does(&engine.gateway.writer, format!("profiles {order}"), name, work, |()| format!("{name} {done}")).await
}

pub async fn reload_all(engine: &Engine, actor: &Actor) -> Result<Vec<Reloaded>> {
    let result = |all: &Vec<Reloaded>| {
        let changes = all
            .iter()
            .filter(|one| one.change != Change::Unchanged)
            .map(|one| format!("{} {}", one.profile, one.change));
        changes
            .reduce(|all, one| format!("{all}, {one}"))
            .unwrap_or_else(|| format!("{} unchanged", counted(all.len(), "profile")))
    };
    actor.does(&engine.gateway.writer, "profiles reload", "", engine.reload(), result).await
}

pub async fn start_test_job(engine: &Engine, actor: &Actor, profile: &Name, offer: Offer) -> Result<JobId> {
    let work = async { Ok(engine.start_job(profile, &Offer { test: true, ..offer }).await?.job) };
    actor.does(&engine.gateway.writer, "jobs start --test", profile, work, |job| format!("test {job} started")).await
}
