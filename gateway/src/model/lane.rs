use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::id::Name;

/// The traffic of one party to one service. Concurrency and outages are per lane.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lane {
    pub target: Target,
    pub party: Name,
    pub service: String,
}

/// Test traffic shares no process, key or outage with live traffic.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Target {
    Live,
    Test,
}

/// What delivery last saw of a lane, kept so that other processes can show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaneStatus {
    pub lane: Lane,
    pub condition: Condition,
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Open,
    /// The hub is not answering; one task at a time probes it.
    Outage(String),
    /// Nothing can be sent until someone mends a certificate or the configuration.
    Held(String),
}

impl Lane {
    pub fn key(&self) -> String {
        self.target.scoped(&self.party, &self.service)
    }
}

impl Target {
    /// A name cannot hold the separator.
    pub fn scoped(self, party: &Name, key: &str) -> String {
        [self.into(), party.as_str(), key].join("\t")
    }
}
