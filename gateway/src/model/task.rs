use edsn_schemas::{Fault, MessageId, Rejection};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body::BodyId;
use super::id::{BatchId, NodeId, ProcessId, TaskId};
use super::item::ItemKey;
use super::job::JobLink;
use super::lane::Lane;
use super::poll::Poll;
use super::seed::Seed;
use super::term::fold;

/// One request that must reach the hub.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub batch: BatchId,
    pub lane: Lane,
    pub operation: String,
    /// The file that it came from.
    pub source: Option<String>,
    /// The job whose route made it.
    pub job: Option<JobLink>,
    pub subject: Subject,
    pub process: ProcessId,
    /// Its place in the order of acceptance.
    pub sequence: i64,
    pub phase: Phase,
    /// The request with placeholders for the header fields that each attempt sets.
    pub document: BodyId,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub not_after: Option<Timestamp>,
    /// For its MessageIDs, if that is not its own ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_client: Option<Box<FromClient>>,
    pub attempts: u32,
    /// Failures since it was submitted or an administrator retried it; they lengthen the backoff.
    pub failures: u32,
    pub doubt: Option<Doubt>,
    pub possible_duplicate: bool,
    pub possible_loss: bool,
    /// Whether an operator has looked into those marks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checked: bool,
    /// Whether it was cancelled during its call, which ends first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelling: bool,
    /// The CorrelationID that it last received, or else sent.
    pub correlation_id: Option<String>,
    pub trouble: Option<Trouble>,
    pub rejections: Vec<Rejection>,
    /// What the hub says of a subscription. The values are not public, so nothing is concluded from them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subscription_status: Option<String>,
    pub reply: Option<BodyId>,
    /// The MessageID that `reply` answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answered: Option<MessageId>,
    /// From the reply's Content-Type, which its bytes need not repeat.
    pub reply_charset: Option<String>,
    pub warnings: Vec<String>,
    /// If it is a request for many.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub connections: u32,
    /// How many of those were rejected in polled results. For a poll: its rejections that answer no such request.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub polled_rejections: u32,
    /// When each corrected document took the place of the one before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<(Timestamp, BodyId)>,
    /// The rows of its sheet, one for each connection.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<u32>,
    /// The item of a route's `for_each` that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<ItemKey>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<StoredFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reply_attachments: Vec<StoredFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub poll: Option<Poll>,
}

/// What a client of the SOAP front has set for one attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FromClient {
    /// How many attempts come before that one.
    pub after: u32,
    pub message_id: Option<MessageId>,
    /// Its whole envelope, if it has signed that.
    pub signed: Option<BodyId>,
}

/// An attachment of a request or a reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredFile {
    pub content_id: String,
    pub media_type: String,
    pub size: usize,
    pub body: BodyId,
}

/// The state as delivery needs it: `pending` has three forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Due(Timestamp),
    /// Behind another task of its process.
    InLine,
    InFlight(NodeId),
    Ready,
    Rejected,
    Error,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, clap::ValueEnum, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TaskState {
    Pending,
    Ready,
    Rejected,
    Error,
    Cancelled,
}

/// What a task is about, for lists. Of a request with many connections, the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Subject {
    pub ean: Option<String>,
    pub reference: Option<String>,
    pub dossier: Option<String>,
}

/// A MessageID that the hub may or may not have processed, and the bytes to resend with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    pub message_id: MessageId,
    pub sent: BodyId,
    pub since: Timestamp,
}

/// Why the task has no reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    pub cause: Cause,
    pub detail: String,
    pub fault: Option<Fault>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    clap::ValueEnum,
    ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    /// The hub could not be reached.
    Connection,
    /// The TLS handshake failed.
    Tls,
    /// No whole answer came.
    Timeout,
    /// HTTP 502, 503 or 504.
    Unavailable,
    /// A SOAP fault.
    Fault,
    /// Another HTTP answer that is not SOAP.
    Http,
    /// A whole SOAP reply that cannot be used.
    UnusableReply,
    /// Its not-after time passed.
    Deadline,
    /// Its operation is no longer in the schemas.
    Configuration,
    /// What it must send is missing from the store, or cannot be signed.
    Unsendable,
}

/// A caller's key, and the document that it was first used for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubmissionKey {
    pub key: String,
    pub digest: String,
    pub task: TaskId,
}

impl Subject {
    /// Whether one of its values is `term`, or with `partly` starts or ends with it.
    pub fn has(&self, term: &str, partly: bool) -> bool {
        let mut values = [&self.ean, &self.reference, &self.dossier].into_iter().flatten().map(|value| fold(value));
        values.any(|value| value == term || (partly && (value.starts_with(term) || value.ends_with(term))))
    }
}

impl Task {
    /// Whether it is a poll that has brought some.
    pub fn has_items(&self) -> bool {
        self.poll.as_ref().is_some_and(|poll| poll.items > 0)
    }

    pub fn state(&self) -> TaskState {
        match self.phase {
            Phase::Due(_) | Phase::InLine | Phase::InFlight(_) => TaskState::Pending,
            Phase::Ready => TaskState::Ready,
            Phase::Rejected => TaskState::Rejected,
            Phase::Error => TaskState::Error,
            Phase::Cancelled => TaskState::Cancelled,
        }
    }

    /// A task in `error` is unfinished: it keeps its place in its process.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.state(), TaskState::Pending | TaskState::Error)
    }

    pub fn has_open_mark(&self) -> bool {
        (self.possible_duplicate || self.possible_loss) && !self.checked
    }

    /// For its next attempt, unless that is a resend.
    pub fn fresh_message_id(&self) -> MessageId {
        let derived = || self.seed.unwrap_or(self.id.seed()).message_id(self.attempts + 1);
        self.from_client
            .as_ref()
            .filter(|own| own.after == self.attempts)
            .and_then(|own| own.message_id)
            .unwrap_or_else(derived)
    }

    /// In connections.
    pub fn count_rejected(&self) -> u32 {
        if self.phase == Phase::Rejected { self.connections.max(1) } else { self.polled_rejections }
    }

    pub fn has_ended_in_vain(&self) -> bool {
        matches!(self.phase, Phase::Rejected | Phase::Cancelled)
    }

    /// Whether the hub may have accepted it.
    pub fn may_have_results(&self) -> bool {
        self.phase == Phase::Ready || self.owner().is_some() || self.doubt.is_some() || self.possible_duplicate
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Due(_) | Phase::InLine)
    }

    pub fn due_at(&self) -> Option<Timestamp> {
        if let Phase::Due(time) = self.phase { Some(time) } else { None }
    }

    pub fn owner(&self) -> Option<NodeId> {
        if let Phase::InFlight(owner) = self.phase { Some(owner) } else { None }
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.trouble.as_ref()?.fault.as_ref()
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}
