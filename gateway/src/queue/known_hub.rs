//! Keeps the work and the keys that are meant for one hub from being used with another.

use std::sync::Arc;

use edsn_schemas::Catalogue;

use super::command::Command;
use crate::error::{Error, Result};
use crate::model::{HubMove, KnownHub};
use crate::store::{StoreError, Transaction};

/// Refuses a configuration that names another hub.
pub struct CheckHub(pub Arc<Catalogue>);

/// Says that the configured addresses are the same hub.
pub struct MoveHub;

impl Command for CheckHub {
    type Output = ();

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        let Some(mut known) = tx.get::<KnownHub>(KnownHub::ID).await? else {
            // A migrated store has work, but no addresses yet.
            tx.save(KnownHub::default());
            for service in self.0.service_names() {
                if tx.has_tasks_of(service).await? {
                    tx.note_hub(service).await?;
                }
            }
            return Ok(if tx.has_unfinished_jobs().await? { tx.note_hub(KnownHub::JOBS).await } else { Ok(()) }?);
        };
        // Jobs that have ended count by their tasks alone.
        if tx.hub_moves(&known).any(|moved| moved.service == KnownHub::JOBS) && !tx.has_unfinished_jobs().await? {
            known.addresses.remove(KnownHub::JOBS);
            tx.save(known);
        }
        tx.require_same_hub().await
    }
}

impl Command for MoveHub {
    type Output = Vec<HubMove>;

    async fn apply(&self, tx: &mut Transaction) -> Result<Vec<HubMove>> {
        let Some(mut known) = tx.get::<KnownHub>(KnownHub::ID).await? else { return Ok(Vec::new()) };
        let moves: Vec<_> = tx.hub_moves(&known).collect();
        known.addresses.extend(moves.iter().map(|moved| (moved.service.clone(), moved.to.clone())));
        tx.save(known);
        Ok(moves)
    }
}

impl Transaction {
    pub async fn require_same_hub(&mut self) -> Result<()> {
        let known = self.get::<KnownHub>(KnownHub::ID).await?.unwrap_or_default();
        self.hub_moves(&known).next().map_or(Ok(()), |moved| Err(Error::OtherHub(moved)))
    }

    /// Remembers where a service's first work is meant to go.
    pub async fn note_hub(&mut self, service: &str) -> Result<(), StoreError> {
        let mut known = self.get::<KnownHub>(KnownHub::ID).await?.unwrap_or_default();
        if !known.addresses.contains_key(service)
            && let Some(address) = self.config.hub_address(service)
        {
            known.addresses.insert(service.to_owned(), address);
            self.save(known);
        }
        Ok(())
    }

    fn hub_moves<'a>(&'a self, known: &'a KnownHub) -> impl Iterator<Item = HubMove> + 'a {
        known.moves(|service| self.config.hub_address(service))
    }
}
