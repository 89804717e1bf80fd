//! What waits to be polled.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use edsn_schemas::{Element, PartyId};

use super::changes::Change;
use super::smart_meters::Query;

const MAX_ITEMS: usize = 500_000;
const MAX_STORED_BYTES: usize = 64 << 20;
/// At least the size of a gain or a loss.
const CHANGE_BYTES: usize = 1500;

/// How many items wait in one queue.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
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

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Address {
    pub party: PartyId,
    pub poll: String,
    pub receiver: Option<PartyId>,
}

/// What the market makes itself is kept small, and becomes XML when it is polled.
pub(super) enum Item {
    Stored { element: Box<Element>, bytes: usize },
    Change { change: Arc<Change>, is_own: bool },
    Query(Box<Query>),
}

#[derive(Default)]
pub(super) struct Queues {
    /// By order of arrival, so that the oldest of all can go.
    items: BTreeMap<u64, (Arc<Address>, Item)>,
    queues: HashMap<Arc<Address>, VecDeque<u64>>,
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
            Self::Change { .. } => CHANGE_BYTES,
            Self::Query(query) => query.page_bytes(),
        }
    }

    pub(super) fn into_element(self) -> Element {
        match self {
            Self::Stored { element, .. } => *element,
            Self::Change { change, is_own } => change.to_element(is_own),
            Self::Query(query) => query.to_element(),
        }
    }

    fn stored_bytes(&self) -> usize {
        if matches!(self, Self::Stored { .. }) { self.page_bytes() } else { 0 }
    }
}

impl Queues {
    pub(super) fn push(&mut self, address: Address, item: Item) {
        let queue = self.queues.entry(Arc::new(address));
        self.arrivals += 1;
        self.stored_bytes += item.stored_bytes();
        self.items.insert(self.arrivals, (queue.key().clone(), item));
        queue.or_default().push_back(self.arrivals);
        while (self.items.len() > MAX_ITEMS || self.stored_bytes > MAX_STORED_BYTES)
            && let Some(oldest) = self.items.values().next().map(|(address, _)| address.clone())
        {
            self.pop_if(&oldest, |_| true);
            if !std::mem::replace(&mut self.has_overflowed, true) {
                tracing::warn!("the poll queues are full: the oldest items now go; poll them sooner");
            }
        }
    }

    pub(super) fn pop_if(&mut self, address: &Address, wanted: impl FnOnce(&Item) -> bool) -> Option<Item> {
        let queue = self.queues.get_mut(address)?;
        let first = *queue.front().filter(|first| wanted(&self.items[first].1))?;
        queue.pop_front();
        if queue.is_empty() {
            self.queues.remove(address);
        }
        let (_, item) = self.items.remove(&first)?;
        self.stored_bytes -= item.stored_bytes();
        Some(item)
    }

    pub(super) fn counts(&self) -> Vec<Queued> {
        let sorted: BTreeMap<_, _> = self.queues.iter().collect();
        let count = |(address, queue): (&Arc<Address>, &VecDeque<u64>)| {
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
