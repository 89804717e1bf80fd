//! IDs, records, states and the pure rules. Nothing here uses a socket, a file or the store.
//!
//! The JSON form of a record is part of the store's format.

mod append;
mod as_base64;
mod attempt;
mod attempt_result;
mod body;
pub mod calendar;
mod connection;
mod decision;
mod digest;
mod ean;
mod id;
mod input;
mod item;
mod job;
mod job_lifecycle;
mod known_hub;
mod lane;
pub mod lifecycle;
mod marks;
mod opening_hours;
mod operator;
mod outage;
mod pace;
mod policy;
mod poll;
mod problem;
mod process;
mod profile;
mod queue_entry;
mod request;
mod route_rules;
mod row;
mod seed;
mod submission;
mod task;
mod term;
pub mod time;
mod unacknowledged;
mod untold;
mod wording;

pub use append::{Appended, Appending};
pub use attempt::{Attempt, OutcomeKind};
pub use attempt_result::{AttemptResult, Reply};
pub use body::{Body, BodyId};
pub use connection::{Answered, Connection, verdict};
pub use decision::Outcome;
pub use digest::digest;
pub use ean::Ean;
pub use id::{
    AuditId, BatchId, ConfirmationId, Dated, IntakeId, JobId, Name, NodeId, ProcessId, TaskId, earliest_digits,
};
pub use input::{FileName, LastTick, TakenFile, TakenRow};
pub use item::{ItemKey, Items, ListForm, RouteItem, SentBefore, verdict_of_items};
pub use job::{Format, Job, JobKey, JobPhase, JobState, PathClaim, RouteKind, RouteRun, RouteState, Variables};
pub use job_lifecycle::{ALONE_FROM, NewJob};
pub use known_hub::{HubMove, KnownHub};
pub use lane::{Condition, Lane, LaneStatus, Target};
pub use marks::{Fit, Item, Marks, dossier_key, erased_key, scoped_key};
pub use opening_hours::ClosedHours;
pub use operator::{Access, Attempts, AuditEntry, Confirmation, Pause, Role, Session, Token, Trace, Traffic};
pub use outage::{EndedCall, Outage};
pub use pace::{LastCall, Pace, Rate};
pub use policy::{Backoff, FaultAction, RetryPolicy};
pub use poll::{Arrival, HubQueue, ItemAnswer, Polled, PolledItem, RequestItem, SeenResult};
pub use problem::Problem;
pub use process::{Correlation, Process, ProcessKey};
pub use profile::{
    Change, InputHealth, ProfileFile, ProfileStatus, ProfileVersion, Suspension, VersionId, usual_concurrency,
};
pub use queue_entry::{Delay, QueueEntry, QueueLane, Standing, Work};
pub use request::{Request, RequestKey};
pub use route_rules::{Ended, Gate, RunMode, Verdict, decide_route, failing_route};
pub use row::{READING_STANDS_FOR, RowKey};
pub use seed::Seed;
pub use submission::{Accepted, Intake, SliceReport, Submission, is_queue_of, queue_key};
pub use task::{Cause, FromClient, Phase, StoredFile, Subject, SubmissionKey, Task, TaskState, Trouble};
pub use term::{backwards, file_name, fold};
pub use unacknowledged::Unacknowledged;
pub use untold::Untold;
pub use wording::counted;
