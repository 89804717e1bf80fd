//! Retrying, restarting, removing and checking jobs, by ID or by filter.

use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::{Actor, describe};
use super::counted;
use crate::delivery::Selection;
use crate::engine::{Engine, JobAction};
use crate::error::{Error, Result};
use crate::gateway::find;
use crate::id::JobId;
use crate::store::{Job, JobFilter, Page};

const PAGE_SIZE: usize = 200;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct JobReport {
    /// The jobs that go on: after a restart, the new ones.
    pub changed: Vec<JobId>,
    /// How many that the filter found do not allow the action, and why the first does not.
    pub passed_over: usize,
    pub objection: Option<String>,
}

/// Jobs named by ID must all allow the action. Without an actor it is a dry run.
pub async fn act_on_jobs(
    engine: &Engine,
    actor: Option<&Actor>,
    selection: &Selection<JobId, JobFilter>,
    action: JobAction,
) -> Result<JobReport> {
    let (work, [order, done]) = (apply(engine, selection, action, actor.is_none()), action.verbs());
    let Some(actor) = actor else { return work.await };
    let is_forced = matches!(action, JobAction::Retry { force: true } | JobAction::Restart { force: true });
    let order = format!("jobs {order}{}", if is_forced { ", forced" } else { "" });
    let result = |report: &JobReport| format!("{} {done}", counted(report.changed.len(), "job"));
    actor.does(&engine.gateway.store, order, describe(selection), work, result).await
}

async fn apply(
    engine: &Engine,
    selection: &Selection<JobId, JobFilter>,
    action: JobAction,
    dry_run: bool,
) -> Result<JobReport> {
    let store = &engine.gateway.store;
    let mut report = JobReport::default();
    let mut chosen = Vec::new();
    match selection {
        Selection::Ids(ids) => {
            for id in ids.iter().collect::<std::collections::BTreeSet<_>>() {
                let job = find::<Job>(store, id).await?;
                match engine.objection(&job, action).await? {
                    Some(objection) => return Err(Error::NotAllowed(format!("{id} {objection}"))),
                    None => chosen.push(*id),
                }
            }
        }
        // All are chosen before any is changed, or restarted jobs would be found again.
        Selection::Filter(filter) => {
            let mut page = Page::first(PAGE_SIZE);
            while let jobs @ [.., last] = &store.jobs(filter, &page).await?[..] {
                page.after = Some(last.id.to_string());
                for job in jobs {
                    match engine.objection(job, action).await? {
                        Some(objection) => report.pass_over(format!("{} {objection}", job.id)),
                        None => chosen.push(job.id),
                    }
                }
            }
        }
    }
    if dry_run {
        return Ok(JobReport { changed: chosen, ..report });
    }
    // New jobs are queued in the order in which they are made.
    let at_once = if matches!(action, JobAction::Restart { .. }) { 1 } else { 32 };
    let mut results = stream::iter(chosen).map(|id| engine.act(id, action)).buffered(at_once);
    while let Some(result) = results.next().await {
        match (result, selection) {
            (Err(Error::NotAllowed(objection)), Selection::Filter(_)) => report.pass_over(objection),
            (result, _) => report.changed.push(result?),
        }
    }
    Ok(report)
}

/// An input entry of a dictionary, as callers write it.
pub fn entry(text: &str) -> Result<(String, serde_json::Value), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.into())).ok_or("write it as NAME=VALUE")
}

impl JobReport {
    fn pass_over(&mut self, objection: String) {
        self.passed_over += 1;
        self.objection.get_or_insert(objection);
    }
}
