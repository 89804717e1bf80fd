//! The first page: what needs attention, the traffic, and each service's health.

use maud::{Markup, html};

use super::actions::Verb;
use super::visit::{Shown, Visit};
use super::{chart, services};
use crate::admin::{Concern, ConcernKind, Overview, traffic};

pub async fn show(visit: Visit) -> Shown {
    let (overview, is_day) = (Overview::load(&visit.engine).await?, visit.parameter("period") == Some("day"));
    let (count, minutes) = if is_day { (48, 30) } else { (60, 1) };
    let buckets = traffic::buckets(visit.store(), count, minutes).await?;
    let live = html! {
        h1 { "Overview" }
        @if overview.concerns.is_empty() {
            p .card.calm { strong { "Nothing needs attention." } " No errors, no marks, and no task waits for long." }
        } @else {
            h2 { "Needs attention" }
            ul .card.concerns { @for one in &overview.concerns { (concern(&visit, one)) } }
        }
        div .heading {
            h2 { "Traffic" }
            nav .tabs aria-label="Period" {
                a href="/" aria-current=[(!is_day).then_some("true")] { "Last hour" }
                a href="/?period=day" aria-current=[is_day.then_some("true")] { "24 hours" }
            }
        }
        (chart::chart(&buckets))
        h2 { "Services" }
        (services::health(&visit, &overview.services))
    };
    visit.show("Overview", html! {}, Some(live))
}

fn concern(visit: &Visit, Concern { kind, summary, remedy, link }: &Concern) -> Markup {
    let filter = link.as_deref().and_then(|link| link.split_once('?')).map_or("", |(_, filter)| filter);
    html! {
        li .urgent[*kind <= ConcernKind::FailedJobs] {
            div { strong { (summary) } p .sentence { (remedy) } }
            div .actions {
                @match kind {
                    ConcernKind::Errors => (Verb::RetryTasks.on_all(visit, filter, "Retry all")),
                    ConcernKind::Halted => (Verb::Resume.on(visit, "")),
                    _ => {}
                }
                @if let Some(link) = link { a .button href=(link) { "View" } }
            }
        }
    }
}
