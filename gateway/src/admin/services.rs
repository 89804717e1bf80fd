//! Each service's health, and pausing it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::Actor;
use super::traffic;
use crate::cached::outlast_caches;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{Attempts, Condition, HubMove, Lane, LaneStatus, Pause, Target};
use crate::queue::MoveHub;
use crate::store::{ErrorGroup, Record};

/// Counting further would take long, and tell an operator nothing more.
pub const MAX_WAITING: u64 = 100_000;

#[derive(Debug, Serialize, ToSchema)]
pub struct ServiceView {
    pub service: String,
    pub state: ServiceState,
    /// Why it is not open.
    pub detail: Option<String>,
    pub pause: Option<Pause>,
    /// Tasks that wait for their attempt, counted up to 100,000.
    pub waiting: u64,
    pub errors: u64,
    pub last_hour: Attempts,
}

/// From good to bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ServiceState {
    Open,
    Outage,
    /// A certificate or setting must be mended.
    Held,
    Paused,
}

impl ServiceView {
    pub async fn all(gateway: &Gateway) -> Result<Vec<Self>> {
        Self::with_errors(gateway, &gateway.store.error_groups().await?).await
    }

    pub(super) async fn with_errors(gateway: &Gateway, errors: &[ErrorGroup]) -> Result<Vec<Self>> {
        let (store, mut last_hour) = (&gateway.store, BTreeMap::<_, Attempts>::new());
        for (service, counts) in traffic::recent(store, 60).await?.into_iter().flat_map(|minute| minute.services) {
            last_hour.entry(service).or_default().add(counts);
        }
        let (pauses, statuses, busy) = (
            store.all::<Pause>().await?,
            store.all::<LaneStatus>().await?,
            store.waiting_tasks(MAX_WAITING as usize).await?,
        );
        let mut views = Vec::new();
        for service in gateway.catalogue.service_names() {
            let is_own = |lane: &Lane| lane.target == Target::Live && lane.service == service;
            let waiting: u64 = busy.iter().filter(|(lane, _)| is_own(lane)).map(|(_, count)| count).sum();
            // What was last seen of a lane says nothing once it has no work.
            let conditions = statuses.iter().filter(|status| is_own(&status.lane) && busy.contains_key(&status.lane));
            let troubles = conditions.filter_map(|status| match &status.condition {
                Condition::Open => None,
                Condition::Outage(detail) => Some((ServiceState::Outage, Some(detail.clone()))),
                Condition::Held(detail) => Some((ServiceState::Held, Some(detail.clone()))),
            });
            let pause = pauses.iter().find(|pause| pause.covers(service)).cloned();
            let paused = pause.iter().map(|pause| (ServiceState::Paused, pause.reason.clone()));
            let (state, detail) = troubles.chain(paused).max().unwrap_or((ServiceState::Open, None));
            let errors = errors.iter().filter(|group| group.service == service).map(|group| group.count).sum();
            let (waiting, last_hour) = (waiting.min(MAX_WAITING), last_hour.remove(service).unwrap_or_default());
            views.push(Self { service: service.to_owned(), state, detail, pause, waiting, errors, last_hour });
        }
        Ok(views)
    }
}

/// Without a service, all of them. Once it returns, no gateway starts an attempt against its order.
pub async fn set_paused(gateway: &Gateway, actor: &Actor, service: Option<&str>, paused: bool) -> Result<()> {
    let known = |name| gateway.catalogue.service(name).map(|service| service.name().to_owned());
    let (store, service) = (&gateway.store, service.map(known).transpose()?);
    let subject = service.clone().unwrap_or_else(|| "all services".into());
    let work = async {
        if paused {
            gateway.writer.put(Pause { service, reason: actor.why.clone(), since: Timestamp::now() }).await?;
        } else if service.is_some() && gateway.is_halted().await? {
            return Err(Error::NotAllowed(
                "all services are paused together; resume them all, by giving no name".into(),
            ));
        } else {
            for pause in
                store.all::<Pause>().await?.iter().filter(|pause| service.is_none() || pause.service == service)
            {
                gateway.writer.remove::<Pause>(pause.id()).await?;
            }
        }
        outlast_caches().await;
        Ok(())
    };
    let (order, done) = if paused { ("services pause", "paused") } else { ("services resume", "resumed") };
    actor.does(&gateway.writer, order, &subject, work, |()| format!("{subject} {done}")).await
}

pub async fn move_hub(Gateway { writer, .. }: &Gateway, actor: &Actor) -> Result<Vec<HubMove>> {
    let result = |moves: &Vec<HubMove>| {
        let each: BTreeSet<_> = moves.iter().map(|moved| format!("from {} to {}", moved.from, moved.to)).collect();
        each.into_iter().reduce(|all, one| format!("{all}, {one}")).unwrap_or_else(|| "no change".into())
    };
    actor.does(writer, "hub moved", "", writer.run(MoveHub), result).await
}
