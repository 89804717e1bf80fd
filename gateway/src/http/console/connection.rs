//! A connection as everything that was asked and answered about it.

use axum::extract::Path;
use maud::{Markup, html};

use super::actions::Verb;
use super::visit::{Shown, Visit};
use super::widgets::{code, link, pill, time};
use crate::admin::{ConnectionView, Event};

pub async fn show(visit: Visit, Path(ean): Path<String>) -> Shown {
    let view = ConnectionView::load(&visit.engine.gateway, &ean, visit.parameter("before").map(str::to_owned)).await?;
    let live = html! {
        div .heading {
            h1 { "Connection " (view.ean) }
            div .actions { a .button href={ "/jobs?search=" (view.ean) } { "Its jobs" } (Verb::Erase.on(&visit, &view.ean)) }
        }
        ol .timeline {
            @if let Some(earlier) = &view.earlier { li { p { a href={ "?before=" (earlier) } { "Earlier messages" } } } }
            @for one in &view.events { (event(one)) }
        }
    };
    visit.show(&format!("Connection {}", view.ean), html! {}, Some(live))
}

fn event(event: &Event) -> Markup {
    let (connection, subject) = (&event.connection, &event.connection.subject);
    html! {
        li class=(connection.outcome()) {
            p {
                strong { (event.operation) } " " (pill(connection.outcome())) " "
                @if event.is_polled { (pill("polled")) " " } @if event.test { (pill("test")) " " }
                (time(event.at))
            }
            @if let Some(text) = connection.verdict() { p .sentence { strong { (text) } } }
            @if let Some(next) = &event.next { p .sentence { "Next: " (next) } }
            p .muted {
                @for (label, value) in [("Asked ", &event.query), ("Reference ", &subject.reference), ("Dossier ", &subject.dossier)] {
                    @if let Some(value) = value { (label) (code(value)) " · " }
                }
                (link("tasks", event.task)) " " (link("processes", event.process))
                @if let Some(job) = event.job { " " (link("jobs", job)) }
            }
        }
    }
}
