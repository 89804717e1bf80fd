//! Meter readings and objections to them, which the hub passes from party to party.

use edsn_schemas::{Element, PartyId, page_items};

use super::Market;
use super::fields::{self, MUTATION, POINT, put};
use super::queues::{Address, Item};

impl Market {
    /// Queues each item for the other party's `poll`. One that the hub refuses goes back to its sender.
    pub(super) fn pass_on(&self, sender: &PartyId, request: &Element, poll: &str) {
        for item in page_items(request) {
            let mut named =
                ["Consumer", "Initiator"].into_iter().filter_map(|role| fields::text(item, role)?.parse().ok());
            let other = named.find(|party| party != sender).unwrap_or_else(|| sender.clone());
            match self.with_connection(item, |_| Ok(())) {
                Ok(()) => self.queue(Address::new(&other, poll), Item::stored(item.clone())),
                Err(refusal) => {
                    let mut point = item.find(POINT).unwrap_or(item).clone();
                    let dossier = point.find("Dossier").is_none().then(|| self.dossiers.open().to_string());
                    put(&mut point, &[MUTATION, "Dossier", "ID"], dossier);
                    let rejection = Item::stored(fields::rejection(point, refusal.code()));
                    self.queue(Address::new(sender, "RejectionMeterReadingRequest"), rejection);
                }
            }
        }
    }
}
