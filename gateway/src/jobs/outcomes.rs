//! What has become of each item of a route. A route without items has one outcome, its own.

use std::collections::HashMap;

use edsn_schemas::{Fault, Rejection};
use minijinja::Value;

use crate::model::{
    ItemKey, JobId, ListForm, ProcessId, RouteKind, RouteRun, RouteState, Task, TaskId, TaskState, verdict_of_items,
};
use crate::profiles::Record;
use crate::queue::SLICE_WEIGHT;
use crate::store::{Store, StoreError};

pub struct ItemOutcome {
    pub record: Record,
    pub state: RouteState,
    /// Why it failed or was skipped.
    pub remark: Option<String>,
    pub request: Option<ItemRequest>,
    /// For one that is no request.
    pub run: Option<Box<RouteRun>>,
}

/// What is needed of an item's task, which is far less than the whole.
#[derive(Clone)]
pub struct ItemRequest {
    pub task: TaskId,
    pub state: TaskState,
    pub process: ProcessId,
    pub sequence: i64,
    pub ean: Option<String>,
    /// How many connections the task has, if it is a request for many; and which of them is the item's.
    pub connections: u32,
    pub place: Option<u32>,
    pub fault: Option<Box<Fault>>,
    pub rejections: Vec<Rejection>,
    failure: Option<String>,
}

pub async fn outcomes(
    store: &Store,
    job: JobId,
    index: usize,
    route: &RouteRun,
) -> Result<Vec<ItemOutcome>, StoreError> {
    let unlisted = |key: String| Record { key: ItemKey(key), value: Value::from(()), line: None };
    let mut adopted = adopted(store, route).await?;
    let Some(items) = &route.items else {
        let (mut all, is_skipped) = (Vec::new(), route.state == RouteState::Skipped);
        for ids in route.tasks.chunks(SLICE_WEIGHT).filter(|_| !is_skipped) {
            let tasks = store.get_many::<Task>(ids).await?;
            all.extend(
                tasks.iter().map(|task| ItemRequest::of(task, None).into_outcome(unlisted(task.id.to_string()))),
            );
        }
        all.extend(adopted.into_iter().map(|(key, request)| ItemOutcome::of_adopted(unlisted(key.0), request)));
        all.extend(
            (all.is_empty() && !is_skipped).then(|| ItemOutcome::of_run(unlisted("only".into()), route.clone())),
        );
        return Ok(all);
    };
    let mut requests = HashMap::<_, ItemRequest>::new();
    for ids in route.tasks.chunks(SLICE_WEIGHT) {
        for task in store.get_many::<Task>(ids).await? {
            let rows = task.rows.iter().zip(1..).filter(|_| items.form != ListForm::Records);
            let rows = rows.map(|(line, place)| (ItemKey::of_line(*line), Some(place)));
            for (key, place) in rows.chain(task.item.clone().map(|key| (key, None))) {
                // An item that is itself a sheet stands for its first task that is not ready.
                if requests.get(&key).is_none_or(|earlier| earlier.state == TaskState::Ready) {
                    requests.insert(key, ItemRequest::of(&task, place));
                }
            }
        }
    }
    let mut stored = store.route_items(job, index).await?;
    // A failure from before the last retry no longer stands.
    stored.retain(|_, item| item.pass == items.pass || item.run.state != RouteState::Error);
    let outcome = |record: Record| match (requests.remove(&record.key), stored.remove(&record.key)) {
        (Some(request), _) => request.into_outcome(record),
        _ if adopted.contains_key(&record.key) => {
            let request = adopted.remove(&record.key).flatten();
            ItemOutcome::of_adopted(record, request)
        }
        (None, Some(item)) if route.state != RouteState::Skipped => ItemOutcome::of_run(record, item.run),
        _ => {
            let (state, remark) = match (route.state, route.kind) {
                (RouteState::Pending, _) => (RouteState::Pending, None),
                (_, RouteKind::Edsn) if !route.is_making_tasks() => (RouteState::Skipped, Some("it was sent before")),
                (RouteState::Running, RouteKind::Await) => (RouteState::Running, None),
                (RouteState::Running, _) => (RouteState::Pending, None),
                (RouteState::Success, _) => (RouteState::Success, None),
                _ => (RouteState::Skipped, Some("its route ended without it")),
            };
            ItemOutcome { record, state, remark: remark.map(str::to_owned), request: None, run: None }
        }
    };
    Ok(Record::of_list(&items.form, &store.body(&items.list).await?)?.into_iter().map(outcome).collect())
}

