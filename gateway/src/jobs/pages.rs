//! Makes one job of each item of a stored page.

use std::sync::Arc;
use std::time::Duration;

use edsn_schemas::Charset;

use crate::error::{Error, Result};
use crate::hub::{items_of, reply_element};
use crate::model::{Arrival, Format, Polled, PolledItem, Seed, Task};
use crate::profiles::{Engine, Offer};
use crate::queue::{AcceptPage, POLL_INTERVAL};
use crate::store::StoreError;

pub async fn make_jobs(engine: Arc<Engine>) -> Result<Duration> {
    let mut pause = POLL_INTERVAL;
    for arrival in engine.gateway.store.all::<Arrival>().await? {
        let task = arrival.task;
        match of_page(&engine, arrival).await {
            Ok(()) => pause = Duration::ZERO,
            // The profile's file is gone, and the page waits for it.
            Err(Error::NotFound { .. } | Error::NotAllowed(_)) => {}
            Err(error) => tracing::error!(%task, "{error}"),
        }
    }
    Ok(pause)
}

async fn of_page(engine: &Engine, arrival: Arrival) -> Result<()> {
    let store = &engine.gateway.store;
    let destination = engine.destination(&arrival.profile).await?;
    let poll = store.require::<Task>(arrival.task).await?;
    let items = store.parts::<PolledItem>(poll.id).await?;
    let page =
        reply_element(store, &poll).await?.ok_or_else(|| StoreError::Damaged(format!("{} has no page", poll.id)))?;
    let mut jobs = Vec::new();
    let elements = items_of(&engine.gateway.catalogue, &poll, &page);
    for (item, element) in items.into_iter().zip(elements).filter(|(item, _)| item.job.is_none()) {
        let polled = Polled {
            task: poll.id,
            party: poll.lane.party.clone(),
            service: poll.lane.service.clone(),
            operation: poll.operation.clone(),
            process: item.process,
            is_of_batch: item.is_of_batch,
        };
        let offer = Offer {
            bytes: element.to_xml().into(),
            format: Some(Format::Xml),
            charset: Some(Charset::UTF_8),
            source: Some(
                format!("{} {}", poll.operation, item.subject.ean.as_deref().unwrap_or_default()).trim().into(),
            ),
            polled: Some(polled),
            ..Offer::default()
        };
        let mut new = destination.prepare(engine, &offer);
        new.job.seed = poll.answered.map(|page| Seed::of_key(format_args!("{page} {}", item.number)));
        new.job.restored = poll.poll.as_ref().is_some_and(|poll| poll.restored);
        jobs.push((item, new));
    }
    engine.gateway.writer.run(AcceptPage { arrival, jobs }).await
}
