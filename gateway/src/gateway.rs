//! What every operation works with.

use std::sync::Arc;

use edsn_schemas::Catalogue;
use edsn_simulator::Simulator;
use jiff::Timestamp;
use tokio::sync::OnceCell;

use crate::cached::Cached;
use crate::config::{Config, ServiceSettings};
use crate::error::{Error, Result};
use crate::model::{Lane, Pause, QueueLane, Target};
use crate::queue::{CheckHub, Meter, Writer};
use crate::store::{Record, Store};

pub struct Gateway {
    pub config: Arc<Config>,
    pub catalogue: Arc<Catalogue>,
    pub store: Store,
    pub writer: Writer,
    pub meter: Arc<Meter>,
    pauses: Cached<Vec<Pause>>,
    /// Started when simulated or test traffic first needs it.
    simulator: OnceCell<Simulator>,
}

impl Gateway {
    pub async fn open(config: Config, catalogue: Arc<Catalogue>) -> Result<Arc<Self>> {
        let config = Arc::new(config);
        let writer = Writer::open(&config.store, config.clone()).await?;
        Ok(Arc::new(Self {
            store: writer.store().clone(),
            writer,
            config,
            catalogue,
            meter: Arc::default(),
            pauses: Cached::default(),
            simulator: OnceCell::new(),
        }))
    }

    /// For whatever would accept or send work.
    pub async fn require_same_hub(&self) -> Result<()> {
        self.writer.run(CheckHub(self.catalogue.clone())).await
    }

    pub async fn pauses(&self) -> Result<Arc<Vec<Pause>>> {
        Ok(self.pauses.get(self.store.pauses()).await?)
    }

    /// Test traffic is never paused.
    pub async fn pause_of(&self, lane: &Lane) -> Result<Option<Pause>> {
        Ok(self
            .pauses()
            .await?
            .iter()
            .find(|pause| lane.target == Target::Live && pause.covers(&lane.service))
            .cloned())
    }

    /// Whether a task or job will move by itself. A job that awaits a polled item will not.
    pub async fn has_moving_work(&self) -> Result<bool> {
        let pauses = self.pauses().await?;
        let lasting = pauses.iter().filter(|pause| pause.until.is_none());
        let paused: Option<Vec<_>> = lasting.map(|pause| pause.service.clone()).collect();
        let (store, Some(paused)) = (&self.store, paused) else { return Ok(false) };
        let (profiles, now) = (store.profiles().await?, Timestamp::now());
        let startable = profiles.iter().filter(|status| status.version.is_some() && !status.is_suspended(now));
        let startable: Vec<_> = startable.map(|status| status.name.clone()).collect();
        let is_held = |lane: &QueueLane| match lane {
            QueueLane::Hub(lane) => lane.target == Target::Live && paused.contains(&lane.service),
            QueueLane::Start(profile) => !startable.contains(profile),
            _ => false,
        };
        Ok(store.has_moving_work(&startable, is_held).await?)
    }

    /// A lane's settings, with the embedded simulator's address where that is its hub.
    pub async fn settings(&self, lane: &Lane) -> Result<ServiceSettings> {
        let mut settings = self.config.service_for(&lane.service, lane.target);
        if settings.simulated {
            settings.url = self.simulator.get_or_try_init(|| self.start_simulator()).await?.url().parse().ok();
        }
        Ok(settings)
    }

    async fn start_simulator(&self) -> Result<Simulator> {
        let script = self.config.simulation.clone().unwrap_or_default();
        let not_idempotent = self.catalogue.service_names().filter(|name| !self.config.service(name).policy.idempotent);
        let builder = Simulator::builder().catalogue(self.catalogue.clone()).script(script).ledger_size(10_000);
        let builder = self.config.rehearsal.into_iter().fold(builder, |builder, now| builder.frozen_at(now));
        let started = not_idempotent.fold(builder, |builder, name| builder.not_idempotent(name)).start().await;
        started.map_err(std::io::Error::other).map_err(Error::io("start the simulator"))
    }
}

/// A task, job or profile that a user named.
pub async fn find<R: Record>(store: &Store, id: impl ToString) -> Result<R> {
    let id = id.to_string();
    store.get(&id).await?.ok_or_else(|| Error::not_found(R::TABLE.name.trim_end_matches('s'), id))
}

/// Work on a large document would hold up the other tasks of its thread.
pub fn weigh<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > 64 * 1024 { tokio::task::block_in_place(work) } else { work() }
}
