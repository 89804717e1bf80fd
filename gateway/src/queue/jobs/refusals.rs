//! Why an operator's action on a job is refused: above all, because the hub might get a request twice.

use std::collections::BTreeSet;

use super::change::JobAction;
use crate::error::Result;
use crate::model::{Job, JobId, RouteState, Task, TaskState};
use crate::store::Transaction;

impl Transaction {
    /// Why the action cannot be applied to this job now. It completes a sentence that starts with the job's ID.
    pub async fn refusal(&mut self, job: &Job, action: JobAction) -> Result<Option<String>> {
        match action {
            JobAction::Retry { force } => match self.refusal_of_retry(job, force).await? {
                None if !force => self.risk_of_callers(job).await,
                refusal => Ok(refusal),
            },
            // Even by force, or two operators who act at once would each make a job.
            JobAction::Restart { .. } if job.restarted_as.is_some() => {
                Ok(job.restarted_as.map(|new| format!("was already restarted as {new}; restart that one")))
            }
            JobAction::Restart { force: true } => Ok(None),
            JobAction::Check => Ok((!job.has_ended() || !job.has_open_failure())
                .then(|| "has not ended with a failure, or is checked already".into())),
            JobAction::Restart { force: false } => self.refusal_of_restart(job).await,
            JobAction::Remove => {
                Ok((!job.is_queued()).then(|| format!("is {}; only a job in a queue can be removed", job.state(false))))
            }
        }
    }

    pub async fn refusal_of_retry(&mut self, job: &Job, force: bool) -> Result<Option<String>> {
        if let Some(new) = job.restarted_as {
            return Ok(Some(format!("was restarted as {new}; go on with that one")));
        }
        if job.ended_by_fail {
            return Ok(Some("ended by Fail, which is final; use `jobs restart`".into()));
        }
        if job.first_failed().is_none() {
            return Ok(Some(format!(
                "is {} and has no failed route; use `jobs restart` to run it anew",
                job.state(false)
            )));
        }
        Ok(self.risk_of_retry(job).await?.filter(|_| !force))
    }

    pub async fn risk_of_retry(&mut self, job: &Job) -> Result<Option<String>> {
        let failed = job.routes.iter().filter(|route| route.state == RouteState::Error);
        let tasks: Vec<_> = failed.flat_map(|route| &route.tasks).collect();
        let tasks = self.get_many::<Task>(&tasks).await?;
        let replaced = tasks.iter().find(|task| task.possible_duplicate && task.has_ended_in_vain());
        let replaced = replaced.map(|task| format!("would send {} again, which may have taken effect", task.id));
        Ok(reaction(job).or(replaced))
    }

    /// The jobs that waited for this one may have reacted to its failure too.
    pub async fn risk_of_callers(&mut self, job: &Job) -> Result<Option<String>> {
        let mut link = job.parent.clone();
        while let Some(caller) = link {
            let caller = self.require::<Job>(caller.id).await?;
            if let Some(risk) = reaction(&caller) {
                return Ok(Some(format!("was called by {}, which {risk}", caller.id)));
            }
            link = caller.parent;
        }
        Ok(None)
    }

    async fn refusal_of_restart(&mut self, job: &Job) -> Result<Option<String>> {
        let (offspring, mut risk) = (self.offspring(job).await?, None);
        let known: BTreeSet<_> = offspring.iter().map(|callee| callee.id).collect();
        for job in offspring.iter().chain([job]) {
            let purged = successors(job).find(|id| !known.contains(id));
            risk = risk.or(purged.map(|id| format!("led to {id}, which is purged and may have taken effect")));
            risk = risk.or(self.tasks_of(job).await?.iter().find_map(may_have_taken_effect));
        }
        Ok(risk)
    }

    /// The jobs that it started or was restarted as, and so on from those.
    pub async fn offspring(&mut self, job: &Job) -> Result<Vec<Job>> {
        let mut seen = BTreeSet::new();
        let mut next = |job: &Job| successors(job).filter(|id| seen.insert(*id)).collect::<Vec<_>>();
        let (mut found, mut wanted) = (Vec::new(), next(job));
        while !wanted.is_empty() {
            let level = self.get_many::<Job>(&wanted).await?;
            wanted = level.iter().flat_map(&mut next).collect();
            found.extend(level);
        }
        Ok(found)
    }

    pub async fn tasks_of(&mut self, job: &Job) -> Result<Vec<Task>> {
        Ok(self.get_many(&job.routes.iter().flat_map(|route| &route.tasks).collect::<Vec<_>>()).await?)
    }
}

fn may_have_taken_effect(task: &Task) -> Option<String> {
    let why = match task.state() {
        TaskState::Ready => "took effect",
        _ if task.possible_duplicate => "is marked as a possible duplicate",
        _ if task.doubt.is_some() || task.owner().is_some() => "may have taken effect",
        _ => return None,
    };
    Some(format!("would send {} again, which {why}", task.id))
}

fn successors(job: &Job) -> impl Iterator<Item = JobId> {
    job.routes.iter().flat_map(|route| route.child.iter().chain(&route.children).copied()).chain(job.restarted_as)
}

/// What the job has done that assumes the failure stands: Fail, or an on-error `edsn` route.
fn reaction(job: &Job) -> Option<String> {
    if job.ended_by_fail {
        return Some("ended by Fail, and stays so".into());
    }
    let (route, position) =
        job.routes.iter().zip(1..).find(|(route, _)| route.handles_errors && !route.tasks.is_empty())?;
    Some(format!("has already run the on-error route {position} ({}) against the hub", route.label))
}
