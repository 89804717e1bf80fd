//! Processes, and a process as its messages.

use axum::extract::Path;
use maud::{Markup, html};

use super::lists::{MOST_COUNTED, states, total_of};
use super::visit::{Shown, Visit};
use super::widgets::{code, ean, facts, field, filters, link, pill, switch, table, time};
use crate::admin::{ProcessView, ResultView};
use crate::error::Result;
use crate::hub::{Detail, TaskView};
use crate::model::Process;

/// Of a process with more messages, the latest are shown.
const MESSAGES_SHOWN: usize = 200;

pub async fn list(visit: Visit) -> Shown {
    let fields = html! { (field(&visit, "since", "Since", "today, 2h")) (switch(&visit, "open", "Open")) (switch(&visit, "held", "Held back")) };
    let form = filters(&visit, "Processes", fields);
    let filter = match visit.filter() {
        Ok(filter) => filter,
        Err(mistake) => return visit.refuse("Processes", form, &mistake),
    };
    let (found, pages) = visit.paged(visit.store().processes(&filter, &visit.page()).await?);
    let empty = if visit.filter_text().is_empty() {
        "No process yet. Messages that belong together form one."
    } else {
        "No process matches."
    };
    let total = visit.store().total_of_processes(&filter, MOST_COUNTED).await?;
    let live = html! {
        @if total > 0 { p .bulk.total { (total_of(total, "process")) } }
        (process_table(&visit, found, empty).await?)
        (pages)
    };
    visit.show("Processes", form, Some(live))
}

pub async fn process_table(visit: &Visit, processes: Vec<Process>, empty: &str) -> Result<Markup> {
    let mut rows = Vec::new();
    for process in processes {
        let view = ProcessView::of(&visit.engine.gateway, process, Detail::Summary).await?;
        let mut operations: Vec<_> = view
            .tasks
            .iter()
            .map(|task| &*task.operation)
            .chain(view.results.iter().map(|one| &*one.operation))
            .collect();
        let count = operations.len();
        operations.dedup();
        rows.push(html! {
            td { (link("processes", view.id)) }
            td { (state(&view)) }
            td { (ean(view.ean())) }
            td { (time(view.created_at)) }
            td .number { (count) }
            td .remark { @if let Some(name) = &view.name { (name) ": " } (operations[..operations.len().min(5)].join(", ")) }
        });
    }
    Ok(table(&["Process", "State", "EAN", "Started", "Messages#", "About"], rows, empty))
}

pub async fn show(visit: Visit, Path(id): Path<String>) -> Shown {
    let process = ProcessView::load(&visit.engine.gateway, &id, Detail::Summary).await?;
    let sent = process.tasks.iter().map(|task| (task.created_at, request(task)));
    let mut messages: Vec<_> = sent.chain(process.results.iter().map(|one| (one.received_at, result(one)))).collect();
    messages.sort_by_key(|(time, _)| *time);
    let hidden = messages.len().saturating_sub(MESSAGES_SHOWN);
    let live = html! {
        h1 { "Process " @if let Some(name) = &process.name { (name) " " } (state(&process)) }
        @if let Some(task) = process.held_by { p .problem { (link("tasks", task)) " is in error. Later messages wait until it is retried or cancelled." } }
        (facts([
            ("EAN", process.ean().map(|own| ean(Some(own)))),
            ("Party", Some(html! { (process.party) })),
            ("Dossier", process.dossiers.iter().take(10).cloned().reduce(|all, one| format!("{all}, {one}")).map(code)),
            ("CorrelationID", process.correlation_id.as_ref().map(code)),
            ("ID", Some(code(process.id))),
        ]))
        h2 { "Messages" }
        ol .timeline {
            @if hidden > 0 { li { p .muted { (hidden) " earlier messages; " code { "processes show" } " lists them." } } }
            @for (_, message) in &messages[hidden..] { (message) }
        }
    };
    visit.show("Process", html! {}, Some(live))
}

fn state(process: &ProcessView) -> Markup {
    match (process.held_by, process.unfinished_tasks) {
        (Some(_), _) => pill("held"),
        (None, 0) => pill("idle"),
        (None, _) => pill("pending"),
    }
}

fn request(task: &TaskView) -> Markup {
    html! {
        li class=(task.state) {
            p { strong { (task.operation) } " " (states(task)) " " (time(task.created_at)) " " (link("tasks", task.id)) }
            @if let Some(id) = &task.correlation_id { p .muted { "CorrelationID " (code(id)) } }
            @if let Some(remark) = task.remark() { p .sentence { (remark) } }
        }
    }
}

fn result(result: &ResultView) -> Markup {
    html! {
        li class=(if result.rejections.is_empty() { "ready" } else { "rejected" }) {
            p {
                strong { (result.operation) } " " (pill("polled")) " " (time(result.received_at)) " " (link("tasks", result.poll))
                @if let Some(job) = result.job { " " (link("jobs", job)) }
            }
            p { (ean(result.subject.ean.as_deref())) }
            @for rejection in &result.rejections { p { (rejection) } }
        }
    }
}
