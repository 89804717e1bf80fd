//! What the passing of time does to the queue.

use crate::error::Result;
use crate::model::lifecycle;
use crate::queue::command::Command;
use crate::store::Transaction;

const EXPIRIES_PER_COMMIT: usize = 500;

/// Makes due what has waited for its time, and stops the tasks whose not-after time has passed.
pub struct EndDelays;

impl Command for EndDelays {
    type Output = ();

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        for mut task in tx.overdue_tasks(EXPIRIES_PER_COMMIT).await? {
            lifecycle::expire(&mut task, tx.now);
            tx.save(task);
        }
        Ok(tx.end_delays().await?)
    }
}
