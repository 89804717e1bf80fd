//! Each service's health, and pausing it.

use maud::{Markup, html};

use super::actions::Verb;
use super::visit::{Shown, Visit};
use super::widgets::{pill, table};
use crate::admin::{MAX_WAITING, ServiceState, ServiceView};

pub async fn list(visit: Visit) -> Shown {
    let services = ServiceView::all(&visit.engine.gateway).await?;
    let live = html! {
        div .heading {
            h1 { "Services" }
            div .actions {
                @if services.iter().flat_map(|view| &view.pause).any(|pause| pause.service.is_none()) { (Verb::Resume.on_all(&visit, "", "Resume everything")) }
                @if services.iter().any(|view| view.pause.is_none()) { (Verb::Pause.on_all(&visit, "", "Pause everything")) }
            }
        }
        (health(&visit, &services))
    };
    visit.show("Services", html! {}, Some(live))
}

pub fn health(visit: &Visit, services: &[ServiceView]) -> Markup {
    let number = |count: u64| html! { td .number.muted[count == 0] { (count) @if count == MAX_WAITING { "+" } } };
    let row = |view: &ServiceView| {
        html! {
            td { a href={ "/tasks?" (serde_urlencoded::to_string([("service", &view.service)]).unwrap_or_default()) } { (view.service) } }
            td { (pill(view.state)) " " span .muted { (view.detail.as_deref().unwrap_or_default()) } }
            (number(view.waiting)) (number(view.errors)) (number(view.last_hour.total())) (number(view.last_hour.faults + view.last_hour.failed))
            td .buttons {
                @if view.state != ServiceState::Paused { (Verb::Pause.on(visit, &view.service)) }
                @else if view.pause.as_ref().is_some_and(|pause| pause.service.is_some()) { (Verb::Resume.on(visit, &view.service)) }
            }
        }
    };
    table(
        &["Service", "State", "Waiting#", "In error#", "Attempts, last hour#", "Of which failed#", ""],
        services.iter().map(row).collect(),
        "No service is loaded.",
    )
}
