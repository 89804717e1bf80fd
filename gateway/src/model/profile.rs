use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::id::Name;

const WITHHELD: &str =
    "its file was changed or deleted, which is not applied while it is suspended; unsuspend it to apply that";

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
    /// Whether that began when it was made, so that setting the clock back does not lift it.
    #[serde(default)]
    pub has_begun: bool,
    /// The edit that applies when the suspension ends.
    #[serde(default)]
    pub withheld: Option<ProfileFile>,
    /// Why its file is not the version in force.
    pub notice: Option<String>,
    /// The hub queues that its version in force reads.
    pub queues: Vec<String>,
    #[serde(default = "usual_concurrency")]
    pub concurrency: usize,
}

/// What a gateway has found in a profile's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProfileFile {
    Good { version: VersionId, active: bool, queues: Vec<String>, concurrency: usize },
    Wrong(String),
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Unchanged,
    Loaded,
    Removed,
    Withheld,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Suspension {
    pub reason: Option<String>,
    pub from: Timestamp,
    pub until: Option<Timestamp>,
}

/// A profile's text with its templates and tables, so that a job outlives a change of the files.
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
            has_begun: false,
            withheld: None,
            concurrency: usual_concurrency(),
            notice: None,
            queues: Vec::new(),
        }
    }

    /// Puts a file in force where that is allowed. Without one, it is the edit that was withheld.
    pub fn load(&mut self, file: Option<&ProfileFile>, now: Timestamp) -> Change {
        if self.suspension_is_over(now) {
            self.suspension = None;
        }
        let withheld = self.withheld.take();
        let Some(file) = file.or(withheld.as_ref()) else { return Change::Unchanged };
        self.notice = None;
        match file {
            ProfileFile::Good { version, concurrency, .. } if self.version.as_ref() == Some(version) => {
                self.concurrency = *concurrency;
                Change::Unchanged
            }
            ProfileFile::Wrong(problem) => {
                self.notice = Some(problem.clone());
                Change::Refused
            }
            _ if self.is_suspended(now) => {
                (self.withheld, self.notice) = (Some(file.clone()), Some(WITHHELD.into()));
                Change::Withheld
            }
            ProfileFile::Good { version, active, queues, concurrency } => {
                (self.version, self.queues, self.concurrency) = (Some(version.clone()), queues.clone(), *concurrency);
                if std::mem::replace(&mut self.active_in_file, *active) != *active {
                    self.active = *active;
                }
                Change::Loaded
            }
            ProfileFile::Gone => {
                (self.version, self.queues) = Default::default();
                Change::Removed
            }
        }
    }

    /// Replaces any earlier suspension.
    pub fn suspend(&mut self, suspension: Suspension, now: Timestamp) {
        (self.has_begun, self.suspension) = (suspension.from <= now, Some(suspension));
    }

    /// What a mapping asks for: with a reason to suspend, and without one to stop that.
    pub fn set_suspended(&mut self, reason: Option<String>, now: Timestamp) {
        match (reason, self.is_suspended(now)) {
            (reason @ Some(_), false) => self.suspend(Suspension { reason, from: now, until: None }, now),
            (None, true) => self.suspension.iter_mut().for_each(|suspension| suspension.until = Some(now)),
            _ => {}
        }
    }

    pub fn is_suspended(&self, now: Timestamp) -> bool {
        let has_begun = self.suspension.as_ref().is_some_and(|suspension| self.has_begun || suspension.from <= now);
        has_begun && !self.suspension_is_over(now)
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

pub fn usual_concurrency() -> usize {
    32
}

impl fmt::Display for VersionId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
