//! Waiting for a result, whichever process produces it.

use crate::delivery::POLL_INTERVAL;
use crate::error::Result;
use crate::id::JobId;
use crate::store::{Job, Signal, Store};

/// Returns when the job has ended. Add a time-out.
pub async fn job_end(store: &Store, id: JobId) -> Result<()> {
    let mut ended = store.listen(Signal::JobEnded);
    while !store.require::<Job>(id).await?.has_ended() {
        _ = tokio::time::timeout(POLL_INTERVAL, ended.changed()).await;
    }
    Ok(())
}
