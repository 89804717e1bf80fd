use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::Name;
use crate::store::Signal;
use crate::store::row::{Record, Table};

/// What is in force for a profile, on every node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProfileStatus {
    pub name: Name,
    /// `None` before its first good version, and after its file was deleted.
    pub version: Option<VersionId>,
    pub active: bool,
    /// An operator's choice stands until this changes.
    pub active_in_file: bool,
    pub suspension: Option<Suspension>,
    /// Why its file is not the version in force.
    pub notice: Option<String>,
    /// The hub queues that its version in force reads.
    pub queues: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Suspension {
    pub reason: Option<String>,
    pub from: Timestamp,
    pub until: Option<Timestamp>,
}

/// A profile's text with its templates, so that a job outlives a change of the files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProfileVersion {
    pub id: VersionId,
    pub text: String,
    pub templates: BTreeMap<String, String>,
}

/// A digest of a profile's text and templates.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct VersionId(pub String);

/// What a profile's input last reported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputHealth {
    pub profile: Name,
    pub problem: Option<String>,
    pub since: Timestamp,
}

impl ProfileStatus {
    pub fn new(name: Name) -> Self {
        Self {
            name,
            version: None,
            active: true,
            active_in_file: true,
            suspension: None,
            notice: None,
            queues: Vec::new(),
        }
    }

    pub fn is_suspended(&self, now: Timestamp) -> bool {
        self.suspension.as_ref().is_some_and(|suspension| suspension.from <= now) && !self.suspension_is_over(now)
    }

    /// The suspension has ended, but a withheld edit has yet to be applied.
    pub fn suspension_is_over(&self, now: Timestamp) -> bool {
        self.suspension.as_ref().and_then(|suspension| suspension.until).is_some_and(|until| until <= now)
    }

    /// The version under which queued jobs may start now.
    pub fn startable(&self, now: Timestamp) -> Option<&VersionId> {
        self.version.as_ref().filter(|_| !self.is_suspended(now) && !self.suspension_is_over(now))
    }
}

impl fmt::Display for VersionId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Record for ProfileStatus {
    const TABLE: &'static Table = &Table { name: "profiles", columns: &["id", "version", "data"] };

    fn id(&self) -> String {
        self.name.to_string()
    }

    fn signal(&self) -> Option<Signal> {
        Some(Signal::JobDue)
    }
}

impl Record for ProfileVersion {
    const TABLE: &'static Table = &Table { name: "profile_versions", columns: &["id", "version", "data"] };

    fn id(&self) -> String {
        self.id.to_string()
    }
}

impl Record for InputHealth {
    const TABLE: &'static Table = &Table { name: "inputs", columns: &["id", "version", "data"] };

    fn id(&self) -> String {
        self.profile.to_string()
    }
}
