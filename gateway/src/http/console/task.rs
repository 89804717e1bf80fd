//! A task as a timeline of its attempts.

use axum::extract::Path;
use maud::{Markup, html};

use super::actions::Verb;
use super::audit;
use super::lists::states;
use super::visit::{Shown, Visit};
use super::widgets::{code, document, facts, link, pill, time};
use crate::admin::explain;
use crate::error::Error;
use crate::gateway::find;
use crate::hub::{AttemptView, Detail, TaskView};
use crate::model::{Attempt, Task, TaskId, TaskState};

/// A task that has retried for days has thousands.
const ATTEMPTS_SHOWN: usize = 20;

pub async fn show(visit: Visit, Path(id): Path<String>) -> Shown {
    let (gateway, id) = (&visit.engine.gateway, id.parse::<TaskId>().map_err(|_| Error::not_found("task", &id))?);
    let stored = find::<Task>(visit.store(), id).await?;
    let request = visit.store().body(&stored.document).await?;
    let task = TaskView::of(gateway, stored, Detail::Summary).await?;
    let mut attempts = visit.store().parts::<Attempt>(id).await?;
    let (hidden, mut steps) = (attempts.len().saturating_sub(ATTEMPTS_SHOWN), Vec::new());
    for one in attempts.drain(hidden..) {
        steps.push(attempt(&AttemptView::of(visit.store(), one, Detail::Bodies).await?));
    }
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
        (summary(&task))
        h2 { "Timeline" }
        ol .timeline {
            li { p { strong { "Submitted" } " " (time(task.created_at)) } (document("request", "The request", &String::from_utf8_lossy(&request))) }
            @if hidden > 0 { li { p .muted { (hidden) " earlier attempts; " code { "tasks show" } " lists them." } } }
            @for step in steps { (step) }
            @if let Some(next) = task.next_attempt_at { li .pending { p { strong { "Next attempt" } " " (time(next)) } } }
        }
        (audit::history(&visit, id).await?)
    };
    visit.show(&format!("{} task", task.operation), html! {}, Some(live))
}

fn summary(task: &TaskView) -> Markup {
    let files = task.reply_attachments.iter().zip(1..).map(|(file, number)| {
        html! { a href={ "/v1/tasks/" (task.id) "/attachments/" (number) } download=(file.name) { (file.name) } " " }
    });
    facts([
        ("EAN", task.subject.ean.as_ref().map(code)),
        ("Reference", task.subject.reference.as_ref().map(code)),
        ("Dossier", task.subject.dossier.as_ref().map(code)),
        ("CorrelationID", task.correlation_id.as_ref().map(code)),
        ("Party", Some(html! { (task.party) })),
        ("Source", task.source.as_ref().map(|file| html! { (file) @if let [row] = task.rows[..] { ", row " (row) } })),
        ("Process", Some(link("processes", task.process_id))),
        ("Job", task.job.map(|job| link("jobs", job))),
        ("Batch", Some(html! { a href={ "/tasks?batch=" (task.batch) } { "Submitted together" } })),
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
