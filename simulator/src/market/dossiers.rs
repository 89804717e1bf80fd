//! Dossiers, their CorrelationIDs, and which party has been given which.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use edsn_schemas::{Element, Header, page_items};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::fields::text;
use crate::Violation;
use crate::tally::digest;

/// A process takes two: one for its dossier and one for its reference.
const MIN_KEYS: usize = 500_000;
/// What fills a hash table of 2^17 places. One large table would take twice the room, and more while it grows.
const KEYS_PER_TABLE: usize = 114_688;

pub(crate) struct Dossiers {
    next: AtomicU64,
    /// Makes its CorrelationIDs its own.
    salt: AtomicU64,
    issued: Mutex<Issued>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedDossiers {
    next: u64,
    salt: u64,
    issued: Issued,
}

/// The hash of a party with a dossier, or with an EAN and a reference. Its size is not up to the client.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Key(NonZeroU64);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Issued {
    newest_first: VecDeque<HashMap<Key, Issue>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Issue {
    /// The hash that its CorrelationID is made from.
    dossier: u64,
    /// The fingerprint of the request whose reply held it.
    earned_by: u64,
    /// A later dossier under this reference continues the process.
    reference: Option<Key>,
}

impl Dossiers {
    pub(super) fn new(is_repeatable: bool) -> Self {
        // A random start keeps a restarted simulator from reusing the dossiers in a client's store.
        let next = AtomicU64::new(if is_repeatable { 100_000_001 } else { fastrand::u64(100_000_000..900_000_000) });
        Self { next, salt: fastrand::u64(..).into(), issued: Mutex::default() }
    }

    /// The ID of a new dossier.
    pub(crate) fn open(&self) -> u64 {
        self.next.fetch_add(1, Ordering::Relaxed)
    }

    /// The CorrelationID for a reply that is all about one dossier. From now on `party` must use it.
    pub(crate) fn issue(&self, party: &str, earned_by: u64, reply: &Element) -> Option<String> {
        let dossier = dossier_of(page_items(reply).next()?)?;
        if page_items(reply).any(|item| dossier_of(item) != Some(dossier)) {
            return None;
        }
        let dossier = self.hash(dossier);
        for keys @ [_, reference] in page_items(reply).map(|item| self.keys(party, item)) {
            let mut issued = self.issued.lock();
            // An item without a reference, such as master data, leaves its dossier under the one it had.
            let earlier = || issued.get(keys[0])?.reference;
            let reference = reference.or_else(earlier);
            keys.into_iter().flatten().for_each(|key| issued.insert(key, Issue { dossier, earned_by, reference }));
        }
        Some(self.correlation_id(dossier))
    }

    /// Judges a request's CorrelationID. One header cannot speak for items of several processes, and
    /// a request that is tried again after a lost reply cannot know what that reply held.
    pub(crate) fn violation(&self, request: &Element, fingerprint: u64) -> Option<Violation> {
        let header = Header::of(request);
        let party = header.sender?;
        let mut items = page_items(request).map(|item| self.acceptable(party, item));
        let acceptable = items.next()?;
        let expected = acceptable.first()?.dossier;
        let is_right = acceptable.iter().any(|issue| {
            issue.earned_by == fingerprint || header.correlation_id == Some(&self.correlation_id(issue.dossier))
        });
        if is_right || items.any(|other| other.first().is_none_or(|issue| issue.dossier != expected)) {
            return None;
        }
        let expected = self.correlation_id(expected);
        Some(match header.correlation_id {
            Some(_) => Violation::WrongCorrelationId { expected },
            None => Violation::MissingCorrelationId { expected },
        })
    }

    pub(super) fn forget(&self) {
        *self.issued.lock() = Issued::default();
    }

    pub(super) fn save(&self) -> SavedDossiers {
        let [next, salt] = [&self.next, &self.salt].map(|number| number.load(Ordering::Relaxed));
        SavedDossiers { next, salt, issued: self.issued.lock().clone() }
    }

    pub(super) fn restore(&self, SavedDossiers { next, salt, issued }: SavedDossiers) {
        self.next.store(next, Ordering::Relaxed);
        self.salt.store(salt, Ordering::Relaxed);
        *self.issued.lock() = issued;
    }

    fn hash(&self, value: impl Hash) -> u64 {
        digest((self.salt.load(Ordering::Relaxed), value))
    }

    fn correlation_id(&self, dossier: u64) -> String {
        let bits = u128::from(dossier) << 64 | u128::from(self.hash(dossier));
        uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string()
    }

    fn acceptable(&self, party: &str, item: &Element) -> Vec<Issue> {
        let [dossier, reference] = self.keys(party, item);
        let issued = self.issued.lock();
        let find = |key| issued.get(key);
        let continued = find(dossier).and_then(|issue| issue.reference);
        [continued, dossier, reference].into_iter().filter_map(find).copied().collect()
    }

    fn keys(&self, party: &str, item: &Element) -> [Option<Key>; 2] {
        let reference = text(item, "EANID").zip(text(item, "ExternalReference"));
        let by_dossier = dossier_of(item).map(|dossier| self.hash((party, dossier)));
        [by_dossier, reference.map(|reference| self.hash((party, reference)))]
            .map(|hash| NonZeroU64::new(hash?).map(Key))
    }
}

impl Issued {
    fn get(&self, key: Option<Key>) -> Option<&Issue> {
        self.newest_first.iter().find_map(|table| table.get(&key?))
    }

    fn insert(&mut self, key: Key, issue: Issue) {
        if self.newest_first.front().is_none_or(|table| table.len() == KEYS_PER_TABLE) {
            self.newest_first.truncate(MIN_KEYS.div_ceil(KEYS_PER_TABLE));
            self.newest_first.push_front(HashMap::new());
        }
        self.newest_first[0].insert(key, issue);
    }
}

fn dossier_of(item: &Element) -> Option<&str> {
    item.find("Dossier")?.text_at(&["ID"])
}
