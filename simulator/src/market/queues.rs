//! What waits to be polled.

use std::collections::{BTreeMap, HashMap, VecDeque, hash_map};
use std::sync::Arc;

use edsn_schemas::{Element, PartyId};
use serde::{Deserialize, Serialize};

use super::changes::Change;
use super::series::Series;
use super::smart_meters::Query;

const MAX_ITEMS: usize = 750_000;
const MAX_STORED_BYTES: usize = 64 << 20;
/// At least the size of a gain or a loss.
const CHANGE_BYTES: usize = 1500;

/// How many items wait in one queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Queued {
    /// The party that will get them.
    pub party: PartyId,
    /// The poll that fetches them.
    pub operation: String,
    /// On P4, the grid operator that holds them.
    pub receiver: Option<PartyId>,
    pub items: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Address {
    pub party: PartyId,
    pub poll: String,
    pub receiver: Option<PartyId>,
}

/// What the market makes itself is kept small, and becomes XML when it is polled.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Item {
    Stored {
        #[serde(with = "crate::saved::element")]
        element: Box<Element>,
        bytes: usize,
    },
    Change(Change),
    Query(Box<Query>),
    Series(Box<Series>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Queues {
    /// Each item has the number of its arrival.
    #[serde(with = "crate::saved::pairs")]
    queues: HashMap<Arc<Address>, VecDeque<(u64, Item)>>,
    /// The first of each queue, so that the oldest of all can go.
    fronts: BTreeMap<u64, Arc<Address>>,
    items: usize,
    arrivals: u64,
    stored_bytes: usize,
    has_overflowed: bool,
}

impl Address {
    pub(super) fn new(party: &PartyId, poll: &str) -> Self {
        Self { party: party.clone(), poll: poll.to_owned(), receiver: None }
    }
}

impl Item {
    pub(super) fn stored(element: Element) -> Self {
        Self::Stored { bytes: element.to_xml().len(), element: Box::new(element) }
    }

    /// At least its size on a page.
    pub(super) fn page_bytes(&self) -> usize {
        match self {
            Self::Stored { bytes, .. } => *bytes,
            Self::Change(_) => CHANGE_BYTES,
            Self::Query(query) => query.page_bytes(),
            Self::Series(series) => series.page_bytes(),
        }
    }

    pub(super) fn into_element(self, poll: &str) -> Element {
        match self {
            Self::Stored { element, .. } => *element,
            Self::Change(change) => change.to_element(poll),
            Self::Query(query) => query.to_element(),
            Self::Series(series) => series.to_element(),
        }
    }

    fn stored_bytes(&self) -> usize {
        if matches!(self, Self::Stored { .. }) { self.page_bytes() } else { 0 }
    }
}

impl Queues {
    pub(super) fn push(&mut self, address: Address, item: Item) {
        let queue = self.queues.entry(Arc::new(address));
        (self.arrivals, self.items) = (self.arrivals + 1, self.items + 1);
        self.stored_bytes += item.stored_bytes();
        if let hash_map::Entry::Vacant(new) = &queue {
            self.fronts.insert(self.arrivals, new.key().clone());
        }
        queue.or_default().push_back((self.arrivals, item));
        while (self.items > MAX_ITEMS || self.stored_bytes > MAX_STORED_BYTES)
            && let Some(oldest) = self.fronts.values().next().cloned()
        {
            self.pop_if(&oldest, |_| true);
            if !std::mem::replace(&mut self.has_overflowed, true) {
                tracing::warn!("the poll queues are full: the oldest items now go; poll them sooner");
            }
        }
    }

    pub(super) fn pop_if(&mut self, address: &Address, wanted: impl FnOnce(&Item) -> bool) -> Option<Item> {
        let queue = self.queues.get_mut(address)?;
        queue.front().filter(|(_, item)| wanted(item))?;
        let (arrival, item) = queue.pop_front()?;
        let address = self.fronts.remove(&arrival)?;
        match queue.front() {
            Some((next, _)) => _ = self.fronts.insert(*next, address),
            None => _ = self.queues.remove(&address),
        }
        self.items -= 1;
        self.stored_bytes -= item.stored_bytes();
        Some(item)
    }

    pub(super) fn counts(&self) -> Vec<Queued> {
        let sorted: BTreeMap<_, _> = self.queues.iter().collect();
        let count = |(address, queue): (&Arc<Address>, &VecDeque<_>)| {
            let Address { party, poll, receiver } = Address::clone(address);
            Queued { party, operation: poll, receiver, items: queue.len() }
        };
        sorted.into_iter().map(count).collect()
    }
}

#[cfg(test)]
mod tests {
    use edsn_schemas::Party;

    use super::*;

    #[test]
    fn the_oldest_item_of_all_makes_room() {
        let mut queues = Queues::default();
        for poll in ["A", "B", "C", "B"] {
            let item = Item::Stored { element: Box::default(), bytes: MAX_STORED_BYTES / 3 };
            queues.push(Address::new(&Party::example().id, poll), item);
        }
        let counts: Vec<_> = queues.counts().into_iter().map(|queue| (queue.operation, queue.items)).collect();
        assert_eq!(counts, [("B".into(), 2), ("C".into(), 1)]);
    }
}
