//! Tasks and jobs by filter, with the actions on all that it finds.

use maud::{Markup, html};

use super::actions::Verb;
use super::visit::{Shown, Visit};
use super::widgets::{choice, ean, field, filters, link, pill, switch, table, time, variants};
use crate::admin::{JobView, listed};
use crate::error::Result;
use crate::hub::{Detail, TaskView};
use crate::model::{Cause, Job, JobState, RouteState, Target, Task, TaskState, counted};
use crate::store::{JobFilter, Page, TaskFilter};

/// A page updates every few seconds, so it does not count further.
pub const MOST_COUNTED: usize = 100_000;
const CONNECTIONS_PER_TASK: usize = 50;

pub async fn tasks(visit: Visit) -> Shown {
    let form = filters(
        &visit,
        "Tasks",
        html! {
            (variants::<TaskState>(&visit, "state", "State"))
            (choice(&visit, "service", "Service", visit.engine.gateway.catalogue.service_names()))
            (choice(&visit, "party", "Party", visit.engine.gateway.config.parties.keys()))
            (variants::<Cause>(&visit, "cause", "Cause"))
            (field(&visit, "fault", "Fault", "4"))
            (times(&visit))
            @if visit.parameter("batch").is_some() { (field(&visit, "batch", "Batch", "batch_")) }
            (field(&visit, "search", "Search", "EAN or reference"))
            (switch(&visit, "marked", "Marked"))
            (switch(&visit, "unanswered", "Unanswered"))
        },
    );
    let filter: TaskFilter = match visit.filter() {
        Ok(filter) => filter,
        Err(mistake) => return visit.refuse("Tasks", form, &mistake),
    };
    let (store, text) = (visit.store(), visit.filter_text());
    let (found, pages) = visit.paged(store.tasks(&filter, &visit.page()).await?);
    let [total, rejected] = store.total_of_tasks(&filter, MOST_COUNTED).await?;
    let mut has_unfinished = false;
    for state in
        [TaskState::Pending, TaskState::Error].into_iter().filter(|state| filter.state.is_none_or(|own| own == *state))
    {
        let unfinished = TaskFilter { state: Some(state), ..filter.clone() };
        has_unfinished |= !text.is_empty() && !store.tasks(&unfinished, &Page::first(1)).await?.is_empty();
    }
    let note = store.note_on_search(&filter.search).await?;
    let live = html! {
        @if let Some(note) = note { p .warning.sentence { (note) } }
        @if total > 0 {
            div .actions.bulk {
                p .total { (total_of(total, "task")) @if rejected > 0 { ", with " (counted(rejected as usize, "rejected connection")) } }
                @if has_unfinished { (Verb::RetryTasks.on_all(&visit, &text, "Retry all")) (Verb::CancelTasks.on_all(&visit, &text, "Cancel all")) }
                @if filter.marked || filter.unanswered { (Verb::CheckTasks.on_all(&visit, &text, "Mark all as checked")) }
                @if filter.unanswered { (Verb::AskAgain.on_all(&visit, &text, "Ask again")) }
                @else if found.iter().any(|task| task.possible_loss) { (Verb::AskAgain.on_all(&visit, "service=P4", "Ask again for missing readings")) }
                @if note.is_none() { (downloads(&text)) }
            }
        }
        (task_table(&visit, found, &filter, if text.is_empty() { "No task yet. Send one with edsn-gateway send, or POST /v1/tasks." } else { "No task matches." }).await?)
        (pages)
    };
    visit.show("Tasks", form, Some(live))
}

pub fn downloads(filter: &str) -> Markup {
    html! {
        a .button href={ "/v1/tasks/sheet?format=xlsx&" (filter) } download="tasks.xlsx" { "Download for Excel" }
        a href={ "/v1/tasks/sheet?separator=semicolon&" (filter) } download="tasks.csv" { "CSV" }
    }
}

