//! What an operator does to jobs: retry, restart, check and remove.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;

use super::draft::JobDraft;
use super::objections::{first_failed, may_have_taken_effect, unless_forced};
use super::{Engine, Offer};
use crate::delivery::Oversight;
use crate::error::{Error, Result};
use crate::gateway::{despite_conflicts, find};
use crate::id::{JobId, TaskId};
use crate::store::{Changes, Job, JobPhase, RouteKind, RouteRun, RouteState, Stored, Task, TaskState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobAction {
    Retry {
        force: bool,
    },
    Restart {
        force: bool,
    },
    Remove,
    /// Accepts its failure.
    Check,
}

/// Reopens the jobs of the tasks that an operator retries, in the same commit.
pub struct Reopening<'a> {
    pub engine: &'a Engine,
    pub force: bool,
}

impl JobAction {
    /// As an order, and as a past participle.
    pub fn verbs(self) -> [&'static str; 2] {
        match self {
            Self::Retry { .. } => ["retry", "retried"],
            Self::Restart { .. } => ["restart", "restarted"],
            Self::Remove => ["remove", "removed"],
            Self::Check => ["check", "checked"],
        }
    }
}

impl Engine {
    /// Returns the job that goes on: the new one after a restart. An objection is `NotAllowed`.
    pub async fn act(&self, id: JobId, action: JobAction) -> Result<JobId> {
        let store = &self.gateway.store;
        despite_conflicts(|| async {
            let mut job = find::<Job>(store, id).await?;
            if let Some(objection) = self.objection(&job, action).await? {
                return Err(Error::NotAllowed(format!("{id} {objection}")));
            }
            let mut draft = JobDraft::new(store);
            match action {
                JobAction::Retry { .. } => self.retry(&mut job, &mut draft).await?,
                JobAction::Restart { force } => self.restart(&mut job, force, &mut draft).await?,
                JobAction::Check => job.checked = true,
                JobAction::Remove => draft.end(&mut job, JobPhase::Removed, None).await?,
            }
            let next = job.restarted_as.unwrap_or(id);
            draft.put(job);
            draft.commit().await?;
            Ok(next)
        })
        .await
    }

    async fn retry(&self, job: &mut Job, draft: &mut JobDraft<'_>) -> Result<()> {
        let mut retried = Vec::new();
        // The job that has the turn may be held back by this one's task, and then neither would move.
        if let Some(route) = first_failed(job)
            && draft.must_wait(job).await?
        {
            for task in draft.tasks.tasks(&route.tasks).await? {
                if task.state() == TaskState::Error {
                    retried.push(task.id);
                    draft.tasks.retry(task).await?;
                }
            }
        }
        self.reopen(job, &retried, draft).await
    }

    /// Opens the first failed route and all later ones. The routes of `retried` tasks wait for those.
    pub(super) async fn reopen(&self, job: &mut Job, retried: &[TaskId], draft: &mut JobDraft<'_>) -> Result<()> {
        let Some(first) = job.routes.iter().position(|route| route.state == RouteState::Error) else { return Ok(()) };
        (job.checked, job.crashes) = (false, 0);
        for (route, offset) in job.routes[first..].iter_mut().zip(0..) {
            let inside_store = matches!(route.kind, RouteKind::Edsn | RouteKind::Message);
            if inside_store && matches!(route.state, RouteState::Success | RouteState::Running) {
                continue;
            }
            route.in_doubt |= route.state == RouteState::Running && route.kind.acts_outside();
            // A call that may have arrived keeps its key, and its `now`.
            let is_same_call = route.in_doubt || (offset == 0 && route.failures > 0);
            let is_retried = route.tasks.iter().any(|task| retried.contains(task));
            route.state = if is_retried { RouteState::Running } else { RouteState::Pending };
            route.round += u32::from(!is_same_call);
            route.started_at = route.started_at.filter(|_| is_same_call);
            route.resumed_at = route.started_at.map(|_| draft.now);
            // Nothing before the first has changed, so it asks the same.
            route.asked.take_if(|_| offset == 0);
            (route.remark, route.reply, route.reply_type, route.status, route.next_try_at, route.failures) =
                Default::default();
        }
        if job.has_ended() {
            draft.enqueue(job).await?;
        } else if !job.is_queued() {
            job.phase = JobPhase::Waiting;
            draft.wake(job, draft.now);
        }
        Ok(())
    }

