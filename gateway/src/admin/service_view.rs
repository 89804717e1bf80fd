//! Each service's health.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{backlog, traffic};
use crate::error::Result;
use crate::gateway::Gateway;
use crate::model::{Attempts, Condition, Lane, LaneStatus, Pause, Target, Traffic, time};
use crate::store::ErrorGroup;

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
