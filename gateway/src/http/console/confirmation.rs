//! Every action is confirmed on a page of its own, which lists what it touches and asks why. Each form works once.

use std::time::Duration;

use axum::extract::Query;
use axum::response::{IntoResponse, Redirect};
use http::StatusCode;
use maud::{Markup, html};

use super::actions::Verb;
use super::correction;
use super::lists::{job_table, task_table};
use super::login::local_address;
use super::order::{Order, Preview};
use super::visit::{Shown, Visit};
use crate::admin::Erasure;
use crate::error::{Error, Result};
use crate::model::{AuditEntry, AuditId, Confirmation, ConfirmationId, Role, Task, counted, time};
use crate::queue::POLL_INTERVAL;
use crate::store::TaskFilter;

const ITEMS_LISTED: usize = 200;
/// How long a second click waits for what the first has started.
const REPEAT_WAITS: Duration = Duration::from_secs(30);

pub async fn ask(visit: Visit, Query(order): Query<Order>) -> Shown {
    if !visit.caller.may(Role::Operate) {
        return Err(Error::NotAllowed("your token may only read; log in with one that may operate".into()).into());
    }
    // A link may choose the action, but not fill in its form.
    form(&visit, Order { force: false, new_id: false, document: None, ..order }, None).await
}

pub async fn confirm(visit: Visit, order: Order) -> Shown {
    let actor = visit.caller.acting("console", order.reason.clone()).confirming(order.confirmation);
    let done = async {
        require_as_shown(&visit, &order).await?;
        order.carry_out(&visit.engine, Some(&actor)).await
    };
    match done.await {
        Ok(_) => lead_on(&visit, &order, actor.entry).await,
        Err(Error::Repeated(first)) => lead_on(&visit, &order, first).await,
        Err(error) => Ok((StatusCode::CONFLICT, form(&visit, order, Some(error)).await?).into_response()),
    }
}

/// Another operator, or the hub, may have acted since the page was shown.
async fn require_as_shown(visit: &Visit, order: &Order) -> Result<()> {
    let has_changed = order.standing(&visit.engine).await? != order.seen;
    // This is read last, since the first use of the form may be what has changed it.
    let used = visit.store().get_many::<Confirmation>(order.confirmation.as_slice()).await?.pop();
    used.and_then(|used| used.used_by).map_or(Ok(()), |first| Err(Error::Repeated(first)))?;
    let refusal = match order.verb {
        _ if !order.filter.is_empty() && order.confirmation.is_none() => "this form lists nothing; confirm again",
        Verb::Unsuspend | Verb::Resume if has_changed || order.seen.is_none() => {
            "someone has ended or changed it since you opened this page; go back, and look at it again"
        }
        _ if has_changed && (order.new_id || order.verb == Verb::Correct) => {
            "the task has changed since you opened this page; look at it again"
        }
        _ => return Ok(()),
    };
    Err(Error::NotAllowed(refusal.into()))
}

async fn lead_on(visit: &Visit, order: &Order, entry: AuditId) -> Shown {
    let ended = async {
        loop {
            match visit.store().get::<AuditEntry>(entry).await {
                Ok(Some(AuditEntry { result: Some(_), job, .. })) => return job,
                _ => tokio::time::sleep(POLL_INTERVAL / 5).await,
            }
        }
    };
    let job = tokio::time::timeout(REPEAT_WAITS, ended).await.ok().flatten();
    let back = if order.verb == Verb::Erase { "/" } else { local_address(&order.back) };
    let place = job.map_or_else(|| back.to_owned(), |job| format!("/jobs/{job}"));
    Ok(Redirect::to(&format!("{place}{}done={entry}", if place.contains('?') { '&' } else { '?' })).into_response())
}