/// Each with its request, unless that has been purged. One that is still pending has a job of its own.
async fn adopted(store: &Store, route: &RouteRun) -> Result<HashMap<ItemKey, Option<ItemRequest>>, StoreError> {
    let mut all = HashMap::new();
    for items in route.adopted.chunks(SLICE_WEIGHT) {
        let tasks = store.get_many::<Task>(&Vec::from_iter(items.iter().map(|item| item.task))).await?;
        let tasks: HashMap<_, _> = tasks.iter().map(|task| (task.id, task)).collect();
        let requests = items
            .iter()
            .map(|item| (item.key.clone(), tasks.get(&item.task).map(|task| ItemRequest::of(task, item.place))));
        all.extend(requests.filter(|(_, request)| request.as_ref().is_none_or(|one| one.state != TaskState::Pending)));
    }
    Ok(all)
}

/// How a route ends whose items all have.
pub fn verdict(outcomes: &[ItemOutcome]) -> Result<(), String> {
    let failed = outcomes.iter().enumerate().filter(|(_, one)| one.state == RouteState::Error);
    verdict_of_items(
        outcomes.len(),
        failed.map(|(index, one)| (one.record.name(index), one.remark.clone().unwrap_or_default())),
    )
}

/// Why a task that has ended is no success.
pub fn failure_of(task: &Task) -> Option<String> {
    let details = task.trouble.iter().map(|trouble| trouble.detail.clone());
    let reasons =
        || task.rejections.iter().map(ToString::to_string).chain(details).reduce(|all, one| format!("{all}, {one}"));
    let has_failed = !matches!(task.state(), TaskState::Ready | TaskState::Pending);
    has_failed.then(|| {
        format!("{} is {}{}", task.id, task.state(), reasons().map_or(String::new(), |all| format!(": {all}")))
    })
}

impl ItemOutcome {
    fn of_run(record: Record, run: RouteRun) -> Self {
        Self { record, state: run.state, remark: run.remark.clone(), request: None, run: Some(run.into()) }
    }

    fn of_adopted(record: Record, request: Option<ItemRequest>) -> Self {
        let Some(request) = request else {
            let remark = Some("it was sent before, and that task has been purged".into());
            return Self { record, state: RouteState::Error, remark, request: None, run: None };
        };
        request.into_outcome(record)
    }

    pub fn error(&self) -> Option<&str> {
        self.remark.as_deref().filter(|_| self.state == RouteState::Error)
    }

    /// Its own, or the one that it follows.
    pub fn task(&self) -> Option<TaskId> {
        let followed = || self.run.as_ref().filter(|run| run.kind == RouteKind::Await)?.tasks.first().copied();
        self.request.as_ref().map(|request| request.task).or_else(followed)
    }

    pub fn rejections(&self) -> &[Rejection] {
        self.request
            .as_ref()
            .map(|request| &request.rejections)
            .or(self.run.as_ref().map(|run| &run.rejections))
            .map_or(&[], Vec::as_slice)
    }
}

impl ItemRequest {
    fn of(task: &Task, place: Option<u32>) -> Self {
        Self {
            task: task.id,
            state: task.state(),
            process: task.process,
            sequence: task.sequence,
            ean: task.subject.ean.clone(),
            connections: task.connections,
            place,
            fault: task.fault().cloned().map(Box::new),
            rejections: task.rejections.clone(),
            failure: failure_of(task),
        }
    }

    fn into_outcome(mut self, record: Record) -> ItemOutcome {
        let state = match self.state {
            TaskState::Pending => RouteState::Running,
            TaskState::Ready => RouteState::Success,
            _ => RouteState::Error,
        };
        ItemOutcome { record, state, remark: self.failure.take(), request: Some(self), run: None }
    }
}
