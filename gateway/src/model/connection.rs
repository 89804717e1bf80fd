//! What has become of one connection in a message, which may differ from what has become of its task.

use edsn_schemas::Rejection;
use serde::Serialize;
use utoipa::ToSchema;

use super::poll::{ItemAnswer, PolledItem, RequestItem};
use super::task::{Subject, Task, TaskState};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Connection {
    #[serde(flatten)]
    pub subject: Subject,
    /// In its sheet.
    pub row: Option<u32>,
    pub state: TaskState,
    /// If its result is polled.
    pub result: Option<Answered>,
    #[schema(value_type = Vec<Object>)]
    pub rejections: Vec<Rejection>,
    pub subscription_status: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Answered {
    Awaited,
    Received,
    AskedAgain,
    Missing,
}

impl Connection {
    /// For a request about one.
    pub fn of_task(task: &Task) -> Self {
        let (subject, rejections) = (task.subject.clone(), task.rejections.clone());
        let (row, subscription_status) = (task.rows.first().copied(), task.subscription_status.clone());
        Self { subject, row, state: task.state(), result: None, rejections, subscription_status }
    }

    pub fn of_request(task: &Task, item: &RequestItem) -> Self {
        let row = task.rows.get(item.number as usize - 1).copied();
        let own = Self { subject: item.subject.clone(), row, ..Self::of_task(task) };
        match &item.answer {
            ItemAnswer::Received { dossier, rejections, .. } => {
                Self { subject: Subject { dossier: dossier.clone(), ..own.subject }, ..own }.received(rejections)
            }
            ItemAnswer::Awaited(_) if own.state == TaskState::Ready => Self { result: Some(Answered::Awaited), ..own },
            ItemAnswer::AskedAgain => Self { result: Some(Answered::AskedAgain), ..own },
            ItemAnswer::Checked => Self { result: Some(Answered::Missing), ..own },
            ItemAnswer::Awaited(_) | ItemAnswer::Untraceable => own,
        }
    }

    pub fn of_result(item: &PolledItem) -> Self {
        let (subject, rejections) = (item.subject.clone(), Vec::new());
        Self { subject, row: None, state: TaskState::Ready, result: None, rejections, subscription_status: None }
            .received(&item.rejections)
    }

    /// In one word.
    pub fn outcome(&self) -> String {
        self.result
            .filter(|_| self.state == TaskState::Ready)
            .map_or(self.state.to_string(), |result| result.to_string())
    }

    pub fn verdict(&self) -> Option<String> {
        verdict(&self.rejections, self.subscription_status.as_deref())
    }

    fn received(self, rejections: &[Rejection]) -> Self {
        let state = if rejections.is_empty() { self.state } else { TaskState::Rejected };
        Self { state, result: Some(Answered::Received), rejections: rejections.to_vec(), ..self }
    }
}

/// What the hub has said of a request, besides that it has it.
pub fn verdict(rejections: &[Rejection], subscription_status: Option<&str>) -> Option<String> {
    let status = subscription_status.map(|status| format!("subscription status {status}"));
    rejections.iter().map(ToString::to_string).chain(status).reduce(|all, one| format!("{all}, {one}"))
}
