//! What operators have done.

use maud::{Markup, html};

use super::visit::{Shown, Visit};
use super::widgets::{link, table, time};
use crate::error::Result;
use crate::model::{AuditEntry, JobId, TaskId};

pub async fn list(visit: Visit) -> Shown {
    let (entries, pages) = visit.paged(visit.store().audit(None, &visit.page()).await?);
    visit.show("Audit", html! { h1 { "Audit" } }, Some(html! { (entry_table(&entries)) (pages) }))
}

/// The actions that named this task or job.
pub async fn history(visit: &Visit, subject: impl ToString) -> Result<Markup> {
    let (entries, _) = visit.paged(visit.store().audit(Some(subject.to_string()), &visit.page()).await?);
    Ok(html! { @if !entries.is_empty() { h2 { "Operators' actions" } (entry_table(&entries)) } })
}

fn entry_table(entries: &[AuditEntry]) -> Markup {
    let row = |entry: &AuditEntry| {
        html! {
            td { (time(entry.at)) }
            td { (entry.who) }
            td { (entry.action) }
            td .remark {
                @if let Ok(task) = entry.subject.parse::<TaskId>() { (link("tasks", task)) }
                @else if let Ok(job) = entry.subject.parse::<JobId>() { (link("jobs", job)) }
                @else { (entry.subject) }
            }
            td .remark { (entry.why.as_deref().unwrap_or_default()) }
            td .remark { (entry.result.as_deref().unwrap_or("not ended")) }
        }
    };
    table(
        &["When", "Who", "Action", "On", "Why", "Result"],
        entries.iter().map(row).collect(),
        "No operator has done anything yet.",
    )
}
