//! The frame around every page.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::visit::Visit;
use crate::model::{AuditEntry, time};

/// Each with the key that follows `g`.
const SECTIONS: [(&str, &str, &str); 7] = [
    ("/", "Overview", "o"),
    ("/tasks", "Tasks", "t"),
    ("/processes", "Processes", "p"),
    ("/jobs", "Jobs", "j"),
    ("/profiles", "Profiles", "f"),
    ("/services", "Services", "s"),
    ("/audit", "Audit", "a"),
];
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Crect width='24' \
    height='24' rx='6' fill='%232563eb'/%3E%3Cpath d='M13.5 4 7 13.5h4.5L10.5 20 17 10.5h-4.5z' fill='white'/%3E%3C/svg%3E";

pub fn page(visit: &Visit, title: &str, still: Markup, live: Option<Markup>) -> Markup {
    let is_current = |path: &str| visit.path == path || (path != "/" && visit.path.starts_with(path));
    let is_simulated = visit.engine.gateway.config.simulation.is_some();
    document(
        title,
        html! {
            a .skip href="#main" { "Skip to the content" }
            aside {
                (brand())
                nav aria-label="Sections" {
                    @for (path, name, key) in SECTIONS {
                        a href=(path) data-key=(key) aria-current=[is_current(path).then_some("page")] { (name) kbd aria-hidden="true" { "g " (key) } }
                    }
                }
                p .keys { kbd { "/" } " search " kbd { "j" } kbd { "k" } " move" }
            }
            div .sheet {
                header {
                    form action="/search" role="search" {
                        input #search type="search" name="q" value=[visit.parameter("q")] aria-label="Search"
                            placeholder="Search by EAN, reference, dossier, file name or ID";
                    }
                    @if is_simulated { span .pill.paused { "Simulated hub" } }
                    span .zone title="Every time is shown and read in this zone" { (time::zone_name()) }
                    @if live.is_some() { span #pulse .pulse role="status" { "Live" } }
                    @if let Some(token) = &visit.caller.0 {
                        form .user method="post" action="/logout" { (token.name) button { "Log out" } }
                    }
                }
                main #main {
                    @match &visit.done {
                        Some(AuditEntry { result: Some(result), fell_short: false, .. }) => p .notice role="status" { "Done: " (result) "." },
                        Some(AuditEntry { result, action, .. }) => p .warning role="status" { strong { (action) ": " } (result.as_deref().unwrap_or("it has not ended yet")) "." },
                        None => {}
                    }
                    (still)
                    @if let Some(live) = live { div #live { (live) } }
                }
            }
        },
    )
}

/// A page of one card, without the console around it.
pub fn alone(title: &str, card: Markup) -> Markup {
    document(title, html! { main .alone { (brand()) section .card.padded { (card) } } })
}

/// For a browser, instead of JSON.
pub fn refusal(status: StatusCode, detail: &str) -> Response {
    let title = status.canonical_reason().unwrap_or_default();
    let card = html! { h1 { (title) } p .sentence { (detail) } a #return .button href="/" { "Go back" } };
    (status, Html(alone(title, card).into_string())).into_response()
}

fn brand() -> Markup {
    html! { a .brand href="/" { img src=(ICON) alt="" width="26" height="26"; "EDSN gateway" } }
}

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · EDSN gateway" }
                link rel="icon" href=(ICON);
                link rel="stylesheet" href="/console.css";
                script defer src="/console.js" {}
            }
            body { (body) }
        }
    }
}
