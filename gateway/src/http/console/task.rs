//! A task as a timeline of its attempts.

use axum::extract::Path;
use edsn_schemas::{Element, HEADER};
use jiff::Timestamp;
use maud::{Markup, html};

use super::actions::Verb;
use super::audit;
use super::lists::{downloads, states};
use super::visit::{Shown, Visit};
use super::widgets::{code, document, ean, facts, link, pill, time};
use crate::admin::explain;
use crate::error::{Error, Result};
use crate::gateway::find;
use crate::hub::{AttemptView, Detail, TaskView};
use crate::model::{Attempt, Body, BodyId, Task, TaskId, TaskState, counted};

/// A task that has retried for days has thousands.
const ATTEMPTS_SHOWN: usize = 20;

pub async fn show(visit: Visit, Path(id): Path<String>) -> Shown {
    let (gateway, id) = (&visit.engine.gateway, id.parse::<TaskId>().map_err(|_| Error::not_found("task", &id))?);
    let stored = find::<Task>(visit.store(), id).await?;
    let mut steps = documents(&visit, &stored).await?;
    let connections = stored.connections;
    let task = TaskView::of(gateway, stored, Detail::Summary).await?;
    let mut attempts = visit.store().parts::<Attempt>(id).await?;
    let hidden = attempts.len().saturating_sub(ATTEMPTS_SHOWN);
    for one in attempts.drain(hidden..) {
        steps.push((one.started_at, attempt(&AttemptView::of(visit.store(), one, Detail::Bodies).await?)));
    }
    steps.sort_by_key(|(time, _)| *time);
    let live = html! {
        div .heading {
            h1 { (task.operation) " " (states(&task)) }
            div .actions {
                @if matches!(task.state, TaskState::Pending | TaskState::Error) { (Verb::RetryTasks.on(&visit, id)) }
                @if task.state == TaskState::Error { (Verb::Correct.on(&visit, id)) }
                @if matches!(task.state, TaskState::Pending | TaskState::Error) { (Verb::CancelTasks.on(&visit, id)) }
                @if (task.possible_duplicate || task.possible_loss) && !task.checked { (Verb::CheckTasks.on(&visit, id)) }
            }
        }
        @if let Some(remark) = task.remark() {
            div .problem[task.state == TaskState::Error].warning[task.state != TaskState::Error] {
                p .sentence { strong { (remark) } }
                @if task.state == TaskState::Error { p { (explain(task.cause, task.fault.as_ref().and_then(|fault| fault.code)).1) } }
            }
        }
        @for warning in &task.warnings { p .warning.sentence { (warning) } }
        (summary(&task, connections))
        h2 { "Timeline" }
        ol .timeline {
            @if hidden > 0 { li { p .muted { (hidden) " earlier attempts; " code { "tasks show" } " lists them." } } }
            @for (_, step) in steps { (step) }
            @if let Some(next) = task.next_attempt_at { li .pending { p { strong { "Next attempt" } " " (time(next)) } } }
        }
        (audit::history(&visit, id).await?)
    };
    visit.show(&format!("{} task", task.operation), html! {}, Some(live))
}

/// As it was submitted, and each correction.
async fn documents(visit: &Visit, task: &Task) -> Result<Vec<(Timestamp, Markup)>> {
    let (submitted, mut steps) = ((task.created_at, BodyId::new(task.id, "document")), Vec::new());
    // A migrated task does not say when it was corrected.
    let undated =
        (task.corrections.is_empty() && task.document != submitted.1).then(|| (task.updated_at, task.document.clone()));
    for (number, (at, id)) in [submitted].into_iter().chain(task.corrections.clone()).chain(undated).enumerate() {
        let mut stored = visit.store().get::<Body>(id).await?.and_then(|body| Element::parse(&body.bytes).ok());
        // Each attempt sets these.
        for header in stored.iter_mut().flat_map(|request| &mut request.children).filter(|child| child.name == HEADER) {
            header.children.retain(|field| !matches!(&*field.name, "MessageID" | "CreationTimestamp" | "Source"));
        }
        let (label, id) =
            if number == 0 { ("Submitted", "request".into()) } else { ("Corrected", format!("correction-{number}")) };
        let shown = stored.map(|request| document(&id, "The request", &request.to_xml()));
        steps.push((at, html! { li { p { strong { (label) } " " (time(at)) } (shown.unwrap_or_default()) } }));
    }
    Ok(steps)
}

fn summary(task: &TaskView, connections: u32) -> Markup {
    let files = task.reply_attachments.iter().zip(1..).map(|(file, number)| {
        html! { a href={ "/v1/tasks/" (task.id) "/attachments/" (number) } download=(file.name) { (file.name) } " " }
    });
    facts([
        ("Connections", (connections > 1).then(|| html! { (connections) " · " (downloads(&format!("search={}", task.id))) })),
        ("Rejected", (task.rejected_connections > 0 && task.state == TaskState::Ready).then(|| html! { a href={ "/tasks?state=rejected&search=" (task.id) } { (counted(task.rejected_connections as usize, "connection")) } })),
        ("EAN", task.subject.ean.as_deref().filter(|_| connections < 2).map(|own| ean(Some(own)))),
        ("Reference", task.subject.reference.as_ref().filter(|_| connections < 2).map(code)),
        ("Subscription status", task.subscription_status.as_ref().map(code)),
        ("Dossier", task.subject.dossier.as_ref().map(code)),
        ("CorrelationID", task.correlation_id.as_ref().map(code)),
        ("Party", Some(html! { (task.party) })),
        ("Source", task.source.as_ref().map(|file| html! { (file) @if let [row] = task.rows[..] { ", row " (row) } })),
        ("Process", Some(link("processes", task.process_id))),
        ("Job", task.job.map(|job| link("jobs", job))),
        ("Batch", Some(html! { a href={ "/batches/" (task.batch) } { "Submitted together" } })),
        ("Recovers", task.recovers.map(|poll| link("tasks", poll))),
        ("Not after", task.not_after.map(time)),
        ("Files received", (!task.reply_attachments.is_empty()).then(|| html! { @for file in files { (file) } })),
        ("ID", Some(code(task.id))),
    ])
}

fn attempt(attempt: &AttemptView) -> Markup {
    let outcome = attempt.outcome.map_or("running".into(), |outcome| outcome.to_string());
    html! {
        li class=(outcome) {
            p {
                strong { "Attempt " (attempt.number) } " " (pill(&outcome)) " " (time(attempt.started_at))
                @if let Some(end) = attempt.ended_at { span .muted { " · " (end.duration_since(attempt.started_at).as_millis()) " ms" } }
            }
            p .muted { "MessageID " (code(attempt.message_id)) }
            @for text in attempt.detail.iter().chain(&attempt.next) { p .sentence { (text) } }
            @for (label, text) in [("Sent", &attempt.sent), ("Received", &attempt.received)] {
                @if let Some(text) = text { (document(&format!("{label}-{}", attempt.number), label, text)) }
            }
        }
    }
}
