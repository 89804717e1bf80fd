//! Retrying, restarting, removing and checking jobs, by ID or by filter.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::{Actor, Summary, describe};
use super::confirmation::offer;
use super::selection::Selection;
use crate::error::{Error, Result};
use crate::gateway::find;
use crate::model::{ConfirmationId, Job, JobId, NewJob, counted};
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
    /// For a retry: the routes that run again.
    pub routes: BTreeSet<String>,
    /// After a dry run by filter: give this to act on only these, once.
    pub confirmation: Option<ConfirmationId>,
    #[serde(skip)]
    pub need_force: Vec<JobId>,
    /// The jobs that it was applied to.
    #[serde(skip)]
    chosen: Vec<JobId>,
}

/// Jobs named by ID must all allow the action. Without an actor it is a dry run.
pub async fn act_on_jobs(
    engine: &Engine,
    actor: Option<&Actor>,
    selection: &Selection<JobId, JobFilter>,
    action: JobAction,
) -> Result<JobReport> {
    let (writer, [order, done]) = (&engine.gateway.writer, action.verbs());
    let order = format!("jobs {order}");
    let Some(actor) = actor else {
        let mut report = apply(engine, selection, None, action, None).await?;
        if selection.filter().is_some() {
            report.confirmation = Some(offer(writer, &order, report.changed.iter().chain(&report.need_force)).await?);
        }
        return Ok(report);
    };
    let shown = if selection.filter().is_some() { actor.shown(writer, &order).await? } else { None };
    let is_forced = matches!(action, JobAction::Retry { force: true } | JobAction::Restart { force: true });
    let order = order + if is_forced { ", forced" } else { "" };
    let result = |report: &JobReport| {
        let passed_over = (report.passed_over > 0).then(|| format!("; {} passed over", report.passed_over));
        Summary {
            text: format!("{} {done}{}", counted(report.changed.len(), "job"), passed_over.unwrap_or_default()),
            fell_short: report.changed.is_empty() || report.passed_over > 0,
            job: report.changed.first().copied().filter(|_| selection.filter().is_none()),
            changed: BTreeSet::from_iter(report.chosen.iter().chain(&report.changed))
                .iter()
                .map(ToString::to_string)
                .collect(),
        }
    };
    actor.does(writer, order, describe(selection), apply(engine, selection, shown, action, Some(actor)), result).await
}

async fn apply(
    engine: &Engine,
    selection: &Selection<JobId, JobFilter>,
    shown: Option<BTreeSet<JobId>>,
    action: JobAction,
    actor: Option<&Actor>,
) -> Result<JobReport> {
    let (shown_at, dry_run) = (actor.and_then(Actor::shown_at), actor.is_none());
    let (mut report, mut chosen) = (JobReport::default(), Vec::new());
    match selection {
        Selection::Ids(ids) => chosen.extend(BTreeSet::from_iter(ids)),
        // All are chosen before any is changed, or restarted jobs would be found again.
        Selection::Filter(filter) => {
            let mut page = Page::first(PAGE_SIZE);
            while let jobs @ [.., last] =
                &engine.gateway.store.jobs(&JobFilter { is_strict: true, ..filter.clone() }, &page).await?[..]
            {
                page.after = Some(last.id.to_string());
                chosen.extend(
                    jobs.iter().map(|job| job.id).filter(|id| shown.as_ref().is_none_or(|shown| shown.contains(id))),
                );
            }
        }
    }
    for is_dry in [true].into_iter().chain((!dry_run).then_some(false)) {
        // New jobs are queued in the order in which they are made.
        let at_once = if matches!(action, JobAction::Restart { .. }) && !is_dry { 1 } else { PAGE_SIZE };
        let with_result = |id| async move {
            (id, act(engine, ChangeJob { id, action, replacement: None, shown_at, dry_run: is_dry }).await)
        };
        let mut results = stream::iter(std::mem::take(&mut chosen)).map(with_result).buffered(at_once);
        (report.changed, report.routes) = Default::default();
        while let Some((id, result)) = results.next().await {
            match (result, selection) {
                (Err(Error::NotAllowed(refusal)), Selection::Filter(_)) => report.pass_over(refusal),
                (Err(Error::NotFound { kind: "job", .. }), Selection::Filter(_)) => {}
                (Err(refusal @ Error::NeedsForce(_)), Selection::Filter(_)) => {
                    report.pass_over(refusal.to_string());
                    report.need_force.push(id);
                }
                (result, _) => {
                    let (next, routes) = result?;
                    chosen.push(id);
                    report.changed.push(next);
                    report.routes.extend(routes);
                }
            }
        }
    }
    Ok(JobReport { chosen, ..report })
}

async fn act(engine: &Engine, change: ChangeJob) -> Result<(JobId, Vec<String>)> {
    let (store, mut replacement) = (&engine.gateway.store, None);
    if matches!(change.action, JobAction::Restart { .. }) && !change.dry_run {
        let old = find::<Job>(store, change.id).await?;
        let offer = Offer { given: old.given.clone(), ..Offer::input_of(&old, store.body(&old.input).await?) };
        let NewJob { job, .. } = replacement.insert(engine.destination(&old.profile).await?.prepare(engine, &offer));
        (job.restarted_from, job.depth, job.restored) = (Some(old.id), old.depth, old.restored);
        if old.parent.is_some() {
            (job.parent, job.batch) = (old.parent, old.batch);
        }
    }
    engine.gateway.writer.run(ChangeJob { replacement, ..change }).await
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
