//! A task as users see it.

use edsn_schemas::soap::{self, Body};
use edsn_schemas::{Attachment, Element, Fault, MessageId, Rejection};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::error::Result;
use crate::gateway::{Gateway, find};
use crate::model::{
    Attempt, BatchId, BodyId, Cause, Condition, Connection, JobId, LaneStatus, Name, OutcomeKind, Pause, Phase,
    Process, ProcessId, StoredFile, Subject, Target, Task, TaskId, TaskState, counted, time, verdict,
};
use crate::store::Store;

#[derive(Debug, Serialize, ToSchema)]
pub struct TaskView {
    pub id: TaskId,
    pub service: String,
    pub operation: String,
    pub state: TaskState,
    pub possible_duplicate: bool,
    pub possible_loss: bool,
    /// Whether an operator has looked into those marks.
    pub checked: bool,
    pub in_doubt: bool,
    pub party: Name,
    pub target: Target,
    pub batch: BatchId,
    pub source: Option<String>,
    pub job: Option<JobId>,
    #[serde(flatten)]
    pub subject: Subject,
    /// The caller's name for the process, or else its ID.
    pub process: String,
    pub process_id: ProcessId,
    pub correlation_id: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub not_after: Option<Timestamp>,
    pub next_attempt_at: Option<Timestamp>,
    /// Why a pending task is not being sent.
    pub held: Option<String>,
    pub cause: Option<Cause>,
    pub error: Option<String>,
    pub attempts: Vec<AttemptView>,
    /// `code`, `text` and `details`.
    #[schema(value_type = Option<Object>)]
    pub fault: Option<Fault>,
    /// Each has a `code` and a `text`.
    #[schema(value_type = Vec<Object>)]
    pub rejections: Vec<Rejection>,
    /// `SubscriptionStatus/Reason` of the reply. Its values are not public, so any of them leaves the task `ready`.
    pub subscription_status: Option<String>,
    /// In its reply, or in polled results.
    pub rejected_connections: u32,
    /// In a list by search or of rejections: those of its many connections that this is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub connections: Vec<Connection>,
    pub warnings: Vec<String>,
    pub reply: Option<Value>,
    pub reply_xml: Option<String>,
    /// The rows of its sheet.
    pub rows: Vec<u32>,
    pub attachments: Vec<FileView>,
    pub reply_attachments: Vec<FileView>,
    /// For a poll, the one whose lost page it asks for, and those that ask for its own.
    pub recovers: Option<TaskId>,
    pub recovered_by: Vec<TaskId>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FileView {
    pub name: String,
    pub media_type: String,
    pub size: usize,
}

impl FileView {
    fn of(file: StoredFile) -> Self {
        Self { name: Attachment::name_in(&file.content_id), media_type: file.media_type, size: file.size }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AttemptView {
    pub number: u32,
    #[schema(value_type = String)]
    pub message_id: MessageId,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub outcome: Option<OutcomeKind>,
    pub http_status: Option<u16>,
    pub detail: Option<String>,
    pub next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received: Option<String>,
}

/// How much to read from the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Without attempts and reply.
    Summary,
    Full,
    /// Also what each attempt sent and received.
    Bodies,
}

impl TaskView {
    /// Why it is rejected, held or in error, or else its subscription's status.
    pub fn remark(&self) -> Option<String> {
        let verdict = verdict(&self.rejections, self.subscription_status.as_deref());
        let polled = || {
            (self.rejected_connections > 0).then(|| {
                format!("{} rejected in polled results", counted(self.rejected_connections as usize, "connection"))
            })
        };
        verdict.or_else(|| self.held.clone()).or_else(|| self.error.clone()).or_else(polled)
    }

    pub async fn load(gateway: &Gateway, id: TaskId, detail: Detail) -> Result<Self> {
        let task = find::<Task>(&gateway.store, id).await?;
        Self::of(gateway, task, detail).await
    }

    pub async fn of(gateway: &Gateway, task: Task, detail: Detail) -> Result<Self> {
        let store = &gateway.store;
        let (mut attempts, mut reply) = (Vec::new(), None);
        if detail >= Detail::Full && (task.attempts > 0 || task.reply.is_some()) {
            for attempt in store.parts::<Attempt>(task.id).await? {
                attempts.push(AttemptView::of(store, attempt, detail).await?);
            }
            reply = reply_element(store, &task).await?;
        }
        let process = store.get::<Process>(task.process).await?;
        let held = why_held(store, gateway.pause_of(&task.lane).await?, &task).await?;
        let held = held.or_else(|| {
            let now = Timestamp::now();
            task.due_at().filter(|due| *due <= now)?;
            gateway.config.service_for(&task.lane.service, task.lane.target).pace.why_waiting(now)
        });
        Ok(Self { attempts, held, ..Self::bare(gateway, task, process, reply) })
    }

    /// A task that has just been stored. With an attempt it needs no read.
    pub async fn of_new(
        gateway: &Gateway,
        task: Task,
        process: Option<Process>,
        attempt: Option<Attempt>,
    ) -> Result<Self> {
        let Some(attempt) = attempt else { return Self::of(gateway, task, Detail::Full).await };
        let attempts = vec![AttemptView::of(&gateway.store, attempt, Detail::Full).await?];
        Ok(Self { attempts, ..Self::bare(gateway, task, process, None) })
    }

