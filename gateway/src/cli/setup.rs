//! Gets a gateway ready for a command.

use std::sync::Arc;
use std::time::Duration;

use edsn_schemas::Catalogue;
use edsn_simulator::{Script, Simulator};

use super::Global;
use crate::config::{Config, Simulation};
use crate::error::{Error, Result};
use crate::gateway::Gateway;

/// Short enough to watch a scripted time-out pass.
const SCRIPTED_TIMEOUT: Duration = Duration::from_millis(1500);
const UNSCRIPTED_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Setup {
    pub config: Config,
    pub catalogue: Arc<Catalogue>,
}

impl Setup {
    /// For commands that work without a configuration.
    pub fn optional(global: &Global) -> Result<Self> {
        let mut config = Config::load(global.config.as_deref())?;
        config.assume_example_party();
        Self::of(config)
    }

    pub fn required(global: &Global) -> Result<Self> {
        let config = Config::load(global.config.as_deref())?;
        config.require_present()?;
        Self::of(config)
    }

    /// Starts a simulator in this process and makes it the hub. The caller chooses another store.
    pub async fn simulate(&mut self, script: &str) -> Result<Simulator> {
        let timeout = if script.trim().is_empty() { UNSCRIPTED_TIMEOUT } else { SCRIPTED_TIMEOUT };
        let script: Script = script.parse().map_err(|error| Error::invalid(format!("--simulate: {error}")))?;
        let not_idempotent = self.catalogue.service_names().filter(|name| !self.config.service(name).policy.idempotent);
        let builder = Simulator::builder().catalogue(self.catalogue.clone()).script(script);
        let started = not_idempotent.fold(builder, |builder, name| builder.not_idempotent(name)).start().await;
        let simulator = started.map_err(std::io::Error::other).map_err(Error::io("start the simulator"))?;
        self.config.simulation = Some(Simulation { url: simulator.url().parse().map_err(Error::invalid)?, timeout });
        Ok(simulator)
    }

    pub fn open(self) -> Result<Arc<Gateway>> {
        Gateway::open(self.config, self.catalogue)
    }

    fn of(config: Config) -> Result<Self> {
        Ok(Self { catalogue: Arc::new(config.catalogue()?), config })
    }
}
