//! What an operator does to a job: retry, restart, check or remove.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::model::{Job, JobId, JobPhase, NewJob, Phase, ProfileStatus, RouteRun, RouteState, Task, TaskId, lifecycle};
use crate::queue::command::Command;
use crate::store::{Transaction, Wanted};

pub struct ChangeJob {
    pub id: JobId,
    pub action: JobAction,
    /// For a restart, the job that takes its place.
    pub replacement: Option<NewJob>,
    /// When the operator saw it.
    pub shown_at: Option<Timestamp>,
    /// Only says whether it is refused.
    pub dry_run: bool,
}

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

impl JobAction {
    fn forced(self) -> Self {
        match self {
            Self::Retry { .. } => Self::Retry { force: true },
            Self::Restart { .. } => Self::Restart { force: true },
            other => other,
        }
    }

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

impl Command for ChangeJob {
    /// The job that goes on, which after a restart is the new one; and the routes that a retry runs again.
    type Output = (JobId, Vec<String>);

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<Job>([self.id]);
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Self::Output> {
        let mut job = tx.get::<Job>(self.id).await?.ok_or_else(|| Error::not_found("job", self.id))?;
        if let Some(refusal) = tx.refusal(&job, self.action).await? {
            let refusal = format!("{} {refusal}", self.id);
            let stands = tx.refusal(&job, self.action.forced()).await?.is_some();
            return Err(if stands { Error::NotAllowed(refusal) } else { Error::NeedsForce(refusal) });
        }
        if self.shown_at.is_some() && job.ended_at > self.shown_at {
            return Err(Error::NotAllowed(format!("{} has run since it was shown; look at it again", self.id)));
        }
        let routes = if matches!(self.action, JobAction::Retry { .. }) { job.routes_to_retry() } else { Vec::new() };
        match (self.action, &self.replacement) {
            _ if self.dry_run => return Ok((self.id, routes)),
            (_, Some(new)) => tx.restart(&mut job, new).await?,
            (JobAction::Retry { .. }, _) => tx.retry_job(&mut job).await?,
            (JobAction::Check, _) => job.checked = true,
            (JobAction::Remove, _) => job.remove(tx.now),
            (JobAction::Restart { .. }, None) => unreachable!("a restart comes with its replacement"),
        }
        let next = self.replacement.as_ref().map_or(self.id, |new| new.job.id);
        tx.save(job);
        Ok((next, routes))
    }
}

impl Transaction {
    /// Reopens the jobs of tasks that an operator retries. Returns the tasks that must be left alone, with the reason.
    pub async fn reopen_jobs_of(
        &mut self,
        tasks: &[Task],
        force: bool,
        dry_run: bool,
    ) -> Result<BTreeMap<TaskId, String>> {
        let (mut by_job, mut vetoes) = (BTreeMap::<_, HashSet<_>>::new(), BTreeMap::new());
        for (job, task) in tasks.iter().filter_map(|task| Some((task.job.as_ref()?.id, task.id))) {
            by_job.entry(job).or_default().insert(task);
        }
        for mut job in self.get_many::<Job>(&Vec::from_iter(by_job.keys())).await? {
            let retried = &by_job[&job.id];
            let is_theirs = |route: &RouteRun| route.tasks.iter().any(|task| retried.contains(task));
            let has = |state| job.routes.iter().any(|route| route.state == state && is_theirs(route));
            let (reopens, waits) = (has(RouteState::Error), has(RouteState::Running));
            let risk = match (has(RouteState::Skipped), reopens) {
                _ if force => None,
                (true, _) => Some("has since skipped that route".into()),
                (_, true) => self.risk_of_retry(&job).await?.or(self.risk_of_callers(&job).await?),
                _ => None,
            };
            if let Some(risk) = risk {
                let veto = format!("belongs to {}, which {risk}", job.id);
                vetoes.extend(retried.iter().map(|task| (*task, veto.clone())));
            } else if reopens && !job.ended_by_fail && !dry_run {
                self.reopen_job(&mut job, retried).await?;
                self.save(job);
            } else if waits && !dry_run {
                job.discard_step();
                self.save(job);
            }
        }
        Ok(vetoes)
    }

