//! Each service's health, and pausing it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::{Actor, Summary};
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
///
/// Ending the pause of everything leaves those of single services.
pub async fn set_paused(gateway: &Gateway, actor: &Actor, service: Option<&str>, paused: bool) -> Result<()> {
    let known = |name| gateway.catalogue.service(name).map(|service| service.name().to_owned());
    let (writer, service) = (&gateway.writer, service.map(known).transpose()?);
    let subject = service.clone().unwrap_or_else(|| "all services".into());
    let work = async {
        let mut pauses = gateway.store.all::<Pause>().await?;
        let is_halted = pauses.iter().any(|pause| pause.service.is_none());
        if paused {
            let pause = Pause { service, reason: actor.why.clone(), since: Timestamp::now() };
            let is_new = writer.change(pause.id(), move |stored: &mut Option<Pause>, _| {
                Ok(stored.get_or_insert_with(|| pause.clone()).since == pause.since)
            });
            let is_new = is_new.await?;
            outlast_caches().await;
            return Ok((is_new, format!("{subject} {}", if is_new { "paused" } else { "paused already" })));
        } else if service.is_some() && is_halted {
            return Err(Error::NotAllowed(
                "all services are paused together; resume them all, by giving no name".into(),
            ));
        }
        let ended: Vec<_> =
            pauses.extract_if(.., |pause| pause.service == service || (service.is_none() && !is_halted)).collect();
        for pause in &ended {
            writer.remove::<Pause>(pause.id()).await?;
        }
        outlast_caches().await;
        let left: Vec<_> = pauses.into_iter().filter_map(|pause| pause.service).filter(|_| service.is_none()).collect();
        Ok(match (&ended[..], &left[..]) {
            ([], _) => (false, format!("{subject}: there was no pause")),
            (_, []) => (true, format!("{subject} resumed")),
            _ => (false, format!("{subject} resumed, but for the separate pause of {}", left.join(", "))),
        })
    };
    let order = if paused { "services pause" } else { "services resume" };
    let result = |(is_whole, text): &(bool, String)| Summary { fell_short: !is_whole, ..text.clone().into() };
    actor.does(writer, order, &subject, work, result).await.map(drop)
}

pub async fn move_hub(Gateway { writer, .. }: &Gateway, actor: &Actor) -> Result<Vec<HubMove>> {
    let result = |moves: &Vec<HubMove>| {
        let each: BTreeSet<_> = moves.iter().map(|moved| format!("from {} to {}", moved.from, moved.to)).collect();
        each.into_iter().reduce(|all, one| format!("{all}, {one}")).unwrap_or_else(|| "no change".into())
    };
    actor.does(writer, "hub moved", "", writer.run(MoveHub), result).await
}
