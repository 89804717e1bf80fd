//! A store belongs to one hub.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::seed::Seed;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownHub {
    /// The host and port that each service's work was accepted for.
    pub addresses: BTreeMap<String, String>,
    /// For the MessageIDs of rows. A copy of the store has the same.
    pub seed: Seed,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct HubMove {
    pub service: String,
    pub from: String,
    pub to: String,
}

impl Default for KnownHub {
    fn default() -> Self {
        Self { addresses: BTreeMap::new(), seed: Seed::generate() }
    }
}

impl KnownHub {
    pub const ID: &str = "live";
    /// In the place of a service: for jobs, whose tasks are not known yet.
    pub const JOBS: &str = "jobs";

    /// The services that `configured` gives another address.
    pub fn moves(&self, configured: impl Fn(&str) -> Option<String>) -> impl Iterator<Item = HubMove> {
        self.addresses.iter().filter_map(move |(service, from)| {
            let to = configured(service).filter(|to| to != from)?;
            Some(HubMove { service: service.clone(), from: from.clone(), to })
        })
    }
}
