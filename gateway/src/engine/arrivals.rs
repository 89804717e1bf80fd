//! Makes one job of each item of a stored page.

use std::sync::Arc;

use edsn_schemas::Charset;

use super::draft::JobDraft;
use super::{Engine, Offer};
use crate::delivery::{Node, POLL_INTERVAL, items_of, reply_element};
use crate::error::{Error, Result};
use crate::store::{Arrival, Format, Page, Polled, PolledItem, StoreError, Stored, Task};

pub async fn work(engine: Arc<Engine>, node: Arc<Node>) {
    let mut page = Page::first(16);
    while !node.stopping.is_cancelled() {
        // The dispatcher reports a store that cannot be read.
        let arrivals = engine.gateway.store.page::<Arrival>(&page).await.unwrap_or_default();
        page.after = arrivals.last().map(|last| last.task.to_string());
        for arrival in &arrivals {
            match start_jobs(&engine, arrival).await {
                // Another node was first; or the profile's file is gone, and the page waits for it.
                Ok(()) | Err(Error::Store(StoreError::Conflict) | Error::NotFound { .. } | Error::NotAllowed(_)) => {}
                Err(error) => tracing::error!(task = %arrival.task, "{error}"),
            }
        }
        if arrivals.is_empty() {
            node.stopping.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await;
        }
    }
}

/// Saving each item with its job is what keeps two nodes from both doing this.
async fn start_jobs(engine: &Engine, arrival: &Stored<Arrival>) -> Result<()> {
    let store = &engine.gateway.store;
    let destination = engine.destination(&arrival.profile).await?;
    let poll = store.require::<Task>(arrival.task).await?;
    let items = store.parts::<PolledItem>(poll.id).await?;
    let page =
        reply_element(store, &poll).await?.ok_or_else(|| StoreError::Damaged(format!("{} has no page", poll.id)))?;
    let mut draft = JobDraft::new(store);
    for (mut item, element) in items.into_iter().zip(items_of(&page)).filter(|(item, _)| item.job.is_none()) {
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
        new.job.restored = poll.poll.as_ref().is_some_and(|poll| poll.restored);
        item.job = Some(destination.admit(new, &mut draft).await?);
        draft.changes().save(&mut item);
    }
    draft.changes().delete(arrival);
    Ok(draft.commit().await.map(drop)?)
}
