//! A job as a picture of its routes.

use axum::extract::Path;
use maud::{Markup, html};

use super::actions::Verb;
use super::audit;
use super::visit::{Shown, Visit};
use super::widgets::{code, document, facts, link, pill, table, time};
use crate::admin::{ItemView, JobView, RouteView, job_input};
use crate::error::Error;
use crate::model::{JobId, JobState, RouteState};

const ITEMS_SHOWN: usize = 100;

pub async fn show(visit: Visit, Path(id): Path<String>) -> Shown {
    let id = id.parse::<JobId>().map_err(|_| Error::not_found("job", &id))?;
    let (job, input) = (JobView::load(visit.store(), id).await?, job_input(visit.store(), id).await?);
    let has_failed_route = job.routes.iter().any(|route| route.state == RouteState::Error);
    let is_open = job.ended_at.is_some() && !job.checked && job.restarted_as.is_none();
    let live = html! {
        div .heading {
            h1 { "Job of " (job.profile) " " (pill(job.state)) @if job.test { " " (pill("test")) } @if job.checked { " " (pill("checked")) } }
            div .actions {
                @if has_failed_route && job.restarted_as.is_none() { (Verb::RetryJobs.on(&visit, id)) }
                (Verb::RestartJobs.on(&visit, id))
                @if matches!(job.state, JobState::Queued | JobState::Suspended) { (Verb::RemoveJobs.on(&visit, id)) }
                @if is_open && (has_failed_route || job.state == JobState::Error) { (Verb::CheckJobs.on(&visit, id)) }
            }
        }
        @if let Some(error) = &job.error { p .problem.sentence { (error) } }
        @for note in job.held.iter().chain(&job.waits_for).chain(&job.notes) { p .warning.sentence { (note) } }
        (facts([
            ("Submitted", Some(time(job.created_at))),
            ("Ended", job.ended_at.map(time)),
            ("Source", job.source.as_ref().map(code)),
            ("Batch", job.routes.iter().any(|route| route.tasks.len() > 1).then(|| html! { a href={ "/batches/" (job.batch) } { "Its tasks" } })),
            ("Process", job.process.map(|process| link("processes", process))),
            ("Called by", job.parent.map(|parent| link("jobs", parent))),
            ("Restart of", job.restarted_from.map(|old| link("jobs", old))),
            ("Restarted as", job.restarted_as.map(|new| link("jobs", new))),
            ("ID", Some(code(id))),
        ]))
        h2 { "Routes" }
        ol .flow {
            li .end { strong { "Input" } }
            @for one in &job.routes { (route(one)) }
            li .end { (pill(job.state)) }
        }
        @if job.started_at.is_none() { p .muted { "Its routes are settled when it starts." } }
        @for route in job.routes.iter().filter(|route| !route.items.is_empty()) {
            h2 { "Items of route " (route.position) " (" (route.label) ")" }
            (table(&["Item", "State", "Record", "Result"], route.first_items(ITEMS_SHOWN).into_iter().map(item).collect(), ""))
            @if route.items.len() > ITEMS_SHOWN { p .muted { "These are " (ITEMS_SHOWN) " of " (route.items.len()) ", those with an error first." } }
        }
        h2 { "Data" }
        div .card.padded {
            (document("input", "Input", &String::from_utf8_lossy(&input)))
            @if !job.dictionary.is_empty() { (document("output", "Output entries", &format!("{:#}", serde_json::json!(job.dictionary)))) }
        }
        (audit::history(&visit, id).await?)
    };
    visit.show(&format!("Job of {}", job.profile), html! {}, Some(live))
}

fn route(route: &RouteView) -> Markup {
    html! {
        li class={ "card " (route.state) } {
            p .muted { (route.position) " · " (route.kind) }
            p { strong { (route.label) } }
            p { (pill(route.state)) @if let Some(status) = route.status { " HTTP " (status) } }
            @for text in route.reason.iter().chain(&route.error) { p .sentence.why { (text) } }
            @if let Some(next) = route.next_try_at { p .why { "Next try " (time(next)) } }
            @if let Some(until) = route.until { p .why { "Waits until " (time(until)) } }
            @if let Some(tally) = route.tally() { p .why { (tally) } }
            @for task in route.tasks.iter().take(if route.items.is_empty() { 5 } else { 0 }) { p { (link("tasks", task)) } }
            @if let Some(job) = route.job { p { (link("jobs", job)) } }
        }
    }
}

fn item(item: &ItemView) -> Markup {
    let record = serde_json::to_string(&item.item).unwrap_or_default();
    html! {
        td { (item.name.replace(' ', "\u{a0}")) }
        td { (pill(item.state)) }
        td .record title=(format!("{record:.2000}")) { (format!("{record:.120}")) }
        td .result {
            @for text in item.reason.iter().chain(&item.error) { (text) " " }
            @if let Some(task) = item.task { (link("tasks", task)) }
            @if let Some(job) = item.job { (link("jobs", job)) }
        }
    }
}