    /// A job that failed because the job it waited for did goes on once that one has been mended.
    pub async fn reopen_after_callee(&mut self, job: &mut Job) -> Result<()> {
        let (mut next, mut callee) = (job.first_failed().and_then(|route| route.child), None);
        // Retention may have purged the job that has taken its place.
        while let Some(id) = next
            && let Some(later) = self.get::<Job>(id).await?
        {
            (next, callee) = (later.restarted_as, Some(later.phase));
        }
        if callee == Some(JobPhase::Success) && self.refusal_of_retry(job, false).await?.is_none() {
            self.reopen_job(job, &HashSet::new()).await?;
        }
        Ok(())
    }

    /// A route sends anew only what had been rejected or cancelled by now. A later cancel stands.
    pub async fn reopen_job(&mut self, job: &mut Job, retried: &HashSet<TaskId>) -> Result<()> {
        job.reopen(retried, self.now);
        for route in job.routes.iter_mut().filter(|route| route.state == RouteState::Pending) {
            let tasks = self.get_many::<Task>(&route.tasks).await?;
            route.kept_tasks = tasks.iter().filter(|task| task.is_unfinished()).map(|task| task.id).collect();
        }
        Ok(())
    }

    /// Returns those of `tasks` that were in `error`.
    pub async fn retry_failed(&mut self, tasks: &[TaskId]) -> Result<HashSet<TaskId>> {
        let mut retried = HashSet::new();
        for mut task in self.get_many::<Task>(tasks).await?.into_iter().filter(|task| task.phase == Phase::Error) {
            lifecycle::retry(&mut task, self.now);
            retried.insert(task.id);
            self.save(task);
        }
        Ok(retried)
    }

    async fn retry_job(&mut self, job: &mut Job) -> Result<()> {
        // The job that has the turn may be held back by this one's task, and then neither would move.
        let must_wait = self.fronts::<Job>(job.line.as_slice()).await?.iter().any(|other| other.id != job.id);
        let tasks = job.first_failed().filter(|_| must_wait).map_or(&[][..], |route| &route.tasks);
        let mut retried = self.retry_failed(tasks).await?;
        // Its other items must be looked at too.
        retried.retain(|_| job.first_failed().is_some_and(|route| route.items.is_none()));
        self.reopen_job(job, &retried).await
    }

    async fn restart(&mut self, old: &mut Job, new: &NewJob) -> Result<()> {
        let reason = format!("{} was restarted as {}", old.id, new.job.id);
        for mut callee in self.offspring(old).await? {
            self.break_off(&mut callee, &reason).await?;
            // The new job does this one's work too, so this one must not be retried.
            callee.restarted_as.get_or_insert(new.job.id);
            self.save(callee);
        }
        self.break_off(old, &reason).await?;
        let status = self.require::<ProfileStatus>(&old.profile).await?;
        old.restarted_as = Some(self.admit_job(new, &status));
        Ok(())
    }

    async fn break_off(&mut self, job: &mut Job, reason: &str) -> Result<()> {
        if job.routes.iter().any(RouteRun::is_making_tasks) {
            return Err(Error::NotAllowed(format!("{} is making its tasks now; wait for that to end", job.id)));
        }
        for mut task in self.tasks_of(job).await?.into_iter().filter(Task::is_unfinished) {
            lifecycle::cancel(&mut task, self.now);
            self.update_task(task).await?;
        }
        match job.phase {
            _ if job.has_ended() => {}
            JobPhase::Queued | JobPhase::InLine => job.end(JobPhase::Removed, None, self.now),
            _ => job.end(JobPhase::Error, Some(reason.to_owned()), self.now),
        }
        Ok(())
    }
}
