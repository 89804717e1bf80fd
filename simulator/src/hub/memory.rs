//! The MessageIDs that the hub knows. One is known for as long as the ledger mentions it.

use std::collections::{HashMap, VecDeque, hash_map};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::answer::PackedAnswer;
use crate::tally::digest;

#[derive(Default)]
pub(super) struct Memory {
    known: HashMap<Key, Known>,
    /// What each of the ledger's entries mentions.
    mentioned: VecDeque<Option<Key>>,
}

/// A hash of the sender and the MessageID.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u64);

pub(super) struct Remembered {
    /// The fingerprint of the first request with this MessageID.
    pub content: u64,
    /// Set once the hub has made a reply or a rejection.
    pub reply: OnceLock<PackedAnswer>,
    /// Set under the hub's lock, so it also holds while that reply is being made.
    pub is_processed: AtomicBool,
}

struct Known {
    remembered: Arc<Remembered>,
    mentions: usize,
}

impl Key {
    pub(super) fn new(sender: Option<&str>, message_id: Option<&str>) -> Option<Self> {
        Some(Self(digest((sender.unwrap_or_default(), message_id?))))
    }
}

impl Memory {
    /// Call this once for each request that is not refused.
    pub(super) fn recall(&mut self, key: Key, content: u64) -> Arc<Remembered> {
        let first = || Known {
            remembered: Arc::new(Remembered { content, reply: OnceLock::new(), is_processed: false.into() }),
            mentions: 0,
        };
        let known = self.known.entry(key).or_insert_with(first);
        known.mentions += 1;
        known.remembered.clone()
    }

    /// The ledger has gained an entry that has recalled this, and has lost its `evicted` oldest.
    pub(super) fn follow_ledger(&mut self, recalled: Option<Key>, evicted: usize) {
        self.mentioned.push_back(recalled);
        for key in self.mentioned.drain(..evicted).flatten() {
            if let hash_map::Entry::Occupied(mut known) = self.known.entry(key) {
                known.get_mut().mentions -= 1;
                if known.get().mentions == 0 {
                    known.remove();
                }
            }
        }
    }
}
