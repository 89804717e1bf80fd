//! How each record is a row: its ID, the columns that queries filter on, and the whole of it as JSON.
//!
//! So a new field needs a migration only when a query must see it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::StoreError;
use super::row::{Record, Row, Table, Value};
use crate::model::{
    Access, Arrival, Attempt, AuditEntry, Body, BodyId, Confirmation, HubQueue, InputHealth, Intake, ItemAnswer, Job,
    JobKey, KnownHub, LaneStatus, LastTick, PathClaim, Pause, PolledItem, Process, ProcessKey, ProfileStatus,
    ProfileVersion, QueueEntry, RequestItem, RowKey, SeenResult, Session, SliceReport, Standing, SubmissionKey,
    TakenFile, Task, TaskState, Token, Trace, Traffic, Unacknowledged,
};

pub(super) const TERMS: Table = Table { name: "terms", columns: &["term", "task"], fixed: 2 };
pub(super) const QUEUE: Table = Table {
    name: "queue",
    columns: &[
        "id", "batch", "sequence", "cancel", "lane", "line", "held", "turn", "due_at", "since", "owner", "deadline",
        "job",
    ],
    fixed: 4,
};

/// The next number in the order of acceptance.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Counter(pub i64);

/// For each table: its name, its record's ID, the fixed columns and the changing ones.
macro_rules! tables {
    ($($name:literal $it:ident: $record:ty = $id:expr, [$($fixed:ident: $f:expr),*] [$($changing:ident: $c:expr),*]
        $(in queue by $entry:ident)?;)*) => {
        /// All that a copy of a store holds. Leases belong to running processes, so they stay behind.
        pub(super) const TABLES: &[&Table] = &[&TERMS, &QUEUE, Body::TABLE, $(<$record>::TABLE),*];

        $(impl Record for $record {
            const TABLE: &'static Table = &Table {
                name: $name,
                columns: &["id", $(stringify!($fixed),)* $(stringify!($changing),)* "data"],
                fixed: ["id", $(stringify!($fixed)),*].len(),
            };

            fn id(&self) -> String {
                let $it = self;
                $id.to_string()
            }

            fn values(&self) -> Vec<Value> {
                let $it = self;
                let data = serde_json::to_string($it).expect("records have only text as map keys");
                vec![self.id().into(), $($f.into(),)* $($c.into(),)* data.into()]
            }

            fn read(row: &Row) -> Result<Self, StoreError> {
                serde_json::from_str(row.text(1)?)
                    .map_err(|error| StoreError::Damaged(format!("a row of {} is unreadable: {error}", $name)))
            }

            $(fn entry(&self) -> Option<QueueEntry> {
                self.$entry()
            })?
        })*
    };
}