    fn bare(gateway: &Gateway, task: Task, process: Option<Process>, reply: Option<Element>) -> Self {
        let operation = || gateway.catalogue.operation(&task.operation, Some(&task.lane.service));
        let tree = |reply: &Element| {
            let content = operation().map_or_else(|_| reply.to_tree(), |operation| operation.reply().to_tree(reply));
            Value::from_iter([(&reply.name, content)])
        };
        let name = process.and_then(|process| process.name);
        Self {
            reply: reply.as_ref().map(tree),
            reply_xml: reply.as_ref().map(Element::to_xml),
            held: None,
            id: task.id,
            state: task.state(),
            rejected_connections: task.count_rejected(),
            connections: Vec::new(),
            next_attempt_at: task.due_at(),
            fault: task.fault().cloned(),
            cause: task.trouble.as_ref().map(|trouble| trouble.cause),
            error: task.trouble.map(|trouble| trouble.detail),
            service: task.lane.service,
            operation: task.operation,
            possible_duplicate: task.possible_duplicate,
            possible_loss: task.possible_loss,
            checked: task.checked,
            in_doubt: task.doubt.is_some(),
            party: task.lane.party,
            target: task.lane.target,
            batch: task.batch,
            source: task.source,
            job: task.job.map(|job| job.id),
            subject: task.subject,
            process: name.map_or_else(|| task.process.to_string(), |name| name.to_string()),
            process_id: task.process,
            correlation_id: task.correlation_id,
            created_at: task.created_at,
            updated_at: task.updated_at,
            not_after: task.not_after,
            attempts: Vec::new(),
            rejections: task.rejections,
            subscription_status: task.subscription_status,
            warnings: task.warnings,
            rows: task.rows,
            attachments: task.attachments.into_iter().map(FileView::of).collect(),
            reply_attachments: task.reply_attachments.into_iter().map(FileView::of).collect(),
            recovers: task.poll.as_ref().and_then(|poll| poll.recovers),
            recovered_by: task.poll.map(|poll| poll.recovered_by).unwrap_or_default(),
        }
    }
}

impl AttemptView {
    pub async fn of(store: &Store, attempt: Attempt, detail: Detail) -> Result<Self> {
        let end = attempt.end.as_ref();
        let (mut sent, mut received) = (None, None);
        if detail == Detail::Bodies {
            sent = Some(text(store, &attempt.sent).await?);
            if let Some(body) = end.and_then(|end| end.received.as_ref()) {
                received = Some(text(store, body).await?);
            }
        }
        Ok(Self {
            number: attempt.number,
            message_id: attempt.message_id,
            started_at: attempt.started_at,
            ended_at: end.map(|end| end.at),
            outcome: end.map(|end| end.outcome),
            http_status: end.and_then(|end| end.http_status),
            detail: end.and_then(|end| end.detail.clone()),
            next: end.map(|end| end.next.clone()),
            sent,
            received,
        })
    }
}

async fn text(store: &Store, body: &BodyId) -> Result<String> {
    Ok(String::from_utf8_lossy(&store.body(body).await?).into_owned())
}

pub async fn reply_element(store: &Store, task: &Task) -> Result<Option<Element>> {
    let Some(body) = &task.reply else { return Ok(None) };
    let bytes = store.body(body).await?;
    // A reply of format 1 was accepted by its declaration, even if its charset said otherwise.
    let parsed = Element::parse_with_charset(&bytes, task.reply_charset.as_deref()).or_else(|_| Element::parse(&bytes));
    Ok(match parsed.map(soap::open) {
        Ok(Ok(Body::Message(message))) => Some(message),
        _ => None,
    })
}

/// The task that `task` waits behind in its process, if any.
pub async fn blocker(store: &Store, task: &Task) -> Result<Option<Task>> {
    Ok(store.process_queue(task.process, 1).await?.pop().filter(|first| first.id != task.id))
}

/// `pause` is that of its lane.
pub async fn why_held(store: &Store, pause: Option<Pause>, task: &Task) -> Result<Option<String>> {
    if let (Phase::Due(_), Some(pause)) = (task.phase, pause) {
        let reason = pause.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        let until = pause.until.map(|end| format!(" until {}", time::display(end))).unwrap_or_default();
        return Ok(Some(format!("its service is paused{until}{reason}; see `services resume`")));
    }
    Ok(match task.phase {
        Phase::InLine => blocker(store, task).await?.map(|first| match first.state() {
            TaskState::Error => {
                format!("its process is held back by {}, which is in error; retry or cancel that", first.id)
            }
            _ => format!("it waits for {}, which is earlier in its process", first.id),
        }),
        Phase::InFlight(_) if task.cancelling => Some("it was cancelled during its call, which ends first".into()),
        Phase::Due(_) => match store.get::<LaneStatus>(task.lane.key()).await?.map(|status| status.condition) {
            Some(Condition::Held(reason)) => Some(reason),
            Some(Condition::Outage(detail)) => Some(format!("outage: {detail}")),
            Some(Condition::Open) | None => None,
        },
        _ => None,
    })
}