    /// A job that failed because the job it waited for did goes on once that one has been mended.
    pub(super) async fn reopen_after_callee(&self, job: &mut Job, draft: &mut JobDraft<'_>) -> Result<()> {
        let Some(child) = first_failed(job).and_then(|route| route.child) else { return Ok(()) };
        if draft.successor(child).await?.phase == JobPhase::Success
            && self.objection_to_retry(job, false).await?.is_none()
        {
            self.reopen(job, &[], draft).await?;
        }
        Ok(())
    }

    async fn restart(&self, old: &mut Job, force: bool, draft: &mut JobDraft<'_>) -> Result<()> {
        let destination = self.destination(&old.profile).await?;
        let bytes = self.gateway.store.body(&old.input).await?;
        let offer = Offer { given: old.given.clone(), ..Offer::input_of(old, bytes) };
        let mut new = destination.prepare(self, &offer);
        (new.job.restarted_from, new.job.depth, new.job.restored) = (Some(old.id), old.depth, old.restored);
        if old.parent.is_some() {
            (new.job.parent, new.job.batch) = (old.parent.clone(), old.batch);
        }
        let reason = format!("{} was restarted as {}", old.id, new.job.id);
        for mut callee in self.offspring(old).await? {
            self.break_off(&mut callee, &reason, force, draft).await?;
            // The new job does this one's work too, so this one must not be retried.
            callee.restarted_as.get_or_insert(new.job.id);
            draft.put(callee);
        }
        self.break_off(old, &reason, force, draft).await?;
        old.restarted_as = Some(destination.admit(new, draft).await?);
        Ok(())
    }

    async fn break_off(&self, job: &mut Job, reason: &str, force: bool, draft: &mut JobDraft<'_>) -> Result<()> {
        for task in self.tasks_of(job).await? {
            // An attempt may have started since the objections were looked for.
            if let Some(risk) = may_have_taken_effect(&task).filter(|_| !force) {
                return Err(Error::NotAllowed(unless_forced(&format!("{} {risk}", job.id))));
            }
            if task.is_unfinished() {
                draft.tasks.cancel(task).await?;
            }
        }
        match job.phase {
            _ if job.has_ended() => Ok(()),
            JobPhase::Queued | JobPhase::InLine => Ok(draft.end(job, JobPhase::Removed, None).await?),
            _ => Ok(draft.end(job, JobPhase::Error, Some(reason.to_owned())).await?),
        }
    }
}

impl Oversight for Reopening<'_> {
    fn review<'a>(&'a self, tasks: &'a [Stored<Task>]) -> BoxFuture<'a, Result<(Changes, BTreeMap<TaskId, String>)>> {
        Box::pin(async move {
            let mut by_job: BTreeMap<JobId, Vec<TaskId>> = BTreeMap::new();
            tasks
                .iter()
                .filter_map(|task| Some((task.job.as_ref()?.id, task.id)))
                .for_each(|(job, task)| by_job.entry(job).or_default().push(task));
            let (mut draft, mut vetoes) = (JobDraft::new(&self.engine.gateway.store), BTreeMap::new());
            for (id, retried) in by_job {
                let mut job = draft.job(id).await?;
                let is_theirs = |route: &RouteRun| route.tasks.iter().any(|task| retried.contains(task));
                let has = |state| job.routes.iter().any(|route| is_theirs(route) && route.state == state);
                let reopens = has(RouteState::Error);
                let risk = match (has(RouteState::Skipped), reopens) {
                    _ if self.force => None,
                    (true, _) => Some("has since skipped that route".into()),
                    (_, true) => self.engine.risk_of_retry(&job).await?.or(self.engine.risk_of_callers(&job).await?),
                    _ => None,
                };
                if let Some(risk) = risk {
                    let veto = unless_forced(&format!("belongs to {id}, which {risk}"));
                    vetoes.extend(retried.iter().map(|task| (*task, veto.clone())));
                    continue;
                }
                if reopens && !job.ended_by_fail {
                    self.engine.reopen(&mut job, &retried, &mut draft).await?;
                }
                draft.put(job);
            }
            Ok((draft.into_changes().await?, vetoes))
        })
    }
}