tables! {
    "tasks" task: Task = task.id,
        [party: task.lane.party.to_string(), service: task.lane.service.clone(), batch: task.batch.to_string()]
        [
            state: task.state().to_string(),
            process: task.process.to_string(),
            fault: task.fault().and_then(|fault| fault.code).map(|code| i64::from(code.0)),
            cause: task.trouble.as_ref().map(|trouble| trouble.cause.to_string()),
            marked: task.has_open_mark(),
            rejected: i64::from(task.count_rejected()),
            ended_at: (task.state() != TaskState::Pending).then(|| time_text(task.updated_at))
        ] in queue by queue_entry;
    "jobs" job: Job = job.id,
        [profile: job.profile.to_string(), batch: job.batch.to_string()]
        [
            state: job.state(false).to_string(),
            route_states: job.routes.iter().fold(i64::from(job.is_settled()) << 5, |all, one| {
                all | one.state.bit() | i64::from(one.is_failing()) << 6
            }),
            ended_at: job.ended_at.map(time_text)
        ] in queue by queue_entry;
    "counters" _it: Counter = "sequence", [] [];
    "attempts" it: Attempt = it.task.part(it.number), [] [];
    "submission_keys" it: SubmissionKey = it.key, [] [];
    "row_keys" it: RowKey = it.key, [] [];
    "intakes" it: Intake = it.id, [profile: it.submission.job.as_ref().map(|job| job.profile.to_string())] [];
    "slice_reports" it: SliceReport = it.intake.slice(it.number), [] [];
    "processes" it: Process = it.id, [party: it.party.to_string()] [merged: it.merged_into.is_some()];
    "process_keys" it: ProcessKey = it.key, [] [];
    "lanes" it: LaneStatus = it.lane.key(), [] [];
    "known_hub" _it: KnownHub = KnownHub::ID, [] [];
    "seen_results" it: SeenResult = it.key, [] [];
    "hub_queues" it: HubQueue = it.key, [] [];
    "items" it: PolledItem = it.task.part(it.number), [] [process: it.process.to_string()];
    "arrivals" it: Arrival = it.task, [profile: it.profile.to_string()] [];
    "request_items" it: RequestItem = it.task.part(it.number), [task: it.task.to_string()]
        [topic: if let ItemAnswer::Awaited(topic) = &it.answer { Some(topic.clone()) } else { None }];
    "job_keys" it: JobKey = it.key, [] [];
    "path_claims" it: PathClaim = it.key, [] [];
    "profiles" it: ProfileStatus = it.name, [] [];
    "profile_versions" it: ProfileVersion = it.id, [] [];
    "inputs" it: InputHealth = it.profile, [] [];
    "taken_files" it: TakenFile = it.key, [profile: it.profile.to_string()] [];
    "unacknowledged" it: Unacknowledged = it.job, [profile: it.profile.to_string()] [];
    "ticks" it: LastTick = it.key, [] [];
    "tokens" it: Token = it.name, [] [];
    "sessions" it: Session = it.digest, [] [];
    "audit" it: AuditEntry = it.id, [subject: it.subject.chars().take(300).collect::<String>()] [];
    "traces" it: Trace = format!("{}/{}", it.subject, it.entry), [entry: it.entry.to_string()] [];
    "confirmations" it: Confirmation = it.id, [] [];
    "access" _it: Access = Access::ID, [] [];
    "pauses" it: Pause = it.service.as_deref().unwrap_or(Pause::ALL), [] [];
    "traffic" it: Traffic = format!("{}/{}", Traffic::first_id(it.minute), it.node), [] [];
}

impl Record for Body {
    const TABLE: &'static Table = &Table { name: "bodies", columns: &["id", "bytes"], fixed: 2 };

    fn id(&self) -> String {
        self.id.to_string()
    }

    fn values(&self) -> Vec<Value> {
        vec![self.id().into(), Value::Blob(self.bytes.clone())]
    }

    fn read(row: &Row) -> Result<Self, StoreError> {
        Ok(Self { id: BodyId(row.text(0)?.to_owned()), bytes: row.bytes(1)? })
    }
}

/// A time as text that sorts, which a migration can take from JSON.
pub(super) fn time_text(time: Timestamp) -> String {
    format!("{time:.6}")
}

/// A row of [`QUEUE`]. Work that is due goes in the order of its `turn`.
pub(super) fn queue_row(entry: &QueueEntry, turn: i64) -> Vec<Value> {
    let delay = if let Standing::Delayed(delay) = entry.standing { Some(delay) } else { None };
    let owner = if let Standing::Owned(owner) = entry.standing { Some(Value::text(owner)) } else { None };
    vec![
        Value::text(entry.work),
        Value::text(entry.batch),
        entry.sequence.into(),
        Value::Null,
        entry.lane.key().into(),
        entry.line.clone().into(),
        matches!(entry.standing, Standing::InLine | Standing::Failed).into(),
        (entry.standing == Standing::Due).then_some(turn).into(),
        delay.map(|delay| delay.until).into(),
        delay.map(|delay| delay.since).into(),
        owner.into(),
        entry.deadline.into(),
        entry.job.map(Value::text).into(),
    ]
}
