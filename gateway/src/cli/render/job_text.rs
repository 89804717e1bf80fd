//! Jobs in words, for people.

use super::task_text::facts_text;
use crate::admin::{ItemView, JobView, RouteView};
use crate::model::{RouteState, time};

const ITEMS_SHOWN: usize = 20;

pub fn line(job: &JobView) -> String {
    let failed = job.routes.iter().find(|route| route.state == RouteState::Error);
    let trouble =
        job.error.clone().or_else(|| failed.map(|route| format!("route {} ({}) failed", route.position, route.label)));
    let remarks =
        [job.test.then(|| "test".into()), job.source.clone(), job.held.clone(), job.waits_for.clone(), trouble];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ").replace('\n', " ");
    let JobView { id, state, profile, .. } = job;
    format!("{id}  {}  {state:9}  {profile:16}  {remarks:.300}", time::display(job.created_at)).trim_end().to_owned()
}

pub fn story(job: &JobView) -> String {
    let facts = [
        ("profile", Some(job.profile.to_string())),
        ("source", job.source.clone()),
        ("submitted", Some(time::display(job.created_at))),
        ("process", job.process.map(|id| id.to_string())),
        ("called by", job.parent.map(|id| id.to_string())),
        ("restart of", job.restarted_from.map(|id| id.to_string())),
        ("restarted as", job.restarted_as.map(|id| id.to_string())),
        ("dictionary", (!job.dictionary.is_empty()).then(|| serde_json::json!(job.dictionary).to_string())),
    ];
    let notes = job.notes.iter().map(|note| ("note", Some(note.clone())));
    let why = job
        .error
        .as_ref()
        .or(job.held.as_ref())
        .or(job.waits_for.as_ref())
        .map(|why| format!(": {why}"))
        .unwrap_or_default();
    let ending = format!("{}{} is {}{why}", if job.test { "test " } else { "" }, job.id, job.state);
    facts_text(facts.into_iter().chain(notes))
        .chain(job.routes.iter().map(route))
        .chain([ending])
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn route(route: &RouteView) -> String {
    let remarks = [
        route.tally(),
        route.task.filter(|_| route.error.is_none() && route.item_count.is_none()).map(|task| task.to_string()),
        route.job.map(|job| job.to_string()),
        route.error.clone().or(route.reason.clone()),
        route.next_try_at.map(|time| format!("next try at {}", time::display(time))),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let own = format!("route {:<8} {:7}  {}  {remarks}", route.position, route.state, route.label);
    let lines = [own].into_iter().chain(route.first_items(ITEMS_SHOWN).into_iter().map(item));
    lines.map(|line| line.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn item(item: &ItemView) -> String {
    let made = item.task.map(|task| task.to_string()).or(item.job.map(|job| job.to_string()));
    let remark = item.error.clone().or(item.reason.clone()).or(made).unwrap_or_default();
    format!("  {:12} {:7}  {remark}", item.name, item.state)
}
