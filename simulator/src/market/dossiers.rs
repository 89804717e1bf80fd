//! Dossiers, their CorrelationIDs, and which party has been given which.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};

use edsn_schemas::{Element, Header, page_items};
use parking_lot::Mutex;
use uuid::Uuid;

use super::fields::text;
use crate::Violation;

/// A process takes two: one for its dossier and one for its reference.
const MAX_KEYS: usize = 500_000;

pub(crate) struct Dossiers {
    next: AtomicU64,
    hasher: RandomState,
    issued: Mutex<Issued>,
}

/// The hash of a party with a dossier, or with an EAN and a reference. Its size is not up to the client.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u64);

#[derive(Default)]
struct Issued {
    by_key: HashMap<Key, Issue>,
    oldest_first: VecDeque<Key>,
}

#[derive(Clone, Copy)]
struct Issue {
    correlation_id: Uuid,
    /// The fingerprint of the request whose reply held it.
    earned_by: u64,
    /// A later dossier under this reference continues the process.
    reference: Option<Key>,
}

impl Dossiers {
    pub(super) fn new() -> Self {
        // A random start keeps a restarted simulator from reusing the dossiers in a client's store.
        let next = AtomicU64::new(fastrand::u64(100_000_000..900_000_000));
        Self { next, hasher: RandomState::new(), issued: Mutex::default() }
    }

    /// The ID of a new dossier.
    pub(crate) fn open(&self) -> String {
        self.next.fetch_add(1, Ordering::Relaxed).to_string()
    }

    /// The CorrelationID for a reply that is all about one dossier. From now on `party` must use it.
    pub(crate) fn issue(&self, party: &str, earned_by: u64, reply: &Element) -> Option<String> {
        let dossier = dossier_of(page_items(reply).next()?)?;
        if page_items(reply).any(|item| dossier_of(item) != Some(dossier)) {
            return None;
        }
        let [high, low] = [0, 1].map(|half| u128::from(self.hasher.hash_one((half, dossier))));
        let correlation_id = uuid::Builder::from_random_bytes((high << 64 | low).to_be_bytes()).into_uuid();
        for keys @ [_, reference] in page_items(reply).map(|item| self.keys(party, item)) {
            let mut issued = self.issued.lock();
            keys.into_iter()
                .flatten()
                .for_each(|key| issued.insert(key, Issue { correlation_id, earned_by, reference }));
        }
        Some(correlation_id.to_string())
    }

    /// Judges a request's CorrelationID. One header cannot speak for items of several processes, and
    /// a request that is tried again after a lost reply cannot know what that reply held.
    pub(crate) fn violation(&self, request: &Element, fingerprint: u64) -> Option<Violation> {
        let header = Header::of(request);
        let party = header.sender?;
        let mut items = page_items(request).map(|item| self.acceptable(party, item));
        let acceptable = items.next()?;
        let expected = acceptable.first()?.correlation_id;
        let is_right = acceptable.iter().any(|issue| {
            issue.earned_by == fingerprint || header.correlation_id == Some(&issue.correlation_id.to_string())
        });
        if is_right || items.any(|other| other.first().is_none_or(|issue| issue.correlation_id != expected)) {
            return None;
        }
        let expected = expected.to_string();
        Some(match header.correlation_id {
            Some(_) => Violation::WrongCorrelationId { expected },
            None => Violation::MissingCorrelationId { expected },
        })
    }

    pub(super) fn forget(&self) {
        *self.issued.lock() = Issued::default();
    }

    fn acceptable(&self, party: &str, item: &Element) -> Vec<Issue> {
        let [dossier, reference] = self.keys(party, item);
        let issued = self.issued.lock();
        let find = |key: Option<Key>| issued.by_key.get(&key?);
        let continued = find(dossier).and_then(|issue| issue.reference);
        [continued, dossier, reference].into_iter().filter_map(find).copied().collect()
    }

    fn keys(&self, party: &str, item: &Element) -> [Option<Key>; 2] {
        let reference = text(item, "EANID").zip(text(item, "ExternalReference"));
        let by_dossier = dossier_of(item).map(|dossier| self.hasher.hash_one((party, dossier)));
        [by_dossier, reference.map(|reference| self.hasher.hash_one((party, reference)))].map(|hash| hash.map(Key))
    }
}

impl Issued {
    fn insert(&mut self, key: Key, issue: Issue) {
        if self.by_key.insert(key, issue).is_none() {
            self.oldest_first.push_back(key);
        }
        if self.by_key.len() > MAX_KEYS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.by_key.remove(&oldest);
        }
    }
}

fn dossier_of(item: &Element) -> Option<&str> {
    item.find("Dossier")?.text_at(&["ID"])
}
