//! Keeps a lane's client in step with its certificate files, so that renewal needs no restart.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::client::HubClient;
use crate::config::{Config, Secret};
use crate::error::Result;
use crate::gateway::Gateway;
use crate::model::Lane;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Renewing(Option<Loaded>);

struct Loaded {
    client: Result<Arc<HubClient>, String>,
    /// Contents, not dates: a copied file may keep its date.
    files: Vec<Option<Vec<u8>>>,
    checked: Instant,
}

impl Renewing {
    /// The client, or why the lane must send nothing.
    pub async fn current(&mut self, gateway: &Gateway, lane: &Lane) -> Result<Arc<HubClient>, String> {
        let loaded = match self.0.take() {
            Some(loaded) if loaded.checked.elapsed() < CHECK_INTERVAL => loaded,
            earlier => {
                let files = read_files(&gateway.config, lane);
                let unchanged = earlier.filter(|earlier| earlier.files == files).map(|earlier| earlier.client);
                let client = match unchanged {
                    Some(client) => client,
                    None => load(gateway, lane).await.map(Arc::new).map_err(|error| error.to_string()),
                };
                Loaded { client, files, checked: Instant::now() }
            }
        };
        let client = self.0.insert(loaded).client.clone()?;
        client
            .identity
            .iter()
            .try_for_each(|identity| identity.check_validity(Timestamp::now()))
            .map_err(|error| error.to_string())?;
        Ok(client)
    }
}

async fn load(gateway: &Gateway, lane: &Lane) -> Result<HubClient> {
    gateway.catalogue.service(&lane.service)?;
    HubClient::new(&gateway.config, &lane.party, gateway.settings(lane).await?)
}

fn read_files(config: &Config, lane: &Lane) -> Vec<Option<Vec<u8>>> {
    let service = config.service(&lane.service);
    let mut files =
        Vec::from_iter(service.ca.into_iter().chain(service.signature.map(|pinned| pinned.hub_certificate)));
    if let Some(identity) = config.parties.get(&lane.party).and_then(|party| party.identity.clone()) {
        files.extend([identity.certificate].into_iter().chain(identity.key));
        if let Some(Secret::File(file)) = identity.password {
            files.push(file);
        }
    }
    files.into_iter().map(|file| std::fs::read(file).ok()).collect()
}