async fn form(visit: &Visit, order: Order, problem: Option<Error>) -> Shown {
    let (preview, problem) = match order.carry_out(&visit.engine, None).await {
        Ok(preview) => (preview, problem),
        Err(objection) => (Preview::default(), problem.or(Some(objection))),
    };
    let (task, [label, noun, explanation]) = (order.task(&visit.engine).await?, order.verb.words());
    let title = match (preview.count, &*order.subject) {
        (Some(0), _) if preview.need_force > 0 => format!("{label} by force: {}", counted(preview.need_force, noun)),
        (Some(count), _) => format!("{label}: {}", counted(count, noun)),
        (None, "") if matches!(order.verb, Verb::Pause | Verb::Resume) => format!("{label} everything"),
        (None, subject) if noun.is_empty() && !subject.is_empty() => format!("{label}: {subject}"),
        _ => label.to_owned(),
    };
    let can_be_forced = order.force || preview.need_force > 0 || matches!(problem, Some(Error::NeedsForce(_)));
    let for_people = |text: &str| text.replace("add --force", "tick the box below");
    let (editor, problem) = match (task.as_ref().filter(|_| order.verb == Verb::Correct), problem) {
        (Some(task), Some(Error::Invalid(flaws))) => {
            (Some(correction::editor(visit, task, &order, &flaws).await?), None)
        }
        (Some(task), problem) => (Some(correction::editor(visit, task, &order, &[]).await?), problem),
        (None, problem) => (None, problem),
    };
    let hidden = [
        ("verb", Some(order.verb.to_string())),
        ("subject", Some(order.subject.clone())),
        ("filter", Some(order.filter.clone())),
        ("back", Some(order.back.clone())),
        ("confirmation", Some(preview.confirmation.unwrap_or_else(ConfirmationId::generate).to_string())),
        ("seen", order.standing(&visit.engine).await?),
    ];
    let encoding = (order.verb == Verb::TestJob).then_some("multipart/form-data");
    let page = html! {
        h1 { (title) }
        form .card.padded.stack.narrow[editor.is_none()] method="post" action="/act" enctype=[encoding] {
            @if let Some(problem) = problem { p .problem.sentence role="alert" { (for_people(&problem.to_string())) } }
            p { (explanation) }
            @if !preview.routes.is_empty() {
                div { "These routes are decided and run again:" ul { @for route in &preview.routes { li { (route) } } } }
            }
            @if let Some(erasure) = &preview.erasure { (consequences(erasure)) }
            @if preview.marked > 0 { p .warning { (counted(preview.marked, "task")) " will be marked as a possible duplicate." } }
            @if let Some(objection) = &preview.objection {
                p .warning { (counted(preview.passed_over, noun)) " will be passed over. The first: " (for_people(objection)) }
            }
            @if preview.count == Some(0) && order.filter.contains("search=") { p .warning { "An action takes a search only as a whole value." } }
            @for (name, value) in hidden { @if let Some(value) = value { input type="hidden" name=(name) value=(value); } }
            @if let Some(editor) = &editor { (editor) } @else { (fields(&order, task.as_ref())) }
            @if can_be_forced { label .switch { input type="checkbox" name="force" value="true" checked[order.force]; "Go ahead, although the hub may get a request twice" } }
            label { "Why? This is kept in the audit" input name="reason" value=[&order.reason] required autofocus[editor.is_none()] maxlength="500"; }
            div .actions {
                button .primary.danger[matches!(order.verb, Verb::CancelTasks | Verb::Erase)] disabled[preview.count == Some(0) && !can_be_forced] { (title) }
                a #back href=(local_address(&order.back)) { "Go back" }
            }
        }
        @if editor.is_none() { (items(visit, &preview).await?) }
    };
    visit.show(&title, page, None)
}

async fn items(visit: &Visit, Preview { tasks, jobs, .. }: &Preview) -> Result<Markup> {
    let (store, count) = (visit.store(), tasks.len() + jobs.len());
    let (tasks, jobs) = (&tasks[..tasks.len().min(ITEMS_LISTED)], &jobs[..jobs.len().min(ITEMS_LISTED)]);
    let table = html! {
        @if !tasks.is_empty() { (task_table(visit, store.get_many(tasks).await?, &TaskFilter::default(), "").await?) }
        @if !jobs.is_empty() { (job_table(visit, store.get_many(jobs).await?, "").await?) }
    };
    let more = count - tasks.len() - jobs.len();
    Ok(html! {
        @if count > 0 {
            h2 { "It touches only " @if count == 1 { "this" } @else { "these " (count) } }
            div #items { (table) }
            @if more > 0 { p .muted.more { "And " (more) " more that matched when this page was opened." } }
        }
    })
}

fn consequences(erasure: &Erasure) -> Markup {
    html! {
        @for cause in &erasure.unfinished { p .problem.sentence { "Not yet: " (cause) } }
        @if !erasure.shared.is_empty() {
            div .warning { "These also hold other connections, and go whole:" ul { @for id in &erasure.shared { li { code { (id) } } } } }
        }
        div { "Out of its reach:" ul { @for place in &erasure.out_of_reach { li { (place) } } } }
    }
}

fn fields(order: &Order, task: Option<&Task>) -> Markup {
    html! {
        @match order.verb {
            Verb::TestJob => {
                label { "Its input" textarea name="document" rows="8" spellcheck="false" { (order.document.as_deref().unwrap_or_default()) } }
                label { "Or a file" input type="file" name="file"; }
                label { "Its sheet, if it is a workbook with several" input name="sheet" value=(order.sheet); }
                label { "Input entries, one NAME=VALUE a line" textarea name="entries" rows="2" { (order.entries) } }
            }
            Verb::Suspend => {
                label { "From (optional; " (time::zone_name()) ")" input name="from" value=(order.from) placeholder="22:00, or 1-3-2027 22:00"; }
                label { "Until (optional; a duration counts from From)" input name="until" value=(order.until) placeholder="8h, or tomorrow 06:00"; }
            }
            Verb::RetryTasks if task.is_some_and(|task| task.doubt.is_some()) => {
                label .switch { input type="checkbox" name="new_id" value="true" checked[order.new_id]; "Give up the MessageID in doubt, which marks a possible duplicate" }
            }
            _ => {}
        }
    }
}
