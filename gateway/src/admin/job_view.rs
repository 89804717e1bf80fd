//! A job as users see it.

use bytes::Bytes;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::gateway::find;
use crate::model::{
    BatchId, Job, JobId, JobPhase, JobState, Name, ProcessId, ProfileStatus, RouteKind, RouteRun, RouteState, TaskId,
    Variables,
};
use crate::store::Store;

#[derive(Debug, Serialize, ToSchema)]
pub struct JobView {
    pub id: JobId,
    pub profile: Name,
    pub state: JobState,
    pub test: bool,
    pub error: Option<String>,
    /// Whether an operator has accepted its failure.
    pub checked: bool,
    /// The output entries.
    #[schema(value_type = Object)]
    pub dictionary: Variables,
    pub routes: Vec<RouteView>,
    pub notes: Vec<String>,
    /// Why a queued job is not starting.
    pub held: Option<String>,
    pub source: Option<String>,
    pub batch: BatchId,
    /// The poll that brought its input, and the process that this belongs to.
    pub poll: Option<TaskId>,
    pub process: Option<ProcessId>,
    /// The job that waits for this one.
    pub parent: Option<JobId>,
    pub restarted_from: Option<JobId>,
    pub restarted_as: Option<JobId>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RouteView {
    pub position: usize,
    pub name: Option<String>,
    /// Its name or type, followed by its condition.
    pub label: String,
    #[serde(rename = "type")]
    pub kind: RouteKind,
    pub state: RouteState,
    /// Why it failed, or why its last try did.
    pub error: Option<String>,
    /// Why it was skipped.
    pub reason: Option<String>,
    pub task: Option<TaskId>,
    /// All of them, where a sheet made several.
    pub tasks: Vec<TaskId>,
    /// The job that it started.
    pub job: Option<JobId>,
    pub status: Option<u16>,
    pub next_try_at: Option<Timestamp>,
}

pub async fn job_input(store: &Store, id: JobId) -> Result<Bytes> {
    let job = find::<Job>(store, id).await?;
    Ok(store.body(&job.input).await?)
}

impl JobView {
    pub async fn load(store: &Store, id: JobId) -> Result<Self> {
        Self::of(store, find::<Job>(store, id).await?).await
    }

    pub async fn of(store: &Store, job: Job) -> Result<Self> {
        let status = if job.is_queued() { store.get::<ProfileStatus>(&job.profile).await? } else { None };
        let held = match &status {
            Some(status) if status.version.is_none() => {
                Some("its profile's file is gone; put that back, or remove the job")
            }
            _ => (job.phase == JobPhase::InLine).then_some("it waits for an earlier job with the same order_by value"),
        };
        Ok(Self {
            id: job.id,
            state: job.state(status.is_some_and(|status| status.is_suspended(Timestamp::now()))),
            profile: job.profile,
            test: job.test,
            error: job.error,
            checked: job.checked,
            dictionary: job.dictionary,
            routes: job.routes.into_iter().zip(1..).map(RouteView::of).collect(),
            notes: job.notes,
            held: held.map(str::to_owned),
            source: job.source,
            batch: job.batch,
            poll: job.polled.as_ref().map(|polled| polled.task),
            process: job.polled.map(|polled| polled.process),
            parent: job.parent.map(|parent| parent.id),
            restarted_from: job.restarted_from,
            restarted_as: job.restarted_as,
            created_at: job.created_at,
            started_at: job.started_at,
            ended_at: job.ended_at,
        })
    }
}

impl RouteView {
    fn of((run, position): (RouteRun, usize)) -> Self {
        let (error, reason) = if run.state == RouteState::Skipped { (None, run.remark) } else { (run.remark, None) };
        let RouteRun { name, label, kind, state, status, next_try_at, child: job, .. } = run;
        Self {
            position,
            name,
            label,
            kind,
            state,
            error,
            reason,
            task: run.tasks.first().copied(),
            tasks: run.tasks,
            job,
            status,
            next_try_at,
        }
    }
}
