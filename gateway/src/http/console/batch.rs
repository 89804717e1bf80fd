//! A batch: how far it is, and what can be done to it.

use axum::extract::Path;
use maud::html;

use super::actions::Verb;
use super::lists::{downloads, task_table};
use super::visit::{Shown, Visit};
use super::widgets::{code, facts, link, time};
use crate::admin::BatchSummary;
use crate::error::Error;
use crate::model::BatchId;
use crate::store::TaskFilter;

pub async fn show(visit: Visit, Path(id): Path<String>) -> Shown {
    let id = id.parse::<BatchId>().map_err(|_| Error::not_found("batch", &id))?;
    let (batch, all) = (BatchSummary::load(visit.store(), id).await?, format!("batch={id}"));
    let filter = TaskFilter { batch: Some(id), ..TaskFilter::default() };
    let (tasks, pages) = visit.paged(visit.store().tasks(&filter, &visit.page()).await?);
    let counts = [
        ("pending", batch.pending, "pending", "state=pending"),
        ("ready", batch.ready, "ready", "state=ready"),
        ("rejected", batch.rejected, "rejected", "state=rejected"),
        ("error", batch.error, "in error", "state=error"),
        ("cancelled", batch.cancelled, "cancelled", "state=cancelled"),
        ("rejected", batch.rejected_connections, "connections rejected", "state=rejected"),
        ("awaited", batch.unanswered_connections, "connections unanswered", "unanswered=true"),
    ];
    let live = html! {
        div .heading {
            h1 { "Batch " (batch.name) }
            div .actions {
                @if batch.error > 0 { (Verb::RetryTasks.on_all(&visit, &format!("{all}&state=error"), "Retry the errors")) }
                @if batch.pending + batch.error > 0 { (Verb::CancelTasks.on_all(&visit, &all, "Cancel the rest")) }
                @if batch.unanswered_connections > 0 { (Verb::AskAgain.on_all(&visit, &all, "Ask again")) }
                (downloads(&all))
            }
        }
        section .card.padded.progress {
            label { ((batch.tasks - batch.pending)) " of " (batch.tasks) " tasks have ended" progress max=(batch.tasks) value=((batch.tasks - batch.pending)) {} }
            div .counts {
                @for (class, count, label, part) in counts {
                    a class=(if count > 0 { class } else { "skipped" }) href={ "/tasks?" (all) "&" (part) } { strong { (count) } " " (label) }
                }
            }
        }
        (facts([("Submitted", Some(time(batch.created_at))), ("Job", batch.job.map(|job| link("jobs", job))), ("ID", Some(code(id)))]))
        h2 { "Tasks" }
        (task_table(&visit, tasks, &filter, "").await?)
        (pages)
    };
    visit.show(&format!("Batch {}", batch.name), html! {}, Some(live))
}
