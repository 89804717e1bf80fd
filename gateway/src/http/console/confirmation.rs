//! Every action is confirmed on a page of its own, which says how many it touches and asks why.

use axum::Form;
use axum::extract::Query;
use axum::response::{IntoResponse, Redirect};
use edsn_schemas::{Element, HEADER};
use http::StatusCode;
use maud::{Markup, html};

use super::actions::{Effect, Order, Verb};
use super::login::local_address;
use super::visit::{Shown, Visit};
use crate::error::{Error, Result};
use crate::model::{Task, counted};

pub async fn ask(visit: Visit, Query(order): Query<Order>) -> Shown {
    // A link may choose the action, but not fill in its form.
    form(&visit, Order { force: false, new_id: false, document: None, ..order }, None).await
}

pub async fn confirm(visit: Visit, Form(order): Form<Order>) -> Shown {
    let actor = visit.caller.acting("console", order.reason.clone());
    let done = async {
        require_as_shown(&visit, &order).await?;
        order.carry_out(&visit.engine, Some(&actor)).await
    };
    match done.await {
        Ok(effect) => {
            let place = effect.leads_to.as_deref().unwrap_or(local_address(&order.back));
            Ok(Redirect::to(&format!("{place}{}done={}", if place.contains('?') { '&' } else { '?' }, actor.entry))
                .into_response())
        }
        Err(error) => Ok((StatusCode::CONFLICT, form(&visit, order, Some(error)).await?).into_response()),
    }
}

/// Another operator, or the hub, may have acted since the page was shown.
async fn require_as_shown(visit: &Visit, order: &Order) -> Result<()> {
    let has_changed = order.task(&visit.engine).await?.is_some_and(|task| Some(task.updated_at) != order.seen);
    if has_changed && (order.new_id || order.verb == Verb::Correct) {
        return Err(Error::NotAllowed("the task has changed since you opened this page; look at it again".into()));
    }
    if order.subject.is_empty() && order.carry_out(&visit.engine, None).await?.count > order.count {
        return Err(Error::NotAllowed("there are more now than you confirmed; confirm again".into()));
    }
    Ok(())
}

async fn form(visit: &Visit, mut order: Order, problem: Option<Error>) -> Shown {
    let (effect, problem) = match order.carry_out(&visit.engine, None).await {
        Ok(effect) => (effect, problem),
        Err(objection) => (Effect::default(), problem.or(Some(objection))),
    };
    let task = order.task(&visit.engine).await?;
    if let Some(task) = task.as_ref().filter(|_| order.verb == Verb::Correct && order.document.is_none()) {
        let mut document = Element::parse(&visit.store().body(&task.document).await?).unwrap_or_default();
        document.remove(HEADER);
        order.document = Some(document.to_indented_xml());
    }
    let [label, noun, explanation] = order.verb.words();
    let title = match (effect.count, &*order.subject) {
        (Some(count), _) => format!("{label}: {}", counted(count, noun)),
        (None, "") if matches!(order.verb, Verb::Pause | Verb::Resume) => format!("{label} everything"),
        (None, subject) if noun.is_empty() && !subject.is_empty() => format!("{label}: {subject}"),
        _ => label.to_owned(),
    };
    let problem = problem.map(|problem| problem.to_string());
    let can_be_forced = order.force || problem.iter().chain(&effect.objection).any(|text| text.contains("--force"));
    let for_people = |text: &str| text.replace("add --force", "tick the box below");
    let page = html! {
        h1 { (title) }
        form .card.padded.stack.narrow[order.verb != Verb::Correct] method="post" action="/act" {
            @if let Some(problem) = problem { p .problem.sentence role="alert" { (for_people(&problem)) } }
            p { (explanation) }
            @if !noun.is_empty() { p { code { (order.subject) (order.filter.replace('&', "  ")) } } }
            @if effect.marked > 0 { p .warning { (counted(effect.marked, "task")) " will be marked as a possible duplicate." } }
            @if let Some(objection) = &effect.objection {
                p .warning { (counted(effect.passed_over, noun)) " will be passed over. The first: " (for_people(objection)) }
            }
            @for (name, value) in [("verb", &order.verb.to_string()), ("subject", &order.subject), ("filter", &order.filter), ("back", &order.back)] {
                input type="hidden" name=(name) value=(value);
            }
            @if let Some(count) = effect.count { input type="hidden" name="count" value=(count); }
            @if let Some(task) = &task { input type="hidden" name="seen" value=(task.updated_at); }
            (fields(&order, task.as_ref()))
            @if can_be_forced { label .switch { input type="checkbox" name="force" value="true" checked[order.force]; "Go ahead, although the hub may get a request twice" } }
            label { "Why? This is kept in the audit" input name="reason" value=[&order.reason] required autofocus maxlength="500"; }
            div .actions {
                button .primary.danger[order.verb == Verb::CancelTasks] disabled[effect.count == Some(0) && !can_be_forced] { (title) }
                a #back href=(local_address(&order.back)) { "Go back" }
            }
        }
    };
    visit.show(&title, page, None)
}

fn fields(order: &Order, task: Option<&Task>) -> Markup {
    let text = |label: &str, rows: u8| {
        html! {
            label { (label) textarea name="document" rows=(rows) spellcheck="false" { (order.document.as_deref().unwrap_or_default()) } }
        }
    };
    html! {
        @match order.verb {
            Verb::Correct => (text("The document", 24)),
            Verb::TestJob => {
                (text("Its input", 10))
                label { "Input entries, one NAME=VALUE a line" textarea name="entries" rows="2" { (order.entries) } }
            }
            Verb::Suspend => {
                label { "From (optional)" input name="from" value=(order.from) placeholder="2027-03-01T22:00+01:00"; }
                label { "Until (optional)" input name="until" value=(order.until) placeholder="2h, or 2027-03-02T06:00+01:00"; }
            }
            Verb::RetryTasks if task.is_some_and(|task| task.doubt.is_some()) => {
                label .switch { input type="checkbox" name="new_id" value="true" checked[order.new_id]; "Give up the MessageID in doubt, which marks a possible duplicate" }
            }
            _ => {}
        }
    }
}
