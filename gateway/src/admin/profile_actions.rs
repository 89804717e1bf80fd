//! What an operator does to profiles.

use jiff::Timestamp;

use super::audit::{Actor, Summary};
use crate::error::{Error, Result};
use crate::model::{Change, JobId, Name, counted, time};
use crate::profiles::{Engine, Offer, Reloaded};

#[derive(Clone, Copy)]
pub enum ProfileAction {
    Suspend {
        from: Option<Timestamp>,
        until: Option<Timestamp>,
        /// Whether it may take the place of another suspension.
        replaces: bool,
    },
    Unsuspend,
    Activate,
    Deactivate,
}

impl ProfileAction {
    /// `until` counts from `from`.
    pub fn suspend(from: Option<&str>, until: Option<&str>, replaces: bool) -> Result<Self> {
        let from = from.map(time::parse_future).transpose().map_err(Error::invalid)?;
        let start = from.unwrap_or_else(Timestamp::now);
        let until = until.map(|text| time::parse_after(text, start)).transpose().map_err(Error::invalid)?;
        Ok(Self::Suspend { from, until, replaces })
    }
}

pub async fn act_on_profile(engine: &Engine, actor: &Actor, name: &Name, action: ProfileAction) -> Result<()> {
    let (order, done) = match action {
        ProfileAction::Suspend { from, until, .. } => {
            let start = from
                .filter(|from| *from > Timestamp::now())
                .map(|from| format!("will be suspended from {}", time::display(from)));
            let end = until.map(|until| format!(" until {}", time::display(until))).unwrap_or_default();
            ("suspend", start.unwrap_or_else(|| "suspended".into()) + &end)
        }
        ProfileAction::Unsuspend => ("unsuspend", "unsuspended".into()),
        ProfileAction::Activate => ("activate", "activated".into()),
        ProfileAction::Deactivate => ("deactivate", "deactivated".into()),
    };
    let work = async {
        match action {
            ProfileAction::Suspend { from, until, replaces } => {
                engine.suspend(name, actor.why.clone(), from, until, replaces).await
            }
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
        let text = changes.reduce(|all, one| format!("{all}, {one}"));
        Summary {
            text: text.unwrap_or_else(|| format!("{} unchanged", counted(all.len(), "profile"))),
            fell_short: all.iter().any(|one| matches!(one.change, Change::Refused | Change::Withheld)),
            ..Summary::default()
        }
    };
    actor.does(&engine.gateway.writer, "profiles reload", "", engine.reload(), result).await
}

pub async fn start_test_job(engine: &Engine, actor: &Actor, profile: &Name, offer: Offer) -> Result<JobId> {
    let work = async { Ok(engine.start_job(profile, &Offer { test: true, ..offer }).await?.job) };
    let result = |job: &JobId| Summary { job: Some(*job), ..format!("test {job} started").into() };
    actor.does(&engine.gateway.writer, "jobs start --test", profile, work, result).await
}
