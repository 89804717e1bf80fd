//! Takes the jobs that go next in a lane.

use crate::error::Result;
use crate::model::{ALONE_FROM, Job, JobPhase, Name, NodeId, Pause, ProfileStatus, QueueLane};
use crate::queue::command::Command;
use crate::store::{Scope, Transaction, Wanted};

pub struct ClaimJobs {
    pub lane: QueueLane,
    pub profile: Name,
    pub node: NodeId,
    pub scope: Scope,
    /// How many of the lane's jobs this node has in hand.
    pub busy: usize,
}

impl Command for ClaimJobs {
    type Output = Vec<Job>;

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<Pause>([Pause::ALL]).add::<ProfileStatus>([&self.profile]);
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Vec<Job>> {
        let status = tx.require::<ProfileStatus>(&self.profile).await?;
        let (version, starts) = (status.startable(tx.now), matches!(self.lane, QueueLane::Start(_)));
        let room = status.concurrency.saturating_sub(self.busy);
        // One group of a profile's jobs starts at a time, on all nodes together. That keeps their tasks in order.
        if room == 0
            || tx.is_paused(Pause::ALL).await?
            || (starts && (version.is_none() || tx.is_starting(&self.profile).await?))
        {
            return Ok(Vec::new());
        }
        let mut due = tx.due::<Job>(&self.lane, &self.scope, room).await?;
        let is_suspect = |job: &Job| job.crashes >= ALONE_FROM && !matches!(self.lane, QueueLane::Call(..));
        if let Some(suspect) = due.iter().position(is_suspect) {
            due.truncate(suspect.max(usize::from(self.busy == 0)));
        }
        let mut claimed = Vec::new();
        for mut job in due {
            if std::mem::take(&mut job.woken) {
                tx.reopen_after_callee(&mut job).await?;
            }
            let can_move = match self.lane {
                QueueLane::Step(_) => job.phase == JobPhase::Waiting && job.server.is_none(),
                _ => true,
            };
            if can_move {
                job.version = job.version.or(version.cloned());
                job.started_at.get_or_insert(tx.now);
                (job.phase, job.claims, job.woken, job.delay) =
                    (JobPhase::InFlight(self.node), job.claims + 1, false, None);
                claimed.push(job.clone());
            }
            tx.save(job);
        }
        Ok(claimed)
    }
}
