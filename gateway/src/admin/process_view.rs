//! A process as users see it.

use std::collections::BTreeSet;

use edsn_schemas::Rejection;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::hub::{Detail, TaskView};
use crate::model::{
    Correlation, JobId, Name, PolledItem, Process, ProcessId, Subject, Target, Task, TaskId, TaskState,
};
use crate::store::{Page, ProcessFilter, Store};

const CANDIDATES_NAMED: usize = 10;

#[derive(Debug, Serialize, ToSchema)]
pub struct ProcessView {
    pub id: ProcessId,
    pub name: Option<Name>,
    pub party: Name,
    pub target: Target,
    pub created_at: Timestamp,
    pub correlation_id: Option<String>,
    /// Each change of the CorrelationID, oldest first.
    pub correlations: Vec<Correlation>,
    pub dossiers: BTreeSet<String>,
    pub unfinished_tasks: u32,
    /// The task in `error` that later ones wait behind.
    pub held_by: Option<TaskId>,
    /// In order of submission.
    pub tasks: Vec<TaskView>,
    /// The polled items that belong to it, oldest first.
    pub results: Vec<ResultView>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ResultView {
    /// The poll's operation, such as GainResult.
    pub operation: String,
    pub poll: TaskId,
    pub received_at: Timestamp,
    #[serde(flatten)]
    pub subject: Subject,
    #[schema(value_type = Vec<Object>)]
    pub rejections: Vec<Rejection>,
    pub job: Option<JobId>,
}

impl From<PolledItem> for ResultView {
    fn from(PolledItem { operation, task, received_at, subject, rejections, job, .. }: PolledItem) -> Self {
        Self { operation, poll: task, received_at, subject, rejections, job }
    }
}

impl ProcessView {
    /// `wanted` is the process's ID or name, or a search term that only one process has.
    pub async fn load(gateway: &Gateway, wanted: &str, detail: Detail) -> Result<Self> {
        Self::of(gateway, find(&gateway.store, wanted).await?, detail).await
    }

    pub fn ean(&self) -> Option<&str> {
        let mut subjects =
            self.tasks.iter().map(|task| &task.subject).chain(self.results.iter().map(|one| &one.subject));
        subjects.find_map(|subject| subject.ean.as_deref())
    }

    pub async fn of(gateway: &Gateway, process: Process, detail: Detail) -> Result<Self> {
        let mut stored = gateway.store.of_process::<Task>(process.id).await?;
        stored.sort_by_key(|task| (task.sequence, task.id));
        let first = stored.iter().find(|task| task.is_unfinished());
        let held_by = first.filter(|first| first.state() == TaskState::Error).map(|first| first.id);
        let mut tasks = Vec::new();
        for task in stored {
            tasks.push(TaskView::of(gateway, task, detail).await?);
        }
        let mut items = gateway.store.of_process::<PolledItem>(process.id).await?;
        items.sort_by_key(|item| (item.received_at, item.number));
        let results: Vec<ResultView> = items.into_iter().map(|item| item.into()).collect();
        let subjects = tasks.iter().map(|task| &task.subject).chain(results.iter().map(|result| &result.subject));
        Ok(Self {
            correlation_id: process.correlation_id().map(str::to_owned),
            dossiers: subjects.filter_map(|subject| subject.dossier.clone()).collect(),
            id: process.id,
            name: process.name,
            party: process.party,
            target: process.target,
            created_at: process.created_at,
            correlations: process.correlations,
            unfinished_tasks: process.unfinished_tasks,
            held_by,
            tasks,
            results,
        })
    }
}

async fn find(store: &Store, wanted: &str) -> Result<Process> {
    if let Some(process) = store.current_process(wanted).await? {
        return Ok(process);
    }
    let filter = ProcessFilter { search: Some(wanted.to_owned()), is_strict: true, ..ProcessFilter::default() };
    let found = store.processes(&filter, &Page::first(CANDIDATES_NAMED)).await?;
    let (named, others): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|process| process.name.as_ref().is_some_and(|name| name.as_str() == wanted));
    match &if named.is_empty() { others } else { named }[..] {
        [] => Err(Error::not_found("process", wanted)),
        [only] => Ok(Process::clone(only)),
        several => {
            let ids: Vec<_> = several.iter().map(|process| process.id.to_string()).collect();
            Err(Error::invalid(format!("several processes have {wanted:.300}; name one by its ID: {}", ids.join(", "))))
        }
    }
}
