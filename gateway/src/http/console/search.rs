//! One box for every kind of ID.

use axum::response::{IntoResponse, Redirect};
use maud::html;

use super::lists::task_table;
use super::processes::process_table;
use super::visit::{Shown, Visit};
use crate::model::{BatchId, JobId, ProcessId, TaskId};
use crate::store::{Page, ProcessFilter, TaskFilter};

pub async fn show(visit: Visit) -> Shown {
    let wanted = visit.parameter("q").unwrap_or_default().trim();
    let places = [
        wanted.parse::<TaskId>().map(|id| format!("/tasks/{id}")),
        wanted.parse::<JobId>().map(|id| format!("/jobs/{id}")),
        wanted.parse::<ProcessId>().map(|id| format!("/processes/{id}")),
        wanted.parse::<BatchId>().map(|id| format!("/tasks?batch={id}")),
    ];
    if let Some(place) = places.into_iter().flatten().next() {
        return Ok(Redirect::to(&place).into_response());
    }
    let search = Some(wanted.to_owned());
    let tasks =
        visit.store().tasks(&TaskFilter { search: search.clone(), ..TaskFilter::default() }, &visit.page()).await?;
    let latest = Page { newest_first: true, ..Page::first(10) };
    let processes = visit.store().processes(&ProcessFilter { search, ..ProcessFilter::default() }, &latest).await?;
    let (tasks, pages) = visit.paged(tasks);
    let live = html! {
        h1 { "Search: " (wanted) }
        h2 { "Tasks" }
        (task_table(&visit, tasks, "No task has this. Give a whole EAN, MessageID, CorrelationID, reference, dossier or ID.").await?)
        (pages)
        @if !processes.is_empty() {
            h2 { "Processes" }
            (process_table(&visit, processes.into_iter().collect(), "").await?)
        }
    };
    visit.show("Search", html! {}, Some(live))
}
