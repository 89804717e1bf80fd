use std::collections::BTreeSet;

use edsn_schemas::{Charset, Rejection};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Map;
use utoipa::ToSchema;

use super::body::BodyId;
use super::id::{BatchId, JobId, Name, NodeId, TaskId};
use super::item::{Items, SentBefore};
use super::poll::Polled;
use super::profile::VersionId;
use super::queue_entry::Delay;
use super::seed::Seed;

pub type Variables = Map<String, serde_json::Value>;

/// One piece of input on its way through a profile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    /// Shared with the tasks and jobs that it starts.
    pub batch: BatchId,
    pub profile: Name,
    /// Its place in the order of acceptance.
    pub sequence: i64,
    /// Set when it starts to run.
    pub version: Option<VersionId>,
    pub phase: JobPhase,
    /// Something that it waits for has happened since its last step began.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub woken: bool,
    /// It waits at its last route, and succeeds if that one's tasks are all `ready`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_with_tasks: bool,
    /// The server that its running route must call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<Delay>,
    /// How often it has been claimed. A step counts only under the latest claim.
    #[serde(default)]
    pub claims: u32,
    /// For its tasks' MessageIDs, if that is not its own ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
    pub test: bool,
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub polled: Option<Polled>,
    pub input: BodyId,
    pub format: Format,
    /// What the input's source or profile said its encoding is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charset: Option<Charset>,
    /// Which sheet of a workbook is its input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The input entries that it was started with.
    pub given: Variables,
    pub variables: Variables,
    /// Paths to the texts in `variables` and `dictionary` that are calculated numbers.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub decimals: BTreeSet<String>,
    /// The output entries.
    pub dictionary: Variables,
    /// Stands for its `order_by` value.
    pub line: Option<String>,
    pub routes: Vec<RouteRun>,
    pub error: Option<String>,
    pub ended_by_fail: bool,
    /// Whether an operator has accepted its failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checked: bool,
    /// It was unfinished in a restored backup, so what it sends may have been sent before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
    /// How often its node has died during its present step.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub crashes: u8,
    pub notes: Vec<String>,
    /// The job whose message route started it.
    pub parent: Option<JobLink>,
    pub depth: u8,
    pub restarted_from: Option<JobId>,
    pub restarted_as: Option<JobId>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobPhase {
    Queued,
    /// Behind another job with the same `order_by` value.
    InLine,
    /// Running, between two steps.
    Waiting,
    /// In a step or a call.
    InFlight(NodeId),
    Success,
    Error,
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, clap::ValueEnum, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum JobState {
    Queued,
    Suspended,
    Removed,
    Running,
    Success,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Xml,
    Json,
    Csv,
    Xlsx,
    Raw,
}

impl Format {
    pub fn is_sheet(self) -> bool {
        matches!(self, Self::Csv | Self::Xlsx)
    }
}

/// What became of one route of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteRun {
    pub name: Option<String>,
    /// Its name or type, followed by its condition.
    pub label: String,
    pub kind: RouteKind,
    pub handles_errors: bool,
    pub state: RouteState,
    /// Why it failed or was skipped, or why its last try failed.
    pub remark: Option<String>,
    pub tasks: Vec<TaskId>,
    /// Those that a retry has taken up. They are not sent anew, however they end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_tasks: Vec<TaskId>,
    /// How many of its submissions are stored, but have not all their tasks yet.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub making_tasks: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Box<Items>>,
    /// The jobs that its items have started.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<JobId>,
    /// The poll that it waits for, and until when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaits: Option<Box<(String, Timestamp)>>,
    /// What came instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejections: Vec<Rejection>,
    /// In a restarted job, the skipped rows whose results it goes on to await.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adopted: Vec<SentBefore>,
    pub child: Option<JobId>,
    pub reply: Option<BodyId>,
    pub status: Option<u16>,
    /// Counts the retries that gave it a new Idempotency-Key.
    pub round: u32,
    pub started_at: Option<Timestamp>,
    /// Passing failures in a row.
    pub failures: u32,
    pub next_try_at: Option<Timestamp>,
    /// The Content-Type of `reply`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_type: Option<String>,
    /// Where its last call went and how that was answered, if it failed. It stays out of logs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchange: Option<String>,
    /// A try under its present key may have taken effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
    /// A digest of what it asked under that key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked: Option<String>,
    /// When a retry by hand took up a call in doubt, which keeps its `started_at`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumed_at: Option<Timestamp>,
    /// A digest of the path and content of the file that it last wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RouteKind {
    Edsn,
    Await,
    Http,
    File,
    Ftp,
    Sftp,
    Sql,
    Message,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, clap::ValueEnum, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RouteState {
    Pending,
    Running,
    Success,
    Error,
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobLink {
    pub id: JobId,
    pub profile: Name,
}

/// A caller's or a source's key, and the input that it was first used for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobKey {
    pub key: String,
    pub digest: String,
    pub job: JobId,
}

/// A route's turn to give a file its name on a server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathClaim {
    pub key: String,
    pub holder: String,
    pub until: Timestamp,
}

impl Job {
    /// A queued job is `suspended` while its profile is, so suspending rewrites no job.
    pub fn state(&self, profile_is_suspended: bool) -> JobState {
        match self.phase {
            JobPhase::Queued | JobPhase::InLine if profile_is_suspended => JobState::Suspended,
            JobPhase::Queued | JobPhase::InLine => JobState::Queued,
            JobPhase::Waiting | JobPhase::InFlight(_) => JobState::Running,
            JobPhase::Success => JobState::Success,
            JobPhase::Error => JobState::Error,
            JobPhase::Removed => JobState::Removed,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, JobPhase::Success | JobPhase::Error | JobPhase::Removed)
    }

    /// Whether it or one of its routes failed, and nobody has checked or restarted it.
    pub fn has_open_failure(&self) -> bool {
        let failed = self.phase == JobPhase::Error || self.routes.iter().any(|route| route.state == RouteState::Error);
        failed && !self.is_settled()
    }

    pub fn is_settled(&self) -> bool {
        self.checked || self.restarted_as.is_some()
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.phase, JobPhase::Queued | JobPhase::InLine)
    }

    /// Whether its first step has yet to be stored.
    pub fn is_starting(&self) -> bool {
        self.routes.is_empty()
    }

    pub fn first_failed(&self) -> Option<&RouteRun> {
        self.routes.iter().find(|route| route.state == RouteState::Error)
    }

    /// For what a route makes. A retry and another version of the profile may have something else to say.
    pub fn seed_of_route(&self, index: usize) -> Seed {
        let version = self.version.as_ref().map(ToString::to_string).unwrap_or_default();
        self.seed.unwrap_or(self.id.seed()).then(format_args!("{version} {index} {}", self.routes[index].round))
    }

    pub fn link(&self) -> JobLink {
        JobLink { id: self.id, profile: self.profile.clone() }
    }
}

fn is_zero(count: &u8) -> bool {
    *count == 0
}

impl RouteKind {
    /// Whether it makes tasks or jobs, which it must never make twice.
    pub fn makes_work(self) -> bool {
        matches!(self, Self::Edsn | Self::Message)
    }

    pub fn acts_outside(self) -> bool {
        matches!(self, Self::Http | Self::File | Self::Ftp | Self::Sftp | Self::Sql)
    }
}

impl RouteState {
    /// Its place in the `route_states` column, so the order of the states is part of the format.
    pub fn bit(self) -> i64 {
        1 << self as u8
    }
}
