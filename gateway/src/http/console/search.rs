//! One box for everything that an operator may have at hand.

use std::collections::BTreeMap;

use axum::response::{IntoResponse, Redirect};
use maud::html;

use super::lists::{job_table, task_table};
use super::processes::process_table;
use super::visit::{Shown, Visit};
use super::widgets::{ean, time};
use crate::model::{BatchId, JobId, ProcessId, Task, TaskId, file_name, fold};
use crate::store::{JobFilter, Page, ProcessFilter, TaskFilter};

pub async fn show(visit: Visit) -> Shown {
    let wanted = visit.parameter("q").unwrap_or_default().trim();
    let places = [
        wanted.parse::<TaskId>().map(|id| format!("/tasks/{id}")),
        wanted.parse::<JobId>().map(|id| format!("/jobs/{id}")),
        wanted.parse::<ProcessId>().map(|id| format!("/processes/{id}")),
        wanted.parse::<BatchId>().map(|id| format!("/batches/{id}")),
    ];
    if let Some(place) = places.into_iter().flatten().next() {
        return Ok(Redirect::to(&place).into_response());
    }
    let (store, search, latest) =
        (visit.store(), Some(wanted.to_owned()), Page { newest_first: true, ..Page::first(10) });
    let (reach, filter) =
        (store.search(wanted, false).await?, TaskFilter { search: search.clone(), ..TaskFilter::default() });
    let ((tasks, pages), eans) =
        (visit.paged(store.tasks(&filter, &visit.page()).await?), store.eans(&reach, 20).await?);
    let (mut jobs, mut processes) = (Vec::new(), Vec::new());
    if !reach.is_broad() {
        jobs = store.jobs(&JobFilter { search: search.clone(), ..JobFilter::default() }, &latest).await?;
        processes =
            store.processes(&ProcessFilter { search: search.clone(), ..ProcessFilter::default() }, &latest).await?;
    }
    let is_named =
        |task: &&Task| task.source.as_ref().is_some_and(|source| fold(file_name(source)).starts_with(&fold(wanted)));
    let batches: BTreeMap<_, _> =
        tasks.iter().filter(is_named).map(|task| (task.batch, (task.source.clone(), task.created_at))).collect();
    let query = serde_urlencoded::to_string([("search", wanted)]).unwrap_or_default();
    let live = html! {
        h1 { "Search: " (wanted) }
        @if let Some(note) = store.note_on_search(&search).await? { p .warning.sentence { (note) } }
        @if !eans.is_empty() { h2 { "Connections" } p .card.padded.found { @for one in &eans { (ean(Some(one))) } } }
        @if !batches.is_empty() {
            h2 { "Batches" }
            p .card.padded.found { @for (id, (source, at)) in &batches { a href={ "/batches/" (id) } { (source.as_deref().unwrap_or_default()) " " (time(*at)) } } }
        }
        h2 { "Tasks" }
        (task_table(&visit, tasks, &filter, "No task has this. Give the start or end of an EAN, reference or dossier, a file's name, or an ID.").await?)
        (pages)
        @if !jobs.is_empty() || reach.is_broad() {
            div .heading { h2 { "Jobs" } a href={ "/jobs?" (query) } { "All jobs with this" } }
            @if !jobs.is_empty() { (job_table(&visit, jobs, "").await?) }
        }
        @if !processes.is_empty() {
            h2 { "Processes" }
            (process_table(&visit, processes, "").await?)
        }
    };
    visit.show("Search", html! {}, Some(live))
}
