//! Gets a gateway ready for a command.

use std::path::Path;
use std::sync::Arc;

use edsn_schemas::Catalogue;

use super::Global;
use super::render::output;
use crate::config::{Config, Location};
use crate::connectors::CONNECTORS;
use crate::error::Result;
use crate::gateway::Gateway;
use crate::model::Change;
use crate::profiles::{Engine, Reloaded};

const SIMULATED_STORE: &str = "gateway.simulated.db";

pub struct Setup {
    pub config: Config,
    pub catalogue: Arc<Catalogue>,
}

impl Setup {
    /// For commands that work without a configuration.
    pub fn optional(global: &Global) -> Result<Self> {
        Self::of(Self::config(global)?)
    }

    pub fn config(global: &Global) -> Result<Config> {
        let mut config = Config::load(global.config.as_deref())?;
        config.assume_example_party();
        if let Some(script) = &global.simulate {
            config.store = Location::File(config.path(Path::new(SIMULATED_STORE)));
            config.simulation = Some(script.clone());
        }
        Ok(config)
    }

    /// With `--simulate` no configuration is needed after all.
    pub fn required(global: &Global) -> Result<Self> {
        if global.simulate.is_some() {
            return Self::optional(global);
        }
        let config = Config::load(global.config.as_deref())?;
        config.require_present()?;
        Self::of(config)
    }

    pub async fn open(self) -> Result<Arc<Gateway>> {
        Gateway::open(self.config, self.catalogue).await
    }

    pub async fn engine(self) -> Result<Arc<Engine>> {
        let engine = Engine::new(self.open().await?, CONNECTORS);
        read_profiles_unless_served(&engine).await.map(|()| engine)
    }

    fn of(config: Config) -> Result<Self> {
        Ok(Self { catalogue: Arc::new(config.catalogue()?), config })
    }
}

/// A running `serve` decides when the profiles' files are read. Without one, each command reads them.
pub async fn read_profiles_unless_served(engine: &Engine) -> Result<()> {
    if !engine.gateway.store.is_served().await? {
        engine.reload().await?.iter().filter_map(notice).for_each(output::warning);
    }
    Ok(())
}

/// Why a profile's file was not put in force.
pub fn notice(reloaded: &Reloaded) -> Option<String> {
    let goes_on = if reloaded.loaded && reloaded.change == Change::Refused {
        " (its last good version stays in force)"
    } else {
        ""
    };
    reloaded.notice.as_ref().map(|notice| format!("profile {}: {notice}{goes_on}", reloaded.profile))
}
