//! A job as a picture of its routes.

use axum::extract::Path;
use maud::{Markup, html};

use super::actions::Verb;
use super::audit;
use super::visit::{Shown, Visit};
use super::widgets::{code, document, facts, link, pill, time};
use crate::admin::{JobView, RouteView, job_input};
use crate::error::Error;
use crate::model::{JobId, JobState, RouteState};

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
            @for task in route.tasks.iter().take(5) { p { (link("tasks", task)) } }
            @if let Some(job) = route.job { p { (link("jobs", job)) } }
        }
    }
}
