//! Batches, which are only acknowledged. Each connection's outcome is an item of a poll.

use std::collections::BTreeMap;

use edsn_schemas::{Element, Operation, PartyId, page_items};

use super::changes::Reason;
use super::fields::{self, MUTATION, put};
use super::master_data::DISTRIBUTION;
use super::queues::{Address, Item};
use super::{Market, Refusal, mutation_reason};

/// The rejection codes that a scenario gives to connections of a batch, by EAN.
pub(crate) type Scripted = BTreeMap<String, String>;

impl Market {
    pub(super) fn process_batch(
        &self,
        sender: &PartyId,
        operation: &Operation,
        request: &Element,
        scripted: &Scripted,
    ) {
        let kind = operation.name().split("Batch").next().unwrap_or_default();
        let (reason, rejections) = match kind {
            "MasterData" => (DISTRIBUTION, "MasterDataBatchRejection"),
            _ => (mutation_reason(kind).unwrap_or("CONNUPD"), "RejectionResult"),
        };
        for point in page_items(request).filter(|item| fields::connection(item).is_some()) {
            let code = scripted_code(scripted, point)
                .or_else(|| self.process_item(sender, kind, reason, point).err().map(Refusal::code));
            if let Some(code) = code {
                let mut point = point.clone();
                put(&mut point, &[MUTATION, "MutationReason"], Some(reason));
                self.queue(Address::new(sender, rejections), Item::stored(fields::rejection(point, code)));
            }
        }
    }

    fn process_item(&self, sender: &PartyId, kind: &str, reason: &str, item: &Element) -> Result<(), Refusal> {
        if let Some(reason) = Reason::of(kind) {
            return self.change(reason, item).map(drop);
        }
        let mut point = self.look_up(item)?;
        put(&mut point, &[MUTATION, "ExternalReference"], fields::text(item, "ExternalReference"));
        if reason == DISTRIBUTION {
            self.queue_update(sender, point, reason);
        } else {
            put(&mut point, &[MUTATION, "MutationDate"], fields::text(item, "MutationDate"));
            put(&mut point, &[MUTATION, "MutationReason"], Some(reason));
            put(&mut point, &[MUTATION, "Dossier", "ID"], Some(self.dossiers.open()));
            self.queue(Address::new(sender, "UpdateResult"), Item::stored(point));
        }
        Ok(())
    }
}

pub(super) fn scripted_code<'a>(scripted: &'a Scripted, item: &Element) -> Option<&'a str> {
    scripted.get(fields::connection(item)?).map(String::as_str)
}
