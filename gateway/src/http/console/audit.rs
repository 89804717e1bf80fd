//! What operators have done.

use maud::{Markup, html};

use super::visit::{Shown, Visit};
use super::widgets::{field, filters, link, table, time};
use crate::error::Result;
use crate::model::{AuditEntry, JobId, TaskId};
use crate::store::AuditFilter;

pub async fn list(visit: Visit) -> Shown {
    let fields = html! {
        (field(&visit, "who", "Who", "name"))
        (field(&visit, "subject", "On", "ID, profile or service"))
        (field(&visit, "search", "With the text", "cancel"))
        (field(&visit, "since", "Since", "today, 2h"))
    };
    let form = filters(&visit, "Audit", fields);
    let filter = match visit.filter() {
        Ok(filter) => filter,
        Err(mistake) => return visit.refuse("Audit", form, &mistake),
    };
    let (entries, pages) = visit.paged(visit.store().audit(&filter, &visit.page()).await?);
    visit.show("Audit", form, Some(html! { (entry_table(&entries)) (pages) }))
}

/// The actions on this task or job, alone or as one of many.
pub async fn history(visit: &Visit, subject: impl ToString) -> Result<Markup> {
    let filter = AuditFilter { subject: Some(subject.to_string()), ..AuditFilter::default() };
    let (entries, _) = visit.paged(visit.store().audit(&filter, &visit.page()).await?);
    Ok(html! { @if !entries.is_empty() { h2 { "Operators' actions" } (entry_table(&entries)) } })
}

fn entry_table(entries: &[AuditEntry]) -> Markup {
    let row = |entry: &AuditEntry| {
        html! {
            td { (time(entry.at)) }
            td { (entry.who) }
            td { (entry.action) }
            td .prose {
                @if let Ok(task) = entry.subject.parse::<TaskId>() { (link("tasks", task)) }
                @else if let Ok(job) = entry.subject.parse::<JobId>() { (link("jobs", job)) }
                @else { (entry.subject) }
            }
            td .prose { (entry.why.as_deref().unwrap_or_default()) }
            td .prose { (entry.result.as_deref().unwrap_or("not ended")) }
        }
    };
    table(&["When", "Who", "Action", "On", "Why", "Result"], entries.iter().map(row).collect(), "No action matches.")
}
