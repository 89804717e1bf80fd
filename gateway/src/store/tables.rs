//! How each record is a row: its ID, the columns that queries filter on, and the whole of it as JSON.
//!
//! So a new field needs a migration only when a query must see it.

use std::fmt::Display;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::StoreError;
use super::format::{dictionaries, packing};
use super::row::{Record, Row, Table, Value};
use crate::model::{
    Access, Appended, Appending, Arrival, Attempt, AuditEntry, Body, BodyId, Confirmation, HubQueue, InputHealth,
    Intake, ItemAnswer, Job, JobKey, KnownHub, LaneStatus, LastCall, LastTick, PathClaim, Pause, PolledItem, Process,
    ProcessKey, ProfileStatus, ProfileVersion, QueueEntry, RequestItem, RouteItem, RowKey, SeenResult, Session,
    SliceReport, Standing, SubmissionKey, TakenFile, TakenRow, Task, TaskState, Token, Trace, Traffic, Unacknowledged,
    Untold,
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
        $(packed with $dictionary:ident)? $(, in queue by $entry:ident)?;)*) => {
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

            fn fixed(&self) -> Vec<Value> {
                let $it = self;
                _ = $it;
                vec![$($f.into()),*]
            }

            fn changing(&self) -> Vec<Value> {
                let $it = self;
                _ = $it;
                vec![$($c.into()),*]
            }

            fn data(&self, id: &str) -> Value {
                to_data(self, id, None$(.or(Some(dictionaries::$dictionary)))?)
            }

            fn read(row: &Row) -> Result<Self, StoreError> {
                of_data(row, $name, None$(.or(Some(dictionaries::$dictionary)))?)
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
        ] packed with TASK, in queue by queue_entry;
    "jobs" job: Job = job.id,
        [profile: job.profile.to_string(), batch: job.batch.to_string()]
        [
            state: job.state(false).to_string(),
            route_states: job.routes.iter().fold(i64::from(job.is_settled()) << 5, |all, one| {
                all | one.state.bit() | i64::from(one.is_failing()) << 6
            }),
            ended_at: job.ended_at.map(time_text)
        ] packed with JOB, in queue by queue_entry;
    "counters" _it: Counter = "sequence", [] [];
    "attempts" it: Attempt = it.task.part(it.number), [] [] packed with ATTEMPT;
    "submission_keys" it: SubmissionKey = it.key, [] [];
    "row_keys" it: RowKey = it.key, [] [];
    "intakes" it: Intake = it.id, [profile: it.submission.job.as_ref().map(|job| job.profile.to_string())] [];
    "slice_reports" it: SliceReport = it.intake.slice(it.number), [] [];
    "processes" it: Process = it.id, [party: it.party.to_string()] [merged: it.merged_into.is_some()] packed with PROCESS;
    "process_keys" it: ProcessKey = it.key, [] [] packed with PROCESS_KEY;
    "lanes" it: LaneStatus = it.lane.key(), [] [];
    "last_calls" it: LastCall = it.key, [] [];
    "untold" it: Untold = it.key, [] [];
    "known_hub" _it: KnownHub = KnownHub::ID, [] [];
    "seen_results" it: SeenResult = it.key, [] [];
    "hub_queues" it: HubQueue = it.key, [] [];
    "items" it: PolledItem = it.task.part(it.number), [] [process: it.process.to_string()];
    "arrivals" it: Arrival = it.task, [profile: it.profile.to_string()] [];
    "request_items" it: RequestItem = it.task.part(it.number), [task: it.task.to_string()]
        [topic: if let ItemAnswer::Awaited(topic) = &it.answer { Some(topic.clone()) } else { None }];
    "route_items" it: RouteItem = format!("{}/{}/{}", it.job, it.route, it.key), [] [] packed with JOB;
    "appending" it: Appending = it.file, [] [];
    "appended" it: Appended = it.mark, [] [];
    "job_keys" it: JobKey = it.key, [] [];
    "path_claims" it: PathClaim = it.key, [] [];
    "profiles" it: ProfileStatus = it.name, [] [];
    "profile_versions" it: ProfileVersion = it.id, [] [];
    "inputs" it: InputHealth = it.profile, [] [];
    "taken_files" it: TakenFile = it.key, [profile: it.profile.to_string()] [];
    "taken_rows" it: TakenRow = it.key, [] [];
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

    fn fixed(&self) -> Vec<Value> {
        Vec::new()
    }

    fn changing(&self) -> Vec<Value> {
        Vec::new()
    }

    fn data(&self, _: &str) -> Value {
        Value::Blob(packing::pack_body(&self.bytes))
    }

    fn read(row: &Row) -> Result<Self, StoreError> {
        Ok(Self { id: BodyId(row.text(0)?.to_owned()), bytes: packing::unpack_body(row.bytes(1)?)? })
    }
}

fn to_data(record: &impl Serialize, id: &str, dictionary: Option<&str>) -> Value {
    let mut json = Vec::with_capacity(1000);
    serde_json::to_writer(&mut json, record).expect("records have only text as map keys");
    match dictionary {
        Some(dictionary) => Value::Blob(packing::pack_record(&json, dictionary, id)),
        None => String::from_utf8(json).expect("JSON is text").into(),
    }
}

fn of_data<R: DeserializeOwned>(row: &Row, table: &str, dictionary: Option<&str>) -> Result<R, StoreError> {
    let unreadable = |cause: &dyn Display| StoreError::Damaged(format!("a row of {table} is unreadable: {cause}"));
    let unpacked = dictionary.map(|words| packing::unpack_record(row.bytes(1)?, words, row.text(0)?)).transpose()?;
    let json = match &unpacked {
        Some(bytes) => str::from_utf8(bytes).map_err(|error| unreadable(&error))?,
        None => row.text(1)?,
    };
    serde_json::from_str(json).map_err(|error| unreadable(&error))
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
