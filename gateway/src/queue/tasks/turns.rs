//! Which tasks of a lane go next under a rate, and when.

use std::time::Duration;

use jiff::Timestamp;

use super::claim::Claim;
use crate::model::{LastCall, QueueLane, Task};
use crate::store::{Scope, StoreError, Transaction};

impl Claim {
    /// Each with the time at which its call may start. If the rate cut the list short, also how long it is until more.
    ///
    /// The oldest task and the first of each batch take turns, so a large batch holds up nothing for long.
    pub(super) async fn take_turns(
        &self,
        tx: &mut Transaction,
    ) -> Result<(Vec<(Task, Timestamp)>, Option<Duration>), StoreError> {
        let ([party_key, own_key], lane) = (LastCall::keys(&self.lane), QueueLane::Hub(self.lane.clone()));
        let mut party = LastCall { key: party_key.clone(), ..tx.get(party_key).await?.unwrap_or_default() };
        let mut own = LastCall { key: own_key.clone(), ..tx.get(own_key).await?.unwrap_or_default() };
        let (mut chosen, mut wait) = (Vec::<(Task, Timestamp)>::new(), None);
        while chosen.len() < self.limit {
            let next = self.pace.next_start(&party, &own, tx.now);
            let Ok(start) = next.inspect_err(|time| wait = Some(*time)) else { break };
            let is_free = |task: &Task| chosen.iter().all(|(other, _)| other.id != task.id);
            let mut task = None;
            if own.was_oldest && matches!(self.scope, Scope::Everything) {
                task = tx.first_of_next_batch(&lane, own.batch).await?;
                own.batch = task.as_ref().map(|task| task.batch);
            }
            if !task.as_ref().is_some_and(is_free) {
                task = tx.due(&lane, &self.scope, chosen.len() + 1).await?.into_iter().find(is_free);
            }
            let Some(task) = task else { break };
            (party.start, own.start, own.was_oldest) = (start, start, !own.was_oldest);
            chosen.push((task, start));
        }
        if !chosen.is_empty() {
            tx.save(party);
            tx.save(own);
        }
        Ok((chosen, wait))
    }
}
