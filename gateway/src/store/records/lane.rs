use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::Name;
use crate::store::row::{Record, Table};

/// The traffic of one party to one service. Concurrency and outages are per lane.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lane {
    pub target: Target,
    pub party: Name,
    pub service: String,
}

/// Test traffic shares no process, key or outage with live traffic.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::IntoStaticStr, ToSchema,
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
        self.scoped(&self.service)
    }

    /// `key` within this lane's target and party. A name cannot hold the separator.
    pub fn scoped(&self, key: &str) -> String {
        [self.target.into(), self.party.as_str(), key].join("\t")
    }
}

impl Record for LaneStatus {
    const TABLE: &'static Table = &Table { name: "lanes", columns: &["id", "version", "data"] };

    fn id(&self) -> String {
        self.lane.key()
    }
}
