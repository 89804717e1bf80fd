use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::id::{AuditId, ConfirmationId, JobId, Name, NodeId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub name: Name,
    pub roles: Vec<Role>,
    /// The secret is random and long, so a fast digest is enough.
    pub digest: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// Submit requests and jobs
    Submit,
    /// Look at everything, messages included
    Read,
    /// All of that, and every operator's action
    Operate,
}

/// A login to the console. It ends with its token.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    pub digest: String,
    pub token_digest: String,
    pub expires_at: Timestamp,
}

/// An operator's action. It is stored before the action starts.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: AuditId,
    pub at: Timestamp,
    pub who: String,
    pub action: String,
    /// An ID, a name or a filter.
    pub subject: String,
    pub why: Option<String>,
    /// Null while it runs, and if it was broken off.
    pub result: Option<String>,
    /// Whether less was done than was asked.
    #[serde(default)]
    pub fell_short: bool,
    /// The one job that it made or reopened.
    #[serde(default)]
    pub job: Option<JobId>,
}

/// Says that an action on many has changed this task or job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub subject: String,
    pub entry: AuditId,
}

/// An operator's leave for one action, once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confirmation {
    pub id: ConfirmationId,
    pub action: String,
    /// For an action by filter, the IDs that it may touch.
    pub shown: Vec<String>,
    pub used_by: Option<AuditId>,
}

/// What must outlast the tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// From the first token on, until someone opens it.
    pub is_closed: bool,
    /// The digests of revoked tokens.
    pub revoked: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Pause {
    /// Without one, all services are paused, and all jobs with them.
    pub service: Option<String>,
    pub reason: Option<String>,
    pub since: Timestamp,
    /// When it ends by itself.
    #[serde(default)]
    pub until: Option<Timestamp>,
}

/// One node's live attempts in one minute, by service.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traffic {
    /// Since 1970.
    pub minute: i64,
    pub node: NodeId,
    pub services: BTreeMap<String, Attempts>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Attempts {
    pub answered: u64,
    pub rejected: u64,
    pub faults: u64,
    /// Time-outs, connection failures and unusable answers.
    pub failed: u64,
}

impl Access {
    pub const ID: &str = "access";
}

impl Pause {
    /// The ID of the one without a service.
    pub const ALL: &str = "*";

    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, service: &str) -> bool {
        self.service.as_ref().is_none_or(|own| own == service)
    }
}

impl Traffic {
    /// What the IDs from this minute on sort after.
    pub fn first_id(minute: i64) -> String {
        format!("{minute:010}")
    }
}

impl Attempts {
    pub fn add(&mut self, other: Self) {
        self.answered += other.answered;
        self.rejected += other.rejected;
        self.faults += other.faults;
        self.failed += other.failed;
    }

    pub fn total(self) -> u64 {
        self.answered + self.rejected + self.faults + self.failed
    }
}
