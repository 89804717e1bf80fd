//! Each service's health, and pausing it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::{Actor, Summary};
use super::{backlog, traffic};
use crate::cached::outlast_caches;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{Attempts, Condition, HubMove, Lane, LaneStatus, Pause, Target, Traffic, time};
use crate::queue::MoveHub;
use crate::store::{ErrorGroup, Record};

/// Counting further would take long, and tell an operator nothing more.
pub const MAX_WAITING: u64 = 100_000;
/// For saying when they will be done.
const MAX_ESTIMATED: usize = 1_000_000;

#[derive(Debug, Serialize, ToSchema)]
pub struct ServiceView {
    pub service: String,
    pub state: ServiceState,
    /// Why it is not open.
    pub detail: Option<String>,
    pub pause: Option<Pause>,
    /// Tasks that wait for their attempt, counted up to 100,000.
    pub waiting: u64,
    /// When those will have gone, if that can be told.
    pub done_at: Option<Timestamp>,
    pub errors: u64,
    pub last_hour: Attempts,
}

/// From good to bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ServiceState {
    Open,
    /// Tasks wait for their turn under `rate`.
    Limited,
    Outage,
    /// It is within the `closed` hours.
    Closed,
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
        let (now, mut last_minute) = (Timestamp::now(), BTreeMap::<_, u64>::new());
        for Traffic { minute, services, .. } in traffic::recent(store, 60).await? {
            for (service, counts) in services {
                if minute + 1 == now.as_second() / 60 {
                    *last_minute.entry(service.clone()).or_default() += counts.answered + counts.rejected;
                }
                last_hour.entry(service).or_default().add(counts);
            }
        }
        let (pauses, statuses, busy) =
            (store.pauses().await?, store.all::<LaneStatus>().await?, store.waiting_tasks(MAX_WAITING as usize).await?);
        let is_cut_short = busy.values().any(|count| *count >= MAX_WAITING);
        let busy = if is_cut_short { store.waiting_tasks(MAX_ESTIMATED).await? } else { busy };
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
            let pause = pauses
                .iter()
                .filter(|pause| pause.covers(service))
                .min_by_key(|pause| pause.service.is_some())
                .cloned();
            let paused = pause.iter().map(|pause| (ServiceState::Paused, pause.detail()));
            let pace = gateway.config.service(service).pace;
            let slowed = match pace.closed.until(now) {
                Some(_) => Some(ServiceState::Closed),
                None => (pace.is_limited() && waiting > 0).then_some(ServiceState::Limited),
            };
            let slowed = slowed.map(|state| (state, pace.why_waiting(now)));
            let (state, detail) = troubles.chain(paused).chain(slowed).max().unwrap_or((ServiceState::Open, None));
            let mut ends = pauses.iter().filter(|pause| pause.covers(service)).map(|pause| pause.until);
            let start = ends.try_fold(now, |start, end| Some(start.max(end?)));
            let start = start.filter(|_| !matches!(state, ServiceState::Outage | ServiceState::Held));
            let per_minute = last_minute.remove(service).unwrap_or_default();
            let done_at = start.and_then(|start| backlog::done_at(&gateway.config, service, &busy, start, per_minute));
            let errors = errors.iter().filter(|group| group.service == service).map(|group| group.count).sum();
            let (waiting, last_hour) = (waiting.min(MAX_WAITING), last_hour.remove(service).unwrap_or_default());
            views.push(Self { service: service.to_owned(), state, detail, pause, waiting, done_at, errors, last_hour });
        }
        Ok(views)
    }
}

impl Pause {
    fn detail(&self) -> Option<String> {
        let until = self.until.map(|end| format!("until {}", time::display(end)));
        self.reason.clone().into_iter().chain(until).reduce(|reason, until| format!("{reason}, {until}"))
    }
}

/// Without a service, all of them. Once it returns, no gateway starts an attempt against its order.
pub async fn pause(gateway: &Gateway, actor: &Actor, service: Option<&str>, until: Option<Timestamp>) -> Result<()> {
    if let Some(passed) = until.filter(|end| *end <= Timestamp::now()) {
        return Err(Error::invalid(format!(
            "the pause would have ended at {}; give a later time",
            time::display(passed)
        )));
    }
    order(gateway, actor, "services pause", service, async |service, subject| {
        let new = Pause { service, reason: actor.why.clone(), since: Timestamp::now(), until };
        let changes = gateway.writer.change(new.id(), move |stored: &mut Option<Pause>, now| {
            let earlier = stored.take().filter(|pause| pause.holds_at(now));
            let changes = earlier.as_ref().is_none_or(|earlier| earlier.until != until);
            *stored = Some(Pause { until, ..earlier.unwrap_or_else(|| new.clone()) });
            Ok(changes)
        });
        let end = until.map(|end| format!(" until {}", time::display(end))).unwrap_or_default();
        let changes = changes.await?;
        Ok((changes, format!("{subject} paused{}", if changes { &end } else { " already" })))
    })
    .await
}

/// Ending the pause of everything leaves those of single services.
pub async fn resume(gateway: &Gateway, actor: &Actor, service: Option<&str>) -> Result<()> {
    order(gateway, actor, "services resume", service, async |service, subject| {
        let mut pauses = gateway.store.pauses().await?;
        let is_halted = pauses.iter().any(|pause| pause.service.is_none());
        if service.is_some() && is_halted {
            return Err(Error::NotAllowed(
                "all services are paused together; resume them all, by giving no name".into(),
            ));
        }
        let ended: Vec<_> =
            pauses.extract_if(.., |pause| pause.service == service || (service.is_none() && !is_halted)).collect();
        for pause in &ended {
            gateway.writer.remove::<Pause>(pause.id()).await?;
        }
        let left: Vec<_> = pauses.into_iter().filter_map(|pause| pause.service).filter(|_| service.is_none()).collect();
        Ok(match (&ended[..], &left[..]) {
            ([], _) => (false, format!("{subject}: there was no pause")),
            (_, []) => (true, format!("{subject} resumed")),
            _ => (false, format!("{subject} resumed, but for the separate pause of {}", left.join(", "))),
        })
    })
    .await
}

pub async fn move_hub(Gateway { writer, .. }: &Gateway, actor: &Actor) -> Result<Vec<HubMove>> {
    let result = |moves: &Vec<HubMove>| {
        let each: BTreeSet<_> = moves.iter().map(|moved| format!("from {} to {}", moved.from, moved.to)).collect();
        each.into_iter().reduce(|all, one| format!("{all}, {one}")).unwrap_or_else(|| "no change".into())
    };
    actor.does(writer, "hub moved", "", writer.run(MoveHub), result).await
}

/// `work` gets the service's own name and words for it, and says whether it did all that was asked.
async fn order(
    gateway: &Gateway,
    actor: &Actor,
    order: &'static str,
    service: Option<&str>,
    work: impl AsyncFnOnce(Option<String>, String) -> Result<(bool, String)>,
) -> Result<()> {
    let known = |name| gateway.catalogue.service(name).map(|service| service.name().to_owned());
    let service = service.map(known).transpose()?;
    let subject = service.clone().unwrap_or_else(|| "all services".into());
    let result = |(is_whole, text): &(bool, String)| Summary { fell_short: !is_whole, ..text.clone().into() };
    actor.does(&gateway.writer, order, &subject, work(service, subject.clone()), result).await?;
    outlast_caches().await;
    Ok(())
}
