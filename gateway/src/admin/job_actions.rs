//! Retrying, restarting, removing and checking jobs, by ID or by filter.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::{Actor, describe};
use super::selection::Selection;
use crate::error::{Error, Result};
use crate::gateway::find;
use crate::model::{Job, JobId, NewJob, counted};
use crate::profiles::{Engine, Offer};
use crate::queue::{ChangeJob, JobAction};
use crate::store::{JobFilter, Page};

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
    actor.does(&engine.gateway.writer, order, describe(selection), work, result).await
}

async fn apply(
    engine: &Engine,
    selection: &Selection<JobId, JobFilter>,
    action: JobAction,
    dry_run: bool,
) -> Result<JobReport> {
    let (mut report, mut chosen) = (JobReport::default(), Vec::new());
    match selection {
        Selection::Ids(ids) => chosen.extend(BTreeSet::from_iter(ids)),
        // All are chosen before any is changed, or restarted jobs would be found again.
        Selection::Filter(filter) => {
            let mut page = Page::first(PAGE_SIZE);
            while let jobs @ [.., last] = &engine.gateway.store.jobs(filter, &page).await?[..] {
                page.after = Some(last.id.to_string());
                chosen.extend(jobs.iter().map(|job| job.id));
            }
        }
    }
    for is_dry in [true].into_iter().chain((!dry_run).then_some(false)) {
        // New jobs are queued in the order in which they are made.
        let at_once = if matches!(action, JobAction::Restart { .. }) && !is_dry { 1 } else { PAGE_SIZE };
        let mut results =
            stream::iter(std::mem::take(&mut chosen)).map(|id| act(engine, id, action, is_dry)).buffered(at_once);
        while let Some(result) = results.next().await {
            match (result, selection) {
                (Err(Error::NotAllowed(refusal)), Selection::Filter(_)) => report.pass_over(refusal),
                (Err(Error::NotFound { kind: "job", .. }), Selection::Filter(_)) => {}
                (result, _) => chosen.push(result?),
            }
        }
    }
    Ok(JobReport { changed: chosen, ..report })
}

async fn act(engine: &Engine, id: JobId, action: JobAction, dry_run: bool) -> Result<JobId> {
    let (store, mut replacement) = (&engine.gateway.store, None);
    if matches!(action, JobAction::Restart { .. }) && !dry_run {
        let old = find::<Job>(store, id).await?;
        let offer = Offer { given: old.given.clone(), ..Offer::input_of(&old, store.body(&old.input).await?) };
        let NewJob { job, .. } = replacement.insert(engine.destination(&old.profile).await?.prepare(engine, &offer));
        (job.restarted_from, job.depth, job.restored) = (Some(old.id), old.depth, old.restored);
        if old.parent.is_some() {
            (job.parent, job.batch) = (old.parent, old.batch);
        }
    }
    engine.gateway.writer.run(ChangeJob { id, action, replacement, dry_run }).await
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
