//! Stores the result of one item's call, while its job goes on to the next.

use crate::error::Result;
use crate::model::{Body, Job, JobPhase, Pause, RouteItem};
use crate::queue::command::Command;
use crate::store::Transaction;

pub struct KeepItem {
    pub item: RouteItem,
    pub reply: Option<Body>,
    /// The claim that the job should still be under, if that is to be looked at.
    pub claim: Option<u32>,
}

impl Command for KeepItem {
    /// Whether the next call may be made.
    type Output = bool;

    async fn apply(&self, tx: &mut Transaction) -> Result<bool> {
        if let Some(claim) = self.claim {
            let is_same = |job: &Job| matches!(job.phase, JobPhase::InFlight(_)) && job.claims == claim;
            let Some(mut job) = tx.get::<Job>(self.item.job).await?.filter(is_same) else { return Ok(false) };
            let route = &mut job.routes[self.item.route];
            // A job that makes progress is not what brings the gateway down, and its server is not failing.
            if self.item.run.failures == 0 && (job.crashes > 0 || route.failures > 0) {
                (job.crashes, route.failures, route.remark, route.exchange, route.next_try_at) = Default::default();
                route.items.iter_mut().for_each(|items| items.failing_since = None);
                tx.save(job);
            }
        }
        self.reply.iter().for_each(|reply| tx.save(reply.clone()));
        tx.save(self.item.clone());
        Ok(!tx.is_paused(Pause::ALL).await?)
    }
}
