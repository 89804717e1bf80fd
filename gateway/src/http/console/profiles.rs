//! The profiles, with their queues and what can be done to each.

use maud::{Markup, html};

use super::actions::Verb;
use super::visit::{Shown, Visit};
use super::widgets::{pill, time};
use crate::admin::ProfileView;
use crate::model::counted;

pub async fn list(visit: Visit) -> Shown {
    let profiles = ProfileView::all(&visit.engine).await?;
    let live = html! {
        div .heading { h1 { "Profiles" } div .actions { (Verb::Reload.on(&visit, "")) } }
        @if profiles.is_empty() { p .card.empty { "No profile yet. Put a NAME.toml in the profiles folder, and reload." } }
        @for one in &profiles { (profile(&visit, one)) }
    };
    visit.show("Profiles", html! {}, Some(live))
}

fn profile(visit: &Visit, profile: &ProfileView) -> Markup {
    let (name, queue) = (&profile.name, if profile.suspended { "suspended" } else { "queued" });
    let jobs = format!("/jobs?{}", serde_urlencoded::to_string([("profile", name)]).unwrap_or_default());
    html! {
        section .card.padded.profile aria-label=(name) {
            div .heading {
                h2 { (name) " " (pill(profile.state)) }
                div .actions {
                    @if profile.version.is_some() {
                        (if profile.suspension.is_some() { Verb::Unsuspend } else { Verb::Suspend }.on(visit, name))
                        (if profile.active { Verb::Deactivate } else { Verb::Activate }.on(visit, name))
                        (Verb::TestJob.on(visit, name))
                    }
                }
            }
            @for problem in profile.input_problem.iter().chain(&profile.notice) { p .problem { (problem) } }
            @if let Some(suspension) = &profile.suspension {
                p .warning {
                    @if profile.suspended { "Suspended from " } @else { "It will be suspended from " } (time(suspension.from))
                    @if let Some(until) = suspension.until { " until " (time(until)) }
                    @if let Some(reason) = &suspension.reason { ": " (reason) }
                }
            }
            p .chain { @for step in profile.input.iter().map(|kind| format!("{kind} input")).chain(profile.routes.clone()) { span { (step) } } }
            p { a href=(jobs) { "Its jobs" } " · " a href={ (jobs) "&state=" (queue) } { (counted(profile.queued as usize, "job")) " in its queue" } }
        }
    }
}
