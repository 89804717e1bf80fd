//! Stores what a job's step has come to.

use std::collections::HashSet;

use bytes::Bytes;

use crate::error::Result;
use crate::model::{
    Body, Intake, Job, JobId, JobPhase, Name, ProfileStatus, Request, RouteItem, RouteState, Submission, TaskId,
};
use crate::queue::command::Command;
use crate::queue::tasks::{Slices, Submitted};
use crate::store::{Transaction, Wanted};

/// In this order. A step counts only if its job is still under the claim that it ran under.
pub struct StepJobs(pub Vec<Step>);

/// A job as it is after its step, and what else that step has done.
#[derive(Clone)]
pub struct Step {
    pub job: Job,
    pub effects: Vec<Effect>,
}

#[derive(Clone)]
pub enum Effect {
    Keep(Body),
    Item(Box<RouteItem>),
    /// Polls that nobody waits for.
    Poll(Box<Submission>, Vec<Request>),
    /// The tasks of the route with this index.
    Submit(usize, Box<Submission>, Slices),
    /// Those that are in `error`.
    RetryTasks(Vec<TaskId>),
    Call(Box<Job>, Bytes),
    RetryCallee(JobId),
    /// With a reason to suspend, and without one to stop that.
    SetSuspended(Name, Option<String>),
}

impl Command for StepJobs {
    /// The sheets whose tasks have yet to be made.
    type Output = Vec<Intake>;

    fn wants(&self, wanted: &mut Wanted) {
        for Step { job, effects } in &self.0 {
            wanted.add::<Job>([job.id]);
            for effect in effects {
                if let Effect::Submit(_, submission, slices) = effect {
                    slices.wants(submission, wanted);
                }
            }
        }
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Vec<Intake>> {
        let mut intakes = Vec::new();
        for Step { job, effects } in &self.0 {
            let is_same = |stored: &Job| matches!(stored.phase, JobPhase::InFlight(_)) && stored.claims == job.claims;
            let Some(stored) = tx.get::<Job>(job.id).await?.filter(is_same) else {
                // This may be a repeat, and later jobs must still wait for its sheet.
                let is_own = |intake: &Intake| intake.submission.job.as_ref().is_some_and(|link| link.id == job.id);
                intakes.extend(tx.all::<Intake>().await?.into_iter().filter(is_own));
                continue;
            };
            let mut job = Job { woken: job.woken || stored.woken, ..job.clone() };
            for effect in effects {
                intakes.extend(effect.apply(&mut job, tx).await?);
            }
            tx.save(job);
        }
        Ok(intakes)
    }
}

impl Step {
    /// How long storing it holds up the writer, in rows.
    pub fn weight(&self) -> usize {
        self.effects
            .iter()
            .map(|effect| match effect {
                Effect::Submit(.., slices) => slices.weight(),
                other => usize::from(matches!(other, Effect::Item(_))),
            })
            .sum()
    }
}

impl Effect {
    async fn apply(&self, job: &mut Job, tx: &mut Transaction) -> Result<Option<Intake>> {
        match self {
            Self::Keep(body) => tx.save(body.clone()),
            Self::Item(item) => tx.save(RouteItem::clone(item)),
            Self::Poll(submission, polls) => _ = submission.make_tasks(tx, polls).await?,
            Self::Submit(index, ..) if !job.routes[*index].is_making_tasks() => {}
            Self::Submit(index, submission, slices) => {
                let mark = tx.mark();
                match slices.submit(submission, tx).await {
                    Ok(Submitted::Whole(accepted)) => job.take_tasks(&accepted),
                    Ok(Submitted::Packed(intake)) => return Ok(Some(*intake)),
                    Err(refusal) => {
                        tx.undo(mark);
                        let route = &mut job.routes[*index];
                        (route.state, route.remark, job.woken) = (RouteState::Error, Some(refusal.to_string()), true);
                    }
                }
            }
            Self::RetryTasks(tasks) => job.woken |= tx.retry_failed(tasks).await?.is_empty(),
            Self::Call(callee, input) => _ = tx.add_job(Job::clone(callee), input),
            Self::RetryCallee(id) => {
                let mut callee = tx.require::<Job>(id).await?;
                if callee.phase == JobPhase::Error && tx.refusal_of_retry(&callee, false).await?.is_none() {
                    tx.reopen_job(&mut callee, &HashSet::new()).await?;
                    tx.save(callee);
                }
                job.woken = true;
            }
            Self::SetSuspended(profile, reason) => {
                let mut status = tx.require::<ProfileStatus>(profile).await?;
                status.set_suspended(reason.clone(), tx.now);
                tx.save(status);
            }
        }
        Ok(None)
    }
}
