//! Messages without an ID that have their jobs, and are not yet acknowledged.
//!
//! A redelivery is known by its content. But the same content may also be a new message that was only prefetched
//! at a crash. So nothing is fetched between acknowledging a window and forgetting it.

use std::time::Duration;

use jiff::Timestamp;

use crate::error::Result;
use crate::model::{JobId, Unacknowledged, digest};
use crate::profiles::{Inlet, Offer};
use crate::queue::Notes;

/// By then a broker has noticed that a consumer died, and has redelivered what that held.
const REDELIVERY_TIME: Duration = Duration::from_secs(180);

#[derive(Default)]
pub struct Window(Vec<(u64, JobId)>);

impl Window {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn tags(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|(tag, _)| *tag)
    }

    pub async fn add(&mut self, inlet: &Inlet, offer: Offer, tag: u64, is_redelivered: bool) {
        // For a commit whose answer is lost.
        let offer = Offer { key: Some(format!("amqp {}", JobId::generate())), ..offer };
        let store = || self.job_of(inlet, &offer, is_redelivered);
        let job = inlet.persist(|| async { store().await.map_err(|error| error.to_string()) }).await;
        self.0.push((tag, job));
    }

    pub async fn forget(&mut self, inlet: &Inlet) {
        let jobs: Vec<_> = self.0.drain(..).map(|(_, job)| job).collect();
        inlet.persist(|| async { forget(inlet, &jobs).await.map_err(|error| error.to_string()) }).await;
    }

    async fn job_of(&self, inlet: &Inlet, offer: &Offer, is_redelivered: bool) -> Result<JobId> {
        let (store, digest) = (&inlet.engine.gateway.store, digest(&offer.bytes));
        if is_redelivered {
            let is_it =
                |known: &&Unacknowledged| known.digest == digest && self.0.iter().all(|(_, job)| *job != known.job);
            if let Some(known) = store.of_profile(&inlet.name).await?.iter().find(is_it) {
                return Ok(known.job);
            }
        }
        let message = |job| Unacknowledged { job, profile: inlet.name.clone(), digest, at: Timestamp::now() };
        let remember = |job| Notes { unacknowledged: Some(message(job)), ..Notes::default() };
        inlet.try_store(offer, remember).await
    }
}

/// After a crash between acknowledging and forgetting, no redelivery comes. It never returns.
pub async fn forget_leftovers(inlet: &Inlet) -> Result<(), String> {
    let store = &inlet.engine.gateway.store;
    loop {
        let known = store.of_profile::<Unacknowledged>(&inlet.name).await.unwrap_or_default();
        tokio::time::sleep(REDELIVERY_TIME).await;
        // While the input has trouble, redeliveries may still be waiting their turn.
        if inlet.has_worked_for(REDELIVERY_TIME / 2) {
            _ = forget(inlet, &known.iter().map(|message| message.job).collect::<Vec<_>>()).await;
        }
    }
}

async fn forget(inlet: &Inlet, jobs: &[JobId]) -> Result<()> {
    inlet.writer().run(Notes { acknowledged: jobs.to_vec(), ..Notes::default() }).await
}
