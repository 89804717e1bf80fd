//! The MessageIDs that the hub knows. One is known for as long as the ledger mentions it.

use serde::{Deserialize, Serialize};
use std::collections::{HashMap, VecDeque, hash_map};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::answer::{Answer, PackedAnswer};
use crate::packed::Packer;
use crate::tally::digest;

#[derive(Default)]
pub(super) struct Memory {
    known: HashMap<Key, Known>,
    /// What each of the ledger's entries mentions.
    mentioned: VecDeque<Option<Key>>,
}

/// A hash of the sender and the MessageID.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
pub(super) struct SavedMemory {
    known: Vec<SavedKey>,
    mentioned: VecDeque<Option<Key>>,
}

#[derive(Serialize, Deserialize)]
struct SavedKey {
    key: Key,
    content: u64,
    is_processed: bool,
    mentions: usize,
    reply: Option<Answer>,
}

impl SavedMemory {
    pub(super) fn restore(self, packer: &Packer, evicted: usize) -> Memory {
        let known = self.known.into_iter().map(|SavedKey { key, content, is_processed, mentions, reply }| {
            let reply = reply.map_or_else(OnceLock::new, |answer| answer.pack("", packer).into());
            (
                key,
                Known { remembered: Remembered { content, reply, is_processed: is_processed.into() }.into(), mentions },
            )
        });
        let mut memory = Memory { known: known.collect(), mentioned: self.mentioned };
        memory.forget(evicted);
        memory
    }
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
        self.forget(evicted);
    }

    pub(super) fn save(&self) -> SavedMemory {
        let known = self.known.iter().map(|(key, Known { remembered, mentions })| SavedKey {
            key: *key,
            content: remembered.content,
            is_processed: remembered.is_processed.load(Ordering::Relaxed),
            mentions: *mentions,
            reply: remembered.reply.get().map(PackedAnswer::unpack),
        });
        SavedMemory { known: known.collect(), mentioned: self.mentioned.clone() }
    }

    fn forget(&mut self, oldest: usize) {
        for key in self.mentioned.drain(..oldest.min(self.mentioned.len())).flatten() {
            if let hash_map::Entry::Occupied(mut known) = self.known.entry(key) {
                known.get_mut().mentions -= 1;
                if known.get().mentions == 0 {
                    known.remove();
                }
            }
        }
    }
}