/// A task gets a row for each of its connections that `filter` is about.
pub async fn task_table(visit: &Visit, tasks: Vec<Task>, filter: &TaskFilter, empty: &str) -> Result<Markup> {
    let mut rows = Vec::new();
    for task in tasks {
        let count = task.connections;
        let task = listed(&visit.engine.gateway, task, Detail::Summary, filter).await?;
        let row = |state: Markup, about: Markup, remark: Option<String>| {
            html! {
                td { (link("tasks", task.id)) }
                td { (state) }
                td { (about) }
                td .name title=(task.operation) { (task.operation) }
                td { (time(task.created_at)) }
                td .remark title=[&remark] { (remark.as_deref().unwrap_or_default()) }
            }
        };
        for one in task.connections.iter().take(CONNECTIONS_PER_TASK) {
            let remark = one.verdict().or(task.held.clone()).or(task.error.clone()).or(one.subject.reference.clone());
            rows.push(row(pill(one.outcome()), ean(one.subject.ean.as_deref()), remark));
        }
        match task.connections.len().saturating_sub(CONNECTIONS_PER_TASK) {
            0 if !task.connections.is_empty() => {}
            0 if count > 1 => rows.push(row(states(&task), html! { (count) " connections" }, task.remark())),
            0 => rows.push(row(
                states(&task),
                ean(task.subject.ean.as_deref()),
                task.remark().or(task.subject.reference.clone()),
            )),
            more => rows.push(row(html! {}, html! { (more) " more" }, Some("The download has all of them.".into()))),
        }
    }
    Ok(table(&["Task", "State", "EAN", "Operation", "Submitted", "Remark"], rows, empty))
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
    let form = filters(
        &visit,
        "Jobs",
        html! {
            (variants::<JobState>(&visit, "state", "State"))
            (choice(&visit, "profile", "Profile", visit.store().profiles().await?.iter().map(|status| &status.name)))
            (variants::<RouteState>(&visit, "route_state", "With a route in"))
            (times(&visit))
            (field(&visit, "search", "Search", "EAN or file"))
            (switch(&visit, "unchecked", "Not checked"))
            (switch(&visit, "failing", "A call is failing"))
        },
    );
    let filter: JobFilter = match visit.filter() {
        Ok(filter) => filter,
        Err(mistake) => return visit.refuse("Jobs", form, &mistake),
    };
    let (store, text) = (visit.store(), visit.filter_text());
    let (found, pages) = visit.paged(store.jobs(&filter, &visit.page()).await?);
    let total = store.total_of_jobs(&filter, MOST_COUNTED).await?;
    let has = async |state: Option<JobState>, route_state: Option<RouteState>| {
        let (state, route_state) = (state.or(filter.state), route_state.or(filter.route_state));
        let fits = !text.is_empty() && filter.state.is_none_or(|own| state == Some(own));
        let part = JobFilter { state, route_state, unchecked: true, ..filter.clone() };
        Result::<_>::Ok(fits && !store.jobs(&part, &Page::first(1)).await?.is_empty())
    };
    let (has_failed_route, has_error) =
        (has(None, Some(RouteState::Error)).await?, has(Some(JobState::Error), None).await?);
    let has_queued = has(Some(JobState::Queued), None).await? || has(Some(JobState::Suspended), None).await?;
    let empty = if text.is_empty() { "No job yet. Each input of a profile becomes one." } else { "No job matches." };
    let live = html! {
        @if let Some(note) = store.note_on_search(&filter.search).await? { p .warning.sentence { (note) } }
        @if total > 0 {
            div .actions.bulk {
                p .total { (total_of(total, "job")) }
                @if has_failed_route { (Verb::RetryJobs.on_all(&visit, &text, "Retry all")) }
                @if has_failed_route || has_error { (Verb::CheckJobs.on_all(&visit, &text, "Mark all as checked")) }
                @if has_queued { (Verb::RemoveJobs.on_all(&visit, &text, "Remove all from the queue")) }
                @if !text.is_empty() { (Verb::RestartJobs.on_all(&visit, &text, "Restart all")) }
            }
        }
        (job_table(&visit, found, empty).await?)
        (pages)
    };
    visit.show("Jobs", form, Some(live))
}

pub async fn job_table(visit: &Visit, jobs: Vec<Job>, empty: &str) -> Result<Markup> {
    let mut rows = Vec::new();
    for job in jobs {
        let job = JobView::of(visit.store(), job).await?;
        let remark = job.error.or(job.held).or(job.waits_for).or(job.source);
        rows.push(html! {
            td { (link("jobs", job.id)) }
            td { (pill(job.state)) @if job.test { " " (pill("test")) } }
            td .name title=(job.profile) { (job.profile) }
            td .dots { @for route in &job.routes { span class={ "dot " (route.state) } role="img" aria-label=(route.state) title={ (route.label) ": " (route.state) } {} } }
            td { (time(job.created_at)) }
            td .remark title=[&remark] { (remark.as_deref().unwrap_or_default()) }
        });
    }
    Ok(table(&["Job", "State", "Profile", "Routes", "Submitted", "Remark"], rows, empty))
}

fn times(visit: &Visit) -> Markup {
    html! {
        (field(visit, "since", "Came since", "today, 2h"))
        (field(visit, "ended_since", "Ended since", "today, 2h"))
        (field(visit, "ended_before", "Ended before", "29-12-2026"))
    }
}

pub fn total_of(count: u64, noun: &str) -> String {
    let counted = counted(count as usize, noun);
    if count as usize == MOST_COUNTED { format!("At least {counted}") } else { counted }
}
