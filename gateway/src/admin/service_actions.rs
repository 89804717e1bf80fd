//! Pausing and resuming services, and accepting a new address for the hub.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::audit::{Actor, Summary};
use crate::cached::outlast_caches;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{HubMove, Pause, time};
use crate::queue::MoveHub;
use crate::store::Record;

/// Without a service, all of them. Once it returns, no gateway starts an attempt against its order.
pub async fn pause(gateway: &Gateway, actor: &Actor, service: Option<&str>, until: Option<Timestamp>) -> Result<()> {
    if let Some(passed) = until.filter(|end| *end <= Timestamp::now()) {
        return Err(Error::invalid(format!(
            "the pause would have ended at {}; give a later time",
            time::display(passed)
        )));
    }
    order(gateway, actor, "services pause", service, async |service, subject| {
        let new = Pause { service, reason: actor.why.clone(), since: Timestamp::now(), until };
        let changes = gateway.writer.change(new.id(), move |stored: &mut Option<Pause>, now| {
            let earlier = stored.take().filter(|pause| pause.holds_at(now));
            let changes = earlier.as_ref().is_none_or(|earlier| earlier.until != until);
            *stored = Some(Pause { until, ..earlier.unwrap_or_else(|| new.clone()) });
            Ok(changes)
        });
        let end = until.map(|end| format!(" until {}", time::display(end))).unwrap_or_default();
        let changes = changes.await?;
        Ok((changes, format!("{subject} paused{}", if changes { &end } else { " already" })))
    })
    .await
}

/// Ending the pause of everything leaves those of single services.
pub async fn resume(gateway: &Gateway, actor: &Actor, service: Option<&str>) -> Result<()> {
    order(gateway, actor, "services resume", service, async |service, subject| {
        let mut pauses = gateway.store.pauses().await?;
        let is_halted = pauses.iter().any(|pause| pause.service.is_none());
        if service.is_some() && is_halted {
            return Err(Error::NotAllowed(
                "all services are paused together; resume them all, by giving no name".into(),
            ));
        }
        let ended: Vec<_> =
            pauses.extract_if(.., |pause| pause.service == service || (service.is_none() && !is_halted)).collect();
        for pause in &ended {
            gateway.writer.remove::<Pause>(pause.id()).await?;
        }
        let left: Vec<_> = pauses.into_iter().filter_map(|pause| pause.service).filter(|_| service.is_none()).collect();
        Ok(match (&ended[..], &left[..]) {
            ([], _) => (false, format!("{subject}: there was no pause")),
            (_, []) => (true, format!("{subject} resumed")),
            _ => (false, format!("{subject} resumed, but for the separate pause of {}", left.join(", "))),
        })
    })
    .await
}

pub async fn move_hub(Gateway { writer, .. }: &Gateway, actor: &Actor) -> Result<Vec<HubMove>> {
    let result = |moves: &Vec<HubMove>| {
        let each: BTreeSet<_> = moves.iter().map(|moved| format!("from {} to {}", moved.from, moved.to)).collect();
        each.into_iter().reduce(|all, one| format!("{all}, {one}")).unwrap_or_else(|| "no change".into())
    };
    actor.does(writer, "hub moved", "", writer.run(MoveHub), result).await
}

/// `work` gets the service's own name and words for it, and says whether it did all that was asked.
async fn order(
    gateway: &Gateway,
    actor: &Actor,
    order: &'static str,
    service: Option<&str>,
    work: impl AsyncFnOnce(Option<String>, String) -> Result<(bool, String)>,
) -> Result<()> {
    let known = |name| gateway.catalogue.service(name).map(|service| service.name().to_owned());
    let service = service.map(known).transpose()?;
    let subject = service.clone().unwrap_or_else(|| "all services".into());
    let result = |(is_whole, text): &(bool, String)| Summary { fell_short: !is_whole, ..text.clone().into() };
    actor.does(&gateway.writer, order, &subject, work(service, subject.clone()), result).await?;
    outlast_caches().await;
    Ok(())
}
