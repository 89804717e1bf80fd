use edsn_schemas::MessageId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body::BodyId;
use super::id::TaskId;

/// One try of a task. It is stored before anything is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub task: TaskId,
    /// From 1.
    pub number: u32,
    pub message_id: MessageId,
    pub sent: BodyId,
    pub started_at: Timestamp,
    pub end: Option<AttemptEnd>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptEnd {
    pub at: Timestamp,
    pub outcome: OutcomeKind,
    pub detail: Option<String>,
    /// What became of the MessageID, and why.
    pub next: String,
    pub http_status: Option<u16>,
    pub received: Option<BodyId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum OutcomeKind {
    Reply,
    Rejection,
    ConnectionFailure,
    Timeout,
    Fault,
    Refused,
    Unusable,
}
