//! Everything that was asked and answered about one connection.

use edsn_schemas::Element;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::remedies::explain;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::hub::{Detail, TaskView};
use crate::model::{
    Answered, Connection, ItemAnswer, JobId, Marks, PolledItem, ProcessId, Target, Task, TaskId, TaskState, fold, time,
};

const MESSAGES_PER_PAGE: usize = 200;

#[derive(Debug, Serialize, ToSchema)]
pub struct ConnectionView {
    pub ean: String,
    /// Oldest first.
    pub events: Vec<Event>,
    /// Give this as `before` for earlier events, if there are any.
    pub earlier: Option<String>,
}

/// A request, or a polled result.
#[derive(Debug, Serialize, ToSchema)]
pub struct Event {
    pub at: Timestamp,
    pub operation: String,
    pub is_polled: bool,
    pub test: bool,
    pub task: TaskId,
    pub job: Option<JobId>,
    pub process: ProcessId,
    /// On P4, the reason and day that were asked for.
    pub query: Option<String>,
    #[serde(flatten)]
    pub connection: Connection,
    /// What happens next, or what someone must do.
    pub next: Option<String>,
}

impl ConnectionView {
    pub async fn load(gateway: &Gateway, ean: &str, before: Option<String>) -> Result<Self> {
        let (store, ean, mut events) = (&gateway.store, fold(ean), Vec::new());
        let owners = store.owners(&ean, before.clone(), MESSAGES_PER_PAGE).await?;
        let mut results = store.get_many::<PolledItem>(&owners).await?;
        results.retain(|item| item.subject.ean.as_ref() == Some(&ean));
        for task in store.get_many::<Task>(&owners).await? {
            let items = store.items_about(task.id, &ean).await?;
            for item in &items {
                let query = Some(item.query.clone()).filter(|query| !query.is_empty());
                events.push(Event {
                    query,
                    ..Event::of_request(gateway, &task, Connection::of_request(&task, item)).await?
                });
                if let ItemAnswer::Received { item: Some(result), .. } = &item.answer {
                    results.extend(store.get::<PolledItem>(result).await?);
                }
            }
            if task.connections == 0 {
                let mut connection = Connection::of_task(&task);
                // Of a request with several readings, the subject is only the first.
                if connection.subject.ean.replace(ean.clone()).as_ref() != Some(&ean) {
                    (connection.subject.reference, connection.subject.dossier) = (None, None);
                }
                let mut event = Event::of_request(gateway, &task, connection).await?;
                if !task.corrections.is_empty() && !is_about(&store.body(&task.document).await?, &ean) {
                    let other = task.subject.ean.as_deref().unwrap_or("no connection");
                    (event.connection.state, event.connection.rejections) = (TaskState::Cancelled, Vec::new());
                    event.next = Some(format!("the request was corrected, and is now about {other}"));
                }
                events.push(event);
            }
        }
        events.extend(results.iter().map(Event::of_result));
        events.sort_by_key(|event| (event.at, event.task));
        if events.is_empty() && before.is_none() {
            return Err(Error::not_found("message about the connection", ean));
        }
        Ok(Self { ean, events, earlier: owners.get(MESSAGES_PER_PAGE - 1).cloned() })
    }
}

impl Event {
    async fn of_request(gateway: &Gateway, task: &Task, connection: Connection) -> Result<Self> {
        let view = TaskView::of(gateway, task.clone(), Detail::Summary).await?;
        let next = match (connection.state, connection.result) {
            (TaskState::Pending, _) => Some(view.held.unwrap_or_else(|| match view.next_attempt_at {
                Some(due) => format!("it is sent at {}", time::display(due.max(task.updated_at))),
                None => "it is being sent".into(),
            })),
            (TaskState::Error, _) => {
                let remedy = explain(view.cause, view.fault.and_then(|fault| fault.code)).1;
                Some(format!("{}. {remedy}", view.error.unwrap_or_default()))
            }
            _ if task.has_open_mark() => Some("it may have taken effect twice; check that at the hub".into()),
            (TaskState::Rejected | TaskState::Cancelled, _) => {
                Some("nothing more is sent, unless it is submitted anew".into())
            }
            (_, Some(Answered::Awaited)) => Some("a poll brings its result".into()),
            (_, Some(Answered::AskedAgain)) => Some("a later request asks for it again".into()),
            (_, Some(Answered::Missing)) => Some("an operator has given up on its result".into()),
            (TaskState::Ready, Some(Answered::Received) | None) => None,
        };
        Ok(Self {
            at: task.created_at,
            operation: view.operation,
            is_polled: false,
            test: view.target == Target::Test,
            task: task.id,
            job: view.job,
            process: task.process,
            query: None,
            connection,
            next,
        })
    }

    fn of_result(item: &PolledItem) -> Self {
        Self {
            at: item.received_at,
            operation: item.operation.clone(),
            is_polled: true,
            test: false,
            task: item.task,
            job: item.job,
            process: item.process,
            query: None,
            connection: Connection::of_result(item),
            next: None,
        }
    }
}

fn is_about(document: &[u8], ean: &str) -> bool {
    Element::parse(document).is_ok_and(|request| Marks::of(&request).connections.iter().any(|(own, _)| own == ean))
}
