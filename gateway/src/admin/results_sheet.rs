//! Tasks as rows of a sheet, and the connections that still lack a result.

use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::model::{ItemAnswer, RequestItem, Subject, Task, TaskId, TaskState};
use crate::requests::table::Separator;
use crate::store::Store;

const HEADINGS: &str =
    "row ean state rejection rejection_text reference dossier result marks error operation source task";

/// A connection of a request with many, whose result has not been polled.
#[derive(Debug, Serialize, ToSchema)]
pub struct UnansweredView {
    #[serde(flatten)]
    pub subject: Subject,
    pub task: TaskId,
}

impl From<RequestItem> for UnansweredView {
    fn from(item: RequestItem) -> Self {
        Self { subject: item.subject, task: item.task }
    }
}

pub fn sheet_heading(separator: Separator) -> String {
    separator.row(HEADINGS.split(' ').map(str::to_owned))
}

/// One row, or one for each connection of a request with many.
pub async fn sheet_rows(store: &Store, task: &Task, separator: Separator) -> Result<String> {
    let items = store.parts::<RequestItem>(task.id).await?;
    if items.is_empty() {
        return Ok(separator.row(cells(task, 0, &task.subject, &ItemAnswer::Untraceable)));
    }
    let row = |(index, item): (usize, &RequestItem)| separator.row(cells(task, index, &item.subject, &item.answer));
    Ok(items.iter().enumerate().map(row).collect())
}

fn cells(task: &Task, index: usize, subject: &Subject, answer: &ItemAnswer) -> [String; 13] {
    let (result, dossier, rejections) = match answer {
        ItemAnswer::Received { dossier, rejections } => ("received", dossier, rejections),
        ItemAnswer::Awaited(_) if task.state() == TaskState::Ready => ("awaited", &subject.dossier, &task.rejections),
        ItemAnswer::Checked => ("missing", &subject.dossier, &task.rejections),
        ItemAnswer::AskedAgain => ("asked-again", &subject.dossier, &task.rejections),
        ItemAnswer::Awaited(_) | ItemAnswer::Untraceable => ("", &subject.dossier, &task.rejections),
    };
    let marks = [(task.possible_duplicate, "possible_duplicate"), (task.possible_loss, "possible_loss")];
    [
        task.rows.get(index).map(ToString::to_string).unwrap_or_default(),
        subject.ean.clone().unwrap_or_default(),
        if result == "received" && !rejections.is_empty() { TaskState::Rejected } else { task.state() }.to_string(),
        rejections.iter().map(|rejection| rejection.code.as_str()).collect::<Vec<_>>().join(" "),
        rejections.iter().filter_map(|rejection| rejection.text.as_deref()).collect::<Vec<_>>().join(" / "),
        subject.reference.clone().unwrap_or_default(),
        dossier.clone().unwrap_or_default(),
        result.to_owned(),
        marks.iter().filter_map(|(is_set, name)| is_set.then_some(*name)).collect::<Vec<_>>().join(" "),
        task.trouble.as_ref().map(|trouble| trouble.detail.clone()).unwrap_or_default(),
        task.operation.clone(),
        task.source.clone().unwrap_or_default(),
        task.id.to_string(),
    ]
}
