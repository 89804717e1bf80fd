//! A job as users see it.

use bytes::Bytes;
use edsn_schemas::Rejection;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::gateway::find;
use crate::hub::why_held;
use crate::jobs::{ItemOutcome, outcomes};
use crate::model::{
    BatchId, Job, JobId, JobPhase, JobState, Name, ProcessId, ProfileStatus, RouteKind, RouteRun, RouteState, TaskId,
    TaskState, Variables, counted, is_queue_of, time,
};
use crate::store::{Page, Store, TaskFilter};

const MAX_ITEMS_SHOWN: usize = 10_000;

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
    /// What a running job waits for.
    pub waits_for: Option<String>,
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
    /// When its wait runs out.
    pub until: Option<Timestamp>,
    /// How many records or rows it runs for.
    pub item_count: Option<usize>,
    /// Only where one job is shown, and it has at most 10,000.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub items: Vec<ItemView>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ItemView {
    /// Such as `item 2`, or `row 3` for a line of a sheet.
    pub name: String,
    /// Its record.
    #[schema(value_type = Object)]
    pub item: minijinja::Value,
    pub state: RouteState,
    pub error: Option<String>,
    /// Why it was skipped.
    pub reason: Option<String>,
    pub task: Option<TaskId>,
    /// The job that it started.
    pub job: Option<JobId>,
    #[schema(value_type = Vec<Object>)]
    pub rejections: Vec<Rejection>,
}

pub async fn job_input(store: &Store, id: JobId) -> Result<Bytes> {
    let job = find::<Job>(store, id).await?;
    Ok(store.body(&job.input).await?)
}

impl JobView {
    pub async fn load(store: &Store, id: JobId) -> Result<Self> {
        Self::with_items(store, find::<Job>(store, id).await?).await
    }

    pub async fn with_items(store: &Store, job: Job) -> Result<Self> {
        let mut items = Vec::new();
        for (run, index) in job.routes.iter().zip(0..) {
            let is_shown = item_count(run).is_some_and(|count| count <= MAX_ITEMS_SHOWN);
            items.push(if is_shown { outcomes(store, job.id, index, run).await? } else { Vec::new() });
        }
        let mut view = Self::of(store, job).await?;
        for (route, items) in view.routes.iter_mut().zip(items) {
            route.items = items.iter().zip(0..).map(ItemView::of).collect();
        }
        Ok(view)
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
            waits_for: waits_for(store, &job).await?,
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

async fn waits_for(store: &Store, job: &Job) -> Result<Option<String>> {
    let running = job.routes.iter().zip(1..).find(|(route, _)| route.state == RouteState::Running);
    let Some((route, position)) = running.filter(|_| !job.is_queued()) else { return Ok(None) };
    let pauses = store.pauses().await?;
    let what = match (route.kind, route.child, route.next_try_at) {
        (RouteKind::Edsn, ..) => {
            let filter =
                TaskFilter { batch: Some(job.batch), state: Some(TaskState::Pending), ..TaskFilter::default() };
            let tasks = store.tasks(&filter, &Page::first(20)).await?;
            let Some(task) = tasks.iter().find(|task| route.tasks.contains(&task.id)) else {
                return Ok(Some(format!("route {position} ({}) waits for its tasks", route.label)));
            };
            let pause = pauses.into_iter().find(|pause| !job.test && pause.covers(&task.lane.service));
            let why =
                why_held(store, pause, task).await?.or(task.trouble.as_ref().map(|trouble| trouble.detail.clone()));
            format!("the hub's answer to {}{}", task.id, why.map(|why| format!(": {why}")).unwrap_or_default())
        }
        (RouteKind::Await, ..) => {
            let Some((poll, until)) = route.awaits.as_deref() else { return Ok(None) };
            let polls = |status: &ProfileStatus| status.queues.iter().any(|queue| is_queue_of(queue, poll));
            let is_polled = job.test || store.profiles().await?.iter().any(polls);
            format!(
                "a {poll}, until {}{}",
                time::display(*until),
                if is_polled { "" } else { "; no profile polls that" }
            )
        }
        (RouteKind::Message, None, _) => "the jobs of its items to end".into(),
        (_, Some(callee), _) => format!("{callee} to end"),
        _ if pauses.iter().any(|pause| pause.service.is_none()) => "the pause of everything to end".into(),
        (_, _, Some(next)) => format!("its next try, at {}", time::display(next)),
        _ => format!("an answer from {}", job.server.as_deref().unwrap_or("its server")),
    };
    Ok(Some(format!("route {position} ({}) waits for {what}", route.label)))
}

/// An `await` for one request has no items to speak of.
fn item_count(run: &RouteRun) -> Option<usize> {
    run.items.as_ref().map(|items| items.count).filter(|count| *count != 1 || run.kind != RouteKind::Await)
}

impl ItemView {
    fn of((outcome, index): (&ItemOutcome, usize)) -> Self {
        let (is_skipped, run) = (outcome.state == RouteState::Skipped, outcome.run.as_deref());
        let exchange =
            run.and_then(|run| run.exchange.as_ref()).map_or(String::new(), |exchange| format!(" ({exchange})"));
        Self {
            name: outcome.record.name(index),
            item: outcome.record.value.clone(),
            state: outcome.state,
            error: outcome.remark.clone().filter(|_| !is_skipped).map(|cause| cause + &exchange),
            reason: outcome.remark.clone().filter(|_| is_skipped),
            task: outcome.task(),
            job: run.and_then(|run| run.child),
            rejections: outcome.rejections().to_vec(),
        }
    }
}

impl RouteView {
    /// Such as `3 items: 1 error, 2 success`.
    pub fn tally(&self) -> Option<String> {
        let mut counts = std::collections::BTreeMap::<_, usize>::new();
        self.items.iter().for_each(|item| *counts.entry(item.state.to_string()).or_default() += 1);
        let states =
            counts.iter().map(|(state, count)| format!("{count} {state}")).reduce(|all, one| format!("{all}, {one}"));
        Some(counted(self.item_count?, "item") + &states.map_or(String::new(), |states| format!(": {states}")))
    }

    /// At most this many. If not all fit, those that need a look go first.
    pub fn first_items(&self, limit: usize) -> Vec<&ItemView> {
        let mut items = Vec::from_iter(&self.items);
        if items.len() > limit {
            items.sort_by_key(|item| (item.error.is_none(), item.state != RouteState::Running));
        }
        items.truncate(limit);
        items
    }

    fn of((run, position): (RouteRun, usize)) -> Self {
        let until = run.awaits.as_ref().map(|awaits| awaits.1).filter(|_| run.state == RouteState::Running);
        let item_count = item_count(&run);
        let (error, reason) = if run.state == RouteState::Skipped { (None, run.remark) } else { (run.remark, None) };
        let error =
            error.map(|cause| run.exchange.iter().fold(cause, |cause, exchange| format!("{cause} ({exchange})")));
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
            until,
            item_count,
            items: Vec::new(),
        }
    }
}
