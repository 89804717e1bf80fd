//! Tasks and jobs by filter, with the actions on all that it finds.

use maud::{Markup, html};

use super::actions::Verb;
use super::visit::{Shown, Visit};
use super::widgets::{choice, field, filters, link, pill, switch, table, time, variants};
use crate::admin::JobView;
use crate::error::Result;
use crate::hub::{Detail, TaskView};
use crate::model::{Cause, JobState, RouteState, Target, Task, TaskState};
use crate::store::{JobFilter, TaskFilter};

pub async fn tasks(visit: Visit) -> Shown {
    let (filter, text): (TaskFilter, _) = (visit.filter()?, visit.filter_text());
    let (found, pages) = visit.paged(visit.store().tasks(&filter, &visit.page()).await?);
    let form = filters(
        &visit,
        "Tasks",
        html! {
            (variants::<TaskState>(&visit, "state", "State"))
            (choice(&visit, "service", "Service", visit.engine.gateway.catalogue.service_names()))
            (choice(&visit, "party", "Party", visit.engine.gateway.config.parties.keys()))
            (variants::<Cause>(&visit, "cause", "Cause"))
            (field(&visit, "fault", "Fault", "4"))
            (field(&visit, "since", "Since", "2h"))
            @if visit.parameter("batch").is_some() { (field(&visit, "batch", "Batch", "batch_")) }
            @if visit.parameter("search").is_some() { (field(&visit, "search", "Search", "EAN or reference")) }
            (switch(&visit, "marked", "Marked"))
            (switch(&visit, "unanswered", "Unanswered"))
        },
    );
    let live = html! {
        @if !found.is_empty() {
            div .actions.bulk {
                @if !text.is_empty() && found.iter().any(Task::is_unfinished) {
                    (Verb::RetryTasks.on_all(&visit, &text, "Retry all")) (Verb::CancelTasks.on_all(&visit, &text, "Cancel all"))
                }
                @if filter.marked || filter.unanswered { (Verb::CheckTasks.on_all(&visit, &text, "Mark all as checked")) }
                @if filter.unanswered || found.iter().any(|task| task.possible_loss) { (Verb::AskAgain.on_all(&visit, "service=P4", "Ask again for missing readings")) }
                a .button href={ "/v1/tasks/sheet?separator=semicolon&" (text) } download="tasks.csv" { "Download as CSV" }
            }
        }
        (task_table(&visit, found, if text.is_empty() { "No task yet. Send one with edsn-gateway send, or POST /v1/tasks." } else { "No task matches." }).await?)
        (pages)
    };
    visit.show("Tasks", form, Some(live))
}

pub async fn task_table(visit: &Visit, tasks: Vec<Task>, empty: &str) -> Result<Markup> {
    let mut rows = Vec::new();
    for task in tasks {
        let task = TaskView::of(&visit.engine.gateway, task, Detail::Summary).await?;
        rows.push(html! {
            td { (link("tasks", task.id)) }
            td { (time(task.created_at)) }
            td { (task.operation) }
            td { code { (task.subject.ean.as_deref().unwrap_or_default()) } }
            td { (states(&task)) }
            td .remark { (task.remark().or(task.subject.reference).unwrap_or_default()) }
        });
    }
    Ok(table(&["Task", "Submitted", "Operation", "EAN", "State", "Remark"], rows, empty))
}

pub fn states(task: &TaskView) -> Markup {
    html! {
        (pill(task.state))
        @for (is_set, mark) in [(task.possible_duplicate, "possible duplicate"), (task.possible_loss, "possible loss")] {
            @if is_set { " " span .pill.mark[!task.checked] { (mark) @if task.checked { ", checked" } } }
        }
        @if task.target == Target::Test { " " (pill("test")) }
    }
}

pub async fn jobs(visit: Visit) -> Shown {
    let (filter, text): (JobFilter, _) = (visit.filter()?, visit.filter_text());
    let (found, pages) = visit.paged(visit.store().jobs(&filter, &visit.page()).await?);
    let form = filters(
        &visit,
        "Jobs",
        html! {
            (variants::<JobState>(&visit, "state", "State"))
            (choice(&visit, "profile", "Profile", visit.store().profiles().await?.iter().map(|status| &status.name)))
            (variants::<RouteState>(&visit, "route_state", "With a route in"))
            (field(&visit, "since", "Since", "2h"))
            (switch(&visit, "unchecked", "Not checked"))
        },
    );
    let bulk = html! {
        @if !text.is_empty() && !found.is_empty() {
            div .actions.bulk {
                @if found.iter().any(|job| job.has_open_failure()) {
                    (Verb::RetryJobs.on_all(&visit, &text, "Retry all")) (Verb::CheckJobs.on_all(&visit, &text, "Mark all as checked"))
                }
                @if found.iter().any(|job| job.is_queued()) { (Verb::RemoveJobs.on_all(&visit, &text, "Remove all from the queue")) }
                (Verb::RestartJobs.on_all(&visit, &text, "Restart all"))
            }
        }
    };
    let mut rows = Vec::new();
    for job in found {
        let job = JobView::of(visit.store(), job).await?;
        rows.push(html! {
            td { (link("jobs", job.id)) }
            td { (time(job.created_at)) }
            td { (job.profile) }
            td { (pill(job.state)) @if job.test { " " (pill("test")) } }
            td .dots { @for route in &job.routes { span class={ "dot " (route.state) } role="img" aria-label=(route.state) title={ (route.label) ": " (route.state) } {} } }
            td .remark { (job.error.or(job.held).or(job.source).unwrap_or_default()) }
        });
    }
    let empty = if text.is_empty() { "No job yet. Each input of a profile becomes one." } else { "No job matches." };
    visit.show("Jobs", form, Some(html! { (bulk) (table(&["Job", "Submitted", "Profile", "State", "Routes", "Remark"], rows, empty)) (pages) }))
}
