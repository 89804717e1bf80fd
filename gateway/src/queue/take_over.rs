//! Takes over work that nobody will finish.

use std::sync::Arc;

use super::command::Command;
use super::lease::Tenure;
use super::tasks::Settle;
use crate::error::Result;
use crate::model::{Attempt, AttemptResult, Job, JobPhase, Task, Work, lifecycle};
use crate::store::{Transaction, Wanted};

/// The outcome of such a call is unknown, which counts as a time-out.
pub struct TakeOver {
    pub work: Vec<Work>,
    pub tenure: Arc<Tenure>,
    pub jitter: f64,
}

impl Command for TakeOver {
    /// The attempts that it has ended.
    type Output = Vec<(Task, Attempt)>;

    fn wants(&self, wanted: &mut Wanted) {
        for work in &self.work {
            match work {
                Work::Task(id) => wanted.add::<Task>([id]),
                Work::Job(id) => wanted.add::<Job>([id]),
            };
        }
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Self::Output> {
        let (living, mut ended) = (tx.living_nodes().await?, Vec::new());
        let result = Arc::new(AttemptResult::unknown("the gateway died, froze or lost its store during the call"));
        for work in &self.work {
            let is_abandoned = |owner| self.tenure.is_abandoned(*work, owner, &living);
            match work {
                Work::Task(id) => {
                    let Some(mut task) =
                        tx.get::<Task>(id).await?.filter(|task| task.owner().is_some_and(is_abandoned))
                    else {
                        continue;
                    };
                    if tx.get::<Attempt>(id.part(task.attempts)).await?.is_none_or(|attempt| attempt.end.is_some()) {
                        lifecycle::release(&mut task, tx.now, tx.now);
                        tx.update_task(task).await?;
                        continue;
                    }
                    let policy = tx.config.service_for(&task.lane.service, task.lane.target).policy.into();
                    let (attempt, result, jitter) = (task.attempts, result.clone(), self.jitter);
                    let Task { lane, process, .. } = task;
                    ended.extend(Settle { task: *id, attempt, lane, process, result, policy, jitter }.apply(tx).await?);
                }
                Work::Job(id) => {
                    let is_it = |job: &Job| matches!(job.phase, JobPhase::InFlight(owner) if is_abandoned(owner));
                    let Some(mut job) = tx.get(id).await?.filter(is_it) else { continue };
                    job.take_over(tx.now);
                    job.error.iter().for_each(|error| tracing::error!(job = %id, profile = %job.profile, "{error}"));
                    tx.save(job);
                }
            }
        }
        Ok(ended)
    }
}
